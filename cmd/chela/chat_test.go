package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/chela-assistant/chela/internal/testkit"
	"github.com/chela-assistant/chela/internal/testkit/modeltest"
)

func (d *daemon) chat(columns, rows int) pane {
	p := d.tmux(columns, rows)
	p.enter("$", "chela")
	p.shows("\n>")
	return p
}

// streaming is a model that writes each piece that it is given, and ends on an empty one.
func streaming(pieces <-chan string) modeltest.Script {
	return func(ctx context.Context, _ modeltest.Request) modeltest.Reply {
		return modeltest.Reply{Raw: func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			for piece := "x"; piece != ""; w.(http.Flusher).Flush() {
				select {
				case piece = <-pieces:
				case <-ctx.Done():
					return
				}
				encoded, _ := json.Marshal(piece)
				fmt.Fprintf(w, "data: {\"choices\":[{\"delta\":{\"content\":%s}}]}\n\n", encoded)
			}
			fmt.Fprint(w, "data: {\"choices\":[{\"delta\":{},\"finish_reason\":\"stop\"}]}\n\ndata: [DONE]\n\n")
		}}
	}
}

func TestAnAnswerStreamsAndEndsUpOnceInTheScrollback(t *testing.T) {
	t.Parallel()
	pieces := make(chan string, 4)
	p := newDaemon(t, streaming(pieces)).start().chat(30, 12)
	p.enter(">", "go")
	pieces <- "**第一**，这是一段很长的中文句子，需要在正确的位置换行。\x1b]2;taken\a\x1b[2J"
	p.await("第一，这是一段很长的中文句\n子，需要在正确的位置换行。", "Working")
	p.press("-l", "草稿")
	pieces <- "\n\n" + strings.Repeat("- item\n", 30) + "\n| 名称 | n |\n|--|--|\n| 苹果 | 1 |\n"
	p.await("苹果 | 1")
	pieces <- ""
	p.shows("- item\n\n名称 | n\n-----+--\n苹果 | 1\n\n> 草稿")
	text := p.text()
	equal(t, fmt.Sprint(strings.Count(text, "第一"), strings.Count(text, "- item"), strings.Count(text, "Working")), "1 30 0")
	contains(t, text, "$ chela")
	equal(t, p.do("display", "-p", "#{cursor_x} #{alternate_on} #{m:*taken*,#{pane_title}}"), "6 0 0\n")
}

func TestEditingPastingCompletingAndHistory(t *testing.T) {
	t.Parallel()
	p := newDaemon(t, obey).start().chat(60, 30)
	p.press("你好x界", "Left", "BSpace", "世", "End", "C-j", "two\\", "Enter", "three", "Enter")
	p.shows("echo: 你好世界\ntwo\nthree\n\n>")
	p.do("set-buffer", "/one\r\n\ttwo\x03\nthree")
	p.do("paste-buffer", "-p", "-r")
	p.shows("> /one\n      two\n  three")
	equal(t, len(p.requests()), 1)
	p.press("C-c", "/go", "Tab", "li", "Tab")
	p.shows("> /goal list")
	p.press("C-u", "/run-t")
	p.await("/run-tests")

	p.press("C-u", strings.Repeat("宽", 25))
	p.await("> 宽")
	p.do("resize-window", "-x", "24")
	p.shows("three\n\n> " + strings.Repeat("宽", 10) + "\n  " + strings.Repeat("宽", 10) + "\n  " + strings.Repeat("宽", 5))
	p.do("resize-window", "-x", "60")
	p.shows("three\n\n> " + strings.Repeat("宽", 25))

	p.press("C-u", "C-d")
	p.enter("$", "NO_COLOR=1 chela")
	p.shows("\n>")
	p.press("Up")
	p.shows("> 你好世界\n  two\n  three")
	_, since, _ := strings.Cut(p.do("capture-pane", "-p", "-e", "-S", "-"), "NO_COLOR")
	equal(t, strings.Contains(since, "[36m"), false)
}

func TestApprovingAndStoppingInTheChat(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, obey)
	d.config["permissions"] = `ask = ["shell(echo *)"]`
	_, code := d.start().shell("", "ask", "run: echo first")
	equal(t, code, exitApproval)
	p := d.chat(80, 60)
	p.await("echo first", "[1] Approve once")
	p.enter(">", "1")
	p.await("> /approve 1", "✓ shell echo first", "result: first")

	p.enter(">", "run: sleep "+d.mark()+"; true")
	d.awaitSleeping(1)
	p.await("Step 1: shell sleep")
	p.press("C-c")
	p.shows("Stopped.\n\n>")
	d.awaitSleeping(0)
	p.press("C-c")
	p.enter("$", "echo exit $?")
	p.await("exit 130")
}

func TestWorkGoesOnWhileTheChatIsClosed(t *testing.T) {
	t.Parallel()
	pieces := make(chan string, 4)
	d := newDaemon(t, streaming(pieces)).start()
	p := d.chat(80, 60)
	leave := func(question, begun string) {
		p.enter("\n>", question)
		pieces <- begun
		p.await(begun)
		p.press("C-d")
		p.shows("Run `chela` to come back to it.\n\n$")
	}
	leave("one", "alpha")
	p.enter("$", "chela")
	p.await("alpha", "Working")
	pieces <- " ends"
	pieces <- ""
	p.shows("alpha ends\n\n>")

	leave("two", "beta")
	pieces <- ""
	testkit.Eventually(t, "it is set aside", func() bool { return strings.Contains(d.logged(), "set aside") })
	p.enter("$", "chela")
	p.shows("While you were away:\n\nbeta\n\n>")
	contains(t, d.ask("/aside"), "Nothing")

	p.enter(">", "three")
	d.model.Await(d.ctx, 3)
	d.stop(syscall.SIGKILL)
	p.await("The daemon has stopped")
	d.start().model.Await(d.ctx, 4)
	pieces <- "gamma"
	pieces <- ""
	p.shows("> three\n\ngamma\n\n>")

	p.enter(">", "/goal tidy up")
	p.await("◎ Goal 1")
}

func TestTheShellCompletesVerbs(t *testing.T) {
	d := newDaemon(t, obey)
	for line, want := range map[string]string{"go": "goal\t", "goal re": "resume\n", "goal sh": "show\n", "usage d": "days\n", "memory e": "edit\n", "web o": "off\n", "cron add --ev": "--every\n", "init --pro": "--provider\t"} {
		output, _ := d.shell("", strings.Fields("__complete "+line)...)
		contains(t, output, want)
	}
	for _, shell := range []string{"bash", "zsh", "fish"} {
		output, _ := d.shell("", "completion", shell)
		contains(t, output, "__complete")
	}
}
