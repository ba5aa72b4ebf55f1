package policy

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/chela-assistant/chela/internal/config"
)

// FuzzRules checks that a rule covers what it spells, and that denying wins over allowing.
func FuzzRules(f *testing.F) {
	f.Add("git push *", "git push a")
	f.Add("a.b(c)：＊", "a\nb")
	f.Fuzz(func(t *testing.T, pattern, subject string) {
		if !utf8.ValidString(pattern) { // config.toml is UTF-8
			return
		}
		tools := []string{"shell", "read_file"}
		_, _ = Compile(config.Permissions{Ask: []string{pattern}}, tools)
		rule := []string{"read_file(" + pattern + ")", "shell(" + pattern + ")"}
		all, err := Compile(config.Permissions{Allow: rule, Deny: rule}, tools)
		if err != nil {
			t.Fatal(err)
		}
		for _, tool := range tools {
			spelled := strings.ReplaceAll(tidy(tool, pattern), "*", subject)
			if got := all.Match(tool, spelled); got.Effect != Deny {
				t.Errorf("%q gave %q for %q", rule, got, spelled)
			}
		}
		if got := all.MatchScript(Parse(subject)); got.Effect == Allow {
			t.Errorf("%q allowed %q", rule, subject)
		}
	})
}
