package index

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chela-assistant/chela/internal/store"
)

// chatter returns a source of texts whose words are as unequal as a language's.
func chatter() func(words int) string {
	zipf := rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.05, 10, 50_000)
	return func(words int) string {
		var text strings.Builder
		for range words {
			for n := zipf.Uint64() + 75; n > 0; n /= 75 {
				text.Write([]byte{"bcdfgklmnprstvz"[n%15], "aeiou"[n/15%5]})
			}
			text.WriteString("k ")
		}
		return text.String()
	}
}

// crowd adds chat-sized documents, one for each ten minutes until now.
func crowd(t testing.TB, x *Index, n int) {
	say := chatter()
	all := make([]Doc, n)
	for i := range all {
		all[i] = Doc{Source: fmt.Sprint("message ", i), Text: say(10 + i%60), Time: now.Add(time.Duration(i-n) * 10 * time.Minute)}
	}
	for some := range slices.Chunk(all, 5000) {
		put(t, x, some...)
	}
	finish(t, x, x.merge)
}

func timed(b *testing.B, name string, do func(i int)) {
	b.Run(name, func(b *testing.B) {
		b.ReportAllocs()
		var took []time.Duration
		for b.Loop() {
			start := time.Now()
			do(len(took))
			took = append(took, time.Since(start))
		}
		slices.Sort(took)
		b.ReportMetric(float64(took[len(took)/2].Microseconds()), "p50-µs")
		b.ReportMetric(float64(took[len(took)*95/100].Microseconds()), "p95-µs")
	})
}

func Benchmark100k(b *testing.B) {
	x, say, start := open(b), chatter(), time.Now()
	crowd(b, x, 100_000)
	b.Logf("built in %v, %d MB", time.Since(start), view(b, x, func(tx *store.Tx) (int64, error) { return tx.Size() >> 20, nil }))
	for i := range 40 { // a tail that is nearly due
		put(b, x, Doc{Source: fmt.Sprint("late ", i), Text: say(40), Time: now})
	}
	search := func(name string, q Query, words int) {
		texts := make([]string, 1000)
		for i := range texts {
			texts[i] = q.Text + say(words/2+i%(words+1))
		}
		timed(b, name, func(i int) {
			q.Text = texts[i%len(texts)]
			find(b, x, q)
		})
	}
	search("search", Query{}, 6)
	search("search/long", Query{}, 300)
	search("search/dated", Query{Text: "in March 2022 "}, 6)
	search("quick", Query{Quick: true}, 6)
	search("quick/long", Query{Quick: true}, 300)
	search("quick/dated", Query{Quick: true, Text: "last week "}, 6)
	search("quick/idle", Query{Quick: true, Text: "hello, thanks"}, 0)
	timed(b, "put", func(i int) { put(b, x, Doc{Source: fmt.Sprint("new ", i), Text: say(40), Time: now}) })
	finish(b, x, x.merge)
	bearings(b, x) // as with three documents

	x.Embed = func(_ context.Context, texts []string) (found [][]float32, _ error) {
		for _, text := range texts {
			r, v := rand.New(rand.NewPCG(hash(text), 0)), make([]float32, 384)
			for i := range v {
				v[i] = float32(r.NormFloat64())
			}
			found = append(found, v)
		}
		return found, nil
	}
	finish(b, x, x.embed)
	search("search/vector", Query{Vector: x.Vector(b.Context(), "anything")}, 6)
}
