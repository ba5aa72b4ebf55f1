package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"go.etcd.io/bbolt"
)

const (
	copySuffix = ".copy" // of a copy that is not yet whole

	// Each commit writes the list of free pages, so it must not grow with the file.
	leastWaste = 8 << 20
	mostWaste  = 32 << 20

	compactBatch    = 1 << 20 // bytes in memory
	compactAttempts = 5
)

// ErrBusy means that there was no quiet moment for a compaction.
var ErrBusy = errors.New("the database kept changing")

// WriteTo writes a consistent copy of the file. Commits go on, but reuse no page meanwhile, so w must be quick.
func (db *DB) WriteTo(w io.Writer) (int64, error) {
	return Read(db, func(tx *Tx) (int64, error) { return tx.WriteTo(w) })
}

// Size returns the bytes of a copy, and how many of them are free pages.
func (db *DB) Size() (all, free int64) {
	all, _ = Read(db, func(tx *Tx) (int64, error) {
		stats := tx.DB().Stats()
		free = int64(stats.FreePageN+stats.PendingPageN) * int64(os.Getpagesize())
		return tx.Size(), nil
	})
	return all, free
}

// Compact gives free pages back to the disk, if they are many. It copies the database beside other
// work, and puts the copy in place only if nothing was committed meanwhile. So at any instant the
// path has every commit, and writers wait only for a rename.
func (db *DB) Compact(ctx context.Context) error {
	path, err := filepath.EvalSymlinks(db.path)
	if err != nil {
		return err
	}
	_ = os.Remove(path + copySuffix) // which a crash may have left
	if all, free := db.Size(); free < min(max(all/4, leastWaste), mostWaste) {
		return nil
	}
	for range compactAttempts {
		if err = db.rewrite(path); !errors.Is(err, ErrBusy) || ctx.Err() != nil {
			break
		}
	}
	return err
}

func (db *DB) rewrite(path string) error {
	fresh, err := openBolt(path + copySuffix)
	if err != nil {
		return err
	}
	old, before := db.bolt.Load(), db.LastCommit()
	defer func() {
		if db.bolt.Load() == fresh {
			_ = old.Close() // it waits for its readers
		} else {
			_, _ = os.Remove(path+copySuffix), fresh.Close()
		}
	}()
	if err := bbolt.Compact(fresh, old, compactBatch); err != nil {
		return err
	}

	db.leader <- struct{}{}
	defer func() { <-db.leader }()
	if db.isBroken() || db.LastCommit() != before {
		return ErrBusy
	} else if err := os.Rename(path+copySuffix, path); err != nil {
		return err
	}
	db.bolt.Store(fresh)
	if err := SyncFolder(filepath.Dir(path)); err != nil { // a power cut could bring back the old file, without later commits
		close(db.broken)
		return fmt.Errorf("%w (%w)", ErrDisk, err)
	}
	return nil
}

// Lock opens a database as a plain file, which no process can open as a database until it is closed.
func Lock(path string) (*os.File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) || replaced(file) {
		err = ErrLocked
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

// replaced finds a lock that came free only because its holder has moved on to another file.
func replaced(file *os.File) bool {
	opened, _ := file.Stat()
	named, _ := os.Stat(file.Name())
	return !os.SameFile(opened, named)
}

// SyncFolder makes a rename outlast a power cut.
func SyncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
