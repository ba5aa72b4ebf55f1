package index

import (
	"context"
	"path/filepath"
	"testing"
	"time"

	"github.com/chela-assistant/chela/internal/store"
)

// now is a Wednesday.
var now = time.Date(2023, 6, 14, 15, 0, 0, 0, time.FixedZone("", 8*3600))

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB) *Index {
	db, err := store.Open(filepath.Join(t.TempDir(), "db"))
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	return &Index{DB: db}
}

func view[T any](t testing.TB, x *Index, read func(*store.Tx) (T, error)) T {
	t.Helper()
	found, err := store.Read(x.DB, read)
	must(t, err)
	return found
}

func put(t testing.TB, x *Index, all ...Doc) {
	t.Helper()
	must(t, x.DB.Update(func(tx *store.Tx) error {
		for _, d := range all {
			if err := x.Put(tx, d); err != nil {
				return err
			}
		}
		return nil
	}))
}

func find(t testing.TB, x *Index, q Query) []Hit {
	t.Helper()
	if q.Scopes == nil {
		q.Scopes = []string{""}
	}
	if q.Now.IsZero() {
		q.Now = now
	}
	return view(t, x, func(tx *store.Tx) ([]Hit, error) { return x.Search(tx, q) })
}

func sourcesOf(hits []Hit) (names []string) {
	for _, h := range hits {
		names = append(names, h.Source)
	}
	return names
}

// finish does one of Keep's jobs to its end, however short the tail is.
func finish(t testing.TB, x *Index, work func(context.Context, totals) (bool, error)) {
	t.Helper()
	for again := true; again; {
		again = false
		for _, scope := range view(t, x, func(tx *store.Tx) ([]totals, error) { return scopes.List(tx, nil) }) {
			scope.Tail = tailBytes
			more, err := work(t.Context(), scope)
			must(t, err)
			again = again || more
		}
	}
}
