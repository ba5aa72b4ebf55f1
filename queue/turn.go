package queue

import (
	"context"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/chela-assistant/chela/internal/backoff"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/people"
	"github.com/chela-assistant/chela/internal/store"
)

// Turn is a run's view of its lane: the messages that it has taken, and those that it may take.
// All are one person's, so that in a group nobody's words run with another's rights.
type Turn struct {
	Person people.Person
	First  message.Message // says which lane, group and workspace it is

	queue    *Queue
	taken    []message.Message
	seated   bool // it counts against the cap on runs
	progress atomic.Pointer[func() string]
}

// Arrived returns the messages for the model that the turn has not taken, up to the next command
// or the next person. It waits for the rest of an album.
func (t *Turn) Arrived(ctx context.Context) ([]message.Message, error) {
	waiting, err := t.queue.waiting(t.First.Lane)
	if err != nil {
		return nil, err
	}
	if end := slices.IndexFunc(waiting, t.stopsAt); end >= 0 {
		waiting = waiting[:end]
	}
	if pause := time.Until(waiting[len(waiting)-1].Settles); pause > 0 && pause < time.Minute && backoff.Sleep(ctx, pause) == nil {
		return t.Arrived(ctx)
	}
	return waiting[len(t.taken):], nil
}

// Take makes the next arrived message part of the turn. Its chat shows the work until ctx ends.
func (t *Turn) Take(ctx context.Context, m message.Message) {
	if m.Errand == "" && !slices.ContainsFunc(t.taken, func(earlier message.Message) bool { return earlier.Chat == m.Chat }) {
		t.queue.Router.Show(ctx, m, t.shown)
	}
	if len(t.taken) == 0 && t.queue.Began != nil {
		t.queue.Began(ctx, m, t.shown)
	}
	t.taken = append(t.taken, m)
}

// Stepped tells those who watch of a tool call that has ended.
func (t *Turn) Stepped(step message.Answer) {
	if t.queue.Stepped != nil {
		t.queue.Stepped(t.First, step)
	}
}

// Taken returns how many messages are part of the turn.
func (t *Turn) Taken() int { return len(t.taken) }

// Last returns the latest message that is part of the turn.
func (t *Turn) Last() message.Message { return t.taken[len(t.taken)-1] }

// TakenAfter returns the turn's messages that came after another.
func (t *Turn) TakenAfter(id message.ID) []message.Message {
	return slices.DeleteFunc(slices.Clone(t.taken), func(m message.Message) bool { return m.ID <= id })
}

// Progress sets what the waiting chats are shown. It is worked out only when one looks.
func (t *Turn) Progress(text func() string) { t.progress.Store(&text) }

func (t *Turn) shown() string {
	if text := t.progress.Load(); text != nil {
		return strings.TrimSpace((*text)())
	}
	return ""
}

// Pause sleeps, and leaves its place under the cap to another run meanwhile.
func (t *Turn) Pause(ctx context.Context, d time.Duration) error {
	t.release()
	if err := backoff.Sleep(ctx, d); err != nil {
		return err
	}
	return t.acquire(ctx)
}

// Await is Pause that ends early with a new message in the lane.
func (t *Turn) Await(ctx context.Context, d time.Duration) error {
	t.queue.mu.Lock()
	woken := t.queue.armed[t.First.Lane].woken
	t.queue.mu.Unlock()
	t.release()
	select {
	case <-woken:
	case <-time.After(d):
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	return t.acquire(ctx)
}

// Held reports whether the turn holds up a message that cannot join it.
func (t *Turn) Held() bool {
	waiting, _ := t.queue.waiting(t.First.Lane)
	return slices.ContainsFunc(waiting, t.stopsAt)
}

// Unheard reports whether an agent's message could join the turn.
func (t *Turn) Unheard() bool {
	waiting, _ := t.queue.waiting(t.First.Lane)
	return len(waiting) > len(t.taken) && waiting[len(t.taken)].From != "" && !t.stopsAt(waiting[len(t.taken)])
}

func (t *Turn) stopsAt(m message.Message) bool { return !m.ForModel() || m.Person != t.Person.Name }

func (t *Turn) holder() holder { return holder{t.Person.Name, t.First.Apart() != ""} }

func (t *Turn) acquire(ctx context.Context) error {
	err := t.queue.slots.acquire(ctx, t.holder())
	t.seated = err == nil
	return err
}

func (t *Turn) release() {
	if t.seated {
		t.queue.slots.release(t.holder())
	}
	t.seated = false
}

// Tell posts a notice to the chats of some messages. Their answer is still to come.
func (t *Turn) Tell(tx *store.Tx, messages []message.Message, notice message.Answer) error {
	return t.queue.Router.Tell(tx, messages, notice)
}

// SendFile posts a file to each chat that asked, ahead of the answer.
func (t *Turn) SendFile(ctx context.Context, file *os.File) error {
	return t.queue.Router.PostFile(ctx, t.taken, file)
}

// Finish marks the taken messages done and posts the answer to each chat that they came from.
func (t *Turn) Finish(tx *store.Tx, answer message.Answer) error {
	return t.queue.answer(tx, t.taken, answer)
}
