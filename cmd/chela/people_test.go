package main

import (
	"bufio"
	"encoding/json"
	"io"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/chela-assistant/chela/internal/testkit"
	"github.com/chela-assistant/chela/internal/testkit/chattest"
)

var codePattern = regexp.MustCompile(`\w{4}-\w{4}-\w{4}`)

func TestSaidInTheTerminalIsKnownEverywhereAndSeenLive(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, obey)
	platforms := []on{d.withTelegram(), d.withSlack(), d.withDiscord()}
	chat := d.start().command(binary, "chat")
	input, err := chat.StdinPipe()
	testkit.Must(t, err)
	output, err := chat.StdoutPipe()
	testkit.Must(t, err)
	testkit.Must(t, chat.Start())
	screen := bufio.NewScanner(output)
	sees := func(want string) {
		t.Helper()
		screen.Scan()
		equal(t, screen.Text(), want)
	}
	_, _ = io.WriteString(input, "my locker is 4711\n")
	sees("echo: my locker is 4711")

	for _, p := range platforms {
		p.talk(member, "not the owner's business")
		p.mention(owner, p.Group(), "", "nor is this part of it")
		equal(t, p.talk(owner, "which locker?"), "echo: which locker?")
		contains(t, p.lastRequest().Texts("user")[0], "my locker is 4711")
		sees("[you, on " + p.Name() + "] which locker?")
		sees("[Chela, on " + p.Name() + "] echo: which locker?")
	}
	for _, p := range platforms {
		equal(t, len(p.sent(p.Direct(owner))), 1)
	}

	_, _ = io.WriteString(input, "here again\n")
	sees("echo: here again")
	invitation, _ := d.shell("", "invite", "one")
	d.telegram.Say(stranger, codePattern.FindString(invitation))
	sees("one took your invitation, from telegram:4242, and is now a collaborator. /people lists everyone.")
	testkit.Must(t, input.Close())
	_, _ = io.Copy(io.Discard, output)
	testkit.Must(t, chat.Wait())
}

func TestPairingNeedsNoIDs(t *testing.T) {
	onEach(t, obey, func(t *testing.T, p on) {
		p.people = "# none"
		contains(t, p.online().talk(owner, "hello"), "private assistant")
		p.tell(owner, "hello?")
		p.tell(owner, "AAAA-BBBB-CCCC")
		output, _ := p.shell("", "pair", "--json")
		var made struct{ Code string }
		testkit.Must(t, json.Unmarshal([]byte(output), &made))
		contains(t, p.talk(owner, "/start "+strings.ToLower(made.Code)), "Paired: you are owner (owner)")
		contains(t, p.talk(stranger, made.Code), "private assistant")

		code := codePattern.FindString(p.talk(owner, "/invite 小明 member"))
		contains(t, p.talk(owner, code), "code is unused")
		contains(t, p.talk(member, code), "you are 小明 (member)")
		contains(t, p.hear(p.Direct(owner)).Text, "小明 took your invitation")
		contains(t, p.talk(member, "run: echo mine"), "result: mine")
		contains(t, p.talk(member, "/pair"), "Only the owner")
		contains(t, p.talk(collaborator, codePattern.FindString(p.talk(member, "/link"))), "you are 小明")

		p.stop(syscall.SIGTERM)
		p.people = "[[people]]\nname = 'ada'\nrole = 'owner'"
		p.online()
		contains(t, p.ask("/people"), "- ada (owner): "+p.Account(owner), "- 小明 (member): "+p.Account(member)+", "+p.Account(collaborator))
		contains(t, p.ask("/people remove 小明"), "Removed")
		contains(t, p.talk(member, "still here?"), "private assistant")
		contains(t, p.ask("/invite 小明"), "still kept")
		equal(t, p.talk(owner, "hi"), "echo: hi")
		equal(t, len(p.requests()), 3)
		equal(t, len(p.lastRequest().Texts("user")), 1)
	})
}

func TestPairPrintsAWayForEachGateway(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, obey)
	d.withSlack().withDiscord().start()
	d.awaitStatus("discord: connected\nslack: connected")
	d.telegram.AwaitCalls(d.ctx, "setMyCommands", 1)
	output, _ := d.shell("", "pair")
	contains(t, output, "https://t.me/test_bot?start="+codePattern.FindString(output), "slack.com/app_redirect", "oauth2/authorize?client_id=901")
}

func TestNewsGoesWhereThePersonLastSpokeAndCanBeReached(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, obey)
	telegram, slack := d.withTelegram(), d.withSlack().online()
	joins := func(user int64, name string) {
		invitation, _ := d.shell("", "invite", name)
		telegram.talk(user, codePattern.FindString(invitation))
	}
	telegram.talk(owner, "here")
	slack.talk(owner, "now here")
	telegram.mention(owner, telegram.Group(), "", "a group does not count")
	joins(1, "one")
	contains(t, slack.hear(slack.Direct(owner)).Text, "one took your invitation")

	telegram.talk(owner, "back")
	d.ask("from a terminal that then closes")
	joins(2, "two")
	contains(t, telegram.hear(telegram.Direct(owner)).Text, "two took your invitation")
}

func TestARemovedAccountHearsNothingMore(t *testing.T) {
	t.Parallel()
	p := newDaemon(t, obey).withTelegram().online()
	p.talk(stranger, codePattern.FindString(p.ask("/pair")))
	for _, chat := range []string{p.Direct(stranger), p.Group()} {
		p.Write(chattest.Message{User: stranger, Chat: chat, Mention: chat == p.Group(), Text: "run: sleep " + p.mark() + "; true"})
	}
	p.awaitSleeping(2)
	p.ask("/people remove " + p.Account(stranger))
	p.awaitSleeping(0)
	equal(t, p.ask("my new password"), "echo: my new password\n")
	p.awaitStatus("Idle.")
	equal(t, len(slices.DeleteFunc(append(p.sent(p.Direct(stranger)), p.sent(p.Group())...), isInterim)), 1)
}

func TestConfigAndPairingNeverMixTwoPeopleUp(t *testing.T) {
	t.Parallel()
	p := newDaemon(t, obey).withTelegram()
	p.people = "# none"
	exposed := codePattern.FindString(p.online().ask("/pair"))
	contains(t, p.mention(owner, p.Group(), "", exposed).Text, "no longer works")
	contains(t, p.talk(stranger, exposed), "private assistant")
	p.Write(chattest.Message{User: member, Chat: p.Direct(member), Forwarded: p.ask("/invite ada member")})
	contains(t, p.hear(p.Direct(member)).Text, "you are ada (member)")

	p.stop(syscall.SIGTERM)
	p.people = "[[people]]\nname = 'ada'\nrole = 'owner'"
	p.launch()
	_, p.process = p.process.Wait(), nil
	contains(t, p.logged(), "the name of a person you invited")

	p.people = "[[people]]\nname = 'ada'\nrole = 'collaborator'"
	contains(t, p.online().talk(member, "/whoami"), "ada (collaborator)")
	p.stop(syscall.SIGTERM)
	p.people = "# none"
	contains(t, p.online().talk(member, "/whoami"), "private assistant")
}
