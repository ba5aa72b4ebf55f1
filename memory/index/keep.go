package index

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/chela-assistant/chela/internal/backoff"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/internal/workers"
)

const afterStart = 200 * time.Millisecond // waiting messages come first

// Keep merges and embeds in the background, until ctx ends. Run it once for a database.
func (x *Index) Keep(ctx context.Context) {
	x.wake(false)
	defer time.AfterFunc(afterStart, func() { x.wake(true) }).Stop() // for what the last run left
	var both sync.WaitGroup
	if x.Embed != nil {
		both.Go(func() { x.tend(ctx, "embed", x.toEmbed, x.embed) })
	}
	x.tend(ctx, "merge", x.toMerge, x.merge)
	both.Wait()
}

func (x *Index) wake(merge bool) {
	x.once.Do(func() { x.toMerge, x.toEmbed = make(chan struct{}, 1), make(chan struct{}, 1) })
	nudge(x.toEmbed)
	if merge {
		nudge(x.toMerge)
	}
}

func nudge(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// tend gives each scope a turn at some work, for as long as any has more.
func (x *Index) tend(ctx context.Context, name string, woken chan struct{}, work func(context.Context, totals) (more bool, err error)) {
	for failures := 0; ctx.Err() == nil; {
		select {
		case <-ctx.Done():
			return
		case <-woken:
		}
		all, err := store.Read(x.DB, func(tx *store.Tx) ([]totals, error) { return scopes.List(tx, nil) })
		for _, t := range all {
			err = errors.Join(err, workers.Recover(func() error {
				more, err := work(ctx, t)
				if more {
					nudge(woken)
				}
				return err
			}))
		}
		if err == nil || ctx.Err() != nil {
			failures = 0
			continue
		}
		if failures == 0 {
			slog.Warn("the search index is behind, and will try again", "work", name, "error", err)
		}
		_ = backoff.Sleep(ctx, 20*backoff.Delay(failures)) // up to 5 minutes: nobody is waiting
		failures++
		nudge(woken)
	}
}

func (x *Index) merge(ctx context.Context, t totals) (more bool, err error) {
	if t.Tail < tailBytes {
		return false, nil
	}
	steps, err := store.Read(x.DB, func(tx *store.Tx) ([]step, error) { return planMerge(tx, t.Scope) })
	for i := 0; i < len(steps) && err == nil && ctx.Err() == nil; i++ {
		err = x.DB.Update(steps[i])
	}
	if errors.Is(err, errPurged) {
		return true, nil
	}
	return len(steps) > 0, err
}
