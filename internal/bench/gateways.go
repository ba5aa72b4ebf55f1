package main

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/chela-assistant/chela/internal/backoff"
	"github.com/chela-assistant/chela/internal/testkit/chattest"
	"github.com/chela-assistant/chela/internal/testkit/discordtest"
	"github.com/chela-assistant/chela/internal/testkit/slacktest"
)

// gateways measures a new home with all three platforms on. They take turns, so that they meet the same noise.
func (b *bench) gateways(ctx context.Context) error {
	slack, stopSlack := slacktest.Start()
	defer stopSlack()
	discord, stopDiscord := discordtest.Start()
	defer stopDiscord()
	b.process.end(syscall.SIGTERM)
	defer func() { b.process.end(syscall.SIGTERM) }()
	b.home, b.more = "three", "[slack]\n"+slack.Config()+"\n[discord]\n"+discord.Config()
	if err := b.start(); err != nil {
		return err
	}

	platforms, times := []chattest.Platform{b.telegram, slack, discord}, map[string][]time.Duration{}
	for i := range int64(1 + 3*chats) {
		for _, p := range platforms {
			took, err := b.exchange(ctx, p, 1081+i%chats)
			if err := errors.Join(err, backoff.Sleep(ctx, 150*time.Millisecond)); err != nil {
				return err
			} else if i > 0 {
				times[p.Name()] = append(times[p.Name()], took)
			}
		}
		if i == 0 {
			_ = backoff.Sleep(ctx, 5*time.Second)
			resident, _ := b.process.usage()
			b.note("Three gateways: idle memory", "%.1f MB", float64(resident)/1e6)
		}
	}
	for _, p := range platforms {
		b.note("Three gateways: message to reply, "+p.Name(), "%.2f ms", median(times[p.Name()]))
	}
	return nil
}

func (b *bench) exchange(ctx context.Context, p chattest.Platform, user int64) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	t := &task{}
	b.script.add(t)
	t.sent = time.Now()
	p.Write(chattest.Message{User: user, Chat: p.Direct(user), Text: t.text()})
	sent := p.Chats().AwaitBot(ctx, p.Direct(user), func(sent []chattest.Message) bool { return len(sent) > 0 && sent[len(sent)-1].Text == t.answer() })
	if ctx.Err() != nil {
		return 0, fmt.Errorf("no answer on %s", p.Name())
	}
	return sent[len(sent)-1].At.Sub(t.sent), nil
}
