// Package hooks speaks Claude Code's hook protocol. It decides which hooks hear an event and what
// their answers come to; the caller runs them. A guard that gives no clear answer denies.
package hooks

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/chela-assistant/chela/agent/policy"
	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/message"
)

// Blocking is the exit code with which a command objects.
const Blocking = 2

const maxWordsBytes = 10_000

// Hook is one that is ready to run.
type Hook struct {
	config.Hook
	Plugin  string // its folder, if the hook is a plugin's
	only    policy.Rules
	fault   error
	pattern *regexp.Regexp
}

// New takes a hook that has been checked. A matcher of bare names must match whole.
func New(settings config.Hook, plugin string) Hook {
	pattern := strings.TrimPrefix(settings.Matcher, "*")
	if pattern != "" && !strings.ContainsAny(pattern, `.*+?()[]{}^$\`) {
		pattern = "(?i)^(" + strings.NewReplacer(",", "|", " ", "").Replace(pattern) + ")$"
	}
	return Hook{Hook: settings, Plugin: plugin, pattern: regexp.MustCompile(pattern)}
}

// Faulty stands in for a hook that cannot be read. It fails wherever that one might have been heard.
func Faulty(settings config.Hook, fault error) Hook {
	if _, err := regexp.Compile(settings.Matcher); err != nil {
		settings.Matcher = ""
	}
	h := New(settings, "")
	h.fault = fault
	return h
}

func (h Hook) String() string {
	address, _ := url.Parse(h.URL) // whose path may be a key
	return h.Event + " hook " + message.Code(message.Clip(cmp.Or(h.Command, cmp.Or(address, &url.URL{}).Host, h.Tool, h.Prompt), 60))
}

func (h Hook) guards() bool {
	return !h.Async && (h.Event == config.PreToolUse || h.Event == config.UserPromptSubmit)
}

// Event is something that hooks may hear of.
type Event struct {
	Name    string
	Subject string         // what matchers see: the tool, the source or the trigger; if none, all match
	Fields  map[string]any // of the input
	// Call is the arguments of a tool, and File the absolute form of a path among them.
	Call map[string]any
	File func(Hook, string) string
	// Settled is set for a call that a person has seen, which no hook may change any more.
	Settled bool
}

// Answer is what a hook gave.
type Answer struct {
	Code     int
	Out, Err string
}

// Outcome is what all answers come to.
type Outcome struct {
	Blocked  string         // the reason, if a hook objects
	Ask      string         // the reason, if one wants the person asked
	Allowed  bool           // one waives approval
	Halted   bool           // one ends the run
	Call     map[string]any // the arguments, if they were rewritten
	Context  string         // for the model
	Messages []string       // for the person
}

// Hearing returns the hooks that hear an event.
func Hearing(all []Hook, name, subject string) (hearing []Hook) {
	for _, h := range all {
		if h.Event == name && (subject == "" || h.pattern.MatchString(subject) || h.knowsAs(subject) != subject) {
			hearing = append(hearing, h)
		}
	}
	return hearing
}

// Fire runs hooks in turn. After one has rewritten a call, all the others see it again.
func Fire(hearing []Hook, e Event, run func(Hook, map[string]any) (Answer, error)) (o Outcome) {
	for i, h := range hearing {
		if !h.applies(e) {
			continue
		}
		input := map[string]any{"hook_event_name": e.Name}
		if maps.Copy(input, e.Fields); e.Call != nil {
			input["tool_name"], input["tool_input"] = h.knowsAs(e.Subject), e.toolInput(h)
		}
		answer, err := Answer{}, h.fault
		if err == nil {
			answer, err = run(h, input)
		}
		r, err := read(h, answer, err)
		switch {
		case h.Async:
			continue
		case err != nil && h.guards():
			o.Blocked = fmt.Sprintf("the %s failed (%v), and so it denies; disable_hooks in config.toml turns hooks off", h, err)
			return o
		case err != nil:
			o.Messages = append(o.Messages, fmt.Sprintf("The %s failed (%v).", h, err))
		}
		if o.add(h, r); o.Blocked != "" && h.guards() {
			return o
		} else if changed := e.rewritten(h, r.Specific.UpdatedInput); changed != nil {
			e.Call = changed
			again := Fire(slices.Delete(slices.Clone(hearing), i, i+1), e, run)
			allowed := again.Allowed
			if again.add(h, r); again.Call == nil {
				again.Call = changed
			} else { // what this hook allowed was another call
				again.Allowed = allowed
			}
			return again
		}
	}
	return o
}

type reply struct {
	Continue      *bool  `json:"continue"`
	OK            *bool  `json:"ok"` // a model's answer
	StopReason    string `json:"stopReason"`
	SystemMessage string `json:"systemMessage"`
	Decision      string `json:"decision"`
	Reason        string `json:"reason"`
	Specific      struct {
		PermissionDecision string         `json:"permissionDecision"`
		Reason             string         `json:"permissionDecisionReason"`
		UpdatedInput       map[string]any `json:"updatedInput"`
		AdditionalContext  string         `json:"additionalContext"`
	} `json:"hookSpecificOutput"`
}

func read(h Hook, a Answer, failure error) (r reply, err error) {
	out := strings.TrimSpace(strings.TrimPrefix(a.Out, "\ufeff"))
	byModel := h.Type == config.PromptHook || h.Type == config.AgentHook
	if from, to := strings.Index(out, "{"), strings.LastIndex(out, "}"); byModel && from >= 0 && to > from {
		out = out[from : to+1]
	}
	if first, rest, _ := strings.Cut(out, "\n"); !byModel && strings.HasPrefix(strings.ReplaceAll(first, " ", ""), `{"async":true`) {
		out = strings.TrimSpace(rest) // it offered to go on in the background, and was waited for
	}
	switch {
	case failure != nil:
		return r, failure
	case a.Code == Blocking:
		return reply{Decision: "block", Reason: strings.TrimSpace(a.Err)}, nil
	case a.Code != 0:
		return r, fmt.Errorf("exit code %d: %s", a.Code, message.Code(cmp.Or(a.Err, "no output")))
	case !strings.HasPrefix(out, "{") && !byModel:
		if h.Event == config.SessionStart || h.Event == config.UserPromptSubmit || h.Event == config.PreCompact {
			r.Specific.AdditionalContext = out
		}
		return r, nil
	case json.Unmarshal([]byte(out), &r) != nil || byModel && r.OK == nil,
		!slices.Contains([]string{"", "allow", "deny", "ask"}, r.Specific.PermissionDecision), !slices.Contains([]string{"", "approve", "block"}, r.Decision):
		return reply{}, fmt.Errorf("its answer is not the protocol's JSON: %s", message.Code(out))
	case byModel: // it may object or remark, but grants nothing
		decision := "block"
		if *r.OK {
			decision = ""
		}
		return reply{Decision: decision, Reason: r.Reason, SystemMessage: r.SystemMessage}, nil
	}
	return r, nil
}

func (o *Outcome) add(h Hook, r reply) {
	reason := message.Clip(cmp.Or(r.Specific.Reason, r.Reason, r.StopReason, "the "+h.String()+" objects"), maxWordsBytes)
	halts := r.Continue != nil && !*r.Continue
	switch decision := r.Specific.PermissionDecision; {
	case halts || decision == "deny" || r.Decision == "block":
		o.Blocked, o.Halted = strings.TrimSpace(o.Blocked+"\n"+reason), o.Halted || halts
	case decision == "ask":
		o.Ask = reason
	case decision == "allow" || r.Decision == "approve":
		o.Allowed = true
	}
	if words := r.Specific.AdditionalContext; words != "" {
		o.Context += "\n\n[From a hook]\n" + message.Clip(words, maxWordsBytes)
	}
	if r.SystemMessage != "" {
		o.Messages = append(o.Messages, message.Clip(r.SystemMessage, maxWordsBytes))
	}
}
