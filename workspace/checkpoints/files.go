package checkpoints

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	logName    = "log"
	spareBytes = 512 << 20 // of the disk stay free of large copies, for the database
	slackBytes = 64 << 20  // of waste, before the files are written anew
	entryBytes = 150       // of the log, about
)

// batch is a record of the log: its length and checksum, and then itself as a gob.
type batch struct {
	Contents string // in the first alone: the name of the file of contents
	Run      Run
	Changes  []Change
}

// files are a history on disk: contents, and a log of changes. Both are only appended to.
type files struct {
	dir           string
	contents, log *os.File
	size, logSize int64
	unlogged      []byte // which a full disk refused
	buffer        []byte
}

func create(dir, log string) (*files, error) {
	f := &files{dir: dir, buffer: make([]byte, 64<<10)}
	var errs [3]error
	name := "contents-" + rand.Text()
	errs[0] = os.MkdirAll(dir, 0o700)
	f.contents, errs[1] = os.OpenFile(filepath.Join(dir, name), os.O_RDWR|os.O_CREATE, 0o600)
	f.log, errs[2] = os.OpenFile(filepath.Join(dir, log), os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	f.unlogged = encode(batch{Contents: name})
	return f, errors.Join(errs[:]...)
}

// load replays the log, up to a record that a crash has cut.
func (h *History) load(dir string, roots []Root) (err error) {
	h.index = map[string]map[string]Entry{}
	for _, r := range roots {
		skip := make([]string, 0, len(r.Skip)+len(roots))
		for _, path := range r.Skip {
			skip = append(skip, filepath.Join(r.Host, path))
		}
		for _, other := range roots {
			if other.Host != r.Host {
				skip = append(skip, other.Host)
			}
		}
		h.roots = append(h.roots, &root{Root: Root{r.Host, skip, r.Copies}})
	}
	h.files = &files{dir: dir, buffer: make([]byte, 64<<10)}
	if h.files.log, err = os.OpenFile(filepath.Join(dir, logName), os.O_RDWR, 0); err == nil {
		for records := bufio.NewReader(h.files.log); err == nil; {
			err = h.replay(records)
		}
	}
	if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		return err // it may pass, and is no reason to drop the history
	} else if h.files.contents == nil {
		h.files.close()
		h.index, h.runs, h.live = map[string]map[string]Entry{}, nil, 0
		h.files, err = create(dir, logName)
		return errors.Join(err, h.files.sweep())
	}
	h.files.size, err = h.files.contents.Seek(0, io.SeekEnd)
	return errors.Join(err, h.files.log.Truncate(h.files.logSize), h.files.sweep())
}

func (h *History) replay(records io.Reader) error {
	b, size, err := decode(records)
	if err != nil {
		return err
	}
	if h.files.logSize += size; b.Contents != "" {
		h.files.contents, err = os.OpenFile(filepath.Join(h.files.dir, b.Contents), os.O_RDWR, 0)
	}
	for _, c := range b.Changes {
		h.set(c.Path, c.After)
	}
	if b.Run.ID != 0 {
		h.merge(b)
	}
	return err
}

func encode(b batch) []byte {
	var record bytes.Buffer
	_ = gob.NewEncoder(&record).Encode(b) // plain data
	header := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, uint32(record.Len())), crc32.ChecksumIEEE(record.Bytes()))
	return append(header, record.Bytes()...)
}

// append syncs the contents, and then the records that name them.
func (f *files) append(batches ...batch) error {
	fresh := false
	for _, b := range batches {
		if len(b.Changes) > 0 {
			f.unlogged, fresh = append(f.unlogged, encode(b)...), true
		}
	}
	if !fresh {
		return nil
	} else if err := f.contents.Sync(); err != nil {
		return err
	} else if _, err := f.log.WriteAt(f.unlogged, f.logSize); err != nil {
		return err
	}
	f.logSize, f.unlogged = f.logSize+int64(len(f.unlogged)), nil
	return f.log.Sync()
}

// put copies content to the end of the file, and takes that back if old has the same.
func (f *files) put(content io.Reader, e, old Entry) (Entry, error) {
	if e.Size > smallBytes {
		var disk unix.Statfs_t
		if unix.Statfs(f.dir, &disk) == nil && int64(disk.Bavail)*int64(disk.Bsize) < e.Size+spareBytes { //nolint:unconvert // for macOS
			return e, unix.ENOSPC
		}
	}
	sum := sha256.New()
	size, err := io.CopyBuffer(io.MultiWriter(io.NewOffsetWriter(f.contents, f.size), sum), struct{ io.Reader }{content}, f.buffer)
	if e.Size, e.Kept, e.At, e.Sum = size, true, f.size, [16]byte(sum.Sum(nil)); old.Kept && old.Sum == e.Sum {
		e.At = old.At
	} else if err == nil {
		f.size += size
	}
	return e, err
}

