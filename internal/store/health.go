package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

const hungAfter = time.Minute

var errLookedOnly = errors.New("nothing to commit")

// Takes reports whether a writer gets its turn. It does not return while the disk or a change hangs.
func (db *DB) Takes() bool {
	err := db.Update(func(*Tx) error { return errLookedOnly })
	return errors.Is(err, errLookedOnly)
}

// Problem returns why the latest commit failed, if the disk refused it, or that one hangs.
func (db *DB) Problem() error {
	if began := db.began.Load(); began != nil && time.Since(*began) > hungAfter {
		return errors.New("a write to the database has hung for over a minute: check the disk, and start Chela again")
	} else if refusal := db.refusal.Load(); refusal != nil {
		return *refusal
	}
	return nil
}

// ErrDamaged means that the file is not as it was written.
var ErrDamaged = errors.New("the database is damaged")

// Check walks every page of keys, beside any writers.
func (db *DB) Check() error { return check(db.bolt.Load()) }

// CheckFile is Check for a database that nobody has open. It changes nothing.
func CheckFile(path string) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer blameFile(&err)
	if info, err := os.Stat(path); err != nil || info.Size() == 0 {
		return err
	}
	bolt, err := bbolt.Open(path, 0, &bbolt.Options{ReadOnly: true, PreLoadFreelist: true, Timeout: time.Second})
	switch {
	case errors.Is(err, bolterrors.ErrTimeout):
		return ErrLocked
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%w: give the home back to this user, with chown -R", err)
	case err != nil:
		return fmt.Errorf("%w (%w)", ErrDamaged, err)
	}
	defer bolt.Close()
	return check(bolt)
}

// blameFile is deferred, since bbolt panics or faults at a page that is not what it should be.
func blameFile(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%w (%v)", ErrDamaged, cause)
	}
}

func check(bolt *bbolt.DB) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer blameFile(&err)
	var read func(*bbolt.Bucket) error
	read = func(b *bbolt.Bucket) error {
		return b.ForEachBucket(func(key []byte) error { return read(b.Bucket(key)) })
	}
	return bolt.View(func(tx *Tx) error {
		if format, _ := meta.Get(tx, formatKey); format > len(migrations)+1 {
			return fmt.Errorf("it has format %d, which is newer than this Chela: upgrade Chela", format)
		}
		return tx.ForEach(func(_ []byte, b *bbolt.Bucket) error { return read(b) })
	})
}
