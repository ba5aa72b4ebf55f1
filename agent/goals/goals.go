// Package goals keeps work going until checks and a judge say that it is done. A goal's terms live
// in the database, where no run can change them. An active goal always has a message in its lane:
// the commit that ends one turn queues the next.
package goals

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/chela-assistant/chela/agent/spending"
	"github.com/chela-assistant/chela/inbox"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/memory/journal"
	"github.com/chela-assistant/chela/router"
)

// Kind starts the name of a goal's lane.
const Kind = "goal"

const maxOpen = 50 // of a person's

var (
	all = store.Table[Goal]("goals") // by person and number
	// unfinished holds those that are neither done nor cleared, so that nothing reads the rest unasked.
	unfinished = store.Table[entry]("open-goals")
)

type entry struct {
	Person   string `json:"person"`
	ID       uint64 `json:"id"`
	Followed bool   `json:"followed,omitempty"`
}

// State is where a goal stands.
type State string

// The states.
const (
	Active    State = "active"
	Waiting   State = "waiting" // for the person's decision
	Paused    State = "paused"
	Done      State = "done"
	Exhausted State = "exhausted"
	Cancelled State = "cancelled"
)

// Stage is what a goal's next turn is for.
type Stage string

// The stages. Only a large goal has research and a plan.
const (
	Drafting    Stage = "drafting"
	Researching Stage = "researching"
	Planning    Stage = "planning"
	Working     Stage = "working"
	WrappingUp  Stage = "wrapping up"
)

// Goal is a goal's record.
type Goal struct {
	ID     uint64 `json:"id"`
	Name   string `json:"name"`
	State  State  `json:"state"`
	Stage  Stage  `json:"stage"`
	Reason string `json:"reason,omitempty"` // why it is not active
	Spec
	Guidance []string      `json:"guidance,omitempty"` // what the person has said since
	Turns    int           `json:"turns"`
	Worked   time.Duration `json:"worked_nanoseconds"`
	Log      []string      `json:"log,omitempty"` // a line or two for each of the latest turns

	Person    string            `json:"person"`
	Chat      message.Chat      `json:"chat,omitzero"`    // where it was set
	Folder    string            `json:"folder,omitempty"` // the host's, of the terminal that set it
	Followers []message.Message `json:"followers,omitempty"`
	First     Budget            `json:"first_budget"`
	Resumed   int               `json:"resumed,omitempty"` // at which turn
	Claim     Claim             `json:"claim,omitzero"`    // of the turn that is being checked
	Failure   string            `json:"failure,omitempty"` // of the last turn
	Passed    int               `json:"passed,omitempty"`  // the most checks that ever did
	Stalled   int               `json:"stalled,omitempty"`
	Unjudged  int               `json:"unjudged,omitempty"`
}

// Lane returns the goal's own.
func (g Goal) Lane() message.Lane { return message.Errand(Kind, g.ID) }

// Title names the goal to a person.
func (g Goal) Title() string { return fmt.Sprintf("Goal %d (%s)", g.ID, message.Code(g.Name)) }

// Dir is the goal's folder in the workspace.
func (g Goal) Dir() string { return fmt.Sprint("goals/", g.ID) }

func (g Goal) ended() bool { return g.State == Done || g.State == Cancelled }

// Desk starts, steers and announces goals.
type Desk struct {
	DB     *store.DB
	Inbox  *inbox.Inbox
	Router *router.Router
	Life   context.Context
	// Plan returns the start of a goal's PLAN.md.
	Plan func(Goal) string

	shown sync.Map // to end each progress message, by goal and chat
}

// Of returns the goal that a message's work is part of, or the zero Goal.
func Of(tx *store.Tx, m message.Message) (Goal, error) {
	if kind, id := m.Errand.Root().Errand(); kind == Kind {
		return all.Get(tx, store.Key(m.Person, id))
	}
	return Goal{}, nil
}

func open(tx *store.Tx, person string) (goals []Goal, err error) {
	entries, err := unfinished.List(tx, store.Key(person))
	for _, e := range entries {
		g, failure := all.Get(tx, store.Key(person, e.ID))
		goals, err = append(goals, g), errors.Join(err, failure)
	}
	return goals, err
}

