package main

import (
	"encoding/json"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/chela-assistant/chela/internal/command"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/testkit"
)

func TestTheTerminalAndTelegramAreOneSession(t *testing.T) {
	d := newDaemon(t, obey).start()
	if output, code := d.shell("\ufeffpiped\n", "ask", "-read", "-x"); output != "echo: -read -x\n\npiped\n" || code != 0 {
		t.Errorf("ask gave %d: %q", code, output)
	}
	d.say(owner, "from the phone")
	if output, _ := d.shell("again\r\n/new\r\n\r\nafresh \x1b[2J\r\n", "chat"); output != "echo: again\nStarted a new conversation.\necho: afresh [2J\n" {
		t.Errorf("chat gave %q", output)
	}
	requests := d.requests()
	contains(t, strings.Join(requests[2].Texts("user"), "|"), "piped", "|from the phone", "|again")
	if got := requests[3].Texts("user"); len(got) != 1 {
		t.Errorf("after /new the model saw %q", got)
	}
}

func TestEveryCommandWorksInChatAndShell(t *testing.T) {
	d := newDaemon(t, obey).start()
	d.ask("something to come back to")
	for _, spec := range command.Table {
		if output, code := d.shell("", spec.Name, "--json"); spec.Name == "approve" || spec.Name == "deny" || spec.Name == "answer" {
			contains(t, output, "/pending lists")
		} else if code != 0 || !json.Valid([]byte(output)) {
			t.Errorf("%s gave %d: %s", spec.Name, code, output)
		}
		contains(t, d.say(owner, "/start"), "/"+spec.Name)
		help, _ := d.shell("", "help")
		contains(t, help, spec.Summary)
	}
	contains(t, d.say(member, "／WhoAmI@test_bot"), "m1002 (member)", "telegram:1002")
	contains(t, d.say(owner, "/stauts"), "no command /stauts")
	contains(t, d.say(owner, "/tmp is full"), "echo: /tmp is full")
	if len(d.requests()) != 2 {
		t.Error("a command reached the model")
	}
}

func TestCtrlCStopsTheWork(t *testing.T) {
	d := newDaemon(t, obey).start()
	process, wait := d.background("ask", "run: sleep "+d.mark()+"; true")
	d.awaitSleeping(1)
	contains(t, d.say(owner, "/status"), "Working on your messages (1)")
	testkit.Must(t, process.Signal(os.Interrupt))
	if output, code := wait(); output != "Stopped.\n" || code != 1 {
		t.Errorf("ask gave %d: %q", code, output)
	}
	d.awaitSleeping(0)
}

func TestMistakesAtTheShellNameTheNextStep(t *testing.T) {
	d := newDaemon(t, obey)
	fails := func(exit int, input, want string, args ...string) {
		t.Helper()
		if output, code := d.shell(input, args...); code != exit || !strings.Contains(output, want) {
			t.Errorf("%v gave %d: %.300s", args, code, output)
		}
	}
	fails(1, "", "Create it with", "serve")
	fails(4, "", "chela serve", "status")
	fails(4, "", "chela init", "ask", "hello")
	fails(4, "", "chela init")
	fails(2, "", "status", "stauts")
	fails(2, "", "chela chat --help", "chat", "--fast")
	d.start()
	fails(1, "", "already runs", "serve")
	fails(2, "", "nothing to ask", "ask")
	fails(2, "\xc4\xe3\xba\xc3", "not UTF-8", "ask")
	fails(1, strings.Repeat("x", 300_000), "too long for the model", "ask")
	fails(2, strings.Repeat("x", message.MaxBytes+1), "over 1 MiB", "ask")
	fails(2, "short\n"+strings.Repeat("x", message.MaxBytes+1), "over 1 MiB", "chat")
	d.stop(syscall.SIGTERM)
	d.config["model"] = strings.Replace(d.config["model"], "${MODEL_KEY}", "sk-test-but-wrong", 1)
	d.start()
	fails(1, "", "check model.api_key", "ask", "hello")
}
