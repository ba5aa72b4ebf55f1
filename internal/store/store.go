// Package store owns the bbolt file. Once Update returns nil the change is synced to disk; if it
// returns an error, nobody may act as if the change was made.
package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/chela-assistant/chela/internal/backoff"
	"github.com/chela-assistant/chela/internal/workers"
)

// Tx is a transaction. Bytes read from it are valid only until it ends.
type Tx = bbolt.Tx

var (
	// ErrLocked means that another process has the database open.
	ErrLocked = errors.New("another process has the database open")
	// ErrDisk marks a commit that the disk refused, as opposed to a change that failed by itself.
	ErrDisk = errors.New("the database cannot be written; free some disk space")
)

// DB is the open database.
type DB struct {
	path    string
	bolt    atomic.Pointer[bbolt.DB] // Compact replaces it, as the leader
	leader  chan struct{}            // held by the writer that commits for everyone
	broken  chan struct{}
	refusal atomic.Pointer[error]
	began   atomic.Pointer[time.Time] // of the commit under way

	mu      sync.Mutex
	waiting []*write
}

type write struct {
	change func(*Tx) error
	done   chan error
}

// Open opens or creates the database and brings it to the current format.
func Open(path string) (*DB, error) { return open(path, migrations) }

func open(path string, steps []migration) (_ *DB, err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer blameFile(&err)
	bolt, err := openBolt(path)
	if err != nil {
		return nil, err
	} else if err := migrate(bolt, steps); err != nil {
		return nil, errors.Join(fmt.Errorf("open %s: %w", path, err), bolt.Close())
	}
	db := &DB{path: path, leader: make(chan struct{}, 1), broken: make(chan struct{})}
	db.bolt.Store(bolt)
	return db, nil
}

func openBolt(path string) (*bbolt.DB, error) {
	var file *os.File
	bolt, err := bbolt.Open(path, 0o600, &bbolt.Options{
		Timeout:         time.Second, // long enough for a killed daemon to let go
		InitialMmapSize: 1 << 30,     // remapping would stall every reader
		FreelistType:    bbolt.FreelistMapType,
		OpenFile: func(name string, flag int, mode os.FileMode) (_ *os.File, err error) {
			file, err = os.OpenFile(name, flag, mode)
			return file, err
		},
	})
	switch {
	case errors.Is(err, bolterrors.ErrTimeout):
		return nil, ErrLocked
	case errors.Is(err, bolterrors.ErrInvalid), errors.Is(err, bolterrors.ErrChecksum):
		return nil, fmt.Errorf("%w (%w)", ErrDamaged, err)
	case err != nil:
		return nil, fmt.Errorf("open %s: %w", path, err)
	case replaced(file):
		return nil, errors.Join(ErrLocked, bolt.Close())
	}
	return bolt, nil
}

// Close waits for open transactions and releases the file.
func (db *DB) Close() error { return db.bolt.Load().Close() }

// Broken is closed when a sync failed in a way that leaves memory and disk in doubt.
// Nothing more is written; the process should exit and recover as after a crash.
func (db *DB) Broken() <-chan struct{} { return db.broken }

// Read returns what read finds in one consistent view.
func Read[T any](db *DB, read func(*Tx) (T, error)) (found T, err error) {
	bolt := db.bolt.Load()
	err = bolt.View(func(tx *Tx) error {
		found, err = read(tx)
		return err
	})
	if errors.Is(err, bolterrors.ErrDatabaseNotOpen) && bolt != db.bolt.Load() {
		return Read(db, read)
	}
	return found, err
}

// Update commits change. Writers that arrive during a commit share the next one, in order.
// When one of them fails the others are run again, so a change keeps its effects on memory in
// tx.OnCommit, which runs before any later commit starts.
func (db *DB) Update(change func(*Tx) error) error {
	w := &write{change, make(chan error, 1)}
	db.mu.Lock()
	db.waiting = append(db.waiting, w)
	db.mu.Unlock()

	select {
	case err := <-w.done:
		return err
	case db.leader <- struct{}{}:
	}
	db.mu.Lock()
	batch := db.waiting
	db.waiting = nil
	db.mu.Unlock()
	db.began.Store(new(time.Now()))
	db.commit(batch)
	db.began.Store(nil)
	<-db.leader
	return <-w.done
}

// Persist is Update for work that is already done: it outlasts a full disk, until ctx ends.
// It tries once even if ctx has ended.
func (db *DB) Persist(ctx context.Context, change func(*Tx) error) error {
	for failures := 0; ; failures++ {
		err := db.Update(change)
		if !errors.Is(err, ErrDisk) {
			return err
		}
		if failures == 0 {
			slog.Error("waiting for the disk", "error", err)
		}
		if backoff.Sleep(ctx, backoff.Delay(failures)) != nil {
			return err
		}
	}
}

func (db *DB) commit(batch []*write) {
	for len(batch) > 0 {
		culprit, err := db.try(batch)
		if culprit >= 0 {
			batch[culprit].done <- err
			batch = slices.Delete(batch, culprit, culprit+1)
			continue
		}
		db.refusal.Store(&err)
		for _, w := range batch {
			w.done <- err
		}
		return
	}
}

// try commits the batch. If one change is to blame for an error, culprit is its index, else -1.
func (db *DB) try(batch []*write) (culprit int, err error) {
	if db.isBroken() {
		return -1, ErrDisk
	}
	tx, err := db.bolt.Load().Begin(true)
	if err != nil {
		return -1, err
	}
	for i, w := range batch {
		if err := workers.Recover(func() error { return w.change(tx) }); err != nil {
			return i, errors.Join(err, tx.Rollback())
		}
	}
	id := tx.ID()
	if err := tx.Commit(); err != nil {
		// A commit that failed yet shows to readers broke in its last sync; a retry would apply it twice.
		if db.LastCommit() >= id {
			close(db.broken)
		}
		return -1, fmt.Errorf("%w (%w)", ErrDisk, err)
	}
	return -1, nil
}

// LastCommit returns a number that grows with each.
func (db *DB) LastCommit() int {
	id, _ := Read(db, func(tx *Tx) (int, error) { return tx.ID(), nil })
	return id
}

func (db *DB) isBroken() bool {
	select {
	case <-db.broken:
		return true
	default:
		return false
	}
}
