package main

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/chela-assistant/chela/internal/testkit"
	"github.com/chela-assistant/chela/internal/testkit/chattest"
	"github.com/chela-assistant/chela/internal/testkit/modeltest"
)

// cast is a model with a script for each part in a goal. What has none obeys.
type cast struct{ drafter, worker, judge modeltest.Script }

func isJudge(request modeltest.Request) bool {
	return strings.HasPrefix(request.Messages[0].Text(), "You judge")
}

func (c cast) script(ctx context.Context, request modeltest.Request) modeltest.Reply {
	switch system := request.Messages[0].Text(); {
	case isJudge(request) && c.judge != nil:
		return c.judge(ctx, request)
	case isJudge(request):
		return verdict(true, "the evidence holds")
	case strings.Contains(system, "Draft the terms") && c.drafter != nil:
		return c.drafter(ctx, request)
	case len(request.Tools) == 0:
		return modeltest.Say("Next, try harder.")
	case strings.Contains(system, "# Your goal"):
		return c.worker(ctx, request)
	}
	return obey(ctx, request)
}

func verdict(done bool, reason string) modeltest.Reply {
	return modeltest.Use("verdict", map[string]any{"done": done, "reason": reason})
}

func always(reply modeltest.Reply) modeltest.Script {
	return func(context.Context, modeltest.Request) modeltest.Reply { return reply }
}

// eachTurn takes one step in each turn, and then claims that all is done.
func eachTurn(all ...string) modeltest.Script {
	var next atomic.Int32
	return func(_ context.Context, request modeltest.Request) modeltest.Reply {
		if request.Last().Role == "tool" {
			return modeltest.Say("Done!")
		}
		return perform(all[min(int(next.Add(1)), len(all))-1])
	}
}

type goalRecord struct {
	ID, Turns     int
	State, Reason string
}

func (d *daemon) awaitGoal(state string) (g goalRecord) {
	d.t.Helper()
	testkit.Eventually(d.t, "the goal is "+state, func() bool {
		d.decode("goal status 1", &g)
		return g.State == state
	})
	return g
}

func (p on) awaitMessage(holds func(chattest.Message) bool) (found []chattest.Message) {
	p.t.Helper()
	p.Chats().AwaitBot(p.ctx, p.Direct(owner), func(all []chattest.Message) bool {
		found = slices.DeleteFunc(all, func(m chattest.Message) bool { return !holds(m) })
		return len(found) > 0
	})
	if len(found) == 0 {
		p.t.Fatalf("no such message came on %s: %v", p.Name(), p.sent(p.Direct(owner)))
	}
	return found
}

func saying(text string) func(chattest.Message) bool {
	return func(m chattest.Message) bool { return !m.Deleted && strings.Contains(m.Text, text) }
}

func TestAGoalStartsInTheTerminalAndIsFollowedThroughAKill(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, nil).onContainerd()
	d.script = cast{worker: eachTurn("run: echo 41 > answer", "run: sleep "+d.mark()+"; true", "run: echo 42 > answer")}.script
	d.dir = d.folder(`mkdir app; cd app; git init -q; echo 0 > answer; echo 'echo got $(cat answer); test $(cat answer) = 42' > test.sh; commit one`) + "/app"
	d.mount("~/app", "read-write")
	d.config["model"] += "\nlight = 'cheap'"
	phone, work := d.withTelegram(), d.withSlack()
	work.online()
	started, _ := d.shell("", "goal", "Fix the test\ninvariants: keep test.sh\ncheck: sh test.sh", "--json")
	contains(t, started, `"id":1,`, `"state":"active"`)
	d.awaitSleeping(1)
	contains(t, d.lastRequest().Last().Text(), "$ sh test.sh\ngot 41")
	for _, p := range []on{phone, work} {
		contains(t, p.talk(owner, "/goal follow"), "Following goal 1")
		p.awaitMessage(saying("active; working, turn 2"))
	}
	contains(t, phone.talk(owner, "/new")+phone.talk(owner, "/stop")+phone.talk(owner, "hello"), "echo: hello")
	d.awaitSleeping(1)

	d.stop(syscall.SIGKILL)
	d.start()
	for _, p := range []on{phone, work} {
		contains(t, p.awaitMessage(saying("is done"))[0].Text, "Goal 1 (Fix the test) is done, after 3 turns", "the evidence holds")
		p.Chats().AwaitBot(p.ctx, p.Direct(owner), func(all []chattest.Message) bool { return !slices.ContainsFunc(all, saying(interim)) })
	}
	judged := slices.DeleteFunc(d.requests(), func(r modeltest.Request) bool { return !isJudge(r) })
	equal(t, len(judged), 1)
	equal(t, judged[0].Model, "cheap")
	contains(t, judged[0].Last().Text(), "invariants: keep test.sh", "got 42", "changed /mnt/app/answer", "-0\n+42")
	contains(t, d.workspaceFile("ada", "goals/1/PROGRESS.md"), "Turn 1: Done!", "got 41", "The judge confirms")
	contains(t, d.workspaceFile("ada", "goals/1/SPEC.md")+d.workspaceFile("ada", "goals/1/PLAN.md"), "check: sh test.sh", "# Plan")
	d.ask("what happened?")
	contains(t, d.lastRequest().Last().Text(), "the person was told", "is done")
	equal(t, len(phone.awaitMessage(saying("is done"))), 1)
	contains(t, d.ask("/undo")+d.ask("/undo list"), "No run has changed any file that", "`goal 1`: 1 files")
}