func (d *Desk) save(tx *store.Tx, g Goal) error {
	tx.OnCommit(func() { d.show(g) })
	key := store.Key(g.Person, g.ID)
	if g.ended() {
		return errors.Join(all.Put(tx, key, g), unfinished.Delete(tx, key))
	}
	return errors.Join(all.Put(tx, key, g), unfinished.Put(tx, key, entry{g.Person, g.ID, g.Followers != nil}))
}

// start sets a goal for the sender of a message. It works where their conversation does.
func (d *Desk) start(tx *store.Tx, from message.Message, text string) (g Goal, err error) {
	spec, err := Parse(text)
	switch {
	case err != nil:
		return g, message.Unfit(err.Error())
	case spec.Text == "":
		return g, message.Unfit("say what the goal is, on a line before its terms")
	case unfinished.Count(tx, store.Key(from.Person)) >= maxOpen:
		return g, message.Unfit(fmt.Sprintf("you have %d open goals: end one with /goal clear NUMBER", maxOpen))
	}
	spec.Budget = cmp.Or(spec.Budget, Budget{Turns: defaultTurns})
	g = Goal{Name: spec.name(), State: Active, Stage: Drafting, Spec: spec, First: spec.Budget, Person: from.Person, Folder: from.Folder}
	if from.Group == nil {
		g.Chat = from.Chat
	}
	if g.ID, err = all.NextID(tx); err != nil {
		return g, err
	}
	if spec.Scope != "" && spec.Invariants != "" && spec.Verify != "" {
		g.Stage = g.firstStage()
	}
	notes, err := journal.NotesOf(tx, inbox.LaneOf(g.Person))
	return g, errors.Join(err, journal.Begin(tx, g.Lane(), journal.Notes{Folder: notes.Folder}), d.save(tx, g), d.proceed(tx, g, ""))
}

func (g Goal) firstStage() Stage {
	if g.Size == large && (g.Budget.Turns == 0 || g.Budget.Turns > 4) {
		return Researching
	}
	return Working
}

func (d *Desk) send(tx *store.Tx, g Goal, text string) error {
	return d.Inbox.Enqueue(tx, message.Message{Person: g.Person, Errand: g.Lane(), Time: time.Now(), Text: text, Folder: g.Folder})
}

// proceed queues the goal's next turn.
func (d *Desk) proceed(tx *store.Tx, g Goal, feedback string) error {
	return d.send(tx, g, strings.TrimSpace(fmt.Sprintf("[Goal %d, turn %d] %s\n\n%s", g.ID, g.Turns+1, orders[g.Stage], feedback)))
}

// halt ends the goal's run, processes, subagents and approvals.
func (d *Desk) halt(tx *store.Tx, g Goal) error { return d.send(tx, g, "/stop") }

// Drafted completes a goal from a model's draft. What the person wrote wins, and a check must be their own words.
func (d *Desk) Drafted(tx *store.Tx, m message.Message, text string) error {
	g, err := Of(tx, m)
	if err != nil || g.State != Active || g.Stage != Drafting {
		return err
	}
	draft, _ := Parse(message.Clip(text, maxCharacters-10))
	draft.Checks = slices.DeleteFunc(draft.Checks, func(check string) bool { return !strings.Contains(g.Text, check) })
	before := g.Terms()
	g.Spec = g.over(draft)
	if g.Stage = g.firstStage(); g.Terms() != before {
		notice := fmt.Sprintf("For goal %d I drafted what you left open:\n\n%s\n\nTo change a line: /goal edit %[1]d LABEL: TEXT", g.ID, message.Verbatim(g.Terms()))
		err = d.Router.Tell(tx, []message.Message{{Person: g.Person, Chat: g.Chat}}, message.Answer{Text: notice})
	}
	return errors.Join(err, d.save(tx, g), d.proceed(tx, g, ""))
}

// Left returns what a message's goal may still spend, and whether it may go on at all.
func Left(tx *store.Tx, m message.Message) (left spending.Cap, reached bool, err error) {
	g, err := Of(tx, m)
	if g.ID == 0 {
		return left, false, err
	}
	spent, err := spending.Total(tx, g.Lane())
	return g.Budget.Less(spent), g.Budget.Reached(spent), err
}
