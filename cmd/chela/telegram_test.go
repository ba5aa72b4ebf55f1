package main

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chela-assistant/chela/internal/testkit"
	"github.com/chela-assistant/chela/internal/testkit/chattest"
	"github.com/chela-assistant/chela/internal/testkit/modeltest"
	"github.com/chela-assistant/chela/internal/testkit/telegramtest"
)

func onSend(fault func(w http.ResponseWriter, call telegramtest.Call, serve func()) bool) telegramtest.Fault {
	return func(w http.ResponseWriter, _ *http.Request, call telegramtest.Call, serve func()) bool {
		return call.Method == "sendMessage" && fault(w, call, serve)
	}
}

func TestWhatEachRoleAndKindOfMessageGets(t *testing.T) {
	d := newDaemon(t, obey).start()
	d.telegram.Post(owner, telegramtest.Message{"pinned_message": map[string]any{}})
	d.telegram.Post(owner, telegramtest.Message{"sticker": map[string]any{"file_id": "x"}})
	contains(t, d.next(owner).Text, "not this kind of message")
	contains(t, d.say(collaborator, "run: touch x"), "there is no tool")
	for _, request := range d.requests() {
		if strings.Contains(string(request.Body), `"function":{"name":"shell","description"`) || len(request.Texts("user")) != 1 {
			t.Errorf("the model got %s", request.Body)
		}
	}
	if got := d.say(member, "/status"); got != "Idle." {
		t.Errorf("a member's status is %q", got)
	}
}

func TestAMigratedGroupKeepsItsSessionAndFiles(t *testing.T) {
	d := newDaemon(t, obey).start()
	mention := func(chat int64, text string) {
		d.telegram.Write(chattest.Message{Chat: fmt.Sprint(chat), User: owner, Mention: true, Text: text})
	}
	mention(-5, "run: echo kept > note")
	d.next(-5)
	d.telegram.Migrate(-5, -1005)
	mention(-5, "just before the move")
	contains(t, d.next(-1005).Text, "just before the move")
	d.telegram.Post(owner, telegramtest.Message{"chat": map[string]any{"id": -1005, "type": "supergroup"}, "migrate_from_chat_id": -5})
	d.telegram.Post(owner, telegramtest.Message{"chat": map[string]any{"id": -1005, "type": "supergroup"}, "migrate_to_chat_id": -1006})
	mention(-1006, "run: cat note")
	contains(t, d.next(-1006).Text, "result: kept")
	contains(t, string(d.lastRequest().Body), "echo kept")
}

func TestACommandForAnotherBotIsOnlyTalk(t *testing.T) {
	d := newDaemon(t, obey).start()
	for _, text := range []string{"/new@other_bot", "/weather", "@test_bot_2 hello", "/help"} {
		d.telegram.Write(chattest.Message{Chat: "-5", User: owner, Text: text})
	}
	contains(t, d.next(-5).Text, "I am Chela")
	d.telegram.Write(chattest.Message{Chat: "-5", User: owner, Text: "and you, @test_bot?"})
	contains(t, d.next(-5).Text, "echo: and you")
}

func TestALongAnswerArrivesWholeAndFormatted(t *testing.T) {
	var code strings.Builder
	for i := range 900 {
		fmt.Fprintf(&code, "if a < b && c > %d { 打印(\"😀\") }\n", i)
	}
	intro := "List<String> and a < b in my_file_name.py, **unclosed"
	d := newDaemon(t, func(context.Context, modeltest.Request) modeltest.Reply {
		return modeltest.Say(intro + "\n\n```go\n" + code.String() + "```\n\nSee [the docs](https://example.org/a_b).")
	}).start()
	d.telegram.Say(owner, "go")
	var parts []string
	for last := false; !last; {
		part := d.next(owner)
		parts = append(parts, part.Text)
		last = strings.HasSuffix(part.Text, "the docs.")
		if strings.Contains(part.Text, "打印") && (part.Entities[0].Type != "pre" || part.Entities[0].Language != "go") {
			t.Errorf("a part's code has %+v", part.Entities)
		}
		contains(t, part.Params["link_preview_options"], `"is_disabled":true`)
	}
	if want := intro + "\n\n" + code.String() + "\nSee the docs."; strings.Join(parts, "\n") != want {
		t.Errorf("the %d parts do not add up", len(parts))
	}
}

