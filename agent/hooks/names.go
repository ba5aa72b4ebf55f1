package hooks

import (
	"encoding/json"
	"maps"
	"reflect"
	"regexp"
	"strings"
	"sync"

	"github.com/chela-assistant/chela/internal/config"
)

// Hooks that people bring know tools and their fields by Claude Code's names.

func theirTool(ours string) string {
	return map[string]string{
		"shell": "Bash", "read_file": "Read", "write_file": "Write", "edit_file": "Edit", "grep": "Grep", "glob": "Glob",
		"web_fetch": "WebFetch", "web_search": "WebSearch", "load_skill": "Skill", "subagent": "Task",
	}[ours]
}

func (e Event) theirFields() map[string]string {
	switch e.Subject {
	case "read_file", "write_file", "edit_file":
		return map[string]string{"path": "file_path", "old": "old_string", "new": "new_string", "all": "replace_all"}
	case "shell":
		return map[string]string{"background": "run_in_background"}
	case "load_skill":
		return map[string]string{"name": "skill"}
	}
	return nil
}

// knowsAs returns Claude Code's name for a tool if the matcher takes that, and else Chela's.
func (h Hook) knowsAs(tool string) string {
	if theirs := theirTool(tool); theirs != "" && h.pattern.MatchString(theirs) {
		return theirs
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
