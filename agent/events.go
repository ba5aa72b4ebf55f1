package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/chela-assistant/chela/agent/approvals"
	"github.com/chela-assistant/chela/agent/hooks"
	"github.com/chela-assistant/chela/agent/policy"
	"github.com/chela-assistant/chela/agent/tools"
	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/model"
	"github.com/chela-assistant/chela/internal/people"
)

// The moments of a run that hooks hear of, and what their answers do to it.

const maxStopBlocks = 5

// owners reports whether the run is the owner's own. Hooks may read what is private, so others get
// only the guards on tools, and none of their words.
func (r *run) owners() bool { return r.person.Role == people.Owner && r.group == nil }

func (r *run) hearing(event, subject string) []hooks.Hook {
	if r.Config.DisableHooks || event != config.PreToolUse && (!r.owners() || r.judging) {
		return nil
	}
	all := hooks.Hearing(r.Hooks, event, subject)
	for _, p := range r.Plugins.All() {
		all = append(all, hooks.Hearing(p.Hooks, event, subject)...)
	}
	return slices.DeleteFunc(all, func(h hooks.Hook) bool { return r.judging && h.Type == config.AgentHook })
}

func (r *run) fire(work context.Context, e hooks.Event) (o hooks.Outcome) {
	hearing := r.hearing(e.Name, e.Subject)
	if len(hearing) == 0 {
		return o
	}
	e.File = func(h hooks.Hook, name string) string { return r.pathFor(h, r.resolve(name)) }
	o = hooks.Fire(hearing, e, func(h hooks.Hook, input map[string]any) (hooks.Answer, error) { return r.runHook(work, h, input) })
	if !r.owners() {
		withheld := func(words string) string {
			if words == "" {
				return ""
			}
			return "a hook of the owner's objects"
		}
		return hooks.Outcome{Blocked: withheld(o.Blocked), Ask: withheld(o.Ask), Call: o.Call}
	}
	for _, words := range o.Messages {
		r.regret(r.scrub(words))
	}
	if o.Blocked, o.Context = r.scrub(o.Blocked), r.scrub(o.Context); o.Context != "" { // it may repeat any file
		r.taint()
	}
	if o.Halted {
		r.halted = o.Blocked
	}
	return o
}

// permit is judge, after the guards have seen the call and perhaps rewritten it.
func (r *run) permit(work context.Context, call model.Call, approved *approvals.Approval) *permit {
	if len(r.hearing(config.PreToolUse, "")) == 0 {
		return r.judge(call, approved)
	}
	intent := r.tools.Intent(call)
	if intent.Tool == "" {
		return r.judge(call, approved)
	}
	o := r.fire(work, hooks.Event{Name: config.PreToolUse, Subject: intent.Tool, Call: intent.Arguments, Settled: approved != nil, Fields: map[string]any{"tool_use_id": call.ID}})
	if o.Call != nil {
		encoded, _ := json.Marshal(o.Call) // it came from JSON
		call.Function, call.Malformed = model.Function{Name: intent.Tool, Arguments: string(encoded)}, ""
		if r.owners() {
			o.Context += "\n[A hook changed the arguments to " + r.scrub(message.Clip(string(encoded), 500)) + "]"
		}
	}
	p := r.judge(call, approved)
	for _, command := range standingCommands(p.intent) {
		later := r.fire(work, hooks.Event{Name: config.PreToolUse, Subject: "shell", Call: map[string]any{"command": command}, Settled: true, Fields: map[string]any{"tool_use_id": call.ID}})
		o.Blocked, o.Ask = cmp.Or(o.Blocked, later.Blocked), cmp.Or(o.Ask, later.Ask)
	}
	switch p.note = o.Context; {
	case p.refusal != "":
	case o.Blocked != "":
		p.rule, p.refusal = "a hook", o.Blocked
	case approved != nil:
	case o.Ask != "":
		p.rule, p.needs = "a hook", append(p.needs, need{"A hook asks for it: " + message.Code(o.Ask), ""})
	case o.Allowed && len(p.needs) > 0 && !strings.HasPrefix(p.rule, string(policy.Ask)+" "):
		p.rule, p.needs = "a hook", nil
	}
	return p
}

// afterCall returns what hooks add to the result of a call that has succeeded.
func (r *run) afterCall(work context.Context, p *permit, result tools.Result) string {
	if result.Failed || len(r.hearing(config.PostToolUse, p.intent.Tool)) == 0 {
		return ""
	}
	response := map[string]any{"success": true, "stdout": r.scrub(result.Text), "stderr": ""}
	o := r.fire(work, hooks.Event{Name: config.PostToolUse, Subject: p.intent.Tool, Call: p.intent.Arguments, Fields: map[string]any{"tool_use_id": p.call.ID, "tool_response": response}})
	if o.Blocked != "" {
		r.session.Notes.Tainted = true
		o.Context += "\n\n[A hook objects]\n" + o.Blocked
	}
	return o.Context
}

// onMessage returns what hooks add to a person's message, or why they refuse it.
func (r *run) onMessage(work context.Context, m message.Message) (added, refusal string) {
	if m.Key == "" {
		return "", ""
	}
	o := r.fire(work, hooks.Event{Name: config.UserPromptSubmit, Fields: map[string]any{"prompt": m.Text}})
	return o.Context, strings.TrimSuffix(o.Blocked, ".")
}

// onStart returns what hooks add to a window that starts afresh.
func (r *run) onStart(work context.Context, compacted bool) string {
	source := "clear"
	if r.session.Number() == 0 {
		source = "startup"
	}
	if compacted {
		source = "compact"
	} else if r.lane != r.lane.Root() {
		return ""
	}
	return r.fire(work, hooks.Event{Name: config.SessionStart, Subject: source, Fields: map[string]any{"source": source}}).Context
}

func (r *run) beforeCompaction(work context.Context) string {
	trigger := "auto"
	if r.turn.First.Command == "compact" {
		trigger = "manual"
	}
	return r.fire(work, hooks.Event{Name: config.PreCompact, Subject: trigger, Fields: map[string]any{"trigger": trigger, "custom_instructions": ""}}).Context
}

// mayStop reports whether a reply ends the run. If not, the model has been told why.
func (r *run) mayStop(work context.Context, reply model.Message) bool {
	event := config.Stop
	if r.lane != r.lane.Root() {
		event = config.SubagentStop
	}
	if len(r.hearing(event, "")) == 0 {
		return true
	}
	o := r.fire(work, hooks.Event{Name: event, Fields: map[string]any{"stop_hook_active": r.blocks > 0, "last_assistant_message": reply.Content}})
	if o.Blocked == "" || o.Halted {
		return true
	} else if r.blocks++; r.blocks > maxStopBlocks {
		r.regret(fmt.Sprintf("A %s hook still objected after %d more tries: %s", event, maxStopBlocks, message.Code(o.Blocked)))
		return true
	}
	r.session.Append(reply)
	r.session.Append(model.Message{Role: model.User, Content: "[A hook holds back that answer, which the person has not seen]\n" + o.Blocked + o.Context})
	r.taint()
	r.steps++
	return false
}
