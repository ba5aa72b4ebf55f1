// Package people knows who may talk to Chela: those in config.toml, and those whom pairing added to
// the database. Where the two disagree, config.toml wins. Anyone else reaches no model.
package people

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/chela-assistant/chela/internal/store"
)

// Role is what a person is to this installation.
type Role string

// The roles.
const (
	Owner        Role = "owner"        // runs the installation; the terminal speaks as them
	Member       Role = "member"       // has a private assistant in it
	Collaborator Role = "collaborator" // may talk, but has no tools
)

// Unnamed is the owner's name while config.toml gives none.
const Unnamed = "owner"

// NameRule says what ValidName takes.
const NameRule = "up to 60 letters, digits, spaces, dots and dashes"

var (
	invited = store.Table[Role]("people") // by name
	paired  = store.Table[account]("accounts")
)

// Person is somebody who may talk to Chela. The zero Person is a stranger.
type Person struct {
	Name string   `toml:"name" json:"name"` // Up to 60 letters, digits, spaces, dots and dashes
	Role Role     `toml:"role" json:"role"` // `owner`, `member` or `collaborator`
	IDs  []string `toml:"ids"  json:"ids"`  // Such as `["telegram:1001", "slack:U01", "discord:42"]`
}

// Known reports whether p is no stranger.
func (p Person) Known() bool { return p.Name != "" }

// ValidName reports whether a name is fit for a person, and so for their folder.
func ValidName(name string) bool {
	first, _ := utf8.DecodeRuneInString(name)
	return utf8.RuneCountInString(name) <= 60 && unicode.In(first, unicode.L, unicode.N) && !strings.ContainsFunc(name, func(r rune) bool {
		return !unicode.In(r, unicode.L, unicode.N, unicode.M) && !strings.ContainsRune(" _.·'’-", r)
	})
}

type account struct {
	ID    string    `json:"id"`
	Name  string    `json:"name"`
	Since time.Time `json:"since"`
}

// Directory finds people by name or by gateway id.
type Directory struct {
	owner        Person
	byName, byID map[string]Person
}

// NewDirectory indexes the validated list of config.toml, which has exactly one owner.
func NewDirectory(list []Person) *Directory {
	d := &Directory{byName: map[string]Person{}, byID: map[string]Person{}}
	for _, person := range list {
		d.byName[person.Name] = person
		for _, id := range person.IDs {
			d.byID[id] = person
		}
		if person.Role == Owner {
			d.owner = person
		}
	}
	return d
}

// Reconcile lets config.toml take over the names and ids that it lists, so that removing them there
// removes them. It writes only if something changed.
func (d *Directory) Reconcile(db *store.DB) error {
	changes, err := store.Read(db, func(tx *store.Tx) (changes []func(*store.Tx) error, err error) {
		for name, person := range d.byName {
			if invited.Count(tx, store.Key(name)) == 0 {
				continue
			} else if person.Role == Owner {
				return nil, fmt.Errorf("config.toml calls the owner %s, but that is the name of a person you invited: choose another", name)
			}
			changes = append(changes, func(tx *store.Tx) error { return invited.Delete(tx, store.Key(name)) })
		}
		accounts, err := paired.List(tx, nil)
		for _, a := range accounts {
			if d.Configured(a.ID) {
				changes = append(changes, func(tx *store.Tx) error { return Unpair(tx, a.ID) })
			} else if a.Name == Unnamed && !d.Configured(Unnamed) { // the owner has taken a name
				changes = append(changes, func(tx *store.Tx) error { return Pair(tx, a.ID, d.owner.Name, a.Since) })
			}
		}
		return changes, err
	})
	for _, change := range changes {
		err = errors.Join(err, db.Update(change))
	}
	return err
}

// Owner returns the person who runs the installation.
func (d *Directory) Owner() Person { return d.owner }

// Configured reports whether config.toml holds a name or an id.
func (d *Directory) Configured(nameOrID string) bool {
	return d.byName[nameOrID].Known() || d.byID[nameOrID].Known()
}

// ByName finds a person by name.
func (d *Directory) ByName(tx *store.Tx, name string) (Person, error) {
	if person, ok := d.byName[name]; ok {
		return person, nil
	}
	role, err := invited.Get(tx, store.Key(name))
	if role == "" {
		return Person{}, err
	}
	return Person{Name: name, Role: role}, nil
}

// ByID finds the person who held a gateway id at some time. What an account said before it was
// paired stays a stranger's, also when a platform delivers it again.
func (d *Directory) ByID(tx *store.Tx, id string, at time.Time) (Person, error) {
	if person, ok := d.byID[id]; ok {
		return person, nil
	}
	a, err := paired.Get(tx, store.Key(id))
	if a.Name == "" || at.Before(a.Since) {
		return Person{}, err
	}
	return d.ByName(tx, a.Name)
}

// All lists everyone by name, each with all their ids.
func (d *Directory) All(tx *store.Tx) ([]Person, error) {
	all := maps.Clone(d.byName)
	for key := range store.Bucket(invited).Range(tx, nil, nil) {
		person, err := d.ByName(tx, string(key[:len(key)-1]))
		if err != nil {
			return nil, err
		}
		all[person.Name] = person
	}
	for name, person := range all {
		person.IDs = append([]string{}, person.IDs...)
		all[name] = person
	}
	accounts, err := paired.List(tx, nil)
	for _, a := range accounts {
		holder, failure := d.ByID(tx, a.ID, a.Since)
		if err = errors.Join(err, failure); holder.Known() {
			holder = all[holder.Name]
			holder.IDs = append(holder.IDs, a.ID)
			all[holder.Name] = holder
		}
	}
	return slices.SortedFunc(maps.Values(all), func(a, b Person) int { return cmp.Compare(a.Name, b.Name) }), err
}

// Admit adds a person whom config.toml does not list.
func Admit(tx *store.Tx, name string, role Role) error { return invited.Put(tx, store.Key(name), role) }

// Pair gives an id to a person, from some time on.
func Pair(tx *store.Tx, id, name string, since time.Time) error {
	return paired.Put(tx, store.Key(id), account{id, name, since})
}

// Unpair takes an id from its person.
func Unpair(tx *store.Tx, id string) error { return paired.Delete(tx, store.Key(id)) }

// Dismiss undoes Admit, and every Pair with that name.
func Dismiss(tx *store.Tx, name string) error {
	accounts, err := paired.List(tx, nil)
	for _, a := range accounts {
		if a.Name == name {
			err = errors.Join(err, Unpair(tx, a.ID))
		}
	}
	return errors.Join(err, invited.Delete(tx, store.Key(name)))
}
