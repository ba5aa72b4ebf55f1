package main

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/chela-assistant/chela/internal/testkit/chattest"
	"github.com/chela-assistant/chela/internal/testkit/modeltest"
)

// awaitProgress returns once the one placeholder on show holds text, or with no text, once there is none.
func (p on) awaitProgress(text string) {
	p.t.Helper()
	p.Chats().AwaitBot(p.ctx, p.Direct(owner), func(sent []chattest.Message) bool {
		shown := slices.DeleteFunc(sent, func(m chattest.Message) bool { return !isInterim(m) || m.Deleted })
		return text == "" && len(shown) == 0 || text != "" && len(shown) == 1 && strings.Contains(shown[0].Text, text)
	})
	if p.ctx.Err() != nil {
		p.t.Fatalf("waited for %q in %+v", text, p.sent(p.Direct(owner)))
	}
}

// dictate is a model that runs a command until the file "go" exists, and then streams the first half
// of its answer, and the second once the test allows.
func dictate(allow map[string]chan struct{}) modeltest.Script {
	return func(_ context.Context, request modeltest.Request) modeltest.Reply {
		if request.Last().Role != "tool" {
			return modeltest.Shell("until [ -e go ]; do sleep 0.05; done")
		}
		return modeltest.Reply{Raw: func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprint(w, `data: {"choices":[{"delta":{"content":"**Half** @everyone"}}]}`+"\n\n")
			w.(http.Flusher).Flush()
			select {
			case <-allow[unstamped(request.Messages[1])]:
			case <-r.Context().Done():
			}
			fmt.Fprint(w, `data: {"choices":[{"delta":{"content":" done"},"finish_reason":"stop"}]}`+"\n\n")
		}}
	}
}

func TestLongWorkShowsInOneMessageThatIsThenRemoved(t *testing.T) {
	allow := map[string]chan struct{}{"telegram": make(chan struct{}), "slack": make(chan struct{}), "discord": make(chan struct{})}
	onEach(t, dictate(allow), func(t *testing.T, p on) {
		direct := p.online().tell(owner, p.Name()).Chat
		p.awaitProgress("Step 1: shell until [ -e go ]")
		p.writeOwnersFile("go", "")
		p.awaitProgress("Half @everyone")
		close(allow[p.Name()])
		equal(t, p.hear(direct).Text, "Half @everyone done")
		p.awaitProgress("")
		sent := p.sent(direct)
		equal(t, len(sent), 2)
		equal(t, sent[0].Pings, false)
	})
}

func TestACrashLeavesNoPlaceholder(t *testing.T) {
	onEach(t, dictate(nil), func(t *testing.T, p on) {
		direct := p.online().Direct(owner)
		if p.Name() == "telegram" {
			p.tell(owner, "wait")
			p.awaitProgress("until")
			p.writeOwnersFile("go", "")
			p.awaitProgress("Half")
		} else { // history shows even one whose send was never answered
			p.once(chattest.Hung)
			p.tell(owner, "wait")
			p.awaitProgress("until")
		}
		p.stop(syscall.SIGKILL)
		p.online().tell(owner, "/stop")
		equal(t, p.hear(direct).Text, "Stopped.")
		p.awaitProgress("")
	})
}
