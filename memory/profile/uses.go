package profile

import (
	"errors"
	"strings"
	"time"

	"github.com/chela-assistant/chela/internal/store"
)

// Held returns the entry with some number, if it holds.
func Held(tx *store.Tx, person string, id uint64) ([]Belief, error) {
	b, err := ledger.Get(tx, store.Key(person, id))
	if b.State != held || Expired(b.Text, time.Now()) {
		return nil, err
	}
	return []Belief{b}, err
}

// Projects returns the entries that hold of each project, by its name.
func Projects(tx *store.Tx, person string) (map[string][]Belief, error) {
	projects := map[string][]Belief{}
	all, err := ledger.List(tx, store.Key(person))
	for _, b := range all {
		if b.State == held && (b.Kind == Decision || b.Kind == Project) && !Expired(b.Text, time.Now()) {
			if name := ProjectOf(b.Text); name != "" {
				projects[name] = append(projects[name], b)
			}
		}
	}
	return projects, err
}

// Used counts that a belief bore on a task.
func Used(tx *store.Tx, person string, id uint64) error {
	b, err := ledger.Get(tx, store.Key(person, id))
	if b.Uses, b.Used = b.Uses+1, time.Now(); b.ID == 0 {
		return err
	}
	return ledger.Put(tx, store.Key(person, id), b)
}

// UsedLenses counts that the lenses of a digest bore on a task.
func UsedLenses(tx *store.Tx, person string, d Digest) error {
	all, err := ledger.List(tx, store.Key(person))
	for _, b := range all {
		if b.Kind == Lens && b.State == held && strings.Contains(d.Lenses, b.Text) {
			err = errors.Join(err, Used(tx, person, b.ID))
		}
	}
	return err
}
