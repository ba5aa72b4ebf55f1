package guests

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/people"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/internal/testkit"
	"github.com/chela-assistant/chela/internal/textfile"
	"github.com/chela-assistant/chela/memory/index"
	"github.com/chela-assistant/chela/memory/pages"
	"github.com/chela-assistant/chela/memory/profile"
)

func TestSharesAtTheirLimitDoNotEachReadTheProfile(t *testing.T) {
	db := testkit.DB(t)
	d := &Desk{
		People: people.NewDirectory([]people.Person{{Name: "ada", Role: people.Owner}}), Scrub: strings.TrimSpace,
		Profiles: profile.Book{Shelf: pages.Shelf{DB: db, Dir: t.TempDir()}, Index: &index.Index{DB: db}, Zone: time.UTC},
	}
	var page string
	for i := range 200 {
		page += fmt.Sprintf("- Go (project: p%d)\n", i)
	}
	testkit.Must(t, textfile.Replace(filepath.Join(d.Profiles.Dir, "ada/DECISIONS.md"), page))
	testkit.Must(t, db.Update(func(tx *store.Tx) error {
		for i := range maxShares - 1 {
			id, _ := shares.NextID(tx)
			testkit.Must(t, shares.Put(tx, store.Key("bo", id), Share{ID: id, With: "bo", Kind: project, What: fmt.Sprint("p", i)}))
		}
		for _, want := range []string{"<nil>", "1000 shares already"} {
			if _, err := d.add(tx, message.Message{}, "bo", decide, want, ""); !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("got %v, want %s", err, want)
			}
		}
		var v View
		made := testing.AllocsPerRun(1, func() {
			v, _ = d.View(tx, "bo")
			_, _ = d.list(tx, "")
		})
		if len(v.Items) != 201 || !v.Covers(v.Marks) || made > 200*maxShares {
			t.Errorf("%d items took %v allocations", len(v.Items), made)
		}
		return nil
	}))
}
