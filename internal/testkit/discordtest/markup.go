package discordtest

import (
	"regexp"
	"strings"
	"unicode/utf8"
)

// rules are Discord's Markdown, in the order that it tries them. The first group is what shows.
var rules = []struct {
	style   string
	pattern *regexp.Regexp
	literal bool
}{
	{"block", regexp.MustCompile("^```(?:[\\w+.#-]*\n)?((?s).*?)\n?```"), true},
	{"", regexp.MustCompile(`^\\([^\w\s]|_)`), true},
	{"code", regexp.MustCompile("^`` ((?s).+?) ``"), true},
	{"code", regexp.MustCompile("^`([^`]+)`"), true},
	{"", regexp.MustCompile(`^(https?://[^\s<]+)`), true},
	{"link", regexp.MustCompile(`^\[((?:\\.|[^\]])+)\]\(<([^>]+)>\)`), false},
	{"bold", regexp.MustCompile(`^\*\*((?s:\\.|[^\\])+?)\*\*`), false},
	{"italic", regexp.MustCompile(`^\*((?:\\.|[^\\*\s])(?s:\\.|[^\\*])*)\*`), false},
	{"underline", regexp.MustCompile(`^__((?s).+?)__`), false},
	{"strike", regexp.MustCompile(`^~~((?s).+?)~~`), false},
	{"spoiler", regexp.MustCompile(`^\|\|((?s).+?)\|\|`), false},
	{"mention", regexp.MustCompile(`^<[@#][!&]?(\d+)>`), true},
}

var lineMarkup = regexp.MustCompile(`(?m)^(> |#{1,3} |-# )`)

// Show returns what a reader sees of a message, and the text under each style.
func Show(markup string) (text string, styled map[string]string) {
	styled = map[string]string{}
	return show(markup, styled, true), styled
}

func show(markup string, styled map[string]string, startsLine bool) string {
	var text strings.Builder
	for markup != "" {
		if startsLine {
			if at := lineMarkup.FindStringIndex(markup[:min(len(markup), 4)]); at != nil && at[0] == 0 {
				markup = markup[at[1]:]
			}
		}
		_, size := utf8.DecodeRuneInString(markup)
		shown := markup[:size]
		for _, rule := range rules {
			match := rule.pattern.FindStringSubmatch(markup)
			if match == nil {
				continue
			}
			if shown, size = match[1], len(match[0]); !rule.literal {
				shown = show(shown, styled, false)
			}
			styled[rule.style] += strings.Join(append([]string{shown}, match[2:]...), " ")
			break
		}
		text.WriteString(shown)
		markup, startsLine = markup[size:], shown == "\n"
	}
	return strings.ReplaceAll(text.String(), "\u200b", "")
}
