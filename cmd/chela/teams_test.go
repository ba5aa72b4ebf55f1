package main

import (
	"context"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/chela-assistant/chela/internal/testkit"
	"github.com/chela-assistant/chela/internal/testkit/modeltest"
)

func isSubagent(request modeltest.Request) bool {
	return strings.Contains(request.Messages[0].Text(), "You are the subagent")
}

// delegate is a model whose lead hands out tasks for "go", and repeats the reports. A subagent obeys.
func delegate(tasks ...map[string]any) modeltest.Script {
	return func(ctx context.Context, request modeltest.Request) (reply modeltest.Reply) {
		text := unstamped(request.Last())
		if _, task, given := strings.Cut(text, "not from the person]\n"); given && isSubagent(request) {
			return perform(task)
		} else if given {
			return modeltest.Say(strings.Join(request.Texts("user")[1:], "\n"))
		} else if text != "go" {
			return obey(ctx, request)
		}
		for _, task := range tasks {
			reply.Calls = append(reply.Calls, modeltest.Call{Name: "subagent", Arguments: task})
		}
		return reply
	}
}

func TestSubagentsWorkInParallelWithLessThanTheirParent(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, delegate(
		map[string]any{"task": "run: touch a; until test -e b; do sleep 0.01; done; echo first"},
		map[string]any{"task": "run: touch b; until test -e a; do sleep 0.01; done; echo second"},
		map[string]any{"task": "run: touch c", "read_only": true},
		map[string]any{"task": "run: touch d", "tools": []string{"read_file"}},
		map[string]any{"task": `call: set_goal {"text":"x"}`},
		map[string]any{"task": "/stop"},
	)).start()
	contains(t, d.ask("go"), "result: first", "result: second", "Read-only file system", `no tool "shell"`, `no tool "set_goal"`, "echo: /stop")
	lacks(t, d.tree("home/workspaces/ada"), "./c ", "./d ")
	equal(t, len(d.requests()), 2+5*2+1)
}

func TestABackgroundSubagentSurvivesAKillAndStopsWithItsParent(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, nil)
	d.script = delegate(map[string]any{"task": "run: sleep " + d.mark() + "; true", "background": true})
	contains(t, d.start().say(owner, "go"), "Started agent-1")
	d.awaitSleeping(1)
	equal(t, d.say(owner, "hello"), "echo: hello")
	d.stop(syscall.SIGKILL)
	d.start().withTelegram().awaitMessage(saying("Outcome unknown"))

	for _, command := range []string{"/new", "/stop"} {
		d.ask("go")
		d.awaitSleeping(1)
		contains(t, d.ask(command), "subagents (1) are stopped")
		d.awaitSleeping(0)
	}
}

func TestAgentsNeitherNestNorTalkForEver(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, func(ctx context.Context, request modeltest.Request) modeltest.Reply {
		switch text := request.Last().Text(); {
		case request.Last().Role == "tool":
			return obey(ctx, request)
		case strings.Contains(text, "report of"):
			return modeltest.Say(text)
		case strings.Contains(text, "nest"):
			return modeltest.Use("subagent", `{"task":"nest"}`)
		case strings.HasPrefix(text, "talk"):
			return modeltest.Reply{Calls: []modeltest.Call{{Name: "subagent", Arguments: `{"task":"ping","name":"A"}`}, {Name: "subagent", Arguments: `{"task":"ping","name":"b"}`}}}
		}
		return modeltest.Use("send_message", `{"to":"all","text":"ping"}`)
	}).start()
	contains(t, d.ask("nest"), "only two deep")
	d.ask("/new")
	d.ask("talk")
	testkit.Eventually(t, "the team rests", func() bool { return strings.Contains(d.ask("/status"), "runs: 0,") })
	var bodies strings.Builder
	for _, request := range d.requests() {
		bodies.WriteString(request.Last().Text() + "\n")
		if strings.Contains(request.Messages[0].Text(), "the subagent a\n") {
			lacks(t, strings.Join(request.Texts("user"), ""), "From the agent a,")
		}
	}
	contains(t, bodies.String(), "has used its 60 messages")
}

func TestTheBoardIsClaimedAtomically(t *testing.T) {
	t.Parallel()
	claim := map[string]any{"task": "call: task_claim {}"}
	d := newDaemon(t, delegate(claim, claim, claim, claim)).start()
	d.ask(`call: task_create {"subject":"设计"}`)
	contains(t, d.ask(`call: task_create {"subject":"build","blockedBy":[1]}`), "blocked by [1]")
	contains(t, d.ask(`call: task_update {"id":1,"blockedBy":[2]}`), "cycle")
	reports := d.ask("go")
	equal(t, fmt.Sprint(strings.Count(reports, "Task 1, in progress"), strings.Count(reports, "no task is free")), "1 3")
	d.stop(syscall.SIGKILL)
	listed, _ := d.start().shell("", "tasks", "--json")
	contains(t, listed, `"status":"in_progress","blockedBy":[],"blocks":[2],"owner":"agent-`)
	d.ask("/new")
	contains(t, d.ask("/tasks"), "Task 1, pending")
	d.ask("/tasks done 1")
	contains(t, d.ask("call: task_claim {}"), "Task 2, in progress: `build`, with lead")
	contains(t, d.say(member, "/tasks"), "empty")
}
