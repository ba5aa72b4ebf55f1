// Package approvals keeps the calls that wait for a person. An approved call becomes a message in
// its lane, and its record goes in the commit that journals it, so it runs at most once. No
// goroutine waits for an answer.
package approvals

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/chela-assistant/chela/inbox"
	"github.com/chela-assistant/chela/internal/audit"
	"github.com/chela-assistant/chela/internal/backoff"
	"github.com/chela-assistant/chela/internal/hosts"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/model"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/router"
)

const (
	maxPending    = 20 // in a lane
	maxShownBytes = 12_000
)

var waiting = store.Table[Approval]("approvals")

// ErrCannotAsk is the start of why a call cannot be put to the person.
var ErrCannotAsk = errors.New("this needs approval, but I cannot ask for it")

// Approval is a call that waits, or that has been approved and is about to run.
type Approval struct {
	ID      uint64    `json:"id"`
	Tool    string    `json:"tool"`
	For     string    `json:"for,omitempty"` // the goal, job or subagent that asks
	Shown   string    `json:"call"`          // all of its arguments
	Folder  string    `json:"folder,omitempty"`
	Reasons []string  `json:"reasons"`
	Grants  []string  `json:"always"` // what "always" gives
	Expires time.Time `json:"expires"`

	Origin   message.Message `json:"origin,omitzero"` // the start of the run that asked
	Function model.Function  `json:"function,omitzero"`
	Rights   Rights          `json:"rights,omitzero"`
	Hosts    []hosts.Host    `json:"hosts,omitempty"` // which its run had been allowed
	Approved bool            `json:"approved,omitempty"`
}

// Rights are what a call may do that others may not.
type Rights struct {
	Secrets  bool   `json:"secrets,omitempty"`  // write with them
	Standing string `json:"standing,omitempty"` // change these instructions, a path to a line
	Tools    string `json:"tools,omitempty"`    // call these MCP tools from a script, likewise
}

// Desk asks and takes the answers.
type Desk struct {
	DB      *store.DB
	Inbox   *inbox.Inbox
	Router  *router.Router
	Lasts   time.Duration
	Passing string // the gateway whose chats do not last
}

func key(id uint64) []byte { return store.Key("", id) }

// Origin returns the part of a message that says who and where, for messages of Chela's own.
func Origin(m message.Message) message.Message {
	origin := message.Message{ID: m.ID, Ref: m.Ref, Person: m.Person, Sender: m.Sender, Chat: m.Chat, Lane: m.Lane, Errand: m.Errand, Time: m.Time}
	if m.Group != nil {
		origin.Group = &message.Group{Name: m.Group.Name, Direct: m.Group.Direct}
	}
	return origin
}

// Request puts a call to the person, unless the same one waits already, and returns its number.
func (d *Desk) Request(ctx context.Context, a Approval) (id uint64, err error) {
	if len(a.Shown) > maxShownBytes {
		return 0, fmt.Errorf("%w: nobody can check over %d bytes in a chat; do it in smaller steps", ErrCannotAsk, maxShownBytes)
	}
	a.Expires = time.Now().Add(d.Lasts)
	err = d.DB.Persist(ctx, func(tx *store.Tx) error {
		others, err := inLane(tx, a.Origin.Lane)
		same := slices.IndexFunc(others, func(b Approval) bool {
			return b.Function == a.Function && b.Folder == a.Folder && b.Rights == a.Rights && b.Origin.Person == a.Origin.Person
		})
		switch {
		case err != nil:
			return err
		case same >= 0:
			id = others[same].ID
			return nil
		case len(others) >= maxPending:
			return fmt.Errorf("%w: %d others are waiting; end your turn", ErrCannotAsk, maxPending)
		}
		if id, err = waiting.NextID(tx); err != nil {
			return err
		}
		a.ID = id
		prompt := message.Answer{Text: a.words() + fmt.Sprintf("\nIt lapses in %v.", shortened(d.Lasts)), Buttons: a.buttons()}
		return errors.Join(waiting.Put(tx, key(id), a), a.audit(tx, a.Origin.Person, "asked"), d.Router.Tell(tx, []message.Message{a.Origin}, prompt))
	})
	return id, err
}

func shortened(d time.Duration) string {
	text := d.String()
	for _, zero := range []string{"m0s", "h0m"} {
		if strings.HasSuffix(text, zero) {
			text = text[:len(text)-2]
		}
	}
	return text
}

