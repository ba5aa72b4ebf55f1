package agent

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/chela-assistant/chela/inbox"
	"github.com/chela-assistant/chela/internal/command"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/people"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/memory/index"
	"github.com/chela-assistant/chela/memory/journal"
	"github.com/chela-assistant/chela/memory/notes"
)

// These commands take text that need not be the person's own, as from another agent. It is kept as
// outside text: a conversation that recalls it is tainted, and no reflection reads it.

const (
	maxNoteBytes   = 64 << 10
	maxNoticeBytes = 4000
)

// NoteCommand is /note TEXT.
func (a *Agent) NoteCommand(tx *store.Tx, call command.Call) (message.Answer, error) {
	if call.Args == "" {
		return command.Answer("/note TEXT keeps a note that /memory search finds. It does not enter your profile.", struct{}{})
	} else if len(call.Args) > maxNoteBytes {
		return message.Failure("A note may have 64 KiB: split it, or use /memory import."), nil
	}
	now := time.Now().In(a.Config.Location)
	doc := index.Doc{Scope: call.Person.Name, Kind: notes.Kind, Time: now, Text: a.scrub(call.Args) + "\n"}
	doc.Source = fmt.Sprintf("notes/added/%s-%d.md", now.Format(time.DateOnly), call.Message.ID)
	answer, err := command.Answer("Kept as "+message.Code(doc.Source)+".", map[string]string{"source": doc.Source})
	return answer, errors.Join(err, a.Notes.Write(tx, doc.Scope, doc.Source, doc.Text), a.Index.Put(tx, doc))
}

// NotifyCommand is /notify TEXT. The text stands in code, where it cannot pose as Chela's.
func (a *Agent) NotifyCommand(tx *store.Tx, call command.Call) (message.Answer, error) {
	switch {
	case call.Args == "":
		return command.Answer("/notify TEXT sends you that text where you last spoke.", struct{}{})
	case len(call.Args) > maxNoticeBytes:
		return message.Failure(fmt.Sprintf("A notice may have %d bytes: shorten it.", maxNoticeBytes)), nil
	case !people.HasSpoken(tx, call.Person.Name):
		return message.Failure("There is no chat to send it to yet: the person must first say something to Chela."), nil
	}
	news := message.Answer{Text: "A program on your machine says:\n" + message.Verbatim(strings.TrimSpace(a.scrub(call.Args)))}
	answer, err := command.Answer("It is on its way.", map[string]bool{"queued": true})
	return answer, errors.Join(err, journal.Tell(tx, inbox.LaneOf(call.Person.Name), news.Text), a.Approvals.Router.Announce(tx, call.Person.Name, nil, news))
}
