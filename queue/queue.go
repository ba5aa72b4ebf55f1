// Package queue works through the inbox. Each lane is handled in order, one thing at a time;
// lanes run side by side, their agent runs under a cap. The queue keeps no work in memory: a
// message leaves the inbox only in the transaction that answers it.
package queue

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/chela-assistant/chela/inbox"
	"github.com/chela-assistant/chela/internal/command"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/people"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/internal/trace"
	"github.com/chela-assistant/chela/internal/workers"
	"github.com/chela-assistant/chela/router"
)

const attempts = 3 // before a message is set aside

// The causes with which a run is cancelled.
var (
	errInterrupted = errors.New("the person sent /stop")
	errDismissed   = errors.New("the person, or an account of theirs, was removed")
)

// Options are a queue's collaborators.
type Options struct {
	DB       *store.DB
	Router   *router.Router
	People   *people.Directory
	Commands map[string]command.Handler
	// Run answers a turn with Finish. If it returns without, the turn is run again.
	Run     func(context.Context, *Turn) error
	MaxRuns int
	// Abandoned, if set, hears of a message that is set aside.
	Abandoned func(*store.Tx, message.Message) error
	// Answered, which must not block, hears of each answer once it is on disk.
	Answered func([]message.Message, message.Answer)
	// Began and Stepped, if set, are told of a run's start and of each call that it ends. They must not block.
	Began   func(ctx context.Context, first message.Message, progress func() string)
	Stepped func(first message.Message, step message.Answer)
}

// Queue runs the lanes.
type Queue struct {
	Options
	lanes *workers.Group[message.Lane]
	slots *slots

	mu    sync.Mutex
	armed map[message.Lane]*trigger
}

// trigger cancels a lane's current step.
type trigger struct {
	cancel context.CancelCauseFunc
	person string
	woken  chan struct{} // by a new message
}

// New returns a queue that works, once woken, until ctx ends.
func New(ctx context.Context, options Options) *Queue {
	q := &Queue{Options: options, slots: newSlots(options.MaxRuns), armed: map[message.Lane]*trigger{}}
	q.lanes = workers.New(ctx, "lane", q.step)
	return q
}

// Resume takes up what an earlier daemon left unanswered.
func (q *Queue) Resume() error {
	left, err := store.Read(q.DB, inbox.All)
	for _, m := range left {
		q.lanes.Wake(m.Lane)
	}
	return err
}

// Wake tells the queue of a newly stored message.
func (q *Queue) Wake(m message.Message) {
	if interrupting(m) {
		q.interrupt(errInterrupted, func(lane message.Lane, _ string) bool { return lane == m.Lane })
	}
	q.mu.Lock()
	if t := q.armed[m.Lane]; t != nil && len(t.woken) == 0 {
		t.woken <- struct{}{}
	}
	q.mu.Unlock()
	q.lanes.Wake(m.Lane)
}

// Dismiss cancels a person's runs. What an account that they no longer have asked for is then dropped.
func (q *Queue) Dismiss(name string) {
	q.interrupt(errDismissed, func(_ message.Lane, person string) bool { return person == name })
}

func (q *Queue) interrupt(cause error, chosen func(lane message.Lane, person string) bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for lane, t := range q.armed {
		if chosen(lane, t.person) {
			t.cancel(cause)
		}
	}
}

// Wait returns once the queue's context has ended and every run has returned.
func (q *Queue) Wait() { q.lanes.Wait() }

// Running returns how many runs a person's conversations have, and how many everyone has.
func (q *Queue) Running(person string) (theirs, all int) { return q.slots.held(person) }

// step handles what is next in a lane.
func (q *Queue) step(ctx context.Context, lane message.Lane, failures int) (idle bool, err error) {
	// Armed before the read, so a /stop is either seen there or cancels the run.
	interruptible, disarm := q.arm(ctx, lane)
	defer disarm()
	waiting, err := q.waiting(lane)
	if err != nil || len(waiting) == 0 {
		return err == nil, err
	}

	next, cancelled := waiting[0], []message.Message(nil)
	if i := slices.IndexFunc(waiting, interrupting); i >= 0 {
		next = waiting[i]
		cancelled = slices.DeleteFunc(waiting[:i], func(m message.Message) bool { return !m.ForModel() && timing(m) != command.AsRun })
	}
	q.mu.Lock()
	q.armed[lane].person = next.Person // likewise before the read, for Dismiss
	q.mu.Unlock()
	var revoked []message.Message
	person, err := store.Read(q.DB, func(tx *store.Tx) (person people.Person, err error) {
		if revoked, err = q.revoked(tx, waiting); err != nil {
			return person, err
		}
		return q.People.ByName(tx, next.Person)
	})
	switch {
	case failures >= attempts:
		return false, q.setAside(ctx, next, "handling it kept failing; Chela's log has the cause")
	case err != nil:
		return false, err
	case len(revoked) > 0:
		return false, q.drop(ctx, waiting, revoked)
	case !person.Known() && next.Notice == "":
		return false, q.setAside(ctx, next, "its sender is no longer in [[people]]")
	case !next.ForModel() && (timing(next) != command.AsRun || !allowed(next, person)):
		return false, q.command(ctx, command.Call{Person: person, Message: next, Cancelled: cancelled})
	}
	if err := q.run(interruptible, person, next); interruptible.Err() == nil {
		return false, err
	}
	return false, nil
}