// words keeps all that the model wrote inside code, where it cannot pose as Chela's.
func (a Approval) words() string {
	shown := a.Shown
	if a.Folder != "" {
		shown = "(in " + a.Folder + ")\n" + shown
	}
	text := fmt.Sprintf("**Approval %d:** may %s run `%s`?\n\n%s\n\n%s", a.ID, cmp.Or(a.For, "I"), a.Tool, message.Verbatim(shown), strings.Join(a.Reasons, " "))
	if len(a.Grants) == 0 {
		return text
	}
	return text + " Always also allows, from now on: " + message.Code(strings.Join(a.Grants, "; ")) + "."
}

func (a Approval) buttons() []message.Button {
	all := []message.Button{
		{Label: "Approve once", Command: fmt.Sprint("/approve ", a.ID)},
		{Label: "Always", Command: fmt.Sprint("/approve ", a.ID, " always")},
		{Label: "Deny", Command: fmt.Sprint("/deny ", a.ID)},
	}
	if len(a.Grants) == 0 {
		return slices.Delete(all, 1, 2)
	}
	return all
}

func (a Approval) audit(tx *store.Tx, who, outcome string) error {
	return audit.Add(tx, audit.Entry{
		Who: who, Workspace: a.Origin.Workspace(), Run: a.Origin.ID, Kind: audit.Approval,
		What: fmt.Sprint(a.ID, " ", a.Tool), Detail: a.Shown, Outcome: outcome, Rule: strings.Join(a.Reasons, " "),
	})
}

func inLane(tx *store.Tx, lane message.Lane) ([]Approval, error) {
	all, err := waiting.List(tx, nil)
	return slices.DeleteFunc(all, func(a Approval) bool { return a.Origin.Lane != lane }), err
}

// NextID returns a number for anything else that waits for a person.
func NextID(tx *store.Tx) (uint64, error) { return waiting.NextID(tx) }

// Waits reports whether any call of a lane's, or of its subagents', is yet to be decided.
func Waits(tx *store.Tx, lane message.Lane) (bool, error) {
	all, err := waiting.List(tx, nil)
	return slices.ContainsFunc(all, func(a Approval) bool { return a.Origin.Lane.Root() == lane && !a.Approved }), err
}

// Take returns an approved call, and the change that ends its approval. The ID is 0 if that has lapsed.
func Take(tx *store.Tx, id uint64) (a Approval, end func(*store.Tx) error, err error) {
	if a, err = waiting.Get(tx, key(id)); !a.Approved {
		a = Approval{}
	}
	return a, func(tx *store.Tx) error { return waiting.Delete(tx, key(id)) }, err
}

// Lapse ends a lane's approvals, and returns a sentence that says so, if it had any.
func Lapse(tx *store.Tx, lane message.Lane, who, cause string) (sentence string, err error) {
	all, err := inLane(tx, lane)
	var numbers []string
	for _, a := range all {
		numbers, err = append(numbers, fmt.Sprint(a.ID)), errors.Join(err, waiting.Delete(tx, key(a.ID)), a.audit(tx, who, "lapsed at "+cause))
		sentence = " Approval " + strings.Join(numbers, ", ") + " has lapsed, and will not run."
	}
	return sentence, err
}

// Expire lets approvals lapse aloud when their time is up, until ctx ends.
func (d *Desk) Expire(ctx context.Context) {
	due := func(tx *store.Tx) ([]Approval, error) {
		all, err := waiting.List(tx, nil)
		return slices.DeleteFunc(all, func(a Approval) bool { return a.Approved || time.Now().Before(a.Expires) }), err
	}
	for backoff.Sleep(ctx, min(d.Lasts/4, time.Minute)) == nil {
		if lapsed, _ := store.Read(d.DB, due); len(lapsed) == 0 {
			continue
		}
		err := d.DB.Persist(ctx, func(tx *store.Tx) error {
			lapsed, err := due(tx)
			for _, a := range lapsed {
				notice := fmt.Sprintf("Approval %d (%s %s) has lapsed unanswered, and will not run.", a.ID, a.Tool, message.Code(a.Shown))
				err = errors.Join(err, waiting.Delete(tx, key(a.ID)), a.audit(tx, "", "expired"), d.Router.Post(tx, []message.Message{a.Origin}, message.Answer{Text: notice}))
				if next := a.Origin; next.Errand != "" { // which would else wait for ever
					next.Time, next.Text = time.Now(), fmt.Sprintf("[Nobody answered approval %d, so its call will not run.]", a.ID)
					err = errors.Join(err, d.Inbox.Enqueue(tx, next))
				}
			}
			return err
		})
		if err != nil && ctx.Err() == nil {
			slog.Error("approvals did not lapse", "error", err)
		}
	}
}
