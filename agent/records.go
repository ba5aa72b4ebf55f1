package agent

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/internal/trace"
)

// Traces and charges ride on a commit at most this often, which matters only with an instant model.
const flushEvery = 100 * time.Millisecond

const resultWaits = 2 * time.Millisecond

// records are a run's commits, in order.
type records struct {
	db      *store.DB
	riding  []func(*store.Tx) error // changes that go with the next commit
	notes   []func(*store.Tx) error // traces and charges
	flushed time.Time
	later   func(*store.Tx) error // which timer is to commit
	timer   *time.Timer
	saving  sync.WaitGroup
	saveErr error
}

func (r *records) trace(id message.ID, event trace.Event) {
	event.At = time.Now()
	r.notes = append(r.notes, func(tx *store.Tx) error { return trace.Add(tx, id, event) })
}

func (r *records) flush() {
	r.riding, r.notes, r.flushed = append(r.riding, r.notes...), nil, time.Now()
}

func (r *records) bundle(changes []func(*store.Tx) error) func(*store.Tx) error {
	if time.Since(r.flushed) > flushEvery {
		r.flush()
	}
	all := append(r.riding, changes...) //nolint:gocritic // it takes them over
	r.riding = nil
	return func(tx *store.Tx) (err error) {
		for _, change := range all {
			err = errors.Join(err, change(tx))
		}
		return err
	}
}

// catchUp takes back a commit that has not started, or waits for it.
func (r *records) catchUp() error {
	if r.timer != nil && r.timer.Stop() {
		r.riding = slices.Insert(r.riding, 0, r.later)
		r.saving.Done()
	}
	r.timer = nil
	r.saving.Wait()
	return r.saveErr
}

func (r *records) commit(ctx context.Context, changes ...func(*store.Tx) error) error {
	if err := r.catchUp(); err != nil {
		return err
	}
	return r.db.Persist(ctx, r.bundle(changes))
}

// commitLater lets a result reach the disk while the model reads it, or with the next call if that
// comes at once, as in a routine. Nothing rests on it until the next commit: a crash before then
// leaves the outcome unknown, as one during the call does.
func (r *records) commitLater(ctx context.Context, changes ...func(*store.Tx) error) {
	if r.catchUp() == nil {
		change := r.bundle(changes)
		r.saving.Add(1)
		r.later, r.timer = change, time.AfterFunc(resultWaits, func() {
			defer r.saving.Done()
			r.saveErr = r.db.Persist(ctx, change)
		})
	}
}
