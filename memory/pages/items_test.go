package pages

import (
	"runtime"
	"slices"
	"strings"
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

func TestReadingAPageTakesMemoryInProportion(t *testing.T) {
	for name, page := range map[string]string{
		"one long entry":   "- a\n" + strings.Repeat("  b\n", 20_000),
		"one long heading": "# " + strings.Repeat("a", 40_000) + strings.Repeat("\n## b\n- c", 4000),
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		Items(page)
		runtime.ReadMemStats(&after)
		if used := int(after.TotalAlloc - before.TotalAlloc); used > 500*len(page) {
			t.Errorf("%s of %d bytes took %d", name, len(page), used)
		}
	}
}
