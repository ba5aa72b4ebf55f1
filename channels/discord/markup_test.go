package discord

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/chela-assistant/chela/internal/testkit/discordtest"
	"github.com/chela-assistant/chela/router/markdown"
)

func TestRender(t *testing.T) {
	for source, want := range map[string]string{
		"# Title\n\n**a *b*** ~~c~~":                      "**Title**\n\n**a *b*** ~~c~~",
		"https://example.org/北京_(消歧义)。_":                  "https://example.org/北京_(消歧义)。\\_",
		"> one\n> two\n\nafter":                           "> one\n> two\n\nafter",
		"``a`b`` my_file __init__ 2*3":                    "`` a`b `` my_file \\_\\_init\\_\\_ 2\\*3",
		"````\n```\n````":                                 "```\n`\u200b`\u200b`\u200b\n```",
		"[a](https://example.org/x) <@1> <t:5> a < b":     "[a](<https://example.org/x>) \\<@1> \\<t:5> a < b",
		"[https://example.org](https://example.com)":      "https://example.org (<https://example.com>)",
		"see https://example.org/a_b__c_ and f[i](x), ok": "see https://example.org/a_b__c_ and f[i]\\(x), ok",
	} {
		if got := render(markdown.Parse(source)); got != want {
			t.Errorf("%q gave %q", source, got)
		}
	}
}

// Plain words are shown as they are, whatever signs they hold.
func FuzzEscape(f *testing.F) {
	f.Add("# a\n> *b* __c__ ||d|| ~~e~~ `f` <@1> [g](<h>) \\ -# i")
	f.Fuzz(func(t *testing.T, words string) {
		if !utf8.ValidString(words) || strings.Contains(words, "://") || strings.Contains(words, "\u200b") {
			return
		}
		if shown, _ := discordtest.Show(render(markdown.Text{Content: words})); shown != words {
			t.Errorf("%q shows as %q", words, shown)
		}
	})
}
