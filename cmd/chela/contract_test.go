package main

import (
	"context"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/chela-assistant/chela/internal/testkit/chattest"
	"github.com/chela-assistant/chela/internal/testkit/discordtest"
	"github.com/chela-assistant/chela/internal/testkit/modeltest"
	"github.com/chela-assistant/chela/internal/testkit/slacktest"
)

func TestWhatIsSentWhileChelaIsDownIsAnsweredInOrder(t *testing.T) {
	onEach(t, obey, func(t *testing.T, p on) {
		p.tell(owner, "before the first start")
		equal(t, p.online().hear(p.Direct(owner)).Text, "echo: before the first start")
		chat, thread := p.NewThread()
		p.stop(syscall.SIGTERM)

		want := []string{"before the first start"}
		for i := range 250 { // more than a page of history
			want = append(want, p.tell(owner, fmt.Sprint("missed ", i)).Text)
		}
		p.tell(member, "my first")
		p.Write(chattest.Message{User: owner, Chat: chat, Thread: thread, Mention: true, Text: "in a thread"})
		want = append(want, p.online().tell(owner, "live").Text)

		equal(t, p.hear(p.Direct(member)).Text, "echo: my first")
		contains(t, p.hear(chat).Text, "in a thread")
		for answer := ""; answer != "echo: live"; { // one answer covers all that had arrived
			answer = p.hear(p.Direct(owner)).Text
		}
		var heard []string
		for _, request := range p.requests() {
			if unstamped(request.Last()) == "live" {
				for _, m := range request.Messages {
					if m.Role == "user" {
						heard = append(heard, unstamped(m))
					}
				}
			}
		}
		equal(t, strings.Join(heard, "|"), strings.Join(want, "|"))
	})
}

func TestARedeliveredMessageIsAnsweredOnce(t *testing.T) {
	onEach(t, obey, func(t *testing.T, p on) {
		first := p.online().tell(owner, "one")
		p.hear(first.Chat)
		p.Redeliver(first)
		equal(t, p.talk(owner, "two"), "echo: two")
		p.stop(syscall.SIGTERM)
		p.online().Redeliver(first)
		equal(t, p.talk(owner, "three"), "echo: three")
		equal(t, len(p.lastRequest().Texts("user")), 3)
		equal(t, len(p.sent(first.Chat)), 3) // and a fast answer is one send
	})
}

func TestABrokenConnectionLosesNothing(t *testing.T) {
	onEach(t, obey, func(t *testing.T, p on) {
		p.online().talk(owner, "one")
		p.Disconnect()
		equal(t, p.talk(owner, "in the gap"), "echo: in the gap")
		p.awaitStatus(p.Name() + ": connected\n")
	})
}

func TestAFailingHistoryHoldsUpOnlyItsOwnChat(t *testing.T) {
	onEach(t, obey, func(t *testing.T, p on) {
		bar := func(chat string) {
			p.Chats().Lock()
			defer p.Chats().Unlock()
			p.Chats().BarredHistory = chat
		}
		bar(p.Direct(owner))
		p.tell(owner, "missed")
		p.online().tell(owner, "live")
		equal(t, p.talk(member, "meanwhile"), "echo: meanwhile")
		bar("")
		for answer := ""; answer != "echo: live"; {
			answer = p.hear(p.Direct(owner)).Text
		}
		for _, request := range p.requests() {
			lacks(t, request.Texts("user")[0], "live")
		}
	})
}

func TestANewHomeDoesNotAnswerWhatAnotherDid(t *testing.T) {
	onEach(t, obey, func(t *testing.T, p on) {
		p.online().talk(owner, "old")
		p.telegram.AwaitConfirmed(p.ctx)
		p.stop(syscall.SIGTERM)
		p.home += "2"
		for range 2 {
			equal(t, p.online().talk(owner, "new"), "echo: new")
			lacks(t, strings.Join(p.lastRequest().Texts("user"), ""), "old")
			p.stop(syscall.SIGTERM)
		}
	})
}

