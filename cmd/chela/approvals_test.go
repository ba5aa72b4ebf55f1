package main

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/chela-assistant/chela/internal/testkit/chattest"
)

const (
	tapOnce = iota
	tapAlways
	tapDeny
)

func (d *daemon) asking() *daemon {
	d.config["permissions"] = `ask = ["shell(tee *)"]`
	return d
}

// prompt has a person ask for what needs approval, and returns the message with the buttons.
func (p on) prompt(user int64, text string) chattest.Message {
	p.t.Helper()
	p.tell(user, text)
	prompt := p.hear(p.Direct(user))
	contains(p.t, p.hear(p.Direct(user)).Text, "waiting for approval")
	return prompt
}

func (p on) tap(user int64, under chattest.Message, button int) {
	p.t.Helper()
	if !p.Tap(p.ctx, user, under, button) {
		p.t.Fatal("a tap was not acknowledged")
	}
}

// heard joins the next n messages of a chat, whose lanes may overtake each other.
func (p on) heard(chat string, n int) (texts string) {
	p.t.Helper()
	for range n {
		texts += p.hear(chat).Text + "\n"
	}
	return texts
}

func TestAnApprovalSurvivesAKillAndRunsOnce(t *testing.T) {
	onEach(t, obey, func(t *testing.T, p on) {
		p.asking()
		prompt := p.online().prompt(owner, "run: echo '**一** <b>' | tee -a log # \u202e")
		contains(t, prompt.Styled["block"], "echo '**一** <b>' | tee -a log # ‹U+202E›")
		equal(t, fmt.Sprint(prompt.Buttons), "[{Approve once /approve 1} {Always /approve 1 always} {Deny /deny 1}]")
		contains(t, p.ask("/pending"), "tee -a log") // which also outwaits the commit of the last send
		p.stop(syscall.SIGKILL)
		equal(t, p.workspaceFile("ada", "log"), "")

		contains(t, p.online().talk(member, "/approve 1"), "No approval 1 waits for you")
		p.tap(owner, prompt, tapOnce)
		p.tap(owner, prompt, tapOnce)
		var heard string
		for !strings.Contains(heard, "result: **一**") || !strings.Contains(heard, "No approval 1") {
			heard += p.heard(prompt.Chat, 1)
		}
		contains(t, heard, "Approval 1 is approved.")
		equal(t, p.workspaceFile("ada", "log"), "**一** <b>\n")
	})
}

func TestInAGroupOnlyTheEntitledApprove(t *testing.T) {
	onEach(t, obey, func(t *testing.T, p on) {
		p.asking()
		chat, thread := p.online().NewThread()
		prompt := p.mention(member, chat, thread, "run: echo x | tee log")
		p.hear(chat)
		p.tap(stranger, prompt, tapOnce)
		p.tap(collaborator, prompt, tapOnce)
		contains(t, p.hear(chat).Text, "Only the owner and members")
		p.tap(member+1, prompt, tapOnce)
		contains(t, p.hear(chat).Text, "No approval 1 waits for you")
		p.tap(member, prompt, tapDeny)
		answer := p.hear(chat)
		contains(t, answer.Text+p.hear(chat).Text, "Approval 1 is denied.", "The person denied")
		equal(t, answer.Thread, thread)
		lacks(t, p.ask("/audit"), "approval 1)")
	})
}

func TestAlwaysIsAGrantThatCanBeRevoked(t *testing.T) {
	t.Parallel()
	p := newDaemon(t, obey).asking().start().withTelegram()
	prompt := p.prompt(owner, "run: echo x | tee -a log")
	p.tap(owner, prompt, tapAlways)
	contains(t, p.heard(prompt.Chat, 2), "approved always", "result: x")
	equal(t, p.talk(owner, "run: echo x | tee -a log"), "result: x")
	p.prompt(owner, "run: echo y | tee -a log")
	p.prompt(member, "run: echo x | tee -a log")
	contains(t, p.talk(member, "/grants revoke 1"), "Use /grants")
	contains(t, p.ask("/grants"), "1. `shell(echo x | tee -a log)`")
	contains(t, p.ask("/grants revoke 1"), "Revoked")
	p.prompt(owner, "run: echo x | tee -a log")
	equal(t, p.workspaceFile("ada", "log"), "x\nx\n")
	contains(t, p.ask("/audit"), "ada run 1: call shell echo x | tee -a log: needs approval (ask shell(tee *))", "approved always", "allowed (approval 1)", "allowed (always allowed)", "revoked")
	exported, _ := p.shell("", "export", "audit")
	contains(t, exported, `"who":"m1002"`)
}

func TestApprovalsLapseAloud(t *testing.T) {
	t.Parallel()
	p := newDaemon(t, obey).asking().start().withTelegram()
	for i, command := range []string{"/stop", "/new"} {
		p.prompt(owner, "run: tee log")
		contains(t, p.ask(command), fmt.Sprintf("Approval %d has lapsed", i+1))
		contains(t, p.ask(fmt.Sprint("/approve ", i+1)), "No approval")
	}
	p.stop(syscall.SIGTERM)
	p.config["permissions"] += "\napproval_seconds = 1"
	p.start()
	p.tell(owner, "run: tee log")
	contains(t, p.heard(p.Direct(owner), 3), "Approval 3 (shell tee log) has lapsed unanswered")
	contains(t, p.ask("/pending"), "Nothing waits")
}

func TestApprovalsInTheTerminal(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, obey).asking().start()
	contains(t, d.ask("run: echo one | tee log"), "Approve once: chela approve 1\n", "waiting for approval 1")
	listed, _ := d.shell("", "pending", "--json")
	contains(t, listed, `[{"id":1,`, `"call":"echo one | tee log"`)
	output, code := d.shell("", "approve", "1")
	contains(t, output, "result: one")
	equal(t, code, 0)
}

func TestModesAndRules(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, obey)
	d.config["permissions"] = "deny = ['shell(touch *)', 'read_file(private/*)']\nallow = ['shell(touch a)']"
	d.writeOwnersFile("private/diary", "text")
	for _, call := range []string{"run: true && echo $(env A=1 sh -c 'touch a')", `call: call_tool {"name":"read_file","arguments":{"path":"/workspace/x/../private/diary"}}`} {
		contains(t, d.start().ask(call), "Refused: the owner's rule")
		d.stop(syscall.SIGTERM)
	}
	for backend, setUp := range setups {
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			d := newDaemon(t, obey)
			setUp(d)
			d.dir = d.folder("mkdir -p docs home/workspaces/ada; echo kept | tee docs/a home/workspaces/ada/a") + "/docs"
			d.mount("~/docs", "read-write")
			d.config["permissions"] = `mode = "read-only"`
			contains(t, d.start().ask(`call: write_file {"path":"a","content":""}`), "read-only mode")
			contains(t, d.ask("run: rm -f a ~/a; touch b ~/b; echo scratch > $TMPDIR/s; cat a ~/a $TMPDIR/s"), "kept\nkept\nscratch")
			d.folder("test ! -e docs/b; test ! -e home/workspaces/ada/b")
		})
	}
}
