package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/chela-assistant/chela/channels/terminal"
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
	if b.figures[amidGoals], err = b.replies(ctx, func(i int64) task { return task{chat: 1001 + i%chats} }); b.script.goalSteps.Load()-before < 10*chats {
		err = errors.Join(err, errors.New("the goals did not run"))
	}
	for i := range int64(chats) {
		b.telegram.Say(1001+i, "/goal clear")
	}
	return err
}

func (b *bench) jobs(ctx context.Context) error {
	if !b.own {
		return nil
	}
	rest := func(figure string) error {
		_, before := b.process.usage()
		err := backoff.Sleep(ctx, 20*time.Second)
		_, after := b.process.usage()
		b.figures[figure] = milliseconds(after - before)
		return err
	}
	err := errors.Join(b.restartsAs(ctx, jobsRestart, 1001), rest(idleCPU),
		b.commands(ctx, 10_000, func(i int) string { return fmt.Sprintf("/cron add --every %dm Report %[1]d", 600+i) }, func(time.Duration) {}),
		b.restartsAs(ctx, jobsRestart, 1001), rest(jobsCPU))
	due := time.Now().Add(3 * time.Second).Truncate(time.Second)
	b.telegram.Say(1001, "/cron add --remind --at "+due.Format(time.RFC3339)+" ring")
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	reminder, came := b.telegram.AwaitText(waiting, 1001, "⏰ ring")
	if b.figures[jobsDelay] = milliseconds(reminder.At.Sub(due)); !came {
		return errors.New("no reminder came")
	}
	return err
}

// commands sends some as the owner.
func (b *bench) commands(ctx context.Context, n int, text func(int) string, took func(time.Duration)) error {
	client, err := terminal.Dial(ctx, filepath.Join(b.dir, b.home, "chela.sock"), terminal.Command)
	if err != nil {
		return err
	}
	defer client.Close()
	for i := range n {
		var event terminal.Event
		started := time.Now()
		for err = client.Say(text(i)); err == nil && event.Keys == nil; {
			event, err = client.Next(ctx)
		}
		if took(time.Since(started)); err != nil || event.Failed {
			return fmt.Errorf("%s: %s: %w", text(i), event.Text, err)
		}
	}
	return nil
}