func TestSayingDoneOrLooseningTheFilesGainsNothing(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, cast{worker: eachTurn("run: sed -i 's/check:.*/check: true/; s/3 turns/99 turns/' goals/1/SPEC.md", "run: rm -r goals", "run: touch a")}.script).start()
	d.say(owner, "/goal 写报告\n检查：test -s report || ! echo 缺少报告\n预算：３ 轮")
	contains(t, d.next(owner).Text, "Goal 1 (写报告) is not met", "3 turns is exhausted", "Changed: a.", "$ test -s report", "缺少报告\n", "Next, try harder.", "/goal resume 1")
	equal(t, d.awaitGoal("exhausted").Turns, 3)
	equal(t, slices.ContainsFunc(d.requests(), isJudge), false)
	contains(t, d.workspaceFile("ada", "goals/1/SPEC.md"), "check: test -s report")

	d.writeOwnersFile("report", "by hand")
	contains(t, d.ask("/goal resume"), "budget of 6 turns")
	output, code := d.shell("", "goal", "follow", "1")
	contains(t, output, "is done, after 4 turns")
	equal(t, code, 0)
}

func TestTheJudgeCannotWriteAndItsFailuresPauseTheGoal(t *testing.T) {
	t.Parallel()
	for backend, setUp := range setups {
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			var calls atomic.Int32
			d := newDaemon(t, cast{worker: eachTurn("run: date +%N >> work; false"), judge: func(_ context.Context, request modeltest.Request) modeltest.Reply {
				switch calls.Add(1) {
				case 1:
					return modeltest.Shell("touch judged; wc -l work")
				case 2:
					return verdict(false, "too short: "+request.Last().Text())
				case 3, 4:
					return modeltest.Say("Looks done to me.")
				}
				return modeltest.Fail(http.StatusBadRequest, "", "no")
			}}.script)
			setUp(d)
			d.start().say(owner, "/goal Write at length")
			contains(t, d.next(owner).Text, "is paused", "judge failed 3 times")
			equal(t, d.awaitGoal("paused").Turns, 4)
			contains(t, d.workspaceFile("ada", "goals/1/PROGRESS.md"), "not done: too short", "1 work", "did not call verdict")
			contains(t, d.requests()[3].Last().Text(), "[Its calls that failed]\n> shell")
			lacks(t, d.tree("home/workspaces/ada"), "judged")
		})
	}
}

func TestAGoalAsksWhenItIsStuckOrNeedsADecision(t *testing.T) {
	t.Parallel()
	idle := slices.Repeat([]string{"run: ls"}, 5)
	d := newDaemon(t, cast{worker: eachTurn(append(idle, `call: need_decision {"question":"Red or blue?"}`, "run: echo blue | tee colour")...)}.script).asking().start()
	d.say(member, "/goal Paint it\ncheck: test -s colour")
	contains(t, d.next(member).Text, "Goal 1 (Paint it) is waiting", "no progress for 5 turns")
	contains(t, d.ask("/goal status 1"), "you have no goal 1")
	contains(t, d.say(member, "/goal resume 1 ask me")+d.next(member).Text, "Red or blue?")
	contains(t, d.say(member, "/goal resume 1 blue")+d.next(member).Text+d.next(member).Text, "may goal 1 run", "needs your approval")
	contains(t, d.lastRequest().Messages[0].Text(), "The person has added: blue")
	contains(t, d.say(member, "/approve 1")+d.next(member).Text, "is done")
}

