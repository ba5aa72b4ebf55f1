package main

import (
	"context"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/chela-assistant/chela/internal/testkit"
	"github.com/chela-assistant/chela/internal/testkit/modeltest"
)

// dutiful obeys a job's text as it would a person's.
func dutiful(ctx context.Context, request modeltest.Request) modeltest.Reply {
	text, due := strings.CutPrefix(unstamped(request.Last()), "[Your job is due]\n\n")
	if words, says := strings.CutPrefix(text, "say: "); due && says {
		return modeltest.Say(words)
	} else if due {
		return perform(text)
	}
	return obey(ctx, request)
}

type jobRecord struct {
	ID    int
	State string
	Next  time.Time
	Runs  []struct{ Outcome string }
}

// runJob runs a job by hand, and returns its outcome.
func (d *daemon) runJob(id int) string {
	d.t.Helper()
	var before, now jobRecord
	d.decode(fmt.Sprint("cron run ", id), &before)
	testkit.Eventually(d.t, "the job has run", func() bool {
		d.decode(fmt.Sprint("cron show ", id), &now)
		return len(now.Runs) > len(before.Runs)
	})
	return now.Runs[len(now.Runs)-1].Outcome
}

func TestAJobsResultGoesToItsChatAndEntersTheConversation(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, dutiful)
	phone, work := d.withTelegram(), d.withSlack()
	work.online()
	contains(t, phone.talk(owner, "/cron add --in 1s run: echo shall I book it?"), "Job 1", "Next: ")
	work.talk(owner, "hello")
	contains(t, phone.hear(phone.Direct(owner)).Text, "Job 1 (run: echo shall I book it?):", "result: shall I book it?")
	d.ask("yes, do that")
	contains(t, d.lastRequest().Last().Text(), "> result: shall I book it?")
	d.ask("and again")
	lacks(t, d.lastRequest().Last().Text(), "book it")

	asked := len(d.requests())
	d.shell("", "cron", "add", "don't forget", "--in", "1 second", "--remind", "--to", "slack")
	equal(t, work.hear(work.Direct(owner)).Text, "⏰ don't forget")
	equal(t, len(d.requests()), asked)

	chat, thread := work.NewThread()
	work.mention(member, chat, thread, "/cron add --in 1s run: ls ../ada; touch ours")
	answer := work.hear(chat)
	contains(t, answer.Text, "Job 3", "No such file")
	equal(t, answer.Thread, thread)
}

func TestJobsAreSetInWordsAndInTheShell(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, dutiful)
	d.start()
	var j jobRecord
	d.decode("cron add --cron 30 9 * * 1-5 --tz asia/shanghai 早报", &j)
	equal(t, j.Next.Format("15:04 Z07:00"), "09:30 +08:00")
	equal(t, strings.Count(d.ask(`call: schedule {"text":"news","cron":"0 8 * * *"}`), "08:00"), 3)
	contains(t, d.ask(`call: schedule {"text":"news","at":"03/04/2099 9:00"}`), "3 Apr 2099 or 4 Mar 2099")
	d.ask("run: echo outside text")
	lacks(t, d.ask(`call: schedule {"text":"tea","in":"1h","remind":true}`), "approval")
	contains(t, d.ask(`call: schedule {"text":"news","in":"1h"}`), "waiting for approval")
	for args, want := range map[string]string{
		"--cron 0 0 30 2 * x": "never", "--cron 0 0 9 * * * x": "five", "--cron TZ=UTC x": "zone", "--every 0s x": "1 second", "--at 2020-01-01 09:00 x": "past",
		"--in 1h --tz CST x": "Asia/Shanghai", "--in 1h": "write it like", "--in 1h --every 1h x": "one of", "--in 1h --to discord x": "--to takes", "--in 1h --routine none": "no routine",
	} {
		contains(t, d.ask("/cron add "+args), "Not done", want)
	}
	contains(t, d.say(member, "/cron remove 1"), "one of your jobs")
	contains(t, d.ask("/cron pause 1")+d.ask("/cron resume 1")+d.ask("/cron remove 2"), "is paused", "goes on. Next", "is removed")
	var all []jobRecord
	d.decode("cron list", &all)
	equal(t, len(all), 2)
}

func TestAfterDowntimeAJobSaysThatItIsLate(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, dutiful).start()
	d.say(owner, "hello")
	var j jobRecord
	d.decode("cron add --every 2s --remind tick", &j)
	d.stop(syscall.SIGKILL)
	testkit.Eventually(t, "two times have passed", func() bool { return time.Since(j.Next) > 2*time.Second })
	d.start().withTelegram().awaitMessage(saying("Late: it was due"))
	contains(t, d.ask("/cron show 1"), "missed 1")
}

func TestAJobWithNothingToSayCostsAndSendsNothing(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, dutiful).start()
	d.say(owner, "/cron add --every 1h --gate 'grep -s error log || test -e log' say: **NO_REPLY**")
	d.say(owner, "/cron heartbeat")
	d.writeOwnersFile("HEARTBEAT.md", "\ufeff# Checks\r\n<!-- none\r\nyet -->\r\n- [ ]\r\n")
	equal(t, d.runJob(1)+d.runJob(2), "silentsilent")
	equal(t, len(d.requests()), 0)
	d.writeOwnersFile("log", "error 1")
	equal(t, d.runJob(1)+d.runJob(1), "silentsilent")
	equal(t, len(d.requests()), 1)
	contains(t, d.lastRequest().Last().Text(), "> error 1")
	d.writeOwnersFile("HEARTBEAT.md", "- look at the mail")
	d.runJob(2)
	contains(t, d.lastRequest().Last().Text(), "look at the mail")
	contains(t, d.next(owner).Text, "Job 2")
}

func TestFailuresAreToldAndPauseAJob(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, dutiful).start()
	d.say(owner, "/cron add --every 1h --gate nosuchprogram look")
	for range 3 {
		equal(t, d.runJob(1), "failed")
	}
	contains(t, d.withTelegram().heard("1001", 4), "Job 1 (look) failed", "command not found", "3 times running, so it is paused")
	contains(t, d.ask("/cron list"), "paused. Last: ", "failed")
}
