package index

import (
	"cmp"
	"slices"

	"github.com/chela-assistant/chela/internal/store"
)

// A ref names a document in a search, by its part and its id.
type ref uint64

func refTo(part int, id uint64) ref { return ref(part)<<48 | ref(id) }
func (r ref) part() int             { return int(r >> 48) }
func (r ref) id() uint64            { return uint64(r) & (1<<48 - 1) }

type ranked struct {
	ref   ref
	score float64
}

// top keeps the best of what it is offered, in order, and of equals the newest.
type top struct {
	size int
	list []ranked
}

func (t *top) offer(r ranked) {
	if len(t.list) == t.size && r.score < t.list[t.size-1].score {
		return
	}
	i, _ := slices.BinarySearchFunc(t.list, r, func(a, b ranked) int {
		return cmp.Or(cmp.Compare(b.score, a.score), cmp.Compare(b.ref, a.ref))
	})
	t.list = slices.Insert(t.list, i, r)[:min(t.size, len(t.list)+1)]
}

// A tally is a document's score from the postings read.
type tally struct {
	score float32
	terms uint32 // a bit for each found
}

// gather reads postings. What the rare terms leave of the budget goes to the common ones, of which
// the newest are read, or those from the query's dates back.
func (s *search) gather(dated map[ref]uint64) map[ref]tally {
	latest := make([]uint64, len(s.parts))
	for r := range dated {
		latest[r.part()] = max(latest[r.part()], r.id())
	}
	total := 0
	for _, t := range s.terms {
		total += t.docs
	}
	seen, budget := make(map[ref]tally, min(total, s.postings)), s.postings
	for n, t := range s.terms {
		share := budget / min(2, len(s.terms)-n)
		for i, part := range s.parts {
			l, count := &t.lists[i], 0
			take := func(b block) {
				for len(b) > 0 {
					var p posting
					if p, b = b.next(); !part.removed[p.id] {
						was := seen[refTo(i, p.id)]
						seen[refTo(i, p.id)] = tally{was.score + float32(s.bm25(t, p)), was.terms | 1<<n}
						count += 1 + len(p.gaps)/64
					}
				}
			}
			// A small scope is not crowded out by a large one.
			allowed, from := max(share/len(s.parts), share*int(l.docs)/t.docs), l.last
			if l.whole = int(l.docs) <= allowed; !l.whole {
				from = cmp.Or(latest[i], from)
			}
			for _, b := range l.blocks(from) {
				if take(b); count > allowed {
					l.whole = false
					break
				}
			}
			budget = max(0, budget-count)
			for _, b := range l.fresh {
				take(b)
			}
		}
	}
	return seen
}

func (s *search) best(seen map[ref]tally, dated map[ref]uint64) []ranked {
	best := top{size: s.candidates}
	for r, t := range seen {
		score := float64(t.score)
		if when, ok := dated[r]; ok {
			score = s.favour(score, when)
		}
		best.offer(ranked{r, score})
	}
	return best.list
}

// ofDates returns the moments of the documents from the query's dates, and if asked from just after.
func (s *search) ofDates(after bool) map[ref]uint64 {
	dated := map[ref]uint64{}
	for _, d := range s.dates {
		for i, part := range s.parts {
			left := s.dated / len(s.dates) / len(s.parts)
			collect := func(from, to uint64) {
				for _, p := range part.tail {
					if when := p.moment(); !p.removed() && when >= from && when < to {
						dated[refTo(i, p.id)] = when
					}
				}
				for key := range times.Range(s.tx, store.Key(part.Scope), store.Key(part.Scope, ^(to-1))) {
					when, id := ^number(key, 2), ^number(key, 1)
					if when < from || left < 0 {
						break
					} else if !part.removed[id] {
						dated[refTo(i, id)] = when
						left--
					}
				}
			}
			if collect(moment(d.from), moment(d.to)); after {
				collect(moment(d.to), moment(d.to)+aftermath)
			}
		}
	}
	return dated
}
