package index

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/chela-assistant/chela/internal/store"
)

// fakeEmbed knows two meanings.
func fakeEmbed(_ context.Context, texts []string) (found [][]float32, _ error) {
	for _, text := range texts {
		v := []float32{-0.1, -0.1, 0.1}
		for word, i := range map[string]int{"puppy": 0, "dog": 0, "sedan": 1, "car": 1} {
			v[i] += float32(strings.Count(text, word))
		}
		found = append(found, v)
	}
	return found, nil
}

func keep(t *testing.T, x *Index) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	go x.Keep(ctx)
	synctest.Wait()
	return func() {
		cancel()
		synctest.Wait()
	}
}

func TestKeepMergesAnImport(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		x, say := open(t), chatter()
		var all []Doc
		for i := range 3000 {
			all = append(all, Doc{Source: fmt.Sprint("m ", i), Text: fmt.Sprint(say(20), "ticket ", i)})
		}
		check := func(when string) {
			for _, quick := range []bool{false, true} {
				if got := sourcesOf(find(t, x, Query{Text: "ticket 17", Limit: 1, Quick: quick})); !slices.Equal(got, []string{"m 17"}) {
					t.Errorf("%s: found %v", when, got)
				}
			}
		}
		merged := func() {
			synctest.Wait()
			if got := view(t, x, func(tx *store.Tx) (totals, error) { return scopes.Get(tx, nil) }); got.Tail >= tailBytes {
				t.Errorf("the tail has %d bytes", got.Tail)
			}
			check("merged")
		}
		put(t, x, all...)
		check("in the tail")
		defer keep(t, x)()
		merged()
		put(t, x, all...)
		check("while merging")
		merged()
	})
}

func TestKeepEmbeds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int32
		back := time.Now().Add(time.Minute)
		x := open(t)
		x.Model, x.Embed = "one", func(ctx context.Context, texts []string) ([][]float32, error) {
			if calls.Add(1); time.Now().Before(back) || len(texts) > embedBatch {
				return nil, errors.New("down")
			}
			return fakeEmbed(ctx, texts)
		}
		best := func(x *Index, text string) Hit {
			return append(find(t, x, Query{Text: text, Vector: x.Vector(t.Context(), text)}), Hit{})[0]
		}
		stop := keep(t, x)
		put(t, x, Doc{Source: "pet", Text: strings.Repeat("Filler of no interest.\n", 2000) + "We adopted a puppy."},
			Doc{Source: "ride", Text: "Sold the sedan."})
		if got := best(x, "sedan"); got.Source != "ride" {
			t.Errorf("with the model down, found %+v", got)
		}
		<-time.After(time.Hour)
		if got := best(x, "dog"); !strings.Contains(got.Text, "puppy") || calls.Load() > 15 {
			t.Errorf("after %d calls, found %+v", calls.Load(), got)
		}
		stop()

		x = &Index{DB: x.DB, Model: "two", Embed: func(ctx context.Context, texts []string) ([][]float32, error) {
			found, err := fakeEmbed(ctx, texts)
			for _, v := range found {
				v[0], v[1] = v[1], v[0]
			}
			return found, err
		}}
		if got := best(x, "car"); got.Source != "" {
			t.Errorf("another model's vectors found %+v", got)
		}
		defer keep(t, x)()
		if got := best(x, "car"); got.Source != "ride" {
			t.Errorf("the new model found %+v", got)
		}
	})
}