func TestASlowAnswerShowsTyping(t *testing.T) {
	var d *daemon
	d = newDaemon(t, func(ctx context.Context, _ modeltest.Request) modeltest.Reply {
		return modeltest.Say(d.telegram.AwaitCalls(ctx, "sendChatAction", 1)[0].Params["action"])
	})
	contains(t, d.start().say(owner, "think"), "typing")
}

func TestFailedSends(t *testing.T) {
	d := newDaemon(t, obey).start()
	once := func(fault func(http.ResponseWriter, func())) {
		var done atomic.Bool
		d.telegram.SetFault(onSend(func(w http.ResponseWriter, _ telegramtest.Call, serve func()) bool {
			if done.Swap(true) {
				return false
			}
			fault(w, serve)
			return true
		}))
	}

	once(func(w http.ResponseWriter, _ func()) {
		telegramtest.Refuse(w, http.StatusTooManyRequests, "Too Many Requests", 1)
	})
	if got := d.say(owner, "limited"); got != "echo: limited" {
		t.Errorf("after a 429: %q", got)
	}
	if sends := d.telegram.AwaitCalls(d.ctx, "sendMessage", 2); sends[1].At.Sub(sends[0].At) < time.Second {
		t.Error("retry_after was not honoured")
	}

	once(func(_ http.ResponseWriter, serve func()) {
		serve()
		panic(http.ErrAbortHandler)
	})
	if first, second := d.say(owner, "doubt"), d.next(owner).Text; first != "echo: doubt" || second != "(possible repeat)\necho: doubt" {
		t.Errorf("after a lost response: %q, then %q", first, second)
	}

	d.telegram.SetFault(onSend(func(w http.ResponseWriter, call telegramtest.Call, _ func()) bool {
		refused := call.Params["entities"] != "" || strings.Contains(call.Params["text"], "poison")
		if refused {
			telegramtest.Refuse(w, http.StatusBadRequest, "Bad Request: not this", 0)
		}
		return refused
	}))
	if got := d.say(owner, "**see** [this](https://example.org)"); got != "echo: see this (https://example.org)" {
		t.Errorf("as plain text: %q", got)
	}
	contains(t, d.say(owner, "poison"), "could not be delivered")
	contains(t, d.say(owner, "/aside"), "could not be delivered")
	contains(t, d.say(owner, "next"), "echo: next")
	contains(t, d.ask("/status"), "Set aside for you: 1")
	contains(t, d.say(member, "/aside"), "Nothing of yours")
	contains(t, d.ask("/aside"), "echo: poison", "not this")
	contains(t, d.ask("/aside clear"), "Cleared 1; 0 left")
}

func (d *daemon) awaitStatus(text string) {
	d.t.Helper()
	testkit.Eventually(d.t, "status says "+text, func() bool { return strings.Contains(d.ask("/status"), text) })
}

func TestAWrongTokenShowsWithTheRemedy(t *testing.T) {
	d := newDaemon(t, obey)
	d.config["telegram"] = strings.Replace(d.config["telegram"], "7000000001", "7000000002", 1)
	d.start().awaitStatus("telegram: failing: 401 Unauthorized; the bot token is wrong")
	contains(t, d.logged(), "@BotFather")
	contains(t, d.ask("still there"), "echo: still there")
}

func TestASecondPollerShowsWithTheRemedy(t *testing.T) {
	d, other := newDaemon(t, obey).start(), newDaemon(t, obey)
	d.awaitStatus("telegram: connected")
	other.config["telegram"] = d.config["telegram"]
	other.start()
	d.awaitStatus("another program polls with this token")
}

func TestAnUnreachableTelegramLeaksNoToken(t *testing.T) {
	d := newDaemon(t, obey)
	d.telegram.SetFault(func(http.ResponseWriter, *http.Request, telegramtest.Call, func()) bool { panic(http.ErrAbortHandler) })
	d.start().awaitStatus("check the network")
	if status := d.ask("/status"); strings.Contains(status, telegramtest.Token) {
		t.Error(status)
	}
	d.telegram.SetFault(nil)
	d.awaitStatus("telegram: connected")
}

var refuseSends = onSend(func(w http.ResponseWriter, _ telegramtest.Call, _ func()) bool {
	telegramtest.Refuse(w, http.StatusForbidden, "Forbidden: bot was blocked by the user", 0)
	return true
})
