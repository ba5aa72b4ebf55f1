package hooks

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/chela-assistant/chela/agent/policy"
	"github.com/chela-assistant/chela/internal/config"
)

// Hooks that people bring know tools and their fields by Claude Code's names.

func theirNames(ours string) []string {
	return strings.Fields(map[string]string{
		"shell": "Bash", "read_file": "Read", "write_file": "Write", "edit_file": "Edit", "grep": "Grep", "glob": "Glob",
		"web_fetch": "WebFetch", "web_search": "WebSearch", "load_skill": "Skill", "subagent": "Task Agent",
	}[ours])
}

// If narrows a hook to the calls that a permission rule names, like Bash(git push *).
func (h *Hook) If(rule string) (err error) {
	theirs, _, _ := strings.Cut(rule, "(")
	tool := strings.ToLower(strings.Replace(theirs, "Bash", "shell", 1))
	if h.only, err = policy.Compile(config.Permissions{Ask: []string{tool + rule[len(theirs):]}}, []string{tool}); err != nil {
		return fmt.Errorf(`a hook has "if": %q: write it like "Bash(git push *)"`, rule)
	}
	return nil
}

func (h Hook) applies(e Event) bool {
	if h.only == nil {
		return true
	} else if command, _ := e.Call["command"].(string); e.Subject == "shell" {
		return h.only.MatchScript(policy.Parse(command)).Effect != ""
	}
	var spellings []string
	for _, value := range e.Call {
		spellings = append(spellings, fmt.Sprint(value))
	}
	if name, ok := e.Call["path"].(string); ok {
		name = e.File(h, name)
		spellings = []string{name, strings.TrimPrefix(name, e.File(h, ".")+"/"), path.Base(name)}
	} else if address, err := url.Parse(fmt.Sprint(e.Call["url"])); err == nil {
		spellings = append(spellings, "domain:"+address.Hostname())
	}
	names := append(theirNames(e.Subject), e.Subject)
	if e.Subject == "write_file" { // their rules for Edit cover every change to a file
		names = append(names, "Edit")
	}
	return slices.ContainsFunc(names, func(name string) bool { return h.only.Match(strings.ToLower(name), spellings...).Effect != "" })
}

func (e Event) theirFields() map[string]string {
	switch e.Subject {
	case "read_file", "write_file", "edit_file":
		return map[string]string{"path": "file_path", "old": "old_string", "new": "new_string", "all": "replace_all"}
	case "shell":
		return map[string]string{"background": "run_in_background"}
	case "subagent":
		return map[string]string{"task": "prompt"}
	case "load_skill":
		return map[string]string{"name": "skill"}
	}
	return nil
}

// knowsAs returns Claude Code's name for a tool if the matcher takes that, and else Chela's.
func (h Hook) knowsAs(tool string) string {
	for _, theirs := range theirNames(tool) {
		if h.pattern.MatchString(theirs) {
			return theirs
		}
	}
	return tool
}

// toolInput has each field under both names.
func (e Event) toolInput(h Hook) map[string]any {
	input := maps.Clone(e.Call)
	for ours, theirs := range e.theirFields() {
		if path, ok := input[ours].(string); ok && ours == "path" {
			input[theirs] = e.File(h, path)
		} else if value, ok := input[ours]; ok {
			input[theirs] = value
		}
	}
	return input
}

// rewritten returns the arguments with a hook's changes, or nil if it made none.
func (e Event) rewritten(h Hook, updated map[string]any) map[string]any {
	if e.Name != config.PreToolUse || e.Settled || updated == nil {
		return nil
	}
	call, shown := maps.Clone(e.Call), e.toolInput(h)
	maps.Copy(call, updated)
	for ours, theirs := range e.theirFields() {
		if value, ok := updated[theirs]; ok && !reflect.DeepEqual(value, shown[theirs]) {
			call[ours] = value
		}
		delete(call, theirs)
	}
	if _, has := e.Call["description"]; !has && e.Subject == "shell" {
		delete(call, "description")
	}
	if reflect.DeepEqual(call, e.Call) {
		return nil
	}
	return call
}

var reference = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$\{[\w.]+\}`) })

// Arguments returns those of an MCP hook, with each ${field.in.the.event} filled in.
func (h Hook) Arguments(event map[string]any) map[string]any {
	arguments := maps.Clone(h.Input)
	for name, value := range arguments {
		if text, ok := value.(string); ok {
			arguments[name] = reference().ReplaceAllStringFunc(text, func(path string) string {
				var found any = event
				for field := range strings.SplitSeq(strings.Trim(path, "${}"), ".") {
					object, _ := found.(map[string]any)
					found = object[field]
				}
				if text, ok := found.(string); ok || found == nil {
					return text
				}
				encoded, _ := json.Marshal(found) // it came from JSON
				return string(encoded)
			})
		}
	}
	return arguments
}
