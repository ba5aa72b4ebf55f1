package index

import (
	"cmp"
	"math"
	"slices"
)

const (
	k1, lengthNorm = 1.2, 0.5 // of BM25
	sentenceBytes  = 150
	aftermath      = 14 * 24 * 60 * 60 // people tell of a thing for some time after, ever less
)

// A candidate is a document that is scored in full.
type candidate struct {
	ref
	doc            Doc // without its text
	text           []byte
	score, bearing float64
	matched        uint32 // a bit for each term in the best passage
	from, to       int    // the offsets of the first and last of them

	embedded bool
	like     float64
	likeAt   int
}

// A spot is a term at an offset.
type spot struct{ at, term int }

func (s *search) bm25(t *term, p posting) float64 {
	n := float64(p.count())
	return t.weight * n * (k1 + 1) / (n + k1*(1-lengthNorm+lengthNorm*float64(p.words)/s.words))
}

// score adds up how well the whole document, its best passage and its best sentence fit.
func (s *search) score(c *candidate, seen uint32) {
	var found [32]posting
	words := 0
	for n, t := range s.terms {
		if l := &t.lists[c.part()]; !l.whole || seen&(1<<n) != 0 {
			found[n] = l.find(c.id())
			c.score += s.bm25(t, found[n])
			words = max(words, found[n].words)
		}
	}
	spots := spotsOf(found[:len(s.terms)])
	if len(spots) == 0 {
		return
	}
	wide, best := s.window(spots, passageBytes-100)
	narrow, _ := s.window(spots, sentenceBytes)
	c.score = s.favour(c.score/2+wide+narrow/2+s.phrases(spots), moment(c.doc.Time))

	c.from, c.to = best[0].at, best[len(best)-1].at
	for _, spot := range best {
		c.matched |= 1 << spot.term
	}
	c.bearing = s.bearing(c.matched, float64(words)*min(1, passageBytes/float64(max(1, len(c.text)))))
}

// spotsOf lists where terms are, in order. Of one that a long text is full of, it takes the first
// few and those near the others.
func spotsOf(terms []posting) (spots []spot) {
	const few = 64
	var near [maxText/passageBytes + 3]bool
	for _, frequent := range []bool{false, true} {
		for n, p := range terms {
			if (p.count() > few) != frequent {
				continue
			}
			taken := 0
			for at := range p.offsets {
				if cell := at / passageBytes; taken < few || near[cell+1] {
					spots, taken = append(spots, spot{at, n}), taken+1
					if !frequent {
						near[cell], near[cell+1], near[cell+2] = true, true, true
					}
				}
				if taken == 4*few {
					break
				}
			}
		}
	}
	slices.SortFunc(spots, func(a, b spot) int { return cmp.Or(a.at-b.at, a.term-b.term) })
	return spots
}

// window finds the stretch of some width whose terms weigh most. A repeat adds less each time.
func (s *search) window(spots []spot, width int) (most float64, best []spot) {
	var counts [32]int
	gain := func(term int) float64 {
		n := float64(counts[term])
		return s.terms[term].weight * (k1 + 1) * (n/(n+k1) - (n-1)/(n-1+k1))
	}
	sum, start := 0.0, 0
	for end, spot := range spots {
		counts[spot.term]++
		sum += gain(spot.term)
		for ; spot.at-spots[start].at > width; start++ {
			sum -= gain(spots[start].term)
			counts[spots[start].term]--
		}
		if sum > most+1e-9 || best == nil {
			most, best = sum, spots[start:end+1]
		}
	}
	return most, best
}

// phrases weighs the terms that are neighbours in the text as they are in the query.
func (s *search) phrases(spots []spot) (sum float64) {
	const near = 20 // bytes
	var paired [32]uint32
	for i := 1; i < len(spots); i++ {
		m, n := min(spots[i-1].term, spots[i].term), max(spots[i-1].term, spots[i].term)
		a, b := s.terms[m], s.terms[n]
		if m != n && spots[i].at-spots[i-1].at <= near && max(a.at-b.at, b.at-a.at) <= near && paired[m]&(1<<n) == 0 {
			paired[m] |= 1 << n
			sum += min(a.weight, b.weight)
		}
	}
	return sum
}

// favour doubles the score of a document from the query's dates.
func (s *search) favour(score float64, when uint64) float64 {
	fit := 0.0
	for _, d := range s.dates {
		if when >= moment(d.from) {
			fit = max(fit, min(1, 1-float64(int64(when-moment(d.to)))/aftermath))
		}
	}
	return score * (1 + fit)
}

// bearing sets the telling words that a passage shares with the query against the lengths of both,
// for longer texts share more by chance. One is enough for a short question and a line.
func (s *search) bearing(matched uint32, words float64) float64 {
	const even = 0.4
	shared := 0.0
	for n, t := range s.terms {
		if matched&(1<<n) != 0 {
			shared += t.share * t.telling
		}
	}
	subject := max(s.subject, 1)
	evidence := shared / math.Pow(max(subject, 2)*max(words, 5), 0.25)
	evidence = max(evidence, 0.6*shared/subject) // a passage with all that was asked, however long
	return evidence * evidence / (evidence*evidence + even*even)
}
