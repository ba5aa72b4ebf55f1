package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/chela-assistant/chela/internal/testkit/modeltest"
)

func TestACommandIsTakenAtItsLimitAndRefusedPastIt(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, func(ctx context.Context, _ modeltest.Request) modeltest.Reply {
		<-ctx.Done()
		return modeltest.Reply{}
	}).start()
	for _, test := range []struct {
		command, unit string
		most          int
		refusal       string
	}{
		{"/cron add --in 1h ", "a", 16 << 10, "16 KiB of text"},
		{"/goal ", "长", 4000, "4000 characters"},
		{"/goal a", "\ncheck: true", 20, "20 checks"},
	} {
		if said, code := d.shell(test.command+strings.Repeat(test.unit, test.most), "ask"); code != 0 {
			t.Errorf("%q gave %.200s", test.command, said)
		}
		said, _ := d.shell(test.command+strings.Repeat(test.unit, test.most+1), "ask")
		contains(t, said, test.refusal)
	}
}

func TestAReplyMayHave128Calls(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, func(_ context.Context, request modeltest.Request) modeltest.Reply {
		var n int
		if request.Last().Role == "tool" {
			return modeltest.Say(fmt.Sprint(len(request.Texts("tool")), " results"))
		}
		_, _ = fmt.Sscan(unstamped(request.Last()), &n)
		return modeltest.Reply{Calls: slices.Repeat(modeltest.Shell("echo >>calls").Calls, n)}
	}).start()
	contains(t, d.ask("129"), "too large")
	contains(t, d.ask("128"), "128 results")
	equal(t, len(d.workspaceFile("ada", "calls")), 128)
}
