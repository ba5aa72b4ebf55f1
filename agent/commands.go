package agent

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/width"

	"github.com/chela-assistant/chela/agent/approvals"
	"github.com/chela-assistant/chela/inbox"
	"github.com/chela-assistant/chela/internal/command"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/model"
	"github.com/chela-assistant/chela/internal/people"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/memory/journal"
)

const maxSessionsShown = 30 // --json has all

// NewCommand is /new.
func (a *Agent) NewCommand(tx *store.Tx, call command.Call) (message.Answer, error) {
	lapsed, err := a.leave(tx, call, "/new")
	if err := errors.Join(err, journal.StartNew(tx, call.Message.Lane)); err != nil {
		return message.Answer{}, err
	}
	text := "Started a new conversation." + lapsed
	if call.Args != "" {
		text += " The words after /new are not part of it; send them by themselves."
	}
	return command.Answer(text, map[string]bool{"started": true})
}

// leave ends what hangs on a lane's session, and says so.
func (a *Agent) leave(tx *store.Tx, call command.Call, cause string) (string, error) {
	lapsed, err := approvals.Lapse(tx, call.Message.Lane, call.Person.Name, cause)
	working, failure := a.Teams.Disband(tx, call.Message)
	if working > 0 {
		lapsed += fmt.Sprintf(" Its subagents (%d) are stopped.", working)
	}
	return lapsed, errors.Join(err, failure)
}

// StopCommand is /stop. The queue has cancelled the run; this records that, so that the model
// knows what was asked and does not take it up again, and ends the background jobs.
func (a *Agent) StopCommand(tx *store.Tx, call command.Call) (message.Answer, error) {
	if m := call.Message; m.Lane == m.Lane.Root() { // a subagent's sandbox is its lead's
		tx.OnCommit(func() {
			a.Sandboxes.Stop(m.Sandbox())
			a.Sandboxes.Stop(m.Sandbox() + message.ReadOnly)
		})
	}
	stopped := map[string]int{"stopped": len(call.Cancelled)}
	lapsed, err := a.leave(tx, call, "/stop")
	routines, failure := a.Jobs.StopAsked(tx, call.Message)
	if err := errors.Join(err, failure); err != nil {
		return message.Answer{}, err
	}
	if len(call.Cancelled)+routines == 0 {
		return command.Answer("I was not working on anything here. Any background commands are ended; goals and jobs have /goal pause and /cron stop."+lapsed, stopped)
	} else if !slices.ContainsFunc(call.Cancelled, message.Message.ForModel) {
		return command.Answer("Stopped."+lapsed, stopped)
	}
	session, err := journal.Open(tx, call.Message.Lane)
	if err != nil {
		return message.Answer{}, err
	}
	for _, m := range call.Cancelled {
		if m.ForModel() && !session.Heard(m.ID) {
			session.Notes.Tainted = session.Notes.Tainted || bringsOutsideText(m)
			session.Hear(m, model.Message{Role: model.User, Content: a.worded(m)})
		}
	}
	session.Append(closingNote("The person stopped this work."))
	if err := session.Changes()(tx); err != nil {
		return message.Answer{}, err
	}
	return command.Answer("Stopped."+lapsed, stopped)
}

// SessionsCommand is /sessions.
func (a *Agent) SessionsCommand(tx *store.Tx, call command.Call) (message.Answer, error) {
	all, err := journal.List(tx, inbox.Beside(call.Message.Lane))
	if err != nil {
		return message.Answer{}, err
	} else if len(all) == 0 {
		return command.Answer("There is no conversation here yet.", all)
	}
	var lines []string
	for _, s := range all[max(len(all)-maxSessionsShown, 0):] {
		when := s.Updated.In(a.Config.Location).Format("2 Jan 2006 15:04")
		if s.Current {
			when = "current"
		}
		lines = append(lines, fmt.Sprintf("%d. %s (%s)", s.ID, s.Title, when))
	}
	return command.Answer(strings.Join(append(lines, "", "/resume NUMBER goes back to one."), "\n"), all)
}

// ResumeCommand is /resume. With no number it goes back to the conversation that was left last.
func (a *Agent) ResumeCommand(tx *store.Tx, call command.Call) (message.Answer, error) {
	all, err := journal.List(tx, call.Message.Lane)
	if err != nil {
		return message.Answer{}, err
	}
	var wanted journal.Info
	for _, s := range all {
		if number, _ := command.Cut(call.Args); strings.Trim(number, "#.") == fmt.Sprint(s.ID) || number == "" && !s.Current && !s.Updated.Before(wanted.Updated) {
			wanted = s
		}
	}
	if wanted.ID == 0 {
		return message.Failure("There is no such conversation to go back to. /sessions lists them."), nil
	}
	lapsed, err := a.leave(tx, call, "/resume")
	if err := errors.Join(err, journal.Resume(tx, call.Message.Lane, wanted.ID)); err != nil {
		return message.Answer{}, err
	}
	wanted.Current = true
	return command.Answer(fmt.Sprintf("Back in conversation %d (%s).%s", wanted.ID, wanted.Title, lapsed), wanted)
}

// ModelCommand is /model. Only the owner may name a model that config.toml does not.
func (a *Agent) ModelCommand(tx *store.Tx, call command.Call) (message.Answer, error) {
	key, names, name := store.Key(string(inbox.Beside(call.Message.Lane))), a.Config.ModelNames(), call.Args
	if i := slices.IndexFunc(names, func(known string) bool { return strings.EqualFold(known, width.Fold.String(name)) }); i >= 0 {
		name = names[i]
	}
	var err error
	caution := ""
	switch verb, rest := command.Cut(name); {
	case verb == "" || verb == "list":
	case verb == "default" || name == names[0]:
		err = choices.Delete(tx, key)
	case slices.Contains(names, name):
		err = choices.Put(tx, key, name)
	case rest != "" || len(name) > 200 || call.Person.Role != people.Owner:
		return message.Failure("Choose one of these: " + strings.Join(names, ", ") + "."), nil
	default:
		err, caution = choices.Put(tx, key, name), " config.toml does not list it, so I will ask the main server for it; /model default goes back."
	}
	chosen, failure := choices.Get(tx, key)
	if err := errors.Join(err, failure); err != nil {
		return message.Answer{}, err
	}
	chosen = cmp.Or(chosen, names[0])
	return command.Answer(fmt.Sprintf("This conversation uses %s.%s\n/model NAME switches to one of: %s.", chosen, caution, strings.Join(names, ", ")),
		map[string]any{"model": chosen, "models": names})
}