func (q *Queue) arm(ctx context.Context, lane message.Lane) (interruptible context.Context, disarm func()) {
	interruptible, cancel := context.WithCancelCause(ctx)
	q.mu.Lock()
	defer q.mu.Unlock()
	q.armed[lane] = &trigger{cancel: cancel, woken: make(chan struct{}, 1)}
	return interruptible, func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		delete(q.armed, lane)
		cancel(nil)
	}
}

func (q *Queue) run(ctx context.Context, person people.Person, first message.Message) error {
	turn := &Turn{Person: person, First: first, queue: q}
	if err := turn.acquire(ctx); err != nil {
		return err
	}
	defer turn.release()
	return workers.Recover(func() error { return q.Run(ctx, turn) })
}

func (q *Queue) command(ctx context.Context, call command.Call) error {
	m := call.Message
	_, call.Args = command.Parse(m.Text)
	spec, _ := command.Find(m.Command)
	return q.DB.Persist(ctx, func(tx *store.Tx) (err error) {
		var answer message.Answer
		switch {
		case m.Command == "":
			answer = message.Answer{Text: m.Notice, Failed: m.Key != ""}
		case !spec.Allows(call.Person):
			answer = message.Failure(map[people.Role]string{people.Owner: "Only the owner", people.Member: "Only the owner and members"}[spec.Needs] + " can use /" + m.Command + ".")
		default:
			if answer, err = q.Commands[m.Command](tx, call); err != nil {
				return fmt.Errorf("/%s: %w", m.Command, err)
			}
			switch {
			case answer.Continues && answer.Text == "":
				return inbox.Done(tx, []message.Message{m})
			case answer.Continues:
				return errors.Join(inbox.Done(tx, []message.Message{m}), q.Router.Tell(tx, []message.Message{m}, answer))
			case m.Group != nil && !spec.Shared:
				err = q.Router.Post(tx, []message.Message{{Person: m.Person, Chat: m.Group.Direct}}, answer)
				answer = message.Answer{Text: "The answer is private, so I am sending it to our direct chat."}
			}
		}
		return errors.Join(err, q.answer(tx, append(slices.Clip(call.Cancelled), m), answer))
	})
}

func (q *Queue) setAside(ctx context.Context, m message.Message, reason string) error {
	return q.DB.Persist(ctx, func(tx *store.Tx) error {
		if err := router.SetAside(tx, router.Aside{Person: m.Person, Message: m.ID, What: router.AsideMessage, Reason: reason, Text: m.Text}); err != nil {
			return err
		}
		if q.Abandoned != nil {
			if err := q.Abandoned(tx, m); err != nil {
				return err
			}
		}
		m := m
		m.Errand = "" // so that the person is told
		text := fmt.Sprintf("I set your message %.60q aside, because %s. /aside shows it.", m.Text, reason)
		return q.answer(tx, []message.Message{m}, message.Failure(text))
	})
}

func (q *Queue) answer(tx *store.Tx, asked []message.Message, answer message.Answer) (err error) {
	event := trace.Event{Stage: trace.Answered, Failed: answer.Failed}
	if answer.Failed {
		event.Detail = answer.Text
	}
	for _, m := range asked {
		err = errors.Join(err, trace.Add(tx, m.ID, event))
	}
	if len(asked) > 0 && asked[0].Errand != "" { // its own desk says what is to be said
		return errors.Join(err, inbox.Done(tx, asked))
	}
	tx.OnCommit(func() { q.Answered(asked, answer) })
	return errors.Join(err, inbox.Done(tx, asked), q.Router.Post(tx, asked, answer))
}

func (q *Queue) waiting(lane message.Lane) ([]message.Message, error) {
	return store.Read(q.DB, func(tx *store.Tx) ([]message.Message, error) { return inbox.Ahead(tx, lane) })
}

func interrupting(m message.Message) bool { return timing(m) == command.Interrupting }

func timing(m message.Message) command.Timing {
	spec, _ := command.Find(m.Command)
	return spec.Timing
}

func allowed(m message.Message, person people.Person) bool {
	spec, _ := command.Find(m.Command)
	return spec.Allows(person)
}
