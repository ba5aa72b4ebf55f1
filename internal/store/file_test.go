package store

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
)

const ballast = Bucket("ballast")

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// bloat writes n times 100 KB, and expires three quarters of it.
func bloat(t *testing.T, db *DB, n uint64) {
	must(t, db.Update(func(tx *Tx) (err error) {
		for i := range n {
			err = errors.Join(err, ballast.Write(tx, Key("", i), make([]byte, 100_000)))
		}
		return err
	}))
	must(t, ballast.Expire(t.Context(), db, nil, func(_ *Tx, key, _ []byte) (bool, error) { return LastNumber(key)%4 != 0, nil }))
}

func count(db *DB) (n uint64, err error) {
	err = db.Update(func(tx *Tx) (err error) {
		n, err = numbers.NextID(tx)
		return errors.Join(err, numbers.Put(tx, Key("", n), int(n)))
	})
	return n, err
}

func TestCompactGivesSpaceBackAndKeepsTheLock(t *testing.T) {
	path := filepath.Join(t.TempDir(), "db")
	db := mustOpen(t, path)
	bloat(t, db, 402)
	_, err := count(db)
	must(t, errors.Join(err, db.Compact(t.Context())))
	if all, _ := db.Size(); all > 12<<20 {
		t.Errorf("%d bytes are left", all)
	}
	if _, err := Lock(path); !errors.Is(err, ErrLocked) {
		t.Errorf("another process would get %v", err)
	}
	_, err = count(db)
	must(t, errors.Join(err, db.Close()))
	db = mustOpen(t, path)
	if kept, _ := Read(db, func(tx *Tx) (int, error) { return Table[int](ballast).Count(tx, nil), nil }); kept != 101 || !slices.Equal(list(t, db), []int{1, 2}) {
		t.Errorf("kept %d and %v", kept, list(t, db))
	}
}

func TestNoCommitOrReadIsLostToACompaction(t *testing.T) {
	path := filepath.Join(t.TempDir(), "db")
	db := mustOpen(t, path)
	var wg sync.WaitGroup
	for round := range 100 {
		wg.Go(func() {
			if err := db.rewrite(path); err != nil && !errors.Is(err, ErrBusy) {
				t.Error(err)
			}
		})
		for range round * 20 { // so that the commit falls at each stage of it
			list(t, db)
		}
		_, err := count(db)
		wg.Wait()
		must(t, err)
	}
	must(t, db.Close())
	if got := list(t, mustOpen(t, path)); len(got) != 100 {
		t.Errorf("kept %v", got)
	}
}

func TestAKillDuringCompactionLosesNothing(t *testing.T) {
	if path := os.Getenv("COMPACTED"); path != "" {
		for db := mustOpen(t, path); ; {
			n, err := count(db)
			must(t, err)
			fmt.Println(n)
			must(t, db.rewrite(path))
		}
	}
	path := filepath.Join(t.TempDir(), "db")
	db := mustOpen(t, path)
	bloat(t, db, 120)
	must(t, db.Close())
	for round := range 12 {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), "COMPACTED="+path)
		out, err := child.StdoutPipe()
		must(t, errors.Join(err, child.Start()))
		committed, lines := 0, bufio.NewReader(out)
		for range 2 {
			_, err = fmt.Fscanln(lines, &committed)
			must(t, err)
		}
		for seen := false; ; { // until the copy has some size, or has taken the database's place
			info, err := os.Stat(path + copySuffix)
			if err == nil && info.Size() > int64(round)<<21 || err != nil && seen {
				break
			}
			seen = err == nil
		}
		must(t, child.Process.Kill())
		_ = child.Wait()

		db := mustOpen(t, path)
		if got := list(t, db); len(got) < committed || got[len(got)-1] != len(got) {
			t.Fatalf("after %d commits: %v", committed, got)
		}
		must(t, db.bolt.Load().View(func(tx *Tx) error { return <-tx.Check() }))
		must(t, errors.Join(db.Compact(t.Context()), db.Close()))
		if _, err := os.Stat(path + copySuffix); err == nil {
			t.Fatal("the unfinished copy stays")
		}
	}
}

func TestAMigrationComesAfterACopy(t *testing.T) {
	path := filepath.Join(t.TempDir(), "db")
	db := mustOpen(t, path)
	_, err := count(db)
	must(t, errors.Join(err, db.Close()))
	wipe := func(tx *Tx) error { return numbers.Delete(tx, Key("", 1)) }

	must(t, os.Mkdir(path+copySuffix, 0o700))
	if _, err := open(path, []migration{wipe}); err == nil {
		t.Fatal("it migrated with no copy")
	}
	must(t, os.Remove(path+copySuffix))
	if now, before := list(t, mustOpen(t, path, wipe)), list(t, mustOpen(t, path+".format-1")); len(now) != 0 || len(before) != 1 {
		t.Errorf("it has %v, and its copy %v", now, before)
	}
}
