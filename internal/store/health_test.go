package store

import (
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"
)

func TestAWriteThatHangsIsAProblemUntilItEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, err := Open(filepath.Join(t.TempDir(), "chela.db"))
		must(t, err)
		defer db.Close()
		must(t, db.Update(func(*Tx) error {
			early := db.Problem()
			if <-time.After(2 * hungAfter); db.Problem() == nil {
				t.Error("it passes for healthy")
			}
			return early
		}))
		must(t, db.Problem())
	})
}
