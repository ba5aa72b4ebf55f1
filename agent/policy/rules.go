// Package policy reads the owner's rules and a shell command's text. Both are for convenience: a
// command can always hide what it does, and the sandbox, the gateway and undo hold all the same.
package policy

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/chela-assistant/chela/internal/config"
)

// Effect is what a rule does.
type Effect string

// The effects. Each wins over those after it.
const (
	Deny  Effect = "deny"
	Ask   Effect = "ask"
	Allow Effect = "allow"
)

// Rule is an entry of [permissions]. The zero Rule has no effect.
type Rule struct {
	Effect Effect
	Text   string

	tool    string
	names   *regexp.Regexp // of MCP tools
	pattern *regexp.Regexp // nil for any call of the tool
	fixed   string         // the pattern up to its first *
}

func (r Rule) String() string { return string(r.Effect) + " " + r.Text }

// Rules are all of them, in the order of their effects.
type Rules []Rule

// Compile reads the rules, for tools with some names.
func Compile(settings config.Permissions, tools []string) (all Rules, err error) {
	for i, list := range [][]string{settings.Deny, settings.Ask, settings.Allow} {
		for _, text := range list {
			r := Rule{Effect: []Effect{Deny, Ask, Allow}[i], Text: text}
			parts := regexp.MustCompile(`^(?s)\s*([\w.*-]+)\s*(?:[(（](.*)[)）])?\s*$`).FindStringSubmatch(text)
			if parts != nil {
				r.tool = strings.ToLower(parts[1])
			}
			if r.tool == "mcp" || strings.HasPrefix(r.tool, "mcp__") { // which tools there are is known only later
				r.names = compileNames(r.tool)
			} else if !slices.Contains(tools, r.tool) {
				return nil, fmt.Errorf(`permissions.%s in config.toml has %q: write a tool's name, or one with a pattern like "shell(git push *)"; the tools are %v`, r.Effect, text, tools)
			}
			if pattern := tidy(r.tool, parts[2]); pattern != "" {
				r.pattern = compile(pattern)
				r.fixed, _, _ = strings.Cut(strings.TrimSuffix(pattern, ":*"), "*")
			}
			all = append(all, r)
		}
	}
	return all, nil
}

// tidy spells a pattern as its subjects are. Other full-width marks stay, since names of files have them.
func tidy(tool, pattern string) string {
	words := strings.Fields(strings.NewReplacer("：＊", ":*", "：*", ":*", "＊", "*").Replace(pattern))
	if tool == "shell" && len(words) > 0 && !strings.Contains(strings.TrimSuffix(words[0], ":*"), "*") {
		words[0] = path.Base(words[0])
	}
	return strings.Join(words, " ")
}

// compile lets * stand for any text, and a last " *" or ":*" also for none.
func compile(pattern string) *regexp.Regexp {
	end := "$"
	if start, ok := strings.CutSuffix(pattern, " *"); ok {
		pattern, end = start, "(?: .*)?$"
	} else if start, ok := strings.CutSuffix(pattern, ":*"); ok {
		pattern, end = start, "(?:[ :].*)?$"
	}
	return regexp.MustCompile(`^(?s)` + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + end)
}

// compileNames lets mcp stand for all MCP tools, and mcp__SERVER for a server's.
func compileNames(tool string) *regexp.Regexp {
	names := strings.ReplaceAll(regexp.QuoteMeta(tool), `\*`, ".*")
	if strings.Count(tool, "__") < 2 {
		names += "(?:__.*)?"
	}
	return regexp.MustCompile(`^(?is)` + names + "$")
}

// Match returns the rule for a call of a tool, whose subject may be spelled in several ways.
func (all Rules) Match(tool string, spellings ...string) Rule {
	for _, r := range all {
		if (r.tool == tool || r.names != nil && r.names.MatchString(tool)) && (r.pattern == nil || slices.ContainsFunc(spellings, r.pattern.MatchString)) {
			return r
		}
	}
	return Rule{}
}

// MatchScript denies or asks if a rule does for any command, and allows only if all that do more
// than read are allowed. What might match, once the shell has filled it in, is asked about.
func (all Rules) MatchScript(s Script) (found Rule) {
	allowed := !s.Opaque
	for _, c := range s.Commands {
		line := strings.Join(c.Words, " ")
		r := all.Match("shell", line)
		switch start, _, open := strings.Cut(line, unknown); {
		case r.Effect == Deny:
			return r
		case r.Effect != Ask && open:
			r = cmp.Or(all.doubt(start), r)
		}
		if r.Effect == Ask || found.Effect == "" {
			found = r
		}
		allowed = allowed && (r.Effect == Allow && c.Outputs == nil || c.Class() == Reading)
	}
	whole, doubt := all.Match("shell"), all.doubt("")
	switch {
	case whole.Effect == Deny || whole.Effect == Ask:
		return whole
	case s.Opaque && doubt.Effect == Ask:
		return doubt
	case found.Effect == Ask || found.Effect == Allow && allowed:
		return found
	}
	return whole
}

// doubt asks about a command of which only the start is known, if a rule that stops commands may cover it.
func (all Rules) doubt(start string) Rule {
	for _, r := range all {
		if r.tool == "shell" && r.pattern != nil && r.Effect != Allow {
			if strings.HasPrefix(r.fixed, start) || strings.HasPrefix(start, r.fixed) {
				return Rule{Effect: Ask, Text: r.Text + ", which this may match"}
			}
		}
	}
	return Rule{}
}
