package channels

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/chela-assistant/chela/internal/backoff"
	"github.com/chela-assistant/chela/internal/redact"
	"github.com/chela-assistant/chela/router"
)

// Connected is the state of a gateway that works.
const Connected = "connected"

const steady = time.Minute // a connection that lasted this long was no failure

// ErrClosed means that a platform ended a connection, as each does now and then.
var ErrClosed = errors.New("the connection was closed")

// Link is the state of a gateway's connection.
type Link struct {
	Name    string
	Secrets []string

	mu      sync.Mutex
	up      bool
	problem error
	until   time.Time // being up before then does not clear the problem
}

// Fault is an error of a connection that trying again will not cure.
type Fault struct {
	Err    error
	Remedy string
	Lasts  time.Duration // how long it shows even if the connection seems to work
}

func (f *Fault) Error() string { return fmt.Sprintf("%v; %s", f.Err, f.Remedy) }

// Supervise connects again whenever connect returns, until ctx ends.
func (l *Link) Supervise(ctx context.Context, connect func(context.Context) error) {
	for failures := 0; ctx.Err() == nil; failures++ {
		started := time.Now()
		attempt, cancel := context.WithCancel(ctx)
		err := connect(attempt)
		if cancel(); ctx.Err() != nil {
			return
		} else if time.Since(started) > steady {
			failures = 0
		}
		l.fail(err)
		_ = backoff.Sleep(ctx, max(backoff.Delay(failures), router.RetryAfter(err)))
	}
}

// Up records that the connection works.
func (l *Link) Up() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.up = true
}

func (l *Link) fail(err error) {
	fault, ok := errors.AsType[*Fault](err)
	if !ok {
		fault = &Fault{Err: WithoutAddress(err), Remedy: "Chela keeps trying; if this lasts, check the network and " + l.Name + ".api_url"}
	}
	problem := errors.New(redact.String(fault.Error(), l.Secrets...))
	if ok {
		problem = &Fault{Err: errors.New(redact.String(fault.Err.Error(), l.Secrets...)), Remedy: fault.Remedy}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if errors.Is(err, ErrClosed) && l.up {
		problem = nil
	} else if !l.failing() || l.problem.Error() != problem.Error() {
		slog.Error(l.Name+" is not receiving", "error", problem)
	}
	l.up, l.problem, l.until = false, problem, time.Now().Add(fault.Lasts)
}

// Health describes the connection in a word, and gives the remedy for what is wrong with it.
func (l *Link) Health() (state string, problem error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.failing():
		return "failing", l.problem
	case l.up:
		return Connected, nil
	}
	return "connecting", nil
}

// failing needs the lock.
func (l *Link) failing() bool { return l.problem != nil && (!l.up || time.Now().Before(l.until)) }

// Insist repeats a request that is safe to repeat, until it is settled or ctx ends.
func Insist(ctx context.Context, request func() error) error {
	for failures := 0; ; failures++ {
		err := request()
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case router.Settled(err):
			return err
		case failures%20 == 3:
			slog.Warn("a platform keeps failing; Chela keeps trying", "error", err)
		}
		_ = backoff.Sleep(ctx, max(backoff.Delay(failures), router.RetryAfter(err)))
	}
}
