package queue

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/chela-assistant/chela/inbox"
	"github.com/chela-assistant/chela/internal/command"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/people"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/internal/testkit"
	"github.com/chela-assistant/chela/router"
)

// world is a queue with one slot, whose runs take a virtual minute and repeat what they took.
type world struct {
	t     *testing.T
	inbox *inbox.Inbox

	mu      sync.Mutex
	replies []string
}

func (w *world) Limits() router.Limits { return router.Limits{} }

func (w *world) Send(_ context.Context, part router.Part) (string, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.replies = append(w.replies, part.Reply.Person+": "+part.Reply.Text)
	return "", nil
}

func inWorld(t *testing.T, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		w, db := &world{t: t}, testkit.DB(t)
		outbox := router.New(t.Context(), db, "")
		outbox.Add("test", w)
		named := func(_ *store.Tx, call command.Call) (message.Answer, error) {
			return message.Answer{Text: fmt.Sprint(call.Message.Command, len(call.Cancelled))}, nil
		}
		q := New(t.Context(), Options{
			DB: db, Router: outbox, MaxRuns: 1, Answered: func([]message.Message, message.Answer) {},
			People:   people.NewDirectory([]people.Person{{Name: "a"}, {Name: "b"}, {Name: "c"}}),
			Commands: map[string]command.Handler{"new": named, "stop": named, "status": named},
			Run: func(ctx context.Context, turn *Turn) error {
				arrived, err := turn.Arrived(ctx)
				testkit.Must(t, err)
				var text string
				for _, m := range arrived {
					turn.Take(ctx, m)
					text += m.Text
				}
				if strings.HasPrefix(text, "poison") {
					panic("a bug")
				}
				select {
				case <-time.After(time.Minute):
				case <-ctx.Done():
					return ctx.Err()
				}
				return db.Update(func(tx *store.Tx) error { return turn.Finish(tx, message.Answer{Text: text}) })
			},
		})
		w.inbox = inbox.New(db, q.People, q.Wake)
		test(w)
	})
}

func (w *world) say(person string, texts ...string) {
	for _, text := range texts {
		testkit.Must(w.t, w.inbox.Put(inbox.Arrival{Message: message.Message{Key: rand.Text(), Person: person, Chat: message.Chat{Gateway: "test", ID: person}, Text: text}}))
		synctest.Wait()
	}
}

func (w *world) after(d time.Duration, want ...string) {
	w.t.Helper()
	time.Sleep(d)
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	if !slices.Equal(w.replies, want) {
		w.t.Errorf("got %q, want %q", w.replies, want)
	}
	w.replies = nil
}

func TestPeopleTakeTurnsUnderTheCap(t *testing.T) {
	inWorld(t, func(w *world) {
		w.say("a", "1", "2", "3")
		w.say("b", "1")
		w.say("c", "1")
		w.after(time.Minute, "a: 1")
		w.after(time.Hour, "b: 1", "c: 1", "a: 23")
	})
}

func TestNewKeepsItsPlaceAndStatusDoesNotWait(t *testing.T) {
	inWorld(t, func(w *world) {
		w.say("a", "1", "2", "/new", "3", "/status")
		w.after(0, "a: status0")
		w.after(time.Hour, "a: 1", "a: 2", "a: new0", "a: 3")
	})
}

func TestStopNeedsNoSlotAndSparesWhatFollows(t *testing.T) {
	inWorld(t, func(w *world) {
		w.say("a", "1")
		w.say("b", "1", "/new", "2", "/stop", "3")
		w.after(0, "b: stop2", "b: new0")
		w.after(time.Hour, "a: 1", "b: 3")
	})
}

func TestAMessageThatKeepsFailingIsSetAsideAloud(t *testing.T) {
	inWorld(t, func(w *world) {
		w.say("a", "poison", "fine")
		w.after(time.Hour, `a: I set your message "poison" aside, because handling it kept failing; Chela's log has the cause. /aside shows it.`, "a: fine")
	})
}

func TestAFreedSlotGoesToWhoeverHoldsFewest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSlots(2)
		for _, person := range []string{"busy", "busy", "busy", "quiet"} {
			go func() { _ = s.acquire(t.Context(), holder{person: person}) }()
			synctest.Wait()
		}
		s.release(holder{person: "busy"})
		if theirs, all := s.held("quiet"); theirs != 1 || all != 2 {
			t.Errorf("quiet holds %d of %d", theirs, all)
		}
	})
}
