package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"github.com/chela-assistant/chela/channels/web"
	"github.com/chela-assistant/chela/internal/testkit"
)

// browser is a headless Chromium with a profile of its own.
type browser struct {
	t   testing.TB
	ctx context.Context
}

func (d *daemon) browser() browser {
	path, err := exec.LookPath("chromium")
	testkit.Need(d.t, "chromium", err)
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.WSURLReadTimeout(testkit.Patience))
	ctx, end := chromedp.NewExecAllocator(d.ctx, options...)
	ctx, leave := chromedp.NewContext(ctx)
	d.t.Cleanup(func() { leave(); end() })
	b := browser{d.t, ctx}
	b.do(chromedp.EmulateViewport(1200, 800))
	return b
}

func (d *daemon) link() (links web.Links) {
	d.t.Helper()
	d.decode("web", &links)
	return links
}

func (d *daemon) signIn() browser {
	b := d.browser()
	b.do(chromedp.Navigate(d.link().URL))
	b.see("nav", "Goals")
	return b
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	testkit.Must(b.t, chromedp.Do(b.ctx, steps...))
}

// eval returns a script's value as a string, or nothing while a page loads.
func (b browser) eval(script string) string {
	value, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+script+")"))
	return value
}

func (b browser) await(condition string) {
	b.t.Helper()
	var shown string
	defer func() {
		if b.t.Failed() {
			b.t.Logf("the page showed:\n%s", shown)
		}
	}()
	testkit.Eventually(b.t, condition, func() bool {
		shown = cmp.Or(b.eval("document.body.innerText"), shown)
		return b.eval("!!("+condition+")") == "true"
	})
}

func showing(selector, text string) string {
	return fmt.Sprintf("[...document.querySelectorAll(%q)].find(e => e.checkVisibility() && e.innerText.includes(%q))", selector, text)
}

func (b browser) see(selector, text string) {
	b.t.Helper()
	b.await(showing(selector, text))
}

func (b browser) click(selector, text string) {
	b.t.Helper()
	b.see(selector, text)
	b.do(chromedp.Click(chromedp.JSPath(showing(selector, text))))
}

func (b browser) say(text string) {
	b.t.Helper()
	b.do(chromedp.SendKeys(chromedp.CSS("#draft"), text))
	// As one event, like a keyboard's: SendKeys would type the line end even where the page prevents that.
	_, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Key: "Enter", Text: "\r"})
	testkit.Must(b.t, err)
}
