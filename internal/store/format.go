package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"go.etcd.io/bbolt"
)

// FormatSuffix and a format's number end the name of the copy that is made before a migration from it.
const FormatSuffix = ".format-"

// A migration rewrites the database from one format to the next.
type migration func(*Tx) error

// migrations[i] leads from format i+1 to i+2. Append to it; never edit a released step.
var migrations []migration

var (
	meta      = Table[int]("meta")
	formatKey = Key("format")
)

// migrate runs all missing steps in one transaction, so a crash leaves the old format whole.
func migrate(bolt *bbolt.DB, steps []migration) error {
	current := len(steps) + 1
	tx, err := bolt.Begin(true)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()

	stored, err := meta.Get(tx, formatKey)
	switch {
	case err != nil || stored == current:
		return err
	case stored > current:
		return fmt.Errorf("it has format %d and this Chela reads up to %d: upgrade Chela", stored, current)
	case stored > 0:
		if err := keepFormat(tx, stored); err != nil {
			return fmt.Errorf("it needs a migration, and the backup before that failed (%w): free some disk space", err)
		}
		for i, step := range steps[stored-1:] {
			if err := step(tx); err != nil {
				return fmt.Errorf("migrate from format %d: %w", stored+i, err)
			}
		}
	}
	if err := meta.Put(tx, formatKey, current); err != nil {
		return err
	}
	return tx.Commit()
}

// keepFormat copies the database as it was before tx. A migration changes no other file.
func keepFormat(tx *Tx, format int) error {
	path := tx.DB().Path()
	file, err := os.OpenFile(path+copySuffix, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = tx.WriteTo(file)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	} else if err := os.Rename(file.Name(), fmt.Sprint(path, FormatSuffix, format)); err != nil {
		return err
	}
	return SyncFolder(filepath.Dir(path))
}
