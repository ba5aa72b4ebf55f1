// Package inbox holds messages until they are answered. Once Put returns nil the messages are on
// disk, in order, and putting them again changes nothing. It alone decides who a sender is, and
// whether a message is for Chela.
package inbox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chela-assistant/chela/internal/command"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/people"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/internal/trace"
)

// MaxWaiting is how many messages a lane holds. Further ones are refused in words.
const MaxWaiting = 1000

// side ends the name of a lane for what need not wait.
const (
	side = "/side"
	slow = "/slow" // and may take a while
)

var (
	waiting = store.Table[message.Message]("inbox")
	marks   = store.Table[time.Time]("marks")
)

// Inbox is where gateways put what they receive.
type Inbox struct {
	// HasSkill, if set, reports whether /name means a skill in a workspace.
	HasSkill func(workspace, name string) bool

	db     *store.DB
	people *people.Directory
	stored func(message.Message)
}

// New returns an inbox that calls stored, which must not block, for each new message once it is on disk.
func New(db *store.DB, directory *people.Directory, stored func(message.Message)) *Inbox {
	return &Inbox{db: db, people: directory, stored: stored}
}

// Put stores what is new, all or none. A gateway acknowledges only after it succeeds.
func (in *Inbox) Put(arrivals ...Arrival) error {
	if len(arrivals) == 0 {
		return nil
	}
	return in.db.Update(func(tx *store.Tx) error { return in.receiveAll(tx, arrivals) })
}

// PutUpTo is Put for a gateway that can read history. It outlasts a full disk, and moves the
// gateway's mark forward in the same commit.
func (in *Inbox) PutUpTo(ctx context.Context, gateway string, mark time.Time, arrivals ...Arrival) error {
	return in.db.Persist(ctx, func(tx *store.Tx) error {
		old, err := marks.Get(tx, store.Key(gateway))
		if err == nil && mark.After(old) {
			err = marks.Put(tx, store.Key(gateway), mark)
		}
		return errors.Join(err, in.receiveAll(tx, arrivals))
	})
}

// Mark returns the time up to which a gateway has received everything; zero if it never connected.
func (in *Inbox) Mark(gateway string) (time.Time, error) {
	return store.Read(in.db, func(tx *store.Tx) (time.Time, error) { return marks.Get(tx, store.Key(gateway)) })
}

// People lists everyone who may write.
func (in *Inbox) People() ([]people.Person, error) { return store.Read(in.db, in.people.All) }

func (in *Inbox) receiveAll(tx *store.Tx, arrivals []Arrival) error {
	for _, a := range arrivals {
		if err := in.receive(tx, a); err != nil {
			return fmt.Errorf("store message %s: %w", a.Key, err)
		}
	}
	return nil
}

// Enqueue stores a message of a known person's, or one of Chela's own making, as part of a transaction.
func (in *Inbox) Enqueue(tx *store.Tx, m message.Message) error {
	id, err := waiting.NextID(tx)
	if err != nil {
		return err
	}
	if m.ID = message.ID(id); m.Key != "" {
		err = remember(tx, m.Key, sighting(m.Text, true))
	}
	m = in.classify(tx, m)
	tx.OnCommit(func() { in.stored(m) })
	return errors.Join(err, trace.Begin(tx, m), waiting.Put(tx, key(m), m))
}

// classify decides whether m is a command, gets a notice or is for the model, and gives it a lane.
func (in *Inbox) classify(tx *store.Tx, m message.Message) message.Message {
	var name, args string
	if !m.Edited && m.From == "" {
		name, args = command.Parse(m.Text)
	}
	spec, known := command.Find(name)
	if m.Lane = LaneOf(m.Person); m.Errand != "" {
		m.Lane = m.Errand
	} else if m.Group != nil {
		m.Lane = message.Lane(groupLanes(m.Group) + m.Chat.Thread)
	}
	switch {
	case m.Notice != "":
	case len(m.Text)+len(m.Forwarded) > message.MaxBytes:
		m.Notice = "Not taken: " + message.TooLong + "."
	case known && spec.Timing != command.AtOnce && m.Group != nil && m.Group.Guest:
		m.Notice = "In a group, /" + spec.Name + " is for the owner and members."
	case known:
		m.Command = spec.Name
	case name != "" && args == "" && (in.HasSkill == nil || !in.HasSkill(m.Workspace(), name)): // with more words it may be a sentence: "/tmp is full"
		m.Notice = fmt.Sprintf("There is no command /%.40s. /help lists them.", name)
	case Count(tx, m.Lane) >= MaxWaiting:
		m.Notice = fmt.Sprintf("%d messages are waiting here, so I did not take this one. Send it again later, or /stop.", MaxWaiting)
	}
	if m.Notice != "" {
		m.Text, m.Forwarded, m.Quoted, m.Files = "", "", "", nil
	}
	if verb, _ := command.Cut(args); spec.Waits != nil && !slices.Contains(spec.Waits, verb) && m.Notice == "" {
		m.Lane += slow
	} else if m.Notice != "" || spec.Timing == command.AtOnce {
		m.Lane += side
	}
	return m
}

// LaneOf returns the lane that a person's direct chats and terminal share.
func LaneOf(person string) message.Lane { return message.Lane("person/" + person) }

// Beside returns the lane that a side lane stands beside; any other as it is.
func Beside(lane message.Lane) message.Lane {
	return message.Lane(strings.TrimSuffix(strings.TrimSuffix(string(lane), side), slow))
}

// Waiting returns a lane's unanswered messages, oldest first.
func Waiting(tx *store.Tx, lane message.Lane) ([]message.Message, error) {
	return waiting.List(tx, store.Key(string(lane)))
}

// Ahead returns what bears on a lane's next step. In a side lane, which has no limit, that is its first message.
func Ahead(tx *store.Tx, lane message.Lane) ([]message.Message, error) {
	if !strings.HasSuffix(string(lane), side) {
		return Waiting(tx, lane)
	}
	first, err := waiting.Get(tx, store.Key(string(lane)))
	if first.ID == 0 {
		return nil, err
	}
	return []message.Message{first}, err
}

// InLanes returns the unanswered messages of all lanes whose names have some start.
func InLanes(tx *store.Tx, start string) ([]message.Message, error) {
	return waiting.List(tx, []byte(start))
}

// Count returns how many of a lane's messages are unanswered.
func Count(tx *store.Tx, lane message.Lane) int { return waiting.Count(tx, store.Key(string(lane))) }

// All returns every unanswered message.
func All(tx *store.Tx) ([]message.Message, error) { return waiting.List(tx, nil) }

// Done removes answered messages.
func Done(tx *store.Tx, messages []message.Message) error {
	for _, m := range messages {
		if err := waiting.Delete(tx, key(m)); err != nil {
			return err
		}
	}
	return nil
}

func key(m message.Message) []byte { return store.Key(string(m.Lane), uint64(m.ID)) }

// CountAll returns how many messages wait in all lanes.
func CountAll(tx *store.Tx) int { return waiting.Count(tx, nil) }
