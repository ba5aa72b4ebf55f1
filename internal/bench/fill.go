package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/chela-assistant/chela/inbox"
	"github.com/chela-assistant/chela/internal/backoff"
	"github.com/chela-assistant/chela/internal/model"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/memory/index"
	"github.com/chela-assistant/chela/memory/journal"
)

// prose has words as frequent as a language's.
type prose struct{ *rand.Zipf }

func newProse() prose { return prose{rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.1, 20, 50_000)} }

func (p prose) words(n int) string {
	var text strings.Builder
	for range n {
		fmt.Fprintf(&text, " w%dx", p.Uint64())
	}
	return text.String()
}

// fill gives people a past of so many turns, written as turns leave it. Each is two messages.
// It works on a copy in memory, which spares it the syncs, and writes that back a page at a time, as bbolt does.
func fill(ctx context.Context, path string, turns map[string]int) error {
	dir, err := os.MkdirTemp("/dev/shm", "chela-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	draft := filepath.Join(dir, "chela.db")
	return errors.Join(exec.CommandContext(ctx, "cp", path, draft).Run(), live(ctx, draft, turns), exec.CommandContext(ctx, "dd", "if="+draft, "of="+path, "bs=4k").Run())
}

// awaitMerge returns when the index has stopped writing. A backlog would leave more free pages than use does.
func awaitMerge(ctx context.Context, db *store.DB) {
	for last := -1; backoff.Sleep(ctx, 15*time.Millisecond) == nil; {
		now, _ := store.Read(db, func(tx *store.Tx) (int, error) { return tx.ID(), nil })
		if now == last {
			return
		}
		last = now
	}
}

func live(ctx context.Context, path string, turns map[string]int) error {
	db, err := store.Open(path)
	if err != nil {
		return err
	}
	defer db.Close()
	x, p := &index.Index{DB: db}, newProse()
	merging, stop := context.WithCancel(ctx)
	merged := make(chan struct{})
	go func() {
		defer close(merged)
		x.Keep(merging)
	}()
	const inSession = 500
	for name, count := range turns {
		for n := 0; n < count && err == nil; n += inSession {
			err = db.Update(func(tx *store.Tx) error {
				session, err := journal.Open(tx, inbox.LaneOf(name))
				for i := n; i < min(n+inSession, count) && err == nil; i++ {
					asked, answer := p.words(12), p.words(40)
					session.Append(model.Message{Role: model.User, Content: asked})
					session.Append(model.Message{Role: model.Assistant, Content: answer})
					err = x.Put(tx, index.Doc{Scope: name, Source: fmt.Sprint("turn ", i), Kind: "conversation", Text: asked + "\n" + answer, Time: time.Now().Add(time.Duration(i-count) * 20 * time.Minute)})
				}
				return errors.Join(err, session.Changes()(tx), journal.StartNew(tx, inbox.LaneOf(name)))
			})
			awaitMerge(ctx, db)
		}
	}
	stop()
	<-merged
	return err
}
