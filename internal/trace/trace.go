// Package trace records each message's way. An event is stored by the commit that its stage makes
// anyway, so tracing costs no sync.
package trace

import (
	"errors"
	"slices"
	"time"

	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/model"
	"github.com/chela-assistant/chela/internal/store"
)

// Kept is how many of the latest messages have a trace.
const Kept = 10_000

const maxDetailBytes = 300

// Stage is a step on the way.
type Stage string

// The stages.
const (
	Stored    Stage = "stored"
	Started   Stage = "started" // it has waited its turn
	Joined    Stage = "joined"  // the run of an earlier message, whose trace has the calls
	Model     Stage = "model"
	Tool      Stage = "tool"
	Compacted Stage = "compacted"
	Answered  Stage = "answered"
	Delivered Stage = "delivered"
	Retried   Stage = "retried"
)

var events = store.Table[Event]("traces")

// Event is one thing that happened to a message.
type Event struct {
	Stage  Stage         `json:"stage"`
	At     time.Time     `json:"at"` // when it ended
	Took   time.Duration `json:"nanoseconds,omitempty"`
	Detail string        `json:"detail,omitempty"`
	Failed bool          `json:"failed,omitempty"`
	Usage  model.Usage   `json:"usage,omitzero"`
	// Message is set on Stored, with the start of its text and nothing else that was said.
	Message *message.Message `json:"message,omitempty"`
}

// Begin starts a message's trace, and drops the oldest.
func Begin(tx *store.Tx, m message.Message) (err error) {
	if m.ID > Kept {
		var old [][]byte
		for key := range store.Bucket(events).Range(tx, prefix(m.ID-Kept), prefix(m.ID-Kept)) {
			old = append(old, slices.Clone(key))
		}
		for _, key := range old {
			err = errors.Join(err, events.Delete(tx, key))
		}
	}
	m.Text, m.Forwarded, m.Quoted, m.Files = message.Clip(m.Text, maxDetailBytes), "", "", nil
	if m.Group != nil {
		group := *m.Group
		group.Talk, m.Group = "", &group
	}
	return errors.Join(err, Add(tx, m.ID, Event{Stage: Stored, Detail: m.Chat.Gateway, Message: &m}))
}

// Add records an event, by default at this time. A message that is too old for a trace gets none.
func Add(tx *store.Tx, id message.ID, e Event) error {
	if e.Stage != Stored && !store.Bucket(events).Has(tx, prefix(id)) {
		return nil
	}
	if e.Detail = message.Clip(e.Detail, maxDetailBytes); e.At.IsZero() {
		e.At = time.Now()
	}
	number, err := events.NextID(tx)
	return errors.Join(err, events.Put(tx, store.Key("", uint64(id), number), e))
}

// Of returns a message's events, Stored first, or none.
func Of(tx *store.Tx, id message.ID) ([]Event, error) { return events.List(tx, prefix(id)) }

// Latest returns up to n of the chosen messages, the newest first.
func Latest(tx *store.Tx, n int, chosen func(message.Message) bool) (found []message.Message, err error) {
	for e, err := range events.Backward(tx, store.Key("")) {
		if err != nil || len(found) == n {
			return found, err
		} else if e.Message != nil && chosen(*e.Message) {
			found = append(found, *e.Message)
		}
	}
	return found, nil
}

func prefix(id message.ID) []byte { return store.Key("", uint64(id)) }
