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

func (b *bench) large(ctx context.Context) error {
	for i := range 50_000 {
		path := filepath.Join(b.dir, b.home, "workspaces/user1081", fmt.Sprint(i/1000, "/", i/25, "/", i))
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, bytes.Repeat([]byte(path), 20), 0o644)); err != nil {
			return err
		}
	}
	syscall.Sync()
	if _, err := b.startFor(ctx, b.send(&task{chat: 1001})); err != nil {
		return err
	}
	all, firsts, err := b.steps(ctx, func(int64) int64 { return 1081 })
	if err != nil {
		return err
	}
	b.note("50,000 files: first checkpoint", "%.0f ms", milliseconds(firsts[0]))
	b.note("50,000 files: shell tool step", "%.2f ms", median(all))
	t := b.send(&task{chat: 1081, grep: "no such words"})
	if _, err = b.await(ctx, t); err == nil {
		b.note("50,000 files: `grep`", "%.0f ms", milliseconds(t.requests[1].At.Sub(t.requests[0].At)))
	}
	return err
}

// goals gives each of the people who chat a goal that never ends.
func (b *bench) goals(ctx context.Context) error {
	for i := range int64(chats) {
		b.telegram.Say(1001+i, "/goal Count\nscope: all\ninvariants: none\nverify: no\ncheck: false\nbudget: 1000 turns")
	}
	if err := backoff.Sleep(ctx, settle); err != nil {
		return err
	}
	before := b.script.goalSteps.Load()
	reply, err := b.replies(ctx, messages, func(i int64) task { return task{chat: 1001 + i%chats} })
	if b.note("20 goals running: message to reply", "%.2f ms", reply); b.script.goalSteps.Load()-before < 10*chats {
		err = errors.Join(err, errors.New("the goals did not run"))
	}
	for i := range int64(chats) {
		b.telegram.Say(1001+i, "/goal clear")
	}
	return err
}
