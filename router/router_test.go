package router

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/internal/testkit"
)

// platform takes messages of ten characters, two at once and then one a second.
type platform struct {
	start time.Time
	fault func(context.Context, Part) error

	mu  sync.Mutex
	got []string
}

func (p *platform) Limits() Limits {
	return Limits{Length: 10 + len(repeatMark), Spans: 10, PerChat: Pace{PerSecond: 1, Burst: 2}}
}

func (p *platform) Send(ctx context.Context, part Part) (string, error) {
	if p.fault != nil {
		if err := p.fault(ctx, part); err != nil {
			return "", err
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.got = append(p.got, fmt.Sprint(time.Since(p.start).Round(time.Second), " ", part.Body.Content))
	return "", nil
}

// serve runs a router for two virtual hours, with replies written as "chat text", and returns what arrived when.
func serve(t *testing.T, db *store.DB, fault func(context.Context, Part) error, replies ...string) []string {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Hour)
	defer cancel()
	r, p := New(ctx, db, ""), &platform{start: time.Now(), fault: fault}
	r.Add("test", p)
	testkit.Must(t, r.Resume())
	for _, reply := range replies {
		chat, text, _ := strings.Cut(reply, " ")
		asked := []message.Message{{Person: "ada", Chat: message.Chat{Gateway: "test", ID: chat}}}
		testkit.Must(t, db.Update(func(tx *store.Tx) error { return r.Post(tx, asked, message.Answer{Text: text}) }))
		synctest.Wait()
	}
	r.Wait()
	return p.got
}

func untimed(got []string) []string {
	for i := range got {
		_, got[i], _ = strings.Cut(got[i], " ")
	}
	return got
}

func want(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestPacingDelaysOnlyTheChatThatIsNearItsLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		want(t, serve(t, testkit.DB(t), nil, "a 1", "a 2", "a 3", "a 4", "b 5"), "0s 1", "0s 2", "0s 5", "1s 3", "2s 4")
	})
}

func TestAnOutageOfHoursLosesAndRepeatsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := testkit.DB(t)
		down := func(_ context.Context, part Part) error {
			if part.Body.Content == "part one" {
				return nil
			}
			return errors.New("down")
		}
		want(t, serve(t, db, down, "a part one\npart two", "a next"), "0s part one")
		want(t, serve(t, db, down))
		want(t, untimed(serve(t, db, nil)), "part two", "next")
	})
}

func TestOnlyThePartThatWasInFlightIsMarked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := testkit.DB(t)
		hang := func(ctx context.Context, _ Part) error {
			<-ctx.Done()
			return &SendError{Outcome: Unknown, Err: ctx.Err()}
		}
		serve(t, db, hang, "a part one\npart two", "a next")
		want(t, serve(t, db, nil), "0s "+repeatMark+"part one", "0s part two", "1s next")
	})
}

func TestRetryAfterIsHonouredAcrossARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tries := 0
		limited := func(context.Context, Part) error {
			if tries++; tries > 1 {
				return nil
			}
			return &SendError{RetryAfter: 3 * time.Hour, Err: errors.New("slow down")}
		}
		db := testkit.DB(t)
		want(t, serve(t, db, limited, "a 1", "a 2"))
		want(t, serve(t, db, limited), "1h0m0s 1", "1h0m0s 2")
	})
}

func TestARefusedPartHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		picky := func(_ context.Context, part Part) error {
			if part.Body.Content != "part two" {
				return nil
			}
			return &SendError{Outcome: Refused, Err: errors.New("not that")}
		}
		want(t, untimed(serve(t, testkit.DB(t), picky, "a part one\npart two\npart 3")), "part one", refusedNotice, "part 3")
	})
}

func TestAChatThatRefusesEverythingKeepsItsRepliesAside(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := testkit.DB(t)
		serve(t, db, func(context.Context, Part) error { return &SendError{Outcome: Refused, Err: errors.New("blocked")} }, "a 1", "a 2")
		testkit.Must(t, db.Update(func(tx *store.Tx) error {
			undelivered, _, err := Undelivered(tx)
			if _, aside := CountAside(tx, ""); aside != 2 || undelivered != 0 {
				t.Errorf("%d aside, %d undelivered", aside, undelivered)
			}
			return err
		}))
	})
}
