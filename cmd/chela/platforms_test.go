package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/chela-assistant/chela/internal/testkit/chattest"
	"github.com/chela-assistant/chela/internal/testkit/discordtest"
	"github.com/chela-assistant/chela/internal/testkit/modeltest"
	"github.com/chela-assistant/chela/internal/testkit/slacktest"
)

const interim = "⏳"

// on is a daemon as seen from one platform.
type on struct {
	*daemon
	chattest.Platform
}

func (d *daemon) withTelegram() on { return on{d, d.telegram} }
func (d *daemon) withSlack() on    { return d.with(slacktest.Start()) }
func (d *daemon) withDiscord() on  { return d.with(discordtest.Start()) }

func (d *daemon) with(p chattest.Platform, stop func()) on {
	d.t.Cleanup(stop)
	d.platforms, d.config[p.Name()] = append(d.platforms, p), p.Config()
	return on{d, p}
}

// onEach runs a test of the contract that all gateways keep. The daemon is not started.
func onEach(t *testing.T, script modeltest.Script, test func(*testing.T, on)) {
	t.Parallel()
	for name, with := range map[string]func(*daemon) on{"telegram": (*daemon).withTelegram, "slack": (*daemon).withSlack, "discord": (*daemon).withDiscord} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, with(newDaemon(t, script)))
		})
	}
}

// online starts the daemon, and returns once the platform passes it live events.
func (p on) online() on {
	p.Disconnect()
	p.start()
	p.AwaitOnline(p.ctx)
	return p
}

// hear returns the next message, other than progress, that reaches a chat.
func (p on) hear(chat string) chattest.Message {
	p.t.Helper()
	key := p.Name() + chat
	var sent []chattest.Message
	p.Chats().AwaitBot(p.ctx, chat, func(all []chattest.Message) bool {
		sent = slices.DeleteFunc(all, isInterim)
		return len(sent) > p.read[key]
	})
	if len(sent) <= p.read[key] {
		p.t.Fatalf("nothing more came to chat %s", chat)
	}
	p.read[key]++
	return sent[p.read[key]-1]
}

func isInterim(m chattest.Message) bool { return strings.HasPrefix(m.Text, interim) }

func (p on) tell(user int64, text string, files ...chattest.File) chattest.Message {
	return p.Write(chattest.Message{User: user, Chat: p.Direct(user), Text: text, Files: files})
}

// talk returns the answer to a message in a direct chat.
func (p on) talk(user int64, text string, files ...chattest.File) string {
	p.t.Helper()
	p.tell(user, text, files...)
	return p.hear(p.Direct(user)).Text
}

// mention returns the answer to a mention in a group.
func (p on) mention(user int64, chat, thread, text string) chattest.Message {
	p.t.Helper()
	p.Write(chattest.Message{User: user, Chat: chat, Thread: thread, Mention: true, Text: text})
	return p.hear(chat)
}

func (p on) sent(chat string) []chattest.Message {
	return p.Chats().AwaitBot(p.ctx, chat, func([]chattest.Message) bool { return true })
}

// once lets a mishap befall the next send.
func (p on) once(mishap chattest.Mishap) {
	p.Chats().Disturb(func(chattest.Message) (now chattest.Mishap) {
		now, mishap = mishap, chattest.None
		return now
	})
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func lacks(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(got, part) {
			t.Errorf("%.2000q holds %q", got, part)
		}
	}
}
