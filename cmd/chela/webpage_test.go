package main

import (
	"context"
	"syscall"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"github.com/chela-assistant/chela/internal/testkit/modeltest"
)

func TestThePageChatsAndKeepsTextAsText(t *testing.T) {
	t.Parallel()
	const planted = `<img src=x onerror="document.title='run'"><script>document.title='run'</script>`
	d := newDaemon(t, obey).start()
	d.say(owner, "said before")
	b, link := d.browser(), d.link().URL
	b.do(chromedp.Navigate(link))
	b.see(".line", "echo: said before")
	if kept := b.eval("location.hash + document.cookie"); kept != "" {
		t.Errorf("the address or a cookie holds %q", kept)
	}

	b.say("**bold** [a](javascript:alert(1)) ![b](https://example.org/b.png) " + planted)
	b.see(".line .prose strong", "bold")
	b.see(".line .prose", "[a](javascript:alert(1))")
	b.see(".line .prose", planted)
	b.see(".line.said", planted)
	if active := b.eval(`[...document.querySelectorAll("#lines :is(img, script, .prose a)")].map(e => e.href ?? e.tagName)`); active != "https://example.org/b.png" {
		t.Errorf("the chat holds %q, rather than one link", active)
	}
	b.click(".line a", "trace")
	b.see("#view h1", planted)
	b.see("#view strong", "delivered")
	b.click("nav a", "Chat")

	d.say(owner, "from the phone")
	b.see(".line.said", "on telegram")
	b.see(".line .prose", "echo: from the phone")

	// The Enter that picks a candidate sends nothing.
	b.do(chromedp.Focus(chromedp.CSS("#draft")))
	_, err := chromedp.Call(b.ctx, input.ImeSetComposition, input.ImeSetCompositionParams{Text: "nihao"})
	_, failure := chromedp.Call(b.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "rawKeyDown", Key: "Enter"})
	if _, last := chromedp.Call(b.ctx, input.InsertText, input.InsertTextParams{Text: "你好"}); err != nil || failure != nil || last != nil {
		t.Fatal(err, failure, last)
	}
	b.say("")
	b.see(".line .prose", "echo: 你好")
	if b.eval(showing(".line", "nihao")) != "undefined" {
		t.Error("an unfinished composition was sent")
	}

	b.say("run: sleep " + d.mark())
	b.see("#progress", "Step 1")
	b.click("button", "Stop")
	b.see(".line", "Stopped.")
	b.do(chromedp.Reload())
	b.see(".line", "Stopped.")
	b.say("/new")
	b.await(`document.querySelector("#lines").innerText.trim() === "Started a new conversation."`)

	b.do(chromedp.Navigate("about:blank"), chromedp.Navigate(link))
	b.see("#gate", "This link has been used")
	b.eval("location.href = '" + d.link().URL + "'")
	b.see(".line", "Started a new conversation.")
	d.stop(syscall.SIGTERM)
	b.see("#offline", "does not answer")
}

func TestThePageApprovesFollowsAGoalAndEditsMemory(t *testing.T) {
	t.Parallel()
	d, checked := newDaemon(t, nil), make(chan struct{})
	work := eachTurn("run: echo 41 > answer; echo '- [x] Guess' >> goals/1/PLAN.md", "run: echo 42 > answer")
	d.script = cast{worker: func(ctx context.Context, request modeltest.Request) modeltest.Reply {
		if d.workspaceFile("ada", "answer") == "41\n" && request.Last().Role == "user" {
			select { // the second turn waits until the page has shown the first
			case <-checked:
			case <-ctx.Done():
			}
		}
		return work(ctx, request)
	}}.script
	d.config["permissions"] = `ask = ["shell(touch *)"]`
	b := d.start().signIn()

	b.say("run: touch approved")
	b.see(".line button", "Approve once")
	b.click("nav a", "Approvals")
	b.see("#view pre", "touch approved")
	b.click("#view button", "Approve once")
	b.see("#view", "Nothing waits")
	b.click("nav a", "Chat")
	b.see(".line button:disabled", "Approve once")
	b.await(`document.querySelector("#stop").hidden`)
	contains(t, d.ask("run: ls"), "approved")

	b.click("nav a", "Goals")
	b.do(chromedp.SendKeys(chromedp.CSS("#view textarea"), "Find the answer\rcheck: grep 42 answer"))
	b.click("#view button", "Start")
	b.click("#view a", "Find the answer")
	b.see("#view summary .pill", "failed")
	b.see("#view li", "Guess")
	b.see("#view .added", "+41")
	b.click("#view button", "Follow in chat")
	b.see("#toast", "Following goal 1")
	close(checked)
	b.see("#view .pill", "done")
	b.see("#view summary .pill", "passed")
	b.see("#view .added", "+42")

	d.ask("/memory add I drink tea")
	b.click("nav a", "Memory")
	b.click("#view summary", "I drink tea")
	b.see("#view blockquote", "I drink tea")
	b.do(chromedp.SendKeys(chromedp.CSS("details textarea"), "Since May "))
	d.ask("/memory add I row") // which refreshes the view under the cursor
	b.see("#view summary", "I row")
	b.click("details[open] button", "Save")
	b.see("#view summary", "Since May")

	d.ask("/share guest fact The office is on floor 3")
	b.click("nav a", "People")
	b.see("#view .list", "The office is on floor 3")
	b.click("#view button", "Revoke")
	b.see("#toast", "Ended")

	d.ask("/cron add --every 1h Look around")
	b.click("nav a", "Jobs")
	b.click("#view a", "Look around")
	b.click("#view button", "Run now")
	b.see("#view .prose", "Look around")

	b.click("nav a", "Cost")
	b.await(`document.querySelectorAll(".chart rect").length === 30`)
	b.click("nav button", "Sign out")
	b.see("#gate", "not signed in")
}
