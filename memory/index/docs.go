package index

import (
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"strings"
	"unicode/utf8"

	"github.com/chela-assistant/chela/internal/store"
)

// Put adds a document, or replaces the one with its source.
func (x *Index) Put(tx *store.Tx, d Doc) error {
	if strings.Contains(d.Scope, "\x00") || !utf8.ValidString(d.Scope) {
		return fmt.Errorf("index %s: the scope %q is not plain text; give it another name", d.Source, d.Scope)
	}
	value, err := encode(d)
	if err != nil {
		return err
	}
	if err := x.Remove(tx, d.Scope, d.Source); err != nil {
		return err
	}
	t, err := scopes.Get(tx, store.Key(d.Scope))
	if err != nil {
		return err
	}
	t.Scope = d.Scope
	t.Last++
	key, e := store.Key(d.Scope, t.Last), newEntry(t.Last, d, false)
	t.Docs++
	t.Words += e.words()
	t.Tail += len(e)
	tx.OnCommit(func() { x.wake(t.Tail >= tailBytes) })
	return errors.Join(
		sources.Write(tx, sourceKey(d.Scope, d.Source), append(binary.BigEndian.AppendUint64(nil, t.Last), d.Stamp...)),
		docs.Write(tx, key, value),
		tail.Write(tx, key, e),
		scopes.Put(tx, store.Key(d.Scope), t))
}

// Remove takes a document out, if it is there.
func (x *Index) Remove(tx *store.Tx, scope, source string) error {
	id, d, err := lookUp(tx, scope, source)
	if id == 0 || err != nil {
		return err
	}
	t, err := scopes.Get(tx, store.Key(scope))
	if err != nil {
		return err
	}
	key, e := store.Key(scope, id), newEntry(id, d, true)
	t.Docs--
	t.Words -= e.words()
	t.Tail += len(e) - len(read(tx, tail, key))
	tx.OnCommit(func() { x.wake(t.Tail >= tailBytes) })
	return errors.Join(
		erase(tx, sources, sourceKey(scope, source)),
		erase(tx, docs, key),
		tail.Write(tx, key, e),
		scopes.Put(tx, store.Key(scope), t))
}

// Get returns a document, or the zero Doc.
func (x *Index) Get(tx *store.Tx, scope, source string) (Doc, error) {
	_, d, err := lookUp(tx, scope, source)
	return d, err
}

// Stamps yields each source with some start, and its stamp, without reading its text.
// The caller may Put and Remove as it goes.
func (x *Index) Stamps(tx *store.Tx, scope, start string) iter.Seq2[string, string] {
	return func(yield func(source, stamp string) bool) {
		prefix := sourceKey(scope, start)
		for key, value := first(tx, sources, prefix, prefix); key != nil; {
			source := string(key[len(scope)+1:])
			if !yield(source, string(value[8:])) {
				return
			}
			key, value = first(tx, sources, prefix, sourceKey(scope, source+"\x00"))
		}
	}
}

// Holding returns the documents whose text passes a test. It reads the whole scope.
func (x *Index) Holding(tx *store.Tx, scope string, holds func(text string) bool) (found []Doc, err error) {
	for _, value := range docs.Range(tx, store.Key(scope), store.Key(scope)) {
		d, text, err := decode(scope, value)
		if err != nil {
			return nil, err
		}
		if d.Text = string(text); holds(d.Text) {
			found = append(found, d)
		}
	}
	return found, nil
}

func sourceKey(scope, source string) []byte { return append(store.Key(scope), source...) }

// lookUp returns id 0 if the source has no document.
func lookUp(tx *store.Tx, scope, source string) (id uint64, d Doc, err error) {
	value := read(tx, sources, sourceKey(scope, source))
	if value == nil {
		return 0, Doc{}, nil
	}
	id = binary.BigEndian.Uint64(value)
	d, text, err := decode(scope, read(tx, docs, store.Key(scope, id)))
	d.Text = string(text)
	return id, d, err
}

// encode puts the text last and bare, so that a passage can be cut from it in place.
func encode(d Doc) ([]byte, error) {
	when, err := d.Time.MarshalBinary()
	var value []byte
	for _, field := range []string{d.Source, string(d.Kind), d.Stamp, string(when)} {
		value = append(binary.AppendUvarint(value, uint64(len(field))), field...)
	}
	return append(value, d.Text...), err
}

// decode leaves the text in the database's memory.
func decode(scope string, value []byte) (d Doc, text []byte, err error) {
	var fields [4][]byte
	for i := range fields {
		size, n := binary.Uvarint(value)
		if n <= 0 || size > uint64(len(value)-n) {
			return d, nil, fmt.Errorf("read a record in %s: it is damaged; restore the database from a backup", docs)
		}
		fields[i], value = value[n:n+int(size)], value[n+int(size):]
	}
	d = Doc{Scope: scope, Source: string(fields[0]), Kind: Kind(fields[1]), Stamp: string(fields[2])}
	err = d.Time.UnmarshalBinary(fields[3])
	return d, value, err
}
