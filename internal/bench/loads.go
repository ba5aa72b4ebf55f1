package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/chela-assistant/chela/internal/backoff"
)

// large is for Chela alone: a peer does not look at the files.
func (b *bench) large(ctx context.Context) error {
	if !b.own {
		return nil
	}
	for i := range 50_000 {
		path := filepath.Join(b.dir, b.home, "workspaces/user1081", fmt.Sprint(i/1000, "/", i/25, "/", i))
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, bytes.Repeat([]byte(path), 20), 0o644)); err != nil {
			return err
		}
	}
	syscall.Sync()
	all, firsts, err := b.steps(ctx, func(int64) int64 { return 1081 })
	if err == nil {
		b.figures[largeFirst], b.figures[largeStep] = milliseconds(firsts[0]), median(all)
	}
	return err
}

// goals gives each of the people who chat a goal that never ends.
func (b *bench) goals(ctx context.Context) (err error) {
	if !b.own {
		return nil
	}
	for i := range int64(chats) {
		b.telegram.Say(1001+i, "/goal Count\nscope: all\ninvariants: none\nverify: no\ncheck: false\nbudget: 1000 turns")
	}
	if err := backoff.Sleep(ctx, settle); err != nil {
		return err
	}
	before := b.script.goalSteps.Load()
	if b.figures[amidGoals], err = b.replies(ctx); b.script.goalSteps.Load()-before < 10*chats {
		err = errors.Join(err, errors.New("the goals did not run"))
	}
	for i := range int64(chats) {
		b.telegram.Say(1001+i, "/goal clear")
	}
	return err
}
