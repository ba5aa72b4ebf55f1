package pages

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/internal/testkit"
)

func TestAChangeThatACrashKeptFromItsFileIsWrittenUnlessThatWasEdited(t *testing.T) {
	for onDisk, want := range map[string]string{"old": "new", "by hand": "by hand"} {
		shelf := Shelf{testkit.DB(t), t.TempDir()}
		path := filepath.Join(shelf.Dir, "A.md")
		testkit.Must(t, os.WriteFile(path, []byte(onDisk), 0o600))
		testkit.Must(t, shelf.DB.Update(func(tx *store.Tx) error {
			return unwritten.Put(tx, store.Key("A.md"), change{Name: "A.md", From: "old", To: "new"})
		}))
		read, _ := store.Read(shelf.DB, func(tx *store.Tx) (string, error) { return shelf.Read(tx, "", "A.md") })
		testkit.Must(t, shelf.Resume())
		if written, _ := os.ReadFile(path); read != want || string(written) != want {
			t.Errorf("over %q: read %q, and wrote %q", onDisk, read, written)
		}
	}
}
