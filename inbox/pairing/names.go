package pairing

import (
	"errors"
	"slices"
	"time"

	"github.com/chela-assistant/chela/internal/people"
	"github.com/chela-assistant/chela/internal/store"
)

// Shares holds what the owner shares, under each recipient's name. It is declared here because names
// change hands here, and the next holder of one must inherit nothing.
const Shares = store.Bucket("shares")

// Invited returns those who were invited by name, and can still come.
func Invited(tx *store.Tx) (expected []people.Person, err error) {
	all, err := grants.List(tx, nil)
	for _, g := range all {
		if g.Role != "" && g.Name != "" && !time.Now().After(g.Expires) {
			expected = append(expected, people.Person{Name: g.Name, Role: g.Role})
		}
	}
	return expected, err
}

// unshare ends all that is shared with a name, and returns a sentence that says so, if there was any.
func unshare(tx *store.Tx, name string) (sentence string, err error) {
	var keys [][]byte
	for key := range Shares.Range(tx, store.Key(name), store.Key(name)) {
		keys = append(keys, slices.Clone(key))
	}
	for _, key := range keys {
		sentence, err = " What was shared with "+name+" has ended.", errors.Join(err, store.Table[struct{}](Shares).Delete(tx, key))
	}
	return sentence, err
}
