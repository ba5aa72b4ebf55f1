package config

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// The values of hooks.event.
const (
	SessionStart     = "SessionStart"
	UserPromptSubmit = "UserPromptSubmit"
	PreToolUse       = "PreToolUse"
	PostToolUse      = "PostToolUse"
	PreCompact       = "PreCompact"
	Stop             = "Stop"
	SubagentStop     = "SubagentStop"
)

// The values of hooks.type.
const (
	CommandHook = "command"
	HTTPHook    = "http"
	MCPHook     = "mcp_tool"
	PromptHook  = "prompt"
	AgentHook   = "agent"
)

// Events are all that a hook can be for.
var Events = []string{SessionStart, UserPromptSubmit, PreToolUse, PostToolUse, PreCompact, Stop, SubagentStop}

// Hook is something to do at an event. Its JSON is Claude Code's.
type Hook struct {
	Event   string            `json:"-"       toml:"event"`                // Required, such as `PreToolUse`
	Matcher string            `json:"-"       toml:"matcher"`              // Names with a bar between them, or a regular expression; by default all
	Type    string            `json:"type"    toml:"type"`                 // `command`, `http`, `mcp_tool`, `prompt` or `agent`; by default the one that its keys fit
	Command string            `json:"command" toml:"command" shell:"true"` // For a shell, which also fills any `${VARIABLE}` that Chela does not know
	URL     string            `json:"url"     toml:"url"`                  // Where to post the event
	Headers map[string]string `json:"headers" toml:"headers"`              // For that request
	Server  string            `json:"server"  toml:"server"`               // An MCP server
	Tool    string            `json:"tool"    toml:"tool"`                 // Its tool
	Input   map[string]any    `json:"input"   toml:"input"`                // That tool's arguments
	Prompt  string            `json:"prompt"  toml:"prompt"`               // What the light model is to check
	Timeout int               `json:"timeout" toml:"timeout"`              // In seconds; by default 60
	Async   bool              `json:"async"   toml:"async"`                // Ignores its answer and its failure
	OnHost  bool              `json:"-"       toml:"on_host"`              // Runs the command outside any sandbox
}

// Check completes a hook, or says what is wrong with it.
func (h *Hook) Check() error {
	if i := slices.IndexFunc(Events, func(event string) bool { return strings.EqualFold(event, h.Event) }); i >= 0 {
		h.Event = Events[i]
	} else {
		return fmt.Errorf("hooks.event is %q: use one of %q", h.Event, Events)
	}
	needs := map[string]string{CommandHook: h.Command, HTTPHook: h.URL, MCPHook: min(h.Server, h.Tool), PromptHook: h.Prompt, AgentHook: h.Prompt}
	for _, kind := range []string{CommandHook, HTTPHook, MCPHook, PromptHook} {
		if h.Type == "" && needs[kind] != "" {
			h.Type = kind
		}
	}
	h.Type, h.Timeout = cmp.Or(h.Type, CommandHook), cmp.Or(h.Timeout, 60)
	if err := oneOf("hooks.type", &h.Type, CommandHook, HTTPHook, MCPHook, PromptHook, AgentHook); err != nil {
		return err
	} else if needs[h.Type] == "" {
		return fmt.Errorf("a %s hook of type %s has nothing to do: give it a command, a url, a server and a tool, or a prompt, as its type needs", h.Event, h.Type)
	} else if _, err := regexp.Compile(h.Matcher); err != nil && h.Matcher != "*" {
		return fmt.Errorf(`hooks.matcher %q is no regular expression: write it like "shell|edit_file"`, h.Matcher)
	} else if address := h.URL; h.Type == HTTPHook && checkURL("", &address) != nil {
		return checkURL("hooks.url", &address)
	}
	return between("hooks.timeout", h.Timeout, 1, 3600)
}

func (c *Config) checkHooks() (err error) {
	for i := range c.Hooks {
		if err := c.Hooks[i].Check(); err != nil {
			return fmt.Errorf("in hook %d, %w", i+1, err)
		}
	}
	return nil
}
