package tools

import (
	"cmp"
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/model"
)

// Access is what a tool needs of the mode, and what it may do within it.
type Access int

// The kinds of access.
const (
	Reads    Access = iota // it changes no file
	MayWrite               // it works in read-only mode, and else may change files
	Writes                 // it is of no use in read-only mode
	Stands                 // it leaves work that outlasts the conversation
)

// Intent is a call as rules and people see it: through call_tool, and with the arguments that the tool will get.
type Intent struct {
	Tool      string // empty if the call can only fail
	Access    Access
	Arguments map[string]any
}

// Intent returns what a call would do.
func (s *Set) Intent(call model.Call) Intent {
	name, arguments := call.Function.Name, []byte(cmp.Or(call.Malformed, call.Function.Arguments))
	if tool, ok := s.find(name); ok && name == "call_tool" {
		var inner callArgs
		if decode(tool.Parameters, arguments, &inner) != nil {
			return Intent{}
		}
		name, arguments = inner.Name, inner.arguments()
	}
	if s.connects(name) {
		if given, err := decodeAny(arguments); err == nil {
			return Intent{Tool: name, Arguments: given}
		}
	}
	tool, ok := s.find(name)
	intent := Intent{Tool: name, Access: tool.Access}
	if !ok || decode(tool.Parameters, arguments, &intent.Arguments) != nil {
		return Intent{}
	}
	return intent
}

// Text returns an argument that is a string.
func (i Intent) Text(name string) string {
	text, _ := i.Arguments[name].(string)
	return text
}

// Path returns the file or folder that the call names.
func (i Intent) Path() string {
	if i.Connected() { // its paths are another sandbox's
		return ""
	} else if i.Tool == "glob" {
		fixed, _ := doublestar.SplitPattern(i.Text("pattern"))
		return path.Join(i.Text("path"), fixed)
	}
	return i.Text("path")
}

// Subject is the argument that says most about the call.
func (i Intent) Subject() string {
	if i.Connected() {
		return i.encoded()
	}
	return cmp.Or(i.Text("command"), i.Text("url"), i.Text("host"), i.Text("path"), i.Text("pattern"), i.Text("query"), i.Text("text"), i.Text("task"), i.Text("subject"))
}

// Line says in one short line of Markdown what the call does.
func (i Intent) Line() string {
	return message.Code(strings.TrimSpace(cmp.Or(i.Tool, "a faulty call") + " " + message.Clip(i.Subject(), 100)))
}

// Whole returns every argument, for a person to judge.
func (i Intent) Whole() string {
	if len(i.Arguments) == 1 && i.Subject() != "" {
		return i.Subject()
	}
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(i.Arguments)) {
		if value, _ := json.Marshal(i.Arguments[name]); strings.Contains(i.Text(name), "\n") {
			lines = append(lines, name+":\n| "+strings.ReplaceAll(i.Text(name), "\n", "\n| "))
		} else {
			lines = append(lines, name+": "+cmp.Or(i.Text(name), string(value)))
		}
	}
	return strings.Join(lines, "\n")
}
