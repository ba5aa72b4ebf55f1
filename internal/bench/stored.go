package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/chela-assistant/chela/internal/backoff"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/model"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/memory/index"
	"github.com/chela-assistant/chela/memory/journal"
)

const storedTurns = 50_000 // of two messages each

// prose has words as frequent as a language's.
type prose struct{ *rand.Zipf }

func (p prose) words(n int) string {
	var text strings.Builder
	for range n {
		fmt.Fprintf(&text, " w%dx", p.Uint64())
	}
	return text.String()
}

// stored gives the owner a long past, written as turns leave it, and has them chat on Telegram.
func (b *bench) stored(ctx context.Context) (err error) {
	if !b.own {
		return nil
	}
	b.process.end(syscall.SIGTERM)
	b.home, b.more = "stored", "[[people]]\nname = 'ada'\nrole = 'owner'\nids = ['telegram:2001']"
	p := prose{rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.1, 20, 50_000)}
	if _, err := b.startFor(ctx, b.send(&task{chat: 2001})); err != nil {
		return err
	}
	b.process.end(syscall.SIGTERM)
	if err := errors.Join(fill(ctx, filepath.Join(b.dir, b.home, "chela.db"), p), b.start(), backoff.Sleep(ctx, settle), b.restartsAs(ctx, storedRestart, 2001)); err != nil {
		return err
	}
	b.figures[storedLatency], err = b.replies(ctx, func(i int64) task {
		if i%10 == 0 { // for the chat's rate
			_ = backoff.Sleep(ctx, 9*time.Second)
		}
		return task{chat: 2001, words: p.words(8)}
	})
	var times []time.Duration
	err = errors.Join(err, b.commands(ctx, 200, func(int) string { return "/memory search" + p.words(4) }, func(d time.Duration) { times = append(times, d) }))
	if slices.Sort(times); err == nil {
		b.figures[storedSearch] = milliseconds(times[len(times)*95/100])
	}
	return err
}

func fill(ctx context.Context, path string, p prose) error {
	db, err := store.Open(path)
	if err != nil {
		return err
	}
	defer db.Close()
	x, lane := &index.Index{DB: db}, message.Lane("person/ada")
	merging, stop := context.WithCancel(ctx)
	merged := make(chan struct{})
	go func() {
		defer close(merged)
		x.Keep(merging)
	}()
	for n := 0; n < storedTurns && err == nil; n += 500 {
		err = db.Update(func(tx *store.Tx) error {
			session, err := journal.Open(tx, lane)
			for i := n; i < n+500 && err == nil; i++ {
				asked, answer := p.words(12), p.words(40)
				session.Append(model.Message{Role: model.User, Content: asked})
				session.Append(model.Message{Role: model.Assistant, Content: answer})
				err = x.Put(tx, index.Doc{Scope: "ada", Source: fmt.Sprint("turn ", i), Kind: "conversation", Text: asked + "\n" + answer, Time: time.Now().Add(time.Duration(i-storedTurns) * 20 * time.Minute)})
			}
			return errors.Join(err, session.Changes()(tx), journal.StartNew(tx, lane))
		})
	}
	_ = backoff.Sleep(ctx, 30*time.Second)
	stop()
	<-merged
	return err
}
