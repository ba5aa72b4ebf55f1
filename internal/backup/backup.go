// Package backup writes a home to one archive, and back. An archive is whole or absent, and only
// its owner can read it. A restore changes the home only once all of the archive has proved sound.
package backup

import (
	"archive/tar"
	"bufio"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/store"
)

const (
	version      = 1
	manifestName = "chela-backup.json"
	databaseName = "chela.db"
	configName   = "config.toml"
	stagingName  = ".restoring"
	partialNames = ".chela-backup-*.partial"
	stamp        = "2006-01-02T150405Z"
)

// Manifest is an archive's first entry.
type Manifest struct {
	Version    int       `json:"version"`
	Time       time.Time `json:"time"`
	Workspaces string    `json:"workspaces"`     // where they were, as checkpoints name them
	Lean       bool      `json:"lean,omitempty"` // it has neither them nor their checkpoints
}

// transient names what no backup holds and no restore touches. Any other entry of a home is part of it.
func transient(name string) bool {
	return slices.Contains([]string{"chela.sock", "chela.pid", "chela.log", "chela.log.1", "run", "backups", "lost+found", stagingName}, name) || strings.HasPrefix(name, databaseName+".")
}

func (m Manifest) covers(name string) bool {
	return !transient(name) && (!m.Lean || name != "workspaces" && name != "checkpoints")
}

// Job is one backup to make.
type Job struct {
	Home config.Home
	Path string // absolute
	// Database opens a file that does not change until it is closed.
	Database func() (*os.File, error)
	Replace  bool
	Lean     bool
	MaxBytes int64 // 0 for any size
}

// Report says what an archive holds.
type Report struct {
	Files  int
	Bytes  int64
	Missed int      // paths that it has not, or not as they were
	First  []string // of those, each with its cause
}

// Warning is a sentence about what was missed, if anything was.
func (r Report) Warning() string {
	if r.Missed == 0 {
		return ""
	}
	return fmt.Sprintf("It lacks %d of the home's paths, such as: %s.", r.Missed, strings.Join(r.First, "; "))
}

// Write makes the archive.
func (j Job) Write(ctx context.Context) (report Report, err error) {
	folder := filepath.Dir(j.Path)
	if config.Within(string(j.Home), folder) && !config.Within(j.Home.Backups(), folder) {
		return report, fmt.Errorf("a backup cannot be among what it holds: put it outside the home, or in %s", j.Home.Backups())
	} else if err := j.vacant(); err != nil {
		return report, err
	}
	file, err := createPartial(folder)
	if err != nil {
		return report, fmt.Errorf("nothing can be written in %s (%w): choose a folder of yours that exists", folder, errors.Unwrap(err))
	}
	defer file.Close()
	defer os.Remove(file.Name())

	out := &meter{ctx: ctx, folder: folder, limit: j.MaxBytes, to: file}
	buffered := bufio.NewWriterSize(out, bufferBytes)
	zipped, _ := gzip.NewWriterLevel(buffered, gzip.BestSpeed) // a valid level
	p := &packer{ctx: ctx, out: tar.NewWriter(zipped), buffer: make([]byte, bufferBytes)}
	for _, step := range []func() error{
		func() error { return j.pack(p) }, p.out.Close, zipped.Close, buffered.Flush, file.Sync, j.vacant,
		func() error { return os.Rename(file.Name(), j.Path) },
	} {
		if err := step(); err != nil {
			return report, err
		}
	}
	p.Bytes = out.written
	return p.Report, store.SyncFolder(folder)
}

func (j Job) vacant() error {
	switch info, err := os.Lstat(j.Path); {
	case err != nil:
		return nil // any other trouble shows when it is written
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a plain file: name a new one, such as chela.tar.gz", j.Path)
	case !j.Replace:
		return fmt.Errorf("%s exists: name a new file, or add --replace", j.Path)
	}
	return nil
}

// createPartial returns a locked file, and removes those of backups that were killed.
func createPartial(folder string) (*os.File, error) {
	left, _ := fs.Glob(os.DirFS(folder), partialNames)
	for _, name := range left {
		if file, err := os.OpenFile(filepath.Join(folder, name), carefully, 0); err == nil {
			if lock(file) {
				_ = os.Remove(file.Name())
			}
			_ = file.Close()
		}
	}
	file, err := os.CreateTemp(folder, partialNames)
	if err == nil {
		lock(file)
	}
	return file, err
}

// pack takes the database before the files, which are then no older than what it says of them.
func (j Job) pack(p *packer) error {
	home, err := os.OpenRoot(string(j.Home))
	if err != nil {
		return err
	}
	defer home.Close()
	m := Manifest{version, time.Now().UTC(), config.Real(j.Home.Workspaces()), j.Lean}
	text, _ := json.Marshal(m) // plain data
	if err := p.out.WriteHeader(&tar.Header{Name: manifestName, Mode: 0o600, Size: int64(len(text)), ModTime: m.Time}); err != nil {
		return err
	} else if _, err := p.out.Write(text); err != nil {
		return err
	} else if err := j.packDatabase(p); err != nil {
		return err
	}
	names, err := list(home)
	if err != nil {
		return err
	}
	return p.entries(home, "", slices.DeleteFunc(names, func(name string) bool { return name == databaseName || !m.covers(name) }))
}

func (j Job) packDatabase(p *packer) error {
	database, err := j.Database()
	if errors.Is(err, fs.ErrNotExist) { // the home has not been used yet
		return nil
	} else if err != nil {
		return err
	}
	defer database.Close()
	info, err := database.Stat()
	if err == nil {
		err = p.header(databaseName, info, "")
	}
	if err == nil {
		_, err = io.CopyBuffer(p.out, io.NewSectionReader(database, 0, info.Size()), p.buffer)
	}
	return err
}

// Snapshot returns a copy of a database that a daemon has open, in a file that has no name.
// It gives fill the name that the daemon's Fill needs.
func Snapshot(home config.Home, fill func(name string) error) (*os.File, error) {
	if err := os.MkdirAll(home.Scratch(), 0o700); err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(home.Scratch(), "snapshot-")
	if err != nil {
		return nil, err
	}
	defer os.Remove(file.Name())
	if err := fill(filepath.Base(file.Name())); err != nil {
		_ = file.Close()
		return nil, fmt.Errorf("copy the database: %s", err.Error()) // not wrapped: a missing file must not pass for an unused home
	}
	return file, nil
}

// Fill writes a Snapshot. A local copy ends the transaction soon, however slowly the archive is written.
func Fill(home config.Home, db *store.DB, name string) error {
	path := filepath.Join(home.Scratch(), filepath.Base(name))
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	size, _ := db.Size()
	if err = errors.Join(os.Remove(path), room(home.Scratch(), size)); err == nil {
		_, err = db.WriteTo(file)
	}
	return errors.Join(err, file.Close())
}
