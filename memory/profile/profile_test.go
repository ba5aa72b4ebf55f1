package profile

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/internal/testkit"
	"github.com/chela-assistant/chela/internal/textfile"
	"github.com/chela-assistant/chela/memory/index"
	"github.com/chela-assistant/chela/memory/pages"
)

// withPage runs a test on a person whose PROFILE.md is given, and commits nothing.
func withPage(t *testing.T, page string, test func(*Own)) {
	db := testkit.DB(t)
	book := Book{pages.Shelf{DB: db, Dir: t.TempDir()}, &index.Index{DB: db}, time.UTC}
	testkit.Must(t, textfile.Replace(filepath.Join(book.Dir, "ada/PROFILE.md"), page))
	undo := errors.New("undo")
	err := db.Update(func(tx *store.Tx) error {
		o, err := book.Open(tx, "ada")
		if err == nil {
			test(o)
		}
		return cmp.Or(err, undo)
	})
	if !errors.Is(err, undo) {
		t.Fatal(err)
	}
}

func TestAnEntryAndItsFileHaveLimits(t *testing.T) {
	for _, test := range []struct {
		page, entry int
		want        string
	}{
		{0, maxEntryBytes, "<nil>"}, {0, maxEntryBytes + 1, "up to 2000 bytes"},
		{maxPageBytes - 200, 100, "<nil>"}, {maxPageBytes - 200, 200, "PROFILE.md is full"},
	} {
		withPage(t, strings.Repeat("#", test.page), func(o *Own) {
			b, err := o.Remember(Fact, strings.Repeat("a", test.entry), 0, Evidence{})
			if !strings.Contains(fmt.Sprint(err), test.want) || (o.Find(b.ID) != nil) != (err == nil) {
				t.Errorf("%v gave %v", test, err)
			}
		})
	}
}

func TestForgettingManyEntriesTakesWorkInProportion(t *testing.T) {
	const entries = 500
	page := "- kept\n"
	for i := range entries {
		page += fmt.Sprintln("- gone", i)
	}
	withPage(t, page, func(o *Own) {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		gone, err := o.Forget(func(b Belief) bool { return b.Text != "kept" }, strings.TrimSpace)
		runtime.ReadMemStats(&after)
		left, _ := o.Read(o.tx, "ada", "PROFILE.md")
		if each := (after.TotalAlloc - before.TotalAlloc) / entries; err != nil || len(gone) != entries || left != "- kept\n" || each > 30<<10 {
			t.Errorf("forgot %d with %d bytes each, and left %.40q: %v", len(gone), each, left, err)
		}
	})
}
