package index

import (
	"cmp"
	"slices"
	"time"

	"github.com/chela-assistant/chela/internal/store"
)

// effort bounds a search, so that its cost does not grow with what is stored.
type effort struct {
	queryBytes int
	maxTerms   int // at most 32
	postings   int
	dated      int // documents read for their time
	passages   int // compared by meaning
	candidates int // scored in full, or Limit if that is more
}

func effortOf(q Query) effort {
	if q.Quick {
		return effort{queryBytes: 600, maxTerms: 8, postings: 1500, dated: 200, passages: 2000, candidates: 12}
	}
	return effort{queryBytes: 4000, maxTerms: 24, postings: 20_000, dated: 5000, passages: 200_000, candidates: 50}
}

type search struct {
	effort
	tx    *store.Tx
	parts []*part
	docs  int
	words float64 // in an average document

	now           time.Time
	terms         []*term
	subject       float64 // how many telling words the query has
	dates         []date
	vector, signs []byte
}

// A part is a scope being searched.
type part struct {
	totals
	tail    []pending
	removed map[uint64]bool // but perhaps still in postings
}

// Search returns the best hits, one for each source.
func (x *Index) Search(tx *store.Tx, q Query) ([]Hit, error) {
	limit := cmp.Or(max(q.Limit, 0), 10)
	s := &search{effort: effortOf(q), tx: tx}
	s.candidates = max(s.candidates, limit)
	hasSubject := s.parse(q)
	if len(s.terms) == 0 && len(s.dates) == 0 {
		return nil, nil
	}
	if err := s.open(q.Scopes, x.Model); err != nil || s.docs == 0 {
		return nil, err
	}
	dated := s.ofDates(hasSubject)
	if !hasSubject && len(dated) > 0 {
		return s.listing(dated, limit)
	}
	s.weigh()
	seen := s.gather(dated)
	found := s.best(seen, dated)
	if len(q.Vector) > 0 {
		s.vector, s.signs = quantise(q.Vector), signsOf(q.Vector)
		found = append(found, s.nearest()...)
	}

	var all []*candidate
	for i, r := range found {
		if slices.ContainsFunc(found[:i], func(other ranked) bool { return other.ref == r.ref }) {
			continue
		}
		c, err := s.load(r.ref)
		if err != nil {
			return nil, err
		} else if c != nil {
			s.score(c, seen[r.ref].terms)
			all = append(all, c)
		}
	}
	if s.vector != nil {
		s.fuse(all)
	}
	all = slices.DeleteFunc(all, func(c *candidate) bool { return c.matched == 0 && !c.embedded })
	slices.SortFunc(all, func(a, b *candidate) int {
		return cmp.Or(cmp.Compare(b.score, a.score), b.doc.Time.Compare(a.doc.Time), cmp.Compare(b.ref, a.ref))
	})
	var hits []Hit
	for _, c := range all[:min(len(all), limit)] {
		if c.matched == 0 {
			c.from, c.to = c.likeAt, c.likeAt+passageBytes
		}
		c.doc.Text = passage(c.text, c.from, c.to)
		hits = append(hits, Hit{c.doc, c.score, c.bearing})
	}
	return hits, nil
}

func (s *search) open(names []string, model string) error {
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		prefix := store.Key(name)
		t, err := scopes.Get(s.tx, prefix)
		if err != nil {
			return err
		} else if t.Docs == 0 {
			continue
		}
		if t.Model != model {
			t.Embedded = place{}
		}
		p := &part{totals: t, removed: map[uint64]bool{}}
		for key, e := range tail.Range(s.tx, prefix, prefix) {
			p.tail = append(p.tail, pending{number(key, 1), e})
			if entry(e).removed() {
				p.removed[number(key, 1)] = true
			}
		}
		s.parts, s.docs, s.words = append(s.parts, p), s.docs+t.Docs, s.words+float64(t.Words)
	}
	s.words = max(1, s.words/float64(max(1, s.docs)))
	return nil
}

// load returns nil for a document that is gone. A posting can outlive one if a newer Unicode
// splits its text differently.
func (s *search) load(r ref) (c *candidate, err error) {
	scope := s.parts[r.part()].Scope
	if value := read(s.tx, docs, store.Key(scope, r.id())); value != nil {
		c = &candidate{ref: r}
		c.doc, c.text, err = decode(scope, value)
	}
	return c, err
}

// listing answers a query that is only a date, with the latest first.
func (s *search) listing(dated map[ref]uint64, limit int) (hits []Hit, err error) {
	latest := top{size: limit}
	for r, when := range dated {
		latest.offer(ranked{r, float64(int64(when - moment(s.now)))})
	}
	bearing := 0.6
	if s.dates[0].to.After(s.now) {
		bearing = 0.3 // "how are you today?"
	}
	for _, r := range latest.list {
		c, err := s.load(r.ref)
		if err != nil {
			return nil, err
		} else if c != nil {
			c.doc.Text = passage(c.text, 0, 0)
			hits = append(hits, Hit{c.doc, 1, bearing})
		}
	}
	return hits, nil
}
