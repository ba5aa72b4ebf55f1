// Package index searches conversations, notes and files, in Chinese and English alike.
//
// A document can be found as soon as its Put commits, and never after its Remove. A search reads
// only the scopes it names, their statistics included. Everything is in the database: Put adds to
// a short tail that searches read as it is, and Keep moves the tail into postings.
package index

import (
	"context"
	"encoding/binary"
	"sync"
	"time"

	"github.com/chela-assistant/chela/internal/store"
)

// Kind is what a document is.
type Kind string

// Doc is one source's text.
type Doc struct {
	Scope  string // who may know it
	Source string // unique in its scope
	Kind   Kind
	Text   string
	Time   time.Time
	Stamp  string // the caller's own, to tell whether the source has changed
}

// Query is a search.
type Query struct {
	Scopes []string
	Text   string
	Now    time.Time // in the person's zone; zero means the present
	Limit  int       // zero means 10
	Vector []float32 // from Index.Vector, or nil
	// Quick bounds the work, for a search that nobody asked for.
	Quick bool
}

// Hit is a document, with its best passage as its Text.
type Hit struct {
	Doc
	Score float64
	// Bearing, from 0 to 1, is how likely the passage is about the query at all.
	// From 0.5 it is worth showing unasked.
	Bearing float64
}

// Index is the search over everything.
type Index struct {
	DB *store.DB
	// Embed, if set, gives a vector for each text. Model names what made them.
	Embed func(context.Context, []string) ([][]float32, error)
	Model string

	once             sync.Once
	toMerge, toEmbed chan struct{}
}

// Each key starts with a scope. Ids count up within it and are never used twice.
// A number marked ^ is inverted, so that the newest comes first.
const (
	scopes   store.Table[totals] = "index_scopes"
	sources  store.Bucket        = "index_sources"  // source: id, stamp
	docs     store.Bucket        = "index_docs"     // id: see encode
	tail     store.Bucket        = "index_tail"     // id: an entry
	postings store.Bucket        = "index_postings" // term: a head; term, ^first id: an older block
	times    store.Bucket        = "index_times"    // ^time, ^id: nothing
	vectors  store.Bucket        = "index_vectors"  // ^id, offset: a byte for each dimension
	signs    store.Bucket        = "index_signs"    // ^id, offset: a bit for each dimension
)

// totals is what is known of a scope as a whole.
type totals struct {
	Scope    string
	Last     uint64 // id
	Docs     int
	Words    int
	Tail     int // in bytes
	Purges   int
	Model    string
	Embedded place // Model has embedded all before it
}

// read returns the value of exactly this key, or nil.
func read(tx *store.Tx, b store.Bucket, key []byte) []byte {
	if bucket := tx.Bucket([]byte(b)); bucket != nil {
		return bucket.Get(key)
	}
	return nil
}

func erase(tx *store.Tx, b store.Bucket, key []byte) error {
	return store.Table[struct{}](b).Delete(tx, key)
}

// first returns the first entry with a prefix, at or after the key from.
func first(tx *store.Tx, b store.Bucket, prefix, from []byte) (key, value []byte) {
	for key, value := range b.Range(tx, prefix, from) {
		return key, value
	}
	return nil, nil
}

// number returns the nth number from the end of a store.Key, counting from 1.
func number(key []byte, n int) uint64 { return binary.BigEndian.Uint64(key[len(key)-8*n:]) }
