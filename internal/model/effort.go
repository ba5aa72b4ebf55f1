package model

import (
	"cmp"
	"iter"
	"regexp"
	"sync"

	"github.com/chela-assistant/chela/internal/config"
)

const inlineEffortBeta = "mid-conversation-output-config-2026-07-01"

// The models that take an effort for a request, and those that take a change of it between messages.
var (
	openAIEffort    = matcher(`^(o[1-9]|gpt-[5-9])`)
	openAIInline    = matcher(`^gpt-6(\.\d+)?-astra($|-\d)`)
	anthropicEffort = matcher(`^claude-(opus-4-[5-9]|sonnet-4-6|[a-z]+-[5-9])`)
	anthropicInline = matcher(`^claude-(opus-5|[a-z]+-5-[1-9]\b)`)
)

func matcher(pattern string) func(string) bool {
	compiled := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
	return func(name string) bool { return compiled().MatchString(name) }
}

// effort is how one request tells a model how hard to reason. At most one field is set.
type effort struct {
	level string // for the whole request
	usual string // the model's default, if changes from it go between the messages
}

func (e effort) inline() bool { return e.usual != "" }

// effortFor keeps the prompt cache, of which a request's own level is a part at OpenAI and at
// Anthropic: that level is fixed, or else set only where no request follows on.
func (s style) effortFor(r Request) effort {
	atOpenAI := s.API == config.Responses || s.API == config.Chat && mentions(s.BaseURL, "//api.openai.com/")
	switch alone := r.Tools == nil && len(r.Messages) <= 2; {
	case s.noEffort || s.Effort == config.Off:
	case s.Effort != config.Auto:
		return effort{level: s.Effort}
	case alone:
		if r.Effort != "" && (atOpenAI && openAIEffort(s.Name) || s.API == config.Messages && anthropicEffort(s.Name)) {
			return effort{level: r.Effort}
		}
	case s.API == config.Responses && openAIInline(s.Name):
		return effort{usual: "medium"}
	case s.API == config.Messages && anthropicInline(s.Name):
		if mentions(s.Name, "opus-5-5", "haiku-5-5") {
			return effort{usual: "medium"}
		}
		return effort{usual: "high"}
	}
	return effort{}
}

// changes yields each message after the level that starts with it, if one does. Only a message of
// the user's can start one; its reply recalls which, so each request says it in the same place.
func (e effort) changes(messages []Message, wanted string) iter.Seq2[string, Message] {
	return func(yield func(string, Message) bool) {
		current := e.usual
		for i, m := range messages {
			level, change := current, ""
			switch {
			case !e.inline() || m.Role != User:
			case i+1 == len(messages):
				level = cmp.Or(wanted, e.usual)
			case messages[i+1].Role == Assistant:
				level = cmp.Or(messages[i+1].Effort, e.usual)
			}
			if level != current {
				current, change = level, level
			}
			if !yield(change, m) {
				return
			}
		}
	}
}

func refusesEffort(said string) bool {
	return mentions(said, "effort", "output_config", "configuration_update", "anthropic-beta", "role 'system'", `role \"system\"`,
		"parameter: 'reasoning'", "not support thinking")
}
