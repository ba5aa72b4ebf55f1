package main

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/chela-assistant/chela/internal/testkit/modeltest"
)

// steps is a model that gives one reply after another, and then reports every result.
func steps(replies ...modeltest.Reply) modeltest.Script {
	return func(_ context.Context, request modeltest.Request) modeltest.Reply {
		if step := len(request.Texts("assistant")); step < len(replies) {
			return replies[step]
		}
		return modeltest.Say(strings.Join(request.Texts("tool"), "\n"))
	}
}

func TestTheToolsWorkTogether(t *testing.T) {
	d := newDaemon(t, steps(
		modeltest.Reply{Calls: []modeltest.Call{
			{Name: "write_file", Arguments: `{"path":"src/a.txt","content":"你好 world\n"}`},
			{Name: "edit_file", Arguments: `{"path":"src/a.txt","old":"world","new":"Chela"}`},
			{Name: "read_file", Arguments: `{"path":"src/a.txt"}`},
			{Name: "shell", Arguments: `{"command":"mkfifo pipe"}`},
		}},
		modeltest.Reply{Calls: []modeltest.Call{ // neither ends unless they run side by side
			{Name: "shell", Arguments: `{"command":"cat pipe"}`},
			{Name: "shell", Arguments: `{"command":"echo in parallel > pipe"}`},
		}},
		modeltest.Use("find_tools", `{"query":"search"}`),
		modeltest.Use("call_tool", `{"name":"grep","arguments":{"pattern":"你好"}}`),
		modeltest.Use("glob", `{"pattern":"*.txt"}`),
		modeltest.Use("shell", `{"command":"echo begun; sleep 600","timeout":1}`),
		modeltest.Use("shell", `{"command": "cut off`),
	)).start()
	contains(t, d.ask("go"), "Replaced 1 in src/a.txt.\n你好 Chela\n", "in parallel\n\n[no output]", `"name":"grep"`,
		"src/a.txt:1:你好 Chela\n\nsrc/a.txt\n", "timed out after 1s", "not one whole JSON object")

	requests := d.requests()
	for i, request := range requests[1:] {
		if !bytes.HasPrefix(request.Body, bytes.TrimSuffix(requests[i].Body, []byte("]}"))) {
			t.Errorf("request %d is no prefix of the next", i)
		}
	}
}

func TestMessagesJoinARunInOrderAndEachGatewayIsAnswered(t *testing.T) {
	release := make(chan struct{})
	d := newDaemon(t, func(_ context.Context, request modeltest.Request) modeltest.Reply {
		if len(request.Texts("tool")) == 0 {
			<-release
			return modeltest.Shell("true")
		}
		var order []string
		for _, m := range request.Messages[1:] {
			order = append(order, m.Role+unstamped(m))
		}
		return modeltest.Say(strings.Join(order, " "))
	}).start()
	_, wait := d.background("ask", "1")
	d.model.Await(d.ctx, 1)
	d.telegram.Say(owner, "2")
	d.telegram.Say(owner, "3")
	d.telegram.AwaitConfirmed(d.ctx)
	close(release)

	const want = "user1 assistant tool[no output] user2 user3"
	if terminal, _ := wait(); terminal != want+"\n" || d.next(owner).Text != want {
		t.Errorf("the terminal got %q", terminal)
	}
}

func TestStopCancelsTheModelCall(t *testing.T) {
	cancelled := make(chan struct{})
	d := newDaemon(t, func(ctx context.Context, _ modeltest.Request) modeltest.Reply {
		<-ctx.Done()
		close(cancelled)
		return modeltest.Say("too late")
	}).start()
	d.telegram.Say(owner, "think for ever")
	d.model.Await(d.ctx, 1)
	contains(t, d.ask("/stop"), "Stopped.")
	contains(t, d.next(owner).Text, "Stopped.")
	<-cancelled
}

func TestRunsThatGetNowhereEndWithAnExplanation(t *testing.T) {
	d := newDaemon(t, func(_ context.Context, request modeltest.Request) modeltest.Reply {
		if strings.Contains(request.Texts("user")[0], "repeat") {
			return modeltest.Shell("cat absent")
		}
		return modeltest.Shell(fmt.Sprint("exit ", len(request.Messages)))
	})
	d.config["limits"] = "steps = 7"
	contains(t, d.start().say(owner, "repeat"), "the same shell call failed 4 times", "absent: No such file")
	contains(t, d.say(member, "wander"), "limit of 7 steps")
	if got := len(d.requests()); got != 4+7 {
		t.Errorf("%d requests", got)
	}
}