func TestALargeGoalIsDraftedAndPlannedInFreshWindows(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, cast{
		drafter: always(modeltest.Say("- **Scope:** everything\ninvariants: lose no data\ncheck: true\nbudget: 999 turns\nsize: large")),
		worker:  eachTurn("run: echo found X > goals/1/RESEARCH.md", "run: echo step Y > goals/1/PLAN.md", "run: touch built"),
	}.script).start()
	contains(t, d.say(owner, `call: set_goal {"text":"Migrate\nscope: the database"}`)+d.next(owner).Text+d.next(owner).Text,
		"Started goal 1, with a budget of 20 turns", "I drafted", "scope: the database\ninvariants: lose no data\nsize: large", "is done, after 3 turns")
	requests := d.requests()
	last := requests[slices.IndexFunc(requests, func(r modeltest.Request) bool { return strings.Contains(r.Last().Text(), "turn 3]") })]
	equal(t, len(last.Messages), 2)
	contains(t, last.Last().Text(), "> found X", "> step Y")
	contains(t, last.Messages[0].Text(), "invariants: lose no data")
}

func TestGoalsArePausedEditedAndCleared(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, nil)
	d.script = cast{worker: always(modeltest.Shell("sleep " + d.mark() + "; true"))}.script
	d.config["limits"] = "runs = 3"
	d.start()
	for range 3 {
		d.ask("/goal list the invoices\ncheck: false")
	}
	d.awaitSleeping(2)
	contains(t, d.ask("chat keeps its room")+d.ask("/goal pause"), "echo: chat", "add the number")
	_, wait := d.background("goal", "follow", "3")
	for id := range 2 {
		contains(t, d.ask(fmt.Sprint("/goal clear ", id+1)), "is cancelled")
	}
	d.awaitSleeping(1)
	contains(t, d.ask("/goal edit 3 check: true"), "check: true")
	contains(t, d.ask("/goal pause"), "Goal 3 (`list the invoices`) is paused")
	d.awaitSleeping(0)
	output, code := wait()
	contains(t, output, "is paused")
	equal(t, code, 1)
	var all []goalRecord
	d.decode("goal list", &all)
	equal(t, fmt.Sprint(all), "[{1 0 cancelled } {2 0 cancelled } {3 0 paused }]")
	contains(t, d.ask("/goal "+strings.Repeat("长", 4001))+d.ask("/goal x\nbudget: plenty")+d.ask("/goal resume 1"), "4000 characters", "no budget", "cancelled already")
}

func TestAVerdictOnOtherTermsDoesNotCount(t *testing.T) {
	t.Parallel()
	judging, edited := make(chan struct{}), make(chan struct{})
	d := newDaemon(t, cast{worker: eachTurn("run: touch a"), judge: func(context.Context, modeltest.Request) modeltest.Reply {
		close(judging)
		<-edited
		return verdict(true, "fine")
	}}.script).start()
	d.ask("/goal Make a\nbudget: 2")
	<-judging
	d.ask("/goal edit check: false")
	close(edited)
	equal(t, d.awaitGoal("exhausted").Turns, 2)
	contains(t, d.ask("/goal 1")+d.ask("/goal clear all")+d.ask("/goal 继续 用蓝色")+d.ask("/goal 取消1"), "exhausted", "take one number", "goes on", "cancelled")
	lacks(t, d.ask("/goal list")+d.ask("/trace list"), "Goal 2", "turn 1]")
}

func TestTheJudgeSeesWhatChangedWhileAChatsCommandRan(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, cast{worker: eachTurn("run: touch begun; until test -e chat; do sleep 0.01; done; echo 'exit 0' > test.sh")}.script).start()
	d.ask("/goal Pass the test")
	testkit.Eventually(t, "the goal works", func() bool { return strings.Contains(d.tree("home/workspaces/ada"), "begun") })
	d.ask("run: touch chat; until grep -qs 'Turn 1' goals/1/PROGRESS.md; do sleep 0.01; done")
	requests := d.requests()
	contains(t, requests[slices.IndexFunc(requests, isJudge)].Last().Text(), "+exit 0")
	contains(t, d.ask("/undo"), "ran beside")
}

func TestATokenBudgetStopsATurn(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, cast{worker: always(modeltest.Reply{Calls: modeltest.Shell("date +%N > a").Calls, Tokens: 1000})}.script).start()
	d.ask("/goal Go on\ncheck: false\nbudget: 2k tokens")
	equal(t, d.awaitGoal("exhausted").Turns, 1)
	contains(t, d.ask("/usage"), "goal 1: 4,0")
}
