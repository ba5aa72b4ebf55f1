package agent

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/internal/trace"
)

// records are a run's commits, in order. Traces and charges need none of their own: they ride on the next.
type records struct {
	db      *store.DB
	riding  []func(*store.Tx) error
	saving  sync.WaitGroup
	saveErr error
}

func (r *records) trace(id message.ID, event trace.Event) {
	event.At = time.Now()
	r.riding = append(r.riding, func(tx *store.Tx) error { return trace.Add(tx, id, event) })
}

func (r *records) bundle(changes []func(*store.Tx) error) func(*store.Tx) error {
	all := append(r.riding, changes...) //nolint:gocritic // it takes them over
	r.riding = nil
	return func(tx *store.Tx) (err error) {
		for _, change := range all {
			err = errors.Join(err, change(tx))
		}
		return err
	}
}

func (r *records) commit(ctx context.Context, changes ...func(*store.Tx) error) error {
	if r.saving.Wait(); r.saveErr != nil {
		return r.saveErr
	}
	return r.db.Persist(ctx, r.bundle(changes))
}

// commitLater lets a result reach the disk while the model reads it. Nothing rests on it until the
// next commit, which waits: a crash before then leaves the outcome unknown, as one during the call does.
func (r *records) commitLater(ctx context.Context, changes ...func(*store.Tx) error) {
	if r.saving.Wait(); r.saveErr == nil {
		change := r.bundle(changes)
		r.saving.Go(func() { r.saveErr = r.db.Persist(ctx, change) })
	}
}

// close saves what a run that was stopped had spent.
func (r *records) close(ctx context.Context) {
	if r.saving.Wait(); len(r.riding) > 0 {
		_ = r.commit(ctx)
	}
}
