package pages

import (
	"slices"
	"testing"
)

func FuzzRemovingAnItemLeavesTheOthers(f *testing.F) {
	f.Add("# Rules\n\n- one\n  more\n\n  and more\n2) two\nthree\n１、四")
	f.Fuzz(func(t *testing.T, text string) {
		all := Items(text)
		for i, removed := range all {
			left := Items(Without(text, func(item Item) bool { return item == removed }))
			if !slices.EqualFunc(left, slices.Delete(slices.Clone(all), i, i+1), func(a, b Item) bool { return a.Text == b.Text }) {
				t.Errorf("without %+v there are %+v", removed, left)
			}
		}
	})
}

func TestAnItemGoesUnderItsHeading(t *testing.T) {
	if got := With(With("## facts\n- a\n\n## Other\n- b", "Facts", "c"), "New", "d"); got != "## facts\n- a\n- c\n\n## Other\n- b\n\n## New\n- d\n" {
		t.Errorf("got %q", got)
	}
}
