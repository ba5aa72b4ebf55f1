package index

import (
	"encoding/binary"
	"iter"
	"math"
	"math/bits"

	"github.com/chela-assistant/chela/internal/store"
)

// quantise keeps a vector's direction, in a byte for each dimension.
func quantise(v []float32) []byte {
	largest := float32(math.SmallestNonzeroFloat32)
	for _, f := range v {
		largest = max(largest, f, -f)
	}
	q := make([]byte, len(v))
	for i, f := range v {
		q[i] = byte(int8(math.Round(float64(f / largest * 127))))
	}
	return q
}

// signsOf is a rough copy of a vector, small enough to compare a whole scope's.
func signsOf(v []float32) []byte {
	s := make([]byte, (len(v)+63)/64*8)
	for i, f := range v {
		if f > 0 {
			s[i/8] |= 1 << (i % 8)
		}
	}
	return s
}

func cosine(a, b []byte) float64 {
	var ab, aa, bb int
	for i := range a {
		x, y := int(int8(a[i])), int(int8(b[i]))
		ab, aa, bb = ab+x*y, aa+x*x, bb+y*y
	}
	return float64(ab) / math.Sqrt(max(1, float64(aa)*float64(bb)))
}

// distances yields the keys of the passages under a prefix, and how many of their signs differ from the query's.
func (s *search) distances(part *part, prefix, from []byte) iter.Seq2[[]byte, int] {
	return func(yield func([]byte, int) bool) {
		for key, value := range signs.Range(s.tx, prefix, from) {
			id, done := ^number(key, 2), part.Embedded
			if len(value) != len(s.signs) || id > done.ID || id == done.ID && int(number(key, 1)) >= done.Offset {
				continue // another model's
			}
			n := 0
			for i := 0; i < len(value); i += 8 {
				n += bits.OnesCount64(binary.LittleEndian.Uint64(value[i:]) ^ binary.LittleEndian.Uint64(s.signs[i:]))
			}
			if !yield(key, n) {
				return
			}
		}
	}
}

// nearest returns the documents with the passages that seem closest in meaning.
func (s *search) nearest() []ranked {
	best := top{size: s.candidates}
	for i, part := range s.parts {
		left := s.passages / len(s.parts)
		for key, distance := range s.distances(part, store.Key(part.Scope), store.Key(part.Scope, ^part.Embedded.ID)) {
			if id := ^number(key, 2); !part.removed[id] {
				best.offer(ranked{refTo(i, id), -float64(distance)})
			}
			if left--; left <= 0 {
				break
			}
		}
	}
	return best.list
}

// likeness finds a candidate's passage that is closest in meaning.
func (s *search) likeness(c *candidate) {
	part := s.parts[c.part()]
	prefix := store.Key(part.Scope, ^c.id())
	best := top{size: 4}
	for key, distance := range s.distances(part, prefix, prefix) {
		best.offer(ranked{ref(number(key, 1)), -float64(distance)})
	}
	for _, passage := range best.list {
		if v := read(s.tx, vectors, store.Key(part.Scope, ^c.id(), uint64(passage.ref))); len(v) == len(s.vector) {
			if like := cosine(s.vector, v); !c.embedded || like > c.like {
				c.embedded, c.like, c.likeAt = true, like, int(passage.ref)
			}
		}
	}
}

// fuse adds meaning to the scores. Models differ in their range of likeness, so only the spread counts.
func (s *search) fuse(all []*candidate) {
	const weight = 0.3
	low, high, words := 1.0, -1.0, 0.0
	for _, c := range all {
		words = max(words, c.score)
		if s.likeness(c); c.embedded {
			low, high = min(low, c.like), max(high, c.like)
		}
	}
	if words == 0 {
		words = 1
	}
	for _, c := range all {
		share := 0.5 // being new is no fault
		if c.embedded && high > low {
			share = (c.like - low) / (high - low)
		}
		c.score += weight * words * share
	}
}
