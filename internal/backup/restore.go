package backup

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/store"
)

// Restore is one restore to make. It works inside the home, which may be a volume of its own, and
// which no sandbox can read.
type Restore struct {
	Home    config.Home
	Replace bool
	// Prepare may change the unpacked home, before it takes the place of the real one.
	Prepare func(unpacked config.Home, m Manifest) error
	// RemoveAll also takes folders that are read-only.
	RemoveAll func(string)
}

// From restores an archive, and returns the folder with what that has replaced, if anything.
func (r Restore) From(ctx context.Context, archive io.Reader) (old string, err error) {
	u, err := newUnpacker(bufio.NewReaderSize(archive, bufferBytes))
	if err != nil {
		return "", err
	}
	if _, err := os.Lstat(string(r.Home)); err != nil {
		defer os.Remove(string(r.Home)) // if it is still empty
	}
	if err := os.MkdirAll(string(r.Home), 0o700); err != nil {
		return "", err
	}
	home, err := os.Open(string(r.Home))
	if err != nil {
		return "", err
	}
	defer home.Close()
	if !lock(home) {
		return "", fmt.Errorf("another restore is at work in %s: wait for it", r.Home)
	} else if err := r.claim(u.Manifest, func([]string) error { return nil }); err != nil {
		return "", err
	}

	staging := filepath.Join(string(r.Home), stagingName)
	r.RemoveAll(staging) // which a kill may have left
	defer r.RemoveAll(staging)
	u.out = meter{ctx: ctx, folder: staging}
	if err := r.stage(u, staging); err != nil {
		return "", err
	}
	err = r.claim(u.Manifest, func(present []string) error {
		if len(present) > 0 {
			old = filepath.Join(r.Home.Backups(), "replaced-"+time.Now().UTC().Format(stamp))
		}
		return errors.Join(home.Chmod(0o700), r.swap(u.Manifest, staging, old, present), home.Sync())
	})
	return old, err
}

func (r Restore) stage(u *unpacker, staging string) error {
	if err := os.Mkdir(staging, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(staging)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := u.unpack(root); err != nil {
		return err
	} else if err := r.Prepare(config.Home(staging), u.Manifest); err != nil {
		return err
	}
	syscall.Sync() // far quicker than a sync for each file
	return context.Cause(u.out.ctx)
}

// claim calls then with what an archive would replace, while no daemon can start.
func (r Restore) claim(m Manifest, then func(present []string) error) error {
	database, err := store.Lock(r.Home.Database())
	if errors.Is(err, store.ErrLocked) {
		return fmt.Errorf("a daemon runs in %s: stop it first", r.Home)
	} else if err == nil {
		defer database.Close()
	}
	present, err := covered(string(r.Home), m)
	if err != nil {
		return err
	} else if len(present) > 0 && !r.Replace {
		return fmt.Errorf("%s is not empty: add --replace, which keeps what is there in %s, or set another CHELA_HOME", r.Home, r.Home.Backups())
	}
	return then(present)
}

// covered lists a home's entries of the kind that an archive holds, with config.toml first.
func covered(home string, m Manifest) (names []string, err error) {
	entries, err := os.ReadDir(home)
	for _, e := range entries {
		if e.Name() == configName {
			names = slices.Insert(names, 0, configName)
		} else if m.covers(e.Name()) {
			names = append(names, e.Name())
		}
	}
	return names, err
}

// swap moves config.toml out first and in last, so no daemon starts on a mixture that a kill has left.
// After an error it moves everything back.
func (r Restore) swap(m Manifest, staging, old string, present []string) error {
	restored, err := covered(staging, m)
	if err == nil && old != "" {
		err = errors.Join(os.MkdirAll(filepath.Dir(old), 0o700), os.Mkdir(old, 0o700))
	}
	var moves [][2]string
	for _, name := range present {
		moves = append(moves, [2]string{filepath.Join(string(r.Home), name), filepath.Join(old, name)})
	}
	for _, name := range slices.Backward(restored) {
		moves = append(moves, [2]string{filepath.Join(staging, name), filepath.Join(string(r.Home), name)})
	}
	for i := 0; i < len(moves) && err == nil; i++ {
		if err = os.Rename(moves[i][0], moves[i][1]); err != nil {
			for _, done := range slices.Backward(moves[:i]) {
				err = errors.Join(err, os.Rename(done[1], done[0]))
			}
		}
	}
	return err
}
