package store

import "errors"

var errLookedOnly = errors.New("nothing to commit")

// Takes reports whether a writer gets its turn. It does not return while the disk or a change hangs.
func (db *DB) Takes() bool {
	err := db.Update(func(*Tx) error { return errLookedOnly })
	return errors.Is(err, errLookedOnly)
}

// Problem returns why the latest commit failed, if the disk refused it.
func (db *DB) Problem() error {
	if refusal := db.refusal.Load(); refusal != nil {
		return *refusal
	}
	return nil
}
