package index

import (
	"bytes"
	"encoding/binary"
	"errors"
	"iter"
	"slices"

	"github.com/chela-assistant/chela/internal/store"
)

const blockBytes = 400

// A posting says where a term is in a document.
type posting struct {
	id    uint64
	words int    // in the document
	gaps  []byte // between the term's offsets in the text, as varints
}

func (p posting) count() (n int) {
	for _, b := range p.gaps {
		n += int(^b >> 7)
	}
	return n
}

func (p posting) offsets(yield func(int) bool) {
	for at, gaps := 0, p.gaps; len(gaps) > 0; {
		gap, n := binary.Uvarint(gaps)
		if at, gaps = at+int(gap), gaps[n:]; !yield(at) {
			return
		}
	}
}

// A block is postings by rising id. Each stands alone, so blocks are cut and joined as bytes.
type block []byte

func appendPosting(b block, id uint64, words int, offsets []int) block {
	gaps, before := make([]byte, 0, 16), 0
	for _, at := range offsets {
		gaps, before = binary.AppendUvarint(gaps, uint64(at-before)), at
	}
	for _, n := range []uint64{id, uint64(words), uint64(len(gaps))} {
		b = binary.AppendUvarint(b, n)
	}
	return append(b, gaps...)
}

func (b block) next() (p posting, rest block) {
	id, i := binary.Uvarint(b)
	words, j := binary.Uvarint(b[i:])
	size, k := binary.Uvarint(b[i+j:])
	b = b[i+j+k:]
	return posting{id, int(words), b[:size]}, b[size:]
}

// find returns a document's posting and where it lies. If there is none, end is 0.
func (b block) find(id uint64) (p posting, start, end int) {
	for rest := b; len(rest) > 0 && p.id < id; {
		start = len(b) - len(rest)
		if p, rest = rest.next(); p.id == id {
			return p, start, len(b) - len(rest)
		}
	}
	return posting{}, 0, 0
}

// A list is one term's postings in one scope. Its head holds the counts and the newest block,
// so a rare term takes one record.
type list struct {
	tx     *store.Tx
	key    []byte
	docs   uint64
	last   uint64 // no id up to it is added again, so a merge can stop and start over anywhere
	newest block
}

func openList(tx *store.Tx, scope string, term uint64) list {
	l := list{tx: tx, key: store.Key(scope, term)}
	if head := read(tx, postings, l.key); head != nil {
		var i, j int
		l.docs, i = binary.Uvarint(head)
		l.last, j = binary.Uvarint(head[i:])
		l.newest = slices.Clip(head[i+j:]) // so that append copies it
	}
	return l
}

func (l *list) blockKey(id uint64) []byte {
	return binary.BigEndian.AppendUint64(slices.Clip(l.key), ^id)
}

// blocks yields keys and blocks, from the one that would hold an id to the oldest.
// The newest has no key.
func (l *list) blocks(id uint64) iter.Seq2[[]byte, block] {
	return func(yield func([]byte, block) bool) {
		if start, _ := binary.Uvarint(l.newest); l.docs == 0 || start > 0 && start <= id && !yield(nil, l.newest) {
			return
		}
		for key, value := range postings.Range(l.tx, l.key, l.blockKey(id)) {
			if !yield(key, value) {
				return
			}
		}
	}
}

// find returns a document's posting, or the zero one.
func (l *list) find(id uint64) (p posting) {
	for _, b := range l.blocks(id) {
		p, _, _ = b.find(id)
		break
	}
	return p
}

func (l *list) add(id uint64, posting block) (err error) {
	if id <= l.last {
		return nil
	}
	if len(l.newest) > 0 && len(l.newest)+len(posting) > blockBytes {
		start, _ := binary.Uvarint(l.newest)
		err = postings.Write(l.tx, l.blockKey(start), l.newest)
		l.newest = nil
	}
	l.docs, l.last, l.newest = l.docs+1, id, append(l.newest, posting...)
	return err
}

func (l *list) drop(id uint64) error {
	var key []byte
	var b block
	for key, b = range l.blocks(id) {
		break
	}
	_, start, end := b.find(id)
	if end == 0 {
		return nil
	}
	l.docs--
	switch b = slices.Concat(b[:start], b[end:]); {
	case key == nil:
		l.newest = b
		return nil
	case len(b) == 0:
		return erase(l.tx, postings, bytes.Clone(key))
	default:
		return postings.Write(l.tx, bytes.Clone(key), b)
	}
}

// A change adds a posting to a term's list or, having none, drops the document from it.
type change struct {
	term, id uint64
	posting  block
}

// apply makes changes to one term, which are in the order of their ids.
func apply(tx *store.Tx, scope string, changes []change) (err error) {
	l := openList(tx, scope, changes[0].term)
	for _, c := range changes {
		if c.posting == nil {
			err = errors.Join(err, l.drop(c.id))
		} else {
			err = errors.Join(err, l.add(c.id, c.posting))
		}
	}
	if l.docs == 0 {
		return errors.Join(err, erase(tx, postings, l.key))
	}
	head := binary.AppendUvarint(binary.AppendUvarint(nil, l.docs), l.last)
	return errors.Join(err, postings.Write(tx, l.key, append(head, l.newest...)))
}
