package index

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"time"
)

const (
	// What an everyday word counts for, in ranking and as a sign of the subject.
	everydayWeight, everydayTelling = 0.5, 0.2

	imagined = 300 // documents without the word, since a few real ones cannot show it to be common
	rareAs   = 30  // a word in one of this many documents tells the subject as well as any
)

// A term is one of a query's.
type term struct {
	token
	hash    uint64
	telling float64 // of the subject, from 0 to 1
	docs    int     // that have it, in the scopes searched
	weight  float64
	lists   []termList // by part
}

// termList is a term's postings in one scope, merged or not.
type termList struct {
	list
	fresh []block // a posting each, by rising id
	whole bool    // gather has read it all
}

func (l *termList) find(id uint64) posting {
	i, ok := slices.BinarySearchFunc(l.fresh, id, func(b block, id uint64) int {
		start, _ := binary.Uvarint(b)
		return cmp.Compare(start, id)
	})
	if !ok {
		return l.list.find(id)
	}
	p, _ := l.fresh[i].next()
	return p
}

// parse reads a query's terms and dates, and reports whether it has a subject besides them.
func (s *search) parse(q Query) (subject bool) {
	text := q.Text
	if half := s.queryBytes / 2; len(text) > 2*half { // the request is before or after what was pasted
		text = strings.ToValidUTF8(text[:half]+"\n"+text[len(text)-half:], "")
	}
	if s.now = q.Now; q.Now.IsZero() {
		s.now = time.Now()
	}
	letters := fold(text)
	s.dates = readDates(letters, s.now)
	s.dates = s.dates[:min(len(s.dates), 4)]

	common := language().everyday
	all := tokens(letters)
	plain := map[int]bool{} // offsets of the characters in everyday pairs
	for _, t := range all {
		if t.term[0] >= 0xe0 && common[t.term] {
			for i := range t.term {
				plain[t.at+i] = true
			}
		}
	}
	for _, t := range all {
		found := &term{token: t, hash: hash(t.term), weight: 1, telling: 1}
		if common[t.term] || plain[t.at] && (len(t.term) <= 3 || plain[t.at+3]) ||
			slices.ContainsFunc(s.dates, func(d date) bool { return t.at >= d.start && t.at < d.end }) {
			found.weight, found.telling = everydayWeight, everydayTelling
		} else if t.share >= 0.5 && !plain[t.at] {
			subject = true
		}
		if i := slices.IndexFunc(s.terms, func(t *term) bool { return t.hash == found.hash }); i < 0 {
			s.terms = append(s.terms, found)
		} else if t.share > s.terms[i].share {
			s.terms[i] = found
		}
	}
	return subject
}

// weigh looks the terms up, and keeps the most telling, the rarest first.
func (s *search) weigh() {
	slices.SortStableFunc(s.terms, func(a, b *term) int { return cmp.Compare(b.share*b.weight, a.share*a.weight) })
	s.terms = s.terms[:min(len(s.terms), 4*s.maxTerms)]
	for _, t := range s.terms {
		t.lists = make([]termList, len(s.parts))
		for i, part := range s.parts {
			l := &t.lists[i]
			l.list = openList(s.tx, part.Scope, t.hash)
			t.docs += int(l.docs)
			for _, p := range part.tail {
				switch b := p.find(t.hash); {
				case b == nil:
				case !p.removed() && p.id > l.last:
					l.fresh = append(l.fresh, b)
					t.docs++
				case p.removed() && l.list.find(p.id).id != 0:
					t.docs--
				}
			}
		}
		rarity := math.Log(float64(s.docs+imagined) / float64(max(1, t.docs)))
		t.weight *= t.share * rarity
		t.telling *= min(1, rarity/math.Log(rareAs))
		s.subject += t.size() * t.telling
	}
	s.terms = slices.DeleteFunc(s.terms, func(t *term) bool { return t.docs == 0 })
	slices.SortStableFunc(s.terms, func(a, b *term) int { return cmp.Compare(b.weight, a.weight) })
	s.terms = s.terms[:min(len(s.terms), s.maxTerms)]
	slices.SortStableFunc(s.terms, func(a, b *term) int { return cmp.Compare(a.docs, b.docs) })
}
