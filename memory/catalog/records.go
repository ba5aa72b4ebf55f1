package catalog

import (
	"errors"
	"time"

	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/memory/index"
)

const (
	records = store.Table[record]("catalog")        // by scope and path
	groups  = store.Table[record]("catalog-groups") // by scope, a digest or a family of versions, and path
)

// record is what is known of a file. Its words are in the index alone, so forgetting has one place to look.
type record struct {
	Path    string
	Time    time.Time
	Stamp   string `json:",omitempty"`
	Digest  string `json:",omitempty"`
	Problem string `json:",omitempty"` // why it cannot be read
}

func (r record) exists() bool { return r.Stamp != "" }

type document struct {
	record
	text string
}

func key(scope string, parts ...string) []byte {
	key := store.Key(scope)
	for _, part := range parts {
		key = append(key, store.Key(part)...)
	}
	return key
}

func (r record) groups() (names []string) {
	for _, name := range []string{r.Digest, versionOf(r).family} {
		if name != "" {
			names = append(names, name)
		}
	}
	return names
}

func (c Catalog) save(tx *store.Tx, scope string, batch []document) error {
	for _, d := range batch {
		old, err := records.Get(tx, key(scope, d.Path))
		for _, group := range old.groups() {
			err = errors.Join(err, groups.Delete(tx, key(scope, group, d.Path)))
		}
		if d.exists() {
			for _, group := range d.groups() {
				err = errors.Join(err, groups.Put(tx, key(scope, group, d.Path), record{Path: d.Path, Time: d.Time}))
			}
			err = errors.Join(err, records.Put(tx, key(scope, d.Path), d.record),
				c.Index.Put(tx, index.Doc{Scope: scope, Source: d.Path, Kind: Kind, Text: d.text, Time: d.Time, Stamp: d.Stamp}))
		} else {
			err = errors.Join(err, records.Delete(tx, key(scope, d.Path)), c.Index.Remove(tx, scope, d.Path))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
