package goals

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/chela-assistant/chela/internal/command"
	"github.com/chela-assistant/chela/internal/message"
)

const (
	maxCharacters = 4000
	maxChecks     = 20
)

// Spec is what a goal is, and when it is met.
type Spec struct {
	Text       string   `json:"text"`
	Scope      string   `json:"scope,omitempty"`
	Invariants string   `json:"invariants,omitempty"`
	Verify     string   `json:"verify,omitempty"`
	Checks     []string `json:"checks,omitempty"`
	Budget     Budget   `json:"budget"`
	Wrapup     string   `json:"wrapup,omitempty"`
	Size       string   `json:"size,omitempty"`
}

const large = "large"

var labels = map[string]string{
	"scope": "scope", "范围": "scope", "範圍": "scope", "invariants": "invariants", "invariant": "invariants", "不变量": "invariants", "不變量": "invariants",
	"verify": "verify", "验证": "verify", "驗證": "verify", "check": "check", "checks": "check", "检查": "check", "檢查": "check",
	"budget": "budget", "预算": "budget", "預算": "budget", "wrapup": "wrapup", "wrap-up": "wrapup", "收束": "wrapup", "size": "size", "规模": "size",
}

var (
	labelled = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(?:[-*•]\s+)?\**([^:：*]{1,30})\**[:：](?:\*\*)?(.*)$`)
	})
	bullet = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:[-*•]|\d+[.)])\s+|^\d+、`) })
	sizes  = map[string]string{large: large, "大": large, "small": "small", "小": "small"}
)

// Parse reads a goal as a person types it. Prose runs on to the next label or empty line. A check
// is the rest of its line or, if that is empty, each line or fenced block that follows.
func Parse(text string) (s Spec, err error) {
	if n := utf8.RuneCountInString(text); n > maxCharacters {
		return s, fmt.Errorf("a goal may have %d characters, and this has %d: put the details in a file, and name it", maxCharacters, n)
	}
	prose := map[string]*string{"": &s.Text, "scope": &s.Scope, "invariants": &s.Invariants, "verify": &s.Verify, "wrapup": &s.Wrapup}
	field, fenced, listing := "", false, false
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		value := strings.TrimSpace(line)
		fence := strings.HasPrefix(value, "```") && strings.Count(value, "```") == 1
		label, rest := cutLabel(value)
		switch fenced = fenced != fence; {
		case label != "" && !fenced:
			field, value, listing = label, rest, rest == ""
		case value == "" && !fenced, prose[field] == nil && !listing && (field != "check" || !bullet().MatchString(value)):
			field, value = "", strings.TrimRight(line, "\r\n")
		case prose[field] != nil:
			value = strings.TrimRight(line, "\r\n")
		}
		switch {
		case prose[field] != nil:
			*prose[field] += "\n" + value
		case fence && fenced && field == "check":
			s.Checks = append(s.Checks, "")
		case value == "" || fence:
		case fenced && field == "check" && s.Checks != nil: // one script, which stops at its first failure
			last := &s.Checks[len(s.Checks)-1]
			*last = cmp.Or(*last, "set -e") + "\n" + value
		case field == "check":
			s.Checks = append(s.Checks, unquoted(bullet().ReplaceAllString(value, "")))
		case field == "size":
			size, _ := command.Cut(value)
			s.Size = sizes[size]
		default:
			err = errors.Join(err, s.Budget.read(value))
		}
	}
	for _, text := range prose {
		*text = strings.TrimSpace(*text)
	}
	if s.Checks = slices.DeleteFunc(s.Checks, func(check string) bool { return check == "" }); len(s.Checks) > maxChecks {
		err = fmt.Errorf("a goal may have %d checks: put them in a script", maxChecks)
	}
	return s, err
}

func cutLabel(line string) (field, value string) {
	parts := labelled().FindStringSubmatch(line)
	if parts == nil {
		return "", ""
	}
	word, more := command.Cut(strings.TrimSpace(parts[1]))
	if size, _ := command.Cut(strings.TrimSpace(parts[2])); labels[word+more] == "size" && sizes[size] == "" { // the size of something else
		return "", ""
	}
	return labels[word+more], strings.TrimSpace(parts[2])
}

func unquoted(check string) string {
	if inner := strings.Trim(check, "`"); strings.HasPrefix(check, "`") && strings.HasSuffix(check, "`") && !strings.Contains(inner, "`") {
		return strings.TrimSpace(inner)
	}
	return check
}

// over returns s, with what it lacks taken from another.
func (s Spec) over(other Spec) Spec {
	if s.Checks == nil {
		s.Checks = other.Checks
	}
	return Spec{
		cmp.Or(s.Text, other.Text), cmp.Or(s.Scope, other.Scope), cmp.Or(s.Invariants, other.Invariants), cmp.Or(s.Verify, other.Verify),
		s.Checks, cmp.Or(s.Budget, other.Budget), cmp.Or(s.Wrapup, other.Wrapup), cmp.Or(s.Size, other.Size),
	}
}

func (s Spec) name() string {
	first, _, _ := strings.Cut(s.Text, "\n")
	return message.Clip(strings.TrimSpace(first), 200)
}

// Terms returns the labelled lines that are set, but for the budget.
func (s Spec) Terms() string {
	var lines []string
	add := func(label string, values ...string) {
		for _, value := range values {
			if value != "" {
				lines = append(lines, label+": "+value)
			}
		}
	}
	add("scope", s.Scope)
	add("invariants", s.Invariants)
	add("verify", s.Verify)
	add("check", s.Checks...)
	add("wrapup", s.Wrapup)
	add("size", strings.TrimPrefix(s.Size, "small"))
	return strings.Join(lines, "\n")
}
