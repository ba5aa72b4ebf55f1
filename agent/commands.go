package agent

import (
	"github.com/chela-assistant/chela/internal/command"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/model"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/memory/journal"
)

// NewCommand is /new.
func NewCommand(tx *store.Tx, call command.Call) (message.Answer, error) {
	if err := journal.StartNew(tx, call.Message.Lane); err != nil {
		return message.Answer{}, err
	}
	text := "Started a new conversation."
	if call.Args != "" {
		text += " The words after /new are not part of it; send them by themselves."
	}
	return command.Answer(text, map[string]bool{"started": true})
}

// StopCommand is /stop. The queue has cancelled the run; this records that, so that the model
// knows what was asked and does not take it up again, and ends the background jobs.
func (a *Agent) StopCommand(tx *store.Tx, call command.Call) (message.Answer, error) {
	tx.OnCommit(func() { a.Sandboxes.Stop(call.Message.Workspace()) })
	stopped := map[string]int{"stopped": len(call.Cancelled)}
	if len(call.Cancelled) == 0 {
		return command.Answer("I was not working on anything. Any background jobs are ended.", stopped)
	}
	session, err := journal.Open(tx, call.Message.Lane)
	if err != nil {
		return message.Answer{}, err
	}
	for _, m := range call.Cancelled {
		if !session.Heard(m.ID) {
			session.Hear(m.ID, model.Message{Role: model.User, Content: a.worded(m)})
		}
	}
	session.Append(closingNote("The person stopped this work."))
	if err := session.Changes()(tx); err != nil {
		return message.Answer{}, err
	}
	return command.Answer("Stopped.", stopped)
}