func TestADoubtfulSendIsRepeatedOnlyWhereHistoryCannotTell(t *testing.T) {
	onEach(t, obey, func(t *testing.T, p on) {
		direct, mark := p.Direct(owner), ""
		if p.Name() == "telegram" {
			mark = "(possible repeat)\n"
		}
		repeat := func() {
			if t.Helper(); mark != "" {
				equal(t, p.hear(direct).Text, mark+"echo: same")
			}
		}
		p.online().once(chattest.Limited)
		equal(t, p.talk(owner, "same"), "echo: same")
		p.once(chattest.Dropped) // the same words before it must not pass for it
		equal(t, p.talk(owner, "same"), mark+"echo: same")
		p.once(chattest.Unanswered)
		equal(t, p.talk(owner, "same"), "echo: same")
		repeat()
		equal(t, p.talk(owner, "next"), "echo: next")

		p.once(chattest.Hung)
		equal(t, p.talk(owner, "same"), "echo: same")
		p.stop(syscall.SIGKILL)
		p.online()
		repeat()
		equal(t, p.talk(owner, "last"), "echo: last")
	})
}

func TestALongAnswerArrivesWholeInOrderAndPingsNobody(t *testing.T) {
	var source, shown, code []string
	add := func(markdown, seen string) { source, shown = append(source, markdown), append(shown, seen) }
	for i := 0; len([]rune(strings.Join(source, ""))) < 20_000; i++ {
		plain := fmt.Sprintf("第%d节 👨‍👩‍👧 @everyone @here <!channel> <@123> a < b && c, 2*3*4, __init__.py, my_file, a || b || c, C:\\dir, https://example.org/a_b_.", i)
		add(fmt.Sprintf("**注意%d：**%s `x_%d` [docs](https://example.org/%d)", i, plain, i, i), fmt.Sprintf("注意%d：%s x_%d docs", i, plain, i))
		block := strings.Repeat(fmt.Sprintf("if a < b && *p > %d { 打印(\"😀\", `q`) }\n", i), 25)
		add("```go\n"+block+"```", block)
		table := "名称 | n\n-----+--\n苹果 | 1"
		add("| 名称 | n |\n|---|---|\n| 苹果 | 1 |", table)
		code = append(code, block, table)
	}
	add("The end.", "The end.")
	squeeze := func(s ...string) string { return strings.Join(strings.Fields(strings.Join(s, "")), "") }

	onEach(t, func(context.Context, modeltest.Request) modeltest.Reply {
		return modeltest.Say(strings.Join(source, "\n\n"))
	}, func(t *testing.T, p on) {
		direct := p.online().tell(owner, "go").Chat
		all := chattest.Message{Styled: map[string]string{}}
		for !strings.HasSuffix(all.Text, "The end.") {
			part := p.hear(direct)
			all.Text, all.Pings, all.Previews = all.Text+part.Text, all.Pings || part.Pings, all.Previews || part.Previews
			for style, text := range part.Styled {
				all.Styled[style] += text
			}
		}
		equal(t, squeeze(all.Text), squeeze(shown...))
		equal(t, squeeze(all.Styled["block"]), squeeze(code...))
		contains(t, all.Styled["bold"], "注意0：注意1：")
		contains(t, all.Styled["code"], "x_0x_1")
		contains(t, all.Styled["link"], "docs https://example.org/1")
		if all.Pings || all.Previews {
			t.Errorf("pings: %v, previews: %v", all.Pings, all.Previews)
		}
	})
}

func TestCommandsWorkNativelyAndAsText(t *testing.T) {
	onEach(t, obey, func(t *testing.T, p on) {
		direct := p.online().Direct(owner)
		contains(t, p.talk(owner, " /whoami"), "You are ada (owner), writing from "+p.Name())
		equal(t, p.Command(p.ctx, owner, direct, "people", "remove nobody"), true)
		contains(t, p.hear(direct).Text, `Nobody has the name or id "nobody"`)

		equal(t, p.Command(p.ctx, owner, p.Group(), "people", ""), true)
		equal(t, p.hear(p.Group()).Text, "The answer is private, so I am sending it to our direct chat.")
		contains(t, p.hear(direct).Text, "m1002 (member)")
		contains(t, p.mention(member, p.Group(), "", "/invite").Text, "Only the owner")
		contains(t, p.mention(member, p.Group(), "", "/new").Text, "Started a new conversation")
		equal(t, len(p.requests()), 0)
	})
}

