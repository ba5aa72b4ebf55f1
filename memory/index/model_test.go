package index

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/chela-assistant/chela/internal/store"
)

// However writes fall between a merge's steps, the index agrees with a map, and scores as one
// that was given the same documents just now.
func TestAgainstModel(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r, say, x := rand.New(rand.NewPCG(seed, 0)), chatter(), open(t)
			x.Embed = fakeEmbed
			model := map[string]map[string]Doc{"a": {}, "ab": {}}
			var steps []step
			for range 300 {
				scope, source := []string{"a", "ab"}[r.IntN(2)], fmt.Sprint("m ", r.IntN(40))
				switch op := r.IntN(20); {
				case op < 7:
					text := say(r.IntN(30)) + strings.Repeat("common ", r.IntN(60))
					d := Doc{Scope: scope, Source: source, Text: text, Time: now.AddDate(0, 0, -r.IntN(3))}
					put(t, x, d)
					model[scope][source] = d
				case op < 9:
					must(t, x.DB.Update(func(tx *store.Tx) error { return x.Remove(tx, scope, source) }))
					delete(model[scope], source)
				case op < 10:
					must(t, x.DB.Update(func(tx *store.Tx) error { return x.Purge(tx, scope) }))
				case op < 11:
					finish(t, x, x.embed)
				case len(steps) == 0 || op == 11: // as after a crash
					steps = view(t, x, func(tx *store.Tx) ([]step, error) { return planMerge(tx, scope) })
				default:
					if err := x.DB.Update(steps[0]); !errors.Is(err, errPurged) {
						must(t, err)
					}
					steps = steps[1:]
				}
				agree(t, x, scope, model[scope], []string{say(3), "common", "yesterday"}[r.IntN(3)])
			}

			must(t, x.DB.Update(func(tx *store.Tx) (err error) {
				for scope := range model {
					for source := range x.Stamps(tx, scope, "") {
						err = errors.Join(err, x.Remove(tx, scope, source))
					}
					err = errors.Join(err, x.Purge(tx, scope))
				}
				return err
			}))
			for _, b := range []store.Bucket{sources, docs, tail, postings, times, vectors, signs} {
				if view(t, x, func(tx *store.Tx) (bool, error) { return b.Has(tx, nil), nil }) {
					t.Errorf("something is left in %s", b)
				}
			}
			if got := view(t, x, func(tx *store.Tx) (totals, error) { return scopes.Get(tx, store.Key("a")) }); got.Docs|got.Words|got.Tail != 0 {
				t.Errorf("totals of nothing: %+v", got)
			}
		})
	}
}

func agree(t *testing.T, x *Index, scope string, model map[string]Doc, text string) {
	t.Helper()
	q := Query{Scopes: []string{scope}, Text: text, Now: now, Limit: 100}
	scores := func(hits []Hit) map[string]string {
		found := map[string]string{}
		for _, h := range hits {
			found[h.Source] = fmt.Sprintf("%.6f %.6f %s", h.Score, h.Bearing, h.Text)
		}
		return found
	}
	got, asked := scores(find(t, x, q)), Terms(text)
	for source, d := range model {
		want := slices.ContainsFunc(Terms(d.Text), func(term string) bool { return slices.Contains(asked, term) }) ||
			text == "yesterday" && d.Time.Day() == now.Day()-1
		if _, found := got[source]; found != want {
			t.Fatalf("%q finds %s: %v, want %v", text, source, found, want)
		}
	}
	var want []Hit
	undo := errors.New("undo")
	err := x.DB.Update(func(tx *store.Tx) (err error) {
		for _, d := range model {
			d.Scope = "fresh"
			if err := x.Put(tx, d); err != nil {
				return err
			}
		}
		q.Scopes = []string{"fresh"}
		if want, err = x.Search(tx, q); err != nil {
			return err
		}
		return undo
	})
	if !errors.Is(err, undo) || !maps.Equal(got, scores(want)) {
		t.Fatalf("%q: %v\n got %v\nwant %v", text, err, got, scores(want))
	}
}
