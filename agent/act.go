package agent

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chela-assistant/chela/agent/approvals"
	"github.com/chela-assistant/chela/agent/tools"
	"github.com/chela-assistant/chela/container/gateway"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/model"
	"github.com/chela-assistant/chela/internal/redact"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/internal/trace"
)

// act judges a reply's calls, journals it, runs those that may until work ends, and journals each result.
func (r *run) act(ctx, work context.Context, reply model.Message, approved *approvals.Approval) error {
	r.acting.Add(1)
	defer r.acting.Add(-1)
	r.usePass()
	defer r.endCalls()
	var permits []*permit
	var changes []func(*store.Tx) error
	for _, call := range reply.Calls {
		permits = append(permits, r.permit(work, call, approved))
		changes = append(changes, r.audited(permits[len(permits)-1]))
	}
	r.session.Append(reply)
	if err := r.commit(ctx, append(changes, r.session.Changes())...); err != nil {
		return err
	}
	r.steps++
	r.show(fmt.Sprintf("Step %d: %s", r.steps, permits[0].intent.Line()))

	results, started, wasTainted := make([]tools.Result, len(permits)), time.Now(), r.session.Notes.Tainted
	resolve := func(i int, result tools.Result) {
		p := permits[i]
		results[i] = result
		r.trace(r.turn.First.ID, trace.Event{Stage: trace.Tool, Took: time.Since(started), Detail: p.intent.Line(), Failed: result.Failed})
		if p.runs() {
			r.turn.Stepped(message.Answer{Text: p.intent.Line(), Failed: result.Failed})
			result.Text += r.fromGateway(ctx, p, result.Text) + r.enter(work, append(p.script.Visits(), p.intent.Path())...)
			r.noteTaint(p, result)
			result.Text += p.note + r.afterCall(work, p, results[i])
		}
		r.noteLinks()
		r.session.Resolve(i, r.scrub(result.Text))
		r.commitLater(ctx, r.session.Changes())
	}
	for from := 0; from < len(permits); {
		p, to := permits[from], from+1
		if !p.runs() {
			resolve(from, r.withhold(ctx, p))
			from++
			continue
		}
		for p.isPlain() && to < len(permits) && permits[to].isPlain() { // one with rights of its own runs alone
			to++
		}
		done := r.lend(work, p.rights)
		var calls []model.Call
		for _, p := range permits[from:to] {
			calls = append(calls, p.call)
		}
		r.scripts.lent = p.rights.Tools
		for i, result := range r.tools.Run(work, r, calls) {
			resolve(from+i, result)
		}
		done()
		from, r.scripts.lent = to, ""
	}
	if !wasTainted && r.session.Notes.Tainted {
		r.tighten()
	}
	for i, result := range results {
		result.Text = r.scrub(result.Text)
		r.trail.Add(permits[i].intent, result)
	}
	r.failures.note(reply.Calls, results)
	return nil
}

func (r *run) usePass() {
	if r.pass == nil {
		r.pass = r.Gateway.NewPass(r.sandbox, r.person.Name, r.turn.First.ID)
	}
}

func (p *permit) isPlain() bool { return p.runs() && p.rights == approvals.Rights{} }

// lend gives the sandbox a call's rights, until done. What ran there before would share them, so it is ended.
func (r *run) lend(work context.Context, rights approvals.Rights) (done func()) {
	if rights == (approvals.Rights{}) || r.mark == nil {
		return func() {}
	}
	trust := func(paths []string) (guarded bool) {
		s := r.shiftOf(r.turn.First)
		defer s.Unlock()
		s.settle()
		r.mark.trusted = paths
		return s.guarded()
	}
	if (trust(nil) || rights.Secrets) && !r.Gateway.Open && r.Sandboxes.Busy(work, r.sandbox) {
		r.Sandboxes.Halt(r.sandbox)
		r.regret("I ended the background jobs first, so that they could not use this call's rights.")
	}
	trust(strings.FieldsFunc(rights.Standing, func(c rune) bool { return c == '\n' }))
	r.pass.AllowWrites(rights.Secrets)
	return func() {
		r.pass.AllowWrites(false)
		trust(nil)
	}
}

// fromGateway tells the model what the gateway refused, and asks the person if that was a write with a secret.
func (r *run) fromGateway(ctx context.Context, p *permit, output string) string {
	refusals := r.pass.Refusals()
	var notes strings.Builder
	for _, refusal := range refusals {
		if !strings.Contains(output, refusal.Error()) {
			notes.WriteString("\n[" + refusal.Error() + "]")
		}
	}
	if i := slices.IndexFunc(refusals, func(refusal *gateway.Refusal) bool { return refusal.Write != "" }); i >= 0 && p.intent.Tool == "shell" {
		again := *p
		again.rights.Secrets = true
		again.needs = []need{{"It tried to write to " + refusals[i].Host.String() + " with a secret, and was stopped there. If you approve, all of it runs again.", refusals[i].Write}}
		notes.WriteString("\n[" + strings.TrimPrefix(r.withhold(ctx, &again).Text, "Not run: ") + "]")
	}
	return notes.String()
}

// scrub takes keys out of a text, such as a mounted file that holds one.
func (a *Agent) scrub(text string) string { return redact.String(text, a.Keys...) }

// runApproved runs the call that a message stands for, as if the model had just made it.
func (r *run) runApproved(ctx, work context.Context, m message.Message) error {
	var end func(*store.Tx) error
	a, err := store.Read(r.DB, func(tx *store.Tx) (a approvals.Approval, err error) {
		a, end, err = approvals.Take(tx, m.Approval)
		return a, err
	})
	if r.asked = true; err != nil {
		return err
	} else if a.ID == 0 {
		m.Text = fmt.Sprintf("[Approval %d lapsed before its call could run. Say so.]", m.Approval)
	}
	if r.session.Hear(m, model.Message{Role: model.User, Content: r.worded(m)}); a.ID == 0 {
		return nil
	}
	r.trail.Follows = a.Origin.ID
	r.usePass()
	for _, host := range a.Hosts {
		r.pass.Allow(host)
	}
	r.riding, r.label = append(r.riding, end), a.Tool+" "+a.Shown
	defer func(folder string) { r.session.Notes.Folder = folder }(r.session.Notes.Folder)
	r.session.Notes.Folder = a.Folder
	return r.act(ctx, work, model.Message{Role: model.Assistant, Calls: []model.Call{{ID: "call_" + rand.Text(), Type: "function", Function: a.Function}}}, &a)
}
