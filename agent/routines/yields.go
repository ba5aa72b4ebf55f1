package routines

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/chela-assistant/chela/agent/tools"
)

const (
	anything = "anything"
	noMatch  = "[exit code 1]"
	heading  = "first line: "
	digits   = "0123456789"
)

// shapeOf returns what can be expected of a step again, when its data differs but its layout does not.
func shapeOf(t Taken) string {
	tool, output, command := t.Tool, t.Output, fmt.Sprint(t.Arguments["command"])
	filters := regexp.MustCompile(`\b(e?grep|rg|wc|find|ls|diff|comm|uniq)\b`).MatchString(command) // whose result may well be none
	first, rest, _ := strings.Cut(strings.TrimSpace(output), "\n")
	switch first = strings.TrimSpace(first); {
	case tool != "shell" && tool != "read_file" && tool != "web_fetch":
		return anything
	case output == noMatch, output == tools.NoOutput && !strings.Contains(command, ">"):
		return anything
	case output == tools.NoOutput:
		return "nothing"
	case strings.ContainsAny(first, "{[") && json.Valid([]byte(output)):
		return "json"
	case isHeader(first, rest) && (rest != "" || strings.HasPrefix(command, "head ")):
		return heading + first
	case filters:
		return anything
	case rest == "" && strings.ContainsAny(first, digits[1:]):
		return "a number above zero"
	}
	return "text"
}

func isHeader(first, rest string) bool {
	second, _, _ := strings.Cut(rest, "\n")
	for _, separator := range []string{",", "\t", ";", "|"} {
		if n := strings.Count(first, separator); n > 0 && len(first) < 500 && !strings.ContainsAny(first, digits) && !strings.Contains(first, ", ") {
			return second == "" || strings.Count(second, separator) >= n && strings.ContainsAny(second, digits)
		}
	}
	return false
}

func yielded(shape, output string) (bool, error) {
	text := strings.TrimSpace(strings.TrimPrefix(output, "\ufeff"))
	if header, ok := strings.CutPrefix(shape, heading); ok {
		first, _, _ := strings.Cut(text, "\n")
		return strings.TrimSpace(first) == strings.TrimPrefix(header, "\ufeff"), nil
	} else if pattern, ok := strings.CutPrefix(shape, "matches: "); ok {
		return regexp.MatchString(pattern, text)
	}
	holds, known := map[string]bool{
		"": true, anything: true, "nothing": output == tools.NoOutput, "text": output != tools.NoOutput,
		"json": json.Valid([]byte(text)) || strings.Contains(text, "\n…\n"), "a number above zero": strings.ContainsAny(text, digits[1:]),
	}[strings.ToLower(shape)]
	if !known {
		return false, fmt.Errorf(`yields is %.40q, but must be anything, nothing, text, json, "a number above zero", "first line: TEXT" or "matches: REGEXP"`, shape)
	}
	return holds, nil
}

// Deviation says how a call differs from what its step should yield, or nothing.
func (s Step) Deviation(taken Taken) string {
	if holds, _ := yielded(s.Yields, taken.Output); taken.Failed {
		return "it failed"
	} else if !holds {
		return "it should yield " + s.Yields
	}
	return ""
}