// copyTo fails at the end if the copy is not what was kept.
func (f *files) copyTo(to io.Writer, e Entry) error {
	sum := sha256.New()
	_, err := io.CopyBuffer(io.MultiWriter(to, sum), io.NewSectionReader(f.contents, e.At, e.Size), f.buffer)
	if err == nil && [16]byte(sum.Sum(nil)) != e.Sum {
		err = errors.New("its copy is damaged")
	}
	return err
}

// Content returns what a file or link held, if that is kept and has at most limit bytes.
func (h *History) Content(e Entry, limit int64) (string, bool) {
	var content strings.Builder
	ok := !e.Exists || e.Kept && !e.Mode.IsDir() && e.Size <= limit && h.files.copyTo(&content, e) == nil
	return content.String(), ok
}

// tidy writes the files anew once they are mostly waste. Old runs go first if theirs is too much to keep.
func (h *History) tidy() error {
	if h.files.size+h.files.logSize < 2*h.live+slackBytes {
		return nil
	}
	needed, counted := h.live, map[[16]byte]bool{}
	for i, b := range slices.Backward(h.runs) {
		for _, c := range b.Changes {
			needed += 2 * entryBytes
			for _, e := range []Entry{c.Before, c.After} { // all that rewrite keeps, or each Sync would call it again
				if !counted[e.Sum] && e.Sum != h.entry(c.Path).Sum {
					needed, counted[e.Sum] = needed+e.stored(), true
				}
			}
		}
		if needed > h.live+maxLiveBytes {
			h.runs = h.runs[min(i+1, len(h.runs)-1):]
			break
		}
	}
	for _, entries := range h.index {
		needed += entryBytes * int64(len(entries))
	}
	if h.files.size+h.files.logSize < 2*needed+slackBytes {
		return nil
	}
	return h.rewrite()
}

func (h *History) rewrite() error {
	fresh, err := create(h.files.dir, logName+".new")
	moved := map[[16]byte]Entry{}
	move := func(e Entry) Entry {
		if _, done := moved[e.Sum]; e.stored() > 0 && !done && err == nil {
			moved[e.Sum], err = fresh.put(io.NewSectionReader(h.files.contents, e.At, e.Size), e, Entry{})
		}
		e.At = moved[e.Sum].At
		return e
	}
	var batches []batch
	var state batch // which also ends what the runs made and is gone since
	for _, b := range h.runs {
		batches = append(batches, batch{Run: b.Run})
		for _, c := range b.Changes {
			batches[len(batches)-1].Changes = append(batches[len(batches)-1].Changes, Change{c.Path, move(c.Before), move(c.After)})
			state.Changes = append(state.Changes, Change{Path: c.Path})
		}
	}
	for folder, entries := range h.index {
		for name, e := range entries {
			state.Changes = append(state.Changes, Change{Path: filepath.Join(folder, name), After: move(e)})
		}
	}
	if err == nil {
		err = fresh.append(append(batches, state)...)
	}
	if err == nil {
		err = os.Rename(fresh.log.Name(), filepath.Join(fresh.dir, logName))
	}
	if err != nil {
		fresh.close()
		return errors.Join(err, h.files.sweep())
	}
	h.files.close()
	h.files, h.runs = fresh, nil
	for _, c := range state.Changes {
		h.set(c.Path, c.After)
	}
	for i := range batches {
		h.runs = append(h.runs, &batches[i])
	}
	return fresh.sweep()
}

// sweep removes the files that the log does not name.
func (f *files) sweep() error {
	dir, err := os.Open(f.dir)
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := dir.Sync(); err != nil { // or a power cut could bring back a log whose contents are gone
		return err
	}
	entries, err := dir.ReadDir(-1)
	for _, entry := range entries {
		if path := filepath.Join(f.dir, entry.Name()); entry.Name() != logName && f.contents != nil && path != f.contents.Name() {
			err = errors.Join(err, os.Remove(path))
		}
	}
	return err
}

func (f *files) close() {
	if f != nil {
		_, _ = f.contents.Close(), f.log.Close() // also fine for nil
	}
}