func TestRepliesEditsAndForwardsReachTheModelAsWhatTheyAre(t *testing.T) {
	onEach(t, obey, func(t *testing.T, p on) {
		first := p.online().tell(owner, "你好 <b> & Paris")
		answer := p.hear(first.Chat)
		p.Write(chattest.Message{User: owner, Chat: first.Chat, Text: "translate", ReplyTo: answer.ID})
		p.hear(first.Chat)
		equal(t, unstamped(p.lastRequest().Last()), "[In reply to]\n> echo: 你好 <b> & Paris\ntranslate")

		p.Rewrite(first, first.Text) // as Telegram reports a reaction
		p.Rewrite(first, "/new")
		p.hear(first.Chat)
		contains(t, p.lastRequest().Last().Text(), "edited an earlier message", "]\n/new")

		p.Write(chattest.Message{User: owner, Chat: first.Chat, Forwarded: "/new\nnow"})
		p.hear(first.Chat)
		equal(t, unstamped(p.lastRequest().Last()), "[Forwarded; not the sender's own words]\n> /new\n> now")
		equal(t, len(p.lastRequest().Texts("user")), 4)
	})
}

func TestAWrongTokenShowsWithItsKey(t *testing.T) {
	t.Parallel()
	for key, token := range map[string]string{"slack.bot_token": slacktest.BotToken, "slack.app_token": slacktest.AppToken, "discord.token": discordtest.Token} {
		d := newDaemon(t, obey)
		d.withSlack().withDiscord()
		table, _, _ := strings.Cut(key, ".")
		d.config[table] = strings.Replace(d.config[table], token, token+"x", 1)
		d.start().awaitStatus("set " + key + " in config.toml")
	}
}

func TestDiscordWorksWithoutTheContentIntent(t *testing.T) {
	t.Parallel()
	p := newDaemon(t, obey).withDiscord()
	p.Platform.(*discordtest.Server).DenyContent = true
	equal(t, p.online().talk(owner, "hello"), "echo: hello")
	p.awaitStatus("turn on Message Content Intent")
	contains(t, p.logged(), "https://discord.com/oauth2/authorize?client_id=901")
}

func TestADiscordLoginThatDeadlocksIsReplaced(t *testing.T) {
	t.Parallel()
	p := newDaemon(t, obey).withDiscord()
	p.Platform.(*discordtest.Server).Reconnects = 1
	equal(t, p.online().talk(owner, "hello"), "echo: hello")
}

func TestSlackAcknowledgesWhatItsLibraryCannotParse(t *testing.T) {
	t.Parallel()
	p := newDaemon(t, obey).withSlack().online()
	server := p.Platform.(*slacktest.Server)
	server.Announce(chattest.Object{"type": "a_new_kind"})
	server.Announce(chattest.Object{
		"type": "message", "channel": p.Direct(owner), "user": "U1001", "ts": "4000000000.000001", "blocks": 7,
		"text": "open <http://main.py|main.py>, <https://example.org/?a=1&amp;b=2|this> and <#C1|general>",
	})
	equal(t, p.hear(p.Direct(owner)).Text, "echo: open main.py, this (https://example.org/?a=1&b=2) and #general")
	equal(t, server.AwaitAcked(p.ctx), true)
}

func TestAnAnswerForAChannelThatTheAppIsNotInGoesToTheAsker(t *testing.T) {
	t.Parallel()
	p := newDaemon(t, obey).withSlack().online()
	p.Command(p.ctx, owner, "C404", "what", "is this")
	equal(t, p.hear(p.Direct(owner)).Text, "echo: what is this")
}
