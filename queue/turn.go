package queue

import (
	"context"
	"os"
	"slices"
	"strings"
	"sync"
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

	queue *Queue
	taken []message.Message

	mu       sync.Mutex
	progress strings.Builder
}

// Arrived returns the messages for the model that the turn has not taken, up to the next command
// or the next person. It waits for the rest of an album.
func (t *Turn) Arrived(ctx context.Context) ([]message.Message, error) {
	waiting, err := t.queue.waiting(t.First.Lane)
	if err != nil {
		return nil, err
	}
	if end := slices.IndexFunc(waiting, func(m message.Message) bool { return !m.ForModel() || m.Person != t.Person.Name }); end >= 0 {
		waiting = waiting[:end]
	}
	if pause := time.Until(waiting[len(waiting)-1].Settles); pause > 0 && pause < time.Minute && backoff.Sleep(ctx, pause) == nil {
		return t.Arrived(ctx)
	}
	return waiting[len(t.taken):], nil
}

// Take makes the next arrived message part of the turn. Its chat shows the work until ctx ends.
func (t *Turn) Take(ctx context.Context, m message.Message) {
	if !slices.ContainsFunc(t.taken, func(earlier message.Message) bool { return earlier.Chat == m.Chat }) {
		t.queue.Router.Show(ctx, m, t.shown)
	}
	t.taken = append(t.taken, m)
}

// Taken returns how many messages are part of the turn.
func (t *Turn) Taken() int { return len(t.taken) }

// Progress adds to what the waiting chats are shown, or starts it afresh.
func (t *Turn) Progress(text string, afresh bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if afresh {
		t.progress.Reset()
	}
	t.progress.WriteString(text)
}

func (t *Turn) shown() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.TrimSpace(t.progress.String())
}

// SendFile posts a file to each chat that asked, ahead of the answer.
func (t *Turn) SendFile(ctx context.Context, file *os.File) error {
	return t.queue.Router.PostFile(ctx, t.taken, file)
}

// Finish marks the taken messages done and posts the answer to each chat that they came from.
func (t *Turn) Finish(tx *store.Tx, answer message.Answer) error {
	return t.queue.answer(tx, t.taken, answer)
}
