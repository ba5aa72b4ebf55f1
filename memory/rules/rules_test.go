package rules

import (
	"slices"
	"strings"
	"testing"
)

// Removing a rule's lines takes out that rule alone.
func FuzzParse(f *testing.F) {
	f.Add("# Rules\n\n- one\n  more\n\n  and more\n2) two\nthree\n１、四")
	f.Fuzz(func(t *testing.T, text string) {
		lines := strings.Split(text, "\n")
		all := parse(lines)
		for i, removed := range all {
			left := parse(slices.Delete(slices.Clone(lines), removed.from, removed.to))
			if !slices.EqualFunc(left, slices.Delete(slices.Clone(all), i, i+1), func(a, b rule) bool { return a.Text == b.Text }) {
				t.Errorf("without %+v there are %+v", removed, left)
			}
		}
	})
}
