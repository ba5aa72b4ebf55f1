package index

import (
	"bytes"
	"cmp"
	"errors"
	"slices"

	"github.com/chela-assistant/chela/internal/store"
)

const (
	tailBytes  = 32 << 10 // a shorter tail is cheaper to search than to merge
	mergeBytes = 1 << 20  // of the tail are in memory at once

	// One transaction's share of a merge. Each term dirties about a page.
	stepTerms   = 64
	stepChanges = 2048
	stepEntries = 128
)

// errPurged stops a merge whose plan may hold what has been purged since.
var errPurged = errors.New("the scope was purged")

// A step is a short piece of a merge. Searches are right before and after each.
type step func(*store.Tx) error

type pending struct {
	id uint64
	entry
}

// Purge drops all that removed or replaced documents have left in a scope's postings and vectors.
func (x *Index) Purge(tx *store.Tx, scope string) error {
	var removed []pending
	for key, e := range tail.Range(tx, store.Key(scope), store.Key(scope)) {
		if entry(e).removed() {
			removed = append(removed, pending{number(key, 1), bytes.Clone(e)})
		}
	}
	if removed == nil {
		return nil
	}
	for _, step := range plan(scope, removed) {
		if err := step(tx); err != nil {
			return err
		}
	}
	return amend(tx, scope, func(t *totals) { t.Purges++ })
}

// planMerge returns the steps that merge the oldest of a scope's tail. One merge runs at a time.
func planMerge(tx *store.Tx, scope string) ([]step, error) {
	var batch []pending
	size := 0
	for key, e := range tail.Range(tx, store.Key(scope), store.Key(scope)) {
		batch = append(batch, pending{number(key, 1), bytes.Clone(e)})
		if size += len(e); size >= mergeBytes {
			break
		}
	}
	planned, err := scopes.Get(tx, store.Key(scope))
	steps := plan(scope, batch)
	for i, step := range steps {
		steps[i] = func(tx *store.Tx) error {
			if t, err := scopes.Get(tx, store.Key(scope)); err != nil || t.Purges != planned.Purges {
				return cmp.Or(err, errPurged)
			}
			return step(tx)
		}
	}
	return steps, err
}

func plan(scope string, batch []pending) (steps []step) {
	var changes []change
	for _, p := range batch {
		for i := range p.terms() {
			c := change{term: p.term(i), id: p.id}
			if !p.removed() {
				c.posting = p.posting(i)
			}
			changes = append(changes, c)
		}
	}
	slices.SortFunc(changes, func(a, b change) int { return cmp.Or(cmp.Compare(a.term, b.term), cmp.Compare(a.id, b.id)) })
	for len(changes) > 0 {
		var terms [][]change
		for size := 0; len(changes) > 0 && len(terms) < stepTerms && size < stepChanges; {
			n := 1
			for n < len(changes) && changes[n].term == changes[0].term {
				n++
			}
			terms, changes, size = append(terms, changes[:n]), changes[n:], size+n
		}
		steps = append(steps, func(tx *store.Tx) (err error) {
			for _, term := range terms {
				err = errors.Join(err, apply(tx, scope, term))
			}
			return err
		})
	}
	for merged := range slices.Chunk(batch, stepEntries) {
		steps = append(steps, func(tx *store.Tx) error { return retire(tx, scope, merged) })
	}
	return steps
}

// retire takes entries out of the tail, once all their terms are merged.
func retire(tx *store.Tx, scope string, merged []pending) (err error) {
	size := 0
	for _, p := range merged {
		key, timeKey := store.Key(scope, p.id), store.Key(scope, ^p.moment(), ^p.id)
		if !bytes.Equal(read(tx, tail, key), p.entry) {
			continue // removed meanwhile, which is for the next merge
		}
		if p.removed() {
			err = errors.Join(err, erase(tx, times, timeKey), dropVectors(tx, scope, p.id))
		} else {
			err = errors.Join(err, times.Write(tx, timeKey, nil))
		}
		err = errors.Join(err, erase(tx, tail, key))
		size += len(p.entry)
	}
	return errors.Join(err, amend(tx, scope, func(t *totals) { t.Tail -= size }))
}

func amend(tx *store.Tx, scope string, change func(*totals)) error {
	t, err := scopes.Get(tx, store.Key(scope))
	if err != nil {
		return err
	}
	change(&t)
	return scopes.Put(tx, store.Key(scope), t)
}
