package index

import (
	"encoding/binary"
	"hash/fnv"
	"maps"
	"math"
	"path"
	"slices"
	"sort"
	"strings"
	"time"
	"unicode"
)

const maxText = 1 << 20 // the rest of a longer text is stored, but not searched

// An entry is a document's postings, ready to search and to merge, or those to take out again.
// It holds a header, a row for each term in order (the term, where its posting starts), and postings.
type entry []byte

const (
	headerBytes = 1 + 8 + 4 + 4 // removed, moment, words, terms
	rowBytes    = 8 + 4
)

func newEntry(id uint64, d Doc, removed bool) entry {
	// A path's words count as the text's first.
	all := tokens(fold(pathWords(d.Source)))
	for i := range all {
		all[i].at = 0
	}
	offsets, size := map[uint64][]int{}, 0.0
	for _, t := range append(all, tokens(fold(d.Text[:min(len(d.Text), maxText)]))...) {
		term := hash(t.term)
		offsets[term] = append(offsets[term], t.at)
		size += t.size()
	}
	words := int(math.Ceil(size))

	e := []byte{0}
	if removed {
		e[0] = 1
	}
	e = binary.BigEndian.AppendUint64(e, moment(d.Time))
	e = binary.BigEndian.AppendUint32(e, uint32(words))
	e = binary.BigEndian.AppendUint32(e, uint32(len(offsets)))
	var body []byte
	for _, term := range slices.Sorted(maps.Keys(offsets)) {
		e = binary.BigEndian.AppendUint64(e, term)
		e = binary.BigEndian.AppendUint32(e, uint32(len(body)))
		body = appendPosting(body, id, words, offsets[term])
	}
	return append(e, body...)
}

func (e entry) removed() bool     { return e[0] == 1 }
func (e entry) moment() uint64    { return binary.BigEndian.Uint64(e[1:]) }
func (e entry) words() int        { return int(binary.BigEndian.Uint32(e[9:])) }
func (e entry) terms() int        { return int(binary.BigEndian.Uint32(e[13:])) }
func (e entry) term(i int) uint64 { return binary.BigEndian.Uint64(e[headerBytes+i*rowBytes:]) }

func (e entry) posting(i int) block {
	b := block(e[headerBytes+e.terms()*rowBytes+int(binary.BigEndian.Uint32(e[headerBytes+i*rowBytes+8:])):])
	_, rest := b.next()
	return b[:len(b)-len(rest)]
}

// find returns a term's posting, or nil.
func (e entry) find(term uint64) block {
	if i := sort.Search(e.terms(), func(i int) bool { return e.term(i) >= term }); i < e.terms() && e.term(i) == term {
		return e.posting(i)
	}
	return nil
}

func hash(term string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(term))
	return h.Sum64()
}

// moment is a time as a number that sorts, also before 1970.
func moment(t time.Time) uint64 { return uint64(t.Unix() + 1<<62) }

// pathWords returns a source without its extension if it is a file's path, else nothing.
func pathWords(source string) string {
	ext := path.Ext(source)
	if strings.Contains(ext, "#") || !strings.Contains(source, "/") &&
		(strings.Contains(ext, " ") || !strings.ContainsFunc(ext, unicode.IsLetter)) {
		return ""
	}
	return strings.TrimSuffix(source, ext)
}
