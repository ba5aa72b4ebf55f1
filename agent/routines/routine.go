// Package routines turns a run that worked into a file of steps that can be replayed with no model.
// Text that a model wrote from what it read is never replayed unless what it read is unchanged.
package routines

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2"

	"github.com/chela-assistant/chela/internal/message"
)

const (
	maxSteps = 100
	// whole holds an MCP call's arguments as one text, since TOML has no null and rounds long numbers.
	whole = "json"
)

// Routine is a routine's file.
type Routine struct {
	Version    int               `toml:"version" json:"version"`
	Task       string            `toml:"task,multiline" json:"task" comment:"What it is for. The model gets this when a step deviates."`
	Folder     string            `toml:"folder,omitempty" json:"folder,omitempty"`
	Check      string            `toml:"check" json:"check" comment:"A command that must succeed at the end, also after a repair."`
	Judgment   string            `toml:"judgment,omitempty,multiline" json:"judgment,omitempty" comment:"The light model words the answer. Without this, it is the last output."`
	Parameters map[string]string `toml:"parameters,omitempty" json:"parameters,omitempty" comment:"Each stands as {{name}}, as do dates like today, yesterday, today-7 and month."`
	Steps      []Step            `toml:"steps" json:"steps"`
}

// Step is one call.
type Step struct {
	Tool    string         `toml:"tool" json:"tool"`
	Command string         `toml:"command,omitempty,multiline" json:"command,omitempty"`
	Path    string         `toml:"path,omitempty" json:"path,omitempty"`
	Content string         `toml:"content,omitempty,multiline" json:"content,omitempty"`
	With    map[string]any `toml:"with,omitempty,inline" json:"with,omitempty"` // its other arguments
	Yields  string         `toml:"yields" json:"yields"`
	// Basis is a digest of the outputs before it.
	Basis    string `toml:"only_if_unchanged,omitempty" json:"only_if_unchanged,omitempty" comment:"Its text was written from earlier output. Replace this by judgment = 'HOW' to have it written afresh."`
	Judgment string `toml:"judgment,omitempty,multiline" json:"judgment,omitempty"`
}

// Parse reads a routine's file.
func Parse(text string) (r Routine, err error) {
	err = toml.NewDecoder(strings.NewReader(text)).DisallowUnknownFields().Decode(&r)
	if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := syntax.Position()
		return r, fmt.Errorf("line %d: %w", line, syntax)
	} else if err == nil && (len(r.Steps) == 0 || len(r.Steps) > maxSteps) {
		return r, fmt.Errorf("it must have 1 to %d steps", maxSteps)
	}
	for i, s := range r.Steps {
		if _, unknown := yielded(s.Yields, ""); unknown != nil {
			return r, fmt.Errorf("step %d: %w", i+1, unknown)
		}
	}
	return r, err
}

func (r Routine) String() string {
	text, _ := toml.Marshal(r) // plain data
	return string(text)
}

// dates has a month of days back and a week ahead, each in three spellings.
func dates(now time.Time) map[string]string {
	all := map[string]string{"month": now.Format("2006-01"), "last_month": now.AddDate(0, 0, -now.Day()).Format("2006-01")}
	for offset := -31; offset <= 7; offset++ {
		name := cmp.Or(map[int]string{-1: "yesterday", 0: "today", 1: "tomorrow"}[offset], fmt.Sprintf("today%+d", offset))
		for spelling, layout := range map[string]string{"": time.DateOnly, "_compact": "20060102", "_slashes": "2006/01/02"} {
			all[name+spelling] = now.AddDate(0, 0, offset).Format(layout)
		}
	}
	return all
}

// Values returns all parameters. One that is given must be a single word to any shell, wherever it stands.
func (r Routine) Values(given map[string]string, now time.Time) (Values, error) {
	values := dates(now)
	maps.Copy(values, r.Parameters)
	for name, value := range given {
		if _, known := values[name]; !known {
			return nil, message.Unfit(fmt.Sprintf("there is no parameter %.40q; beside dates there are %v", name, slices.Sorted(maps.Keys(r.Parameters))))
		} else if values[name] = value; !regexp.MustCompile(`^[\pL\pN_./~][\pL\pM\pN_./:@+,-]*$`).MatchString(value) {
			return nil, message.Unfit("the value of " + name + " may have only letters, digits and _./:@+,- since it goes into commands")
		}
	}
	return values, nil
}

// Values are parameters by name.
type Values map[string]string

// Fill puts them in.
func (v Values) Fill(text string) string {
	var pairs []string
	for name, value := range v {
		pairs = append(pairs, "{{"+name+"}}", value)
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// lift is the reverse of Fill, for values that are not part of a longer word or date.
func (v Values) lift(text string) string {
	for _, name := range slices.SortedFunc(maps.Keys(v), func(a, b string) int { return cmp.Or(len(v[b])-len(v[a]), cmp.Compare(a, b)) }) {
		before, after := `[^\w./-]`, `[^\w./-]`
		if strings.Trim(v[name], digits+"-/") == "" {
			before, after = `\D`, `[^\d-]|-\D`
		}
		if strings.Contains(text, v[name]) {
			pattern := regexp.MustCompile(`(^|` + before + `)` + regexp.QuoteMeta(v[name]) + `($|` + after + `)`)
			for range 2 { // neighbours share the sign between them
				text = pattern.ReplaceAllString(text, "${1}{{"+name+"}}${2}")
			}
		}
	}
	return text
}

// Arguments returns the step's, each through a change.
func (s Step) Arguments(change func(string) string) map[string]any {
	all := maps.Clone(s.With)
	if all == nil {
		all = map[string]any{}
	}
	for name, text := range map[string]string{"command": s.Command, "path": s.Path, "content": s.Content} {
		if text != "" {
			all[name] = text
		}
	}
	for name, value := range all {
		if text, ok := value.(string); ok {
			all[name] = change(text)
		}
	}
	return all
}

func newStep(tool string, arguments map[string]any) Step {
	s := Step{Tool: tool, With: maps.Clone(arguments)}
	for name, field := range map[string]*string{"command": &s.Command, "path": &s.Path, "content": &s.Content} {
		if *field, _ = s.With[name].(string); *field != "" {
			delete(s.With, name)
		}
	}
	return s
}

// Worded names the argument that a judgment writes afresh.
func (s Step) Worded() string {
	if Connected(s.Tool) {
		return whole
	}
	return cmp.Or(map[string]string{"shell": "command", "write_file": "content", "edit_file": "new", "web_fetch": "url", "web_search": "query"}[s.Tool], "path")
}

// Encode returns a step's arguments as a call has them.
func (s Step) Encode(arguments map[string]any) string {
	if text, ok := arguments[whole].(string); ok && Connected(s.Tool) {
		return text
	}
	encoded, _ := json.Marshal(arguments) // from TOML
	return string(encoded)
}
