package tools

import (
	"context"
	"strings"
	"testing"

	"github.com/chela-assistant/chela/container/executor"
	"github.com/chela-assistant/chela/internal/model"
)

type sandbox struct{ Env }

func (sandbox) Sandbox(_ context.Context, r executor.Request) (Result, error) {
	return Result{Text: "ran for " + r.Timeout.String()}, nil
}

func (s sandbox) Change(ctx context.Context, _ string, r executor.Request) (Result, error) {
	return s.Sandbox(ctx, r)
}

func call(name, arguments string) Result {
	return NewSet(Builtin()...).result(context.Background(), sandbox{}, model.Call{Function: model.Function{Name: name, Arguments: arguments}})
}

func TestABadCallNamesTheFieldAndWhatToTry(t *testing.T) {
	for _, test := range [][3]string{
		{"shell", `{"cmd":"ls"}`, `there is no field "cmd". Call it again as shell{command: string, background?: boolean, timeout?: integer}`},
		{"shell", `{}`, `field "command" is missing`},
		{"shell", `{"command":" "}`, `field "command" is empty`},
		{"shell", `{"command":"ls","timeout":"5"}`, `field "timeout" must be integer, not "5"`},
		{"shell", `{"command":"ls","timeout":99999}`, `must be 1 to 3600 seconds`},
		{"write_file", `{"path":"a"}`, `field "content" is missing`},
		{"job", `{"id":"a","action":"kill"}`, `field "action" must be "wait" or "stop", not "kill"`},
		{"call_tool", `{"name":"grep"}`, `field "pattern" is missing`},
		{"call_tool", `{"name":"call_tool"}`, `must be the tool to run`},
		{"bash", `{}`, `there is no tool "bash"; the tools in this conversation are [shell read_file`},
	} {
		if got := call(test[0], test[1]); !got.Failed || !strings.Contains(got.Text, test[2]) {
			t.Errorf("%s %s gave %q", test[0], test[1], got.Text)
		}
	}
}

func TestHarmlessSpellingsAreTaken(t *testing.T) {
	if got := call("call_tool", `{"name":"shell","arguments":{"command":"ls","timeout":30.0,"background":null}}`); got.Text != "ran for 30s" {
		t.Error(got.Text)
	}
	if got := call("write_file", `{"path":"a","content":""}`); got.Failed {
		t.Error(got.Text)
	}
}

func FuzzArguments(f *testing.F) {
	f.Add(`{"name":"job","arguments":{"id":"a","action":"wait","timeout":1e30}}`)
	f.Fuzz(func(t *testing.T, arguments string) {
		if got := call("call_tool", arguments); got.Text == "" || strings.HasPrefix(got.Text, "Error: panic") {
			t.Errorf("%s gave %q", arguments, got.Text)
		}
	})
}
