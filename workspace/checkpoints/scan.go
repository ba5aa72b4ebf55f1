package checkpoints

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	continuity "github.com/containerd/continuity/fs"
)

// What is over a limit is noticed when it changes, but cannot be put back.
const (
	maxFileBytes = 256 << 20
	maxLiveBytes = 2 << 30
	maxEntries   = 500_000 // in a root; a larger one is not looked at
	maxDepth     = 200
	smallBytes   = 16 << 10 // a file of up to this size is kept even past maxLiveBytes, as instructions must be
)

// tick is the coarsest step of a file system's clock. A second change within one leaves the times as they are.
const tick = 2 * time.Second

type root struct {
	Root
	watcher  *watcher // nil until it has been read whole, and where changes cannot be watched
	entries  int
	tooLarge bool
	absent   bool
}

// open refuses a root that a symlink has replaced, as a run can do to one that lies in another.
func (r *root) open() (*os.Root, error) {
	if resolved, err := filepath.EvalSymlinks(r.Host); err == nil && resolved != r.Host {
		return nil, errors.New("its folder has been replaced by a symlink")
	}
	return os.OpenRoot(r.Host)
}

func (r *root) skips(path string) bool {
	return slices.Contains(r.Skip, path) || slices.ContainsFunc(r.Copies, func(pattern string) bool {
		matches, _ := filepath.Match(pattern, strings.TrimPrefix(path[len(r.Host):], "/"))
		return matches
	})
}

// scan is one look at what has changed.
type scan struct {
	*History
	*root
	own, others []Change // the run's, and what only has to be noted
	linked      bool     // a file with other names has changed
}

// Sync records what has changed since the last call as a run's doing, and returns that.
func (h *History) Sync(run Run) ([]Change, error) {
	s := &scan{History: h}
	for _, s.root = range h.roots {
		if !s.tooLarge {
			s.look(run.ID == 0)
		}
	}
	if s.own != nil {
		h.merge(batch{Run: run, Changes: s.own})
	}
	slices.SortStableFunc(s.own, func(a, b Change) int { return cmp.Compare(a.Path, b.Path) })
	if err := h.files.append(batch{Changes: s.others}, batch{Run: run, Changes: s.own}); err != nil {
		return s.own, err
	}
	return s.own, h.tidy()
}

func (s *scan) look(outside bool) {
	dirty, whole := s.watcher.drain()
	if whole = whole || !s.entry(s.Host).Exists; len(dirty) == 0 && !whole {
		return
	}
	folder, err := s.open()
	if s.absent = err != nil; s.absent {
		s.watcher.close()
		s.watcher = nil
		return // as a disk that is unplugged, it has not been emptied
	}
	defer folder.Close()
	if whole {
		dirty = nil
	}
	done := ""
	s.linked = false
	for _, path := range dirty {
		if parent := s.entry(filepath.Dir(path)); parent.Mode.IsDir() && parent.Kept && (done == "" || !under(path, done)) {
			s.visit(folder, path[len(s.Host)+1:], path, outside, true)
			done = path
		}
	}
	// Only a look at everything finds a file's other names, and corrects the count, which never falls.
	if whole || s.linked || s.entries > maxEntries {
		s.watcher.close()
		s.watcher, s.entries = newWatcher(s.Host), 0
		s.visit(folder, ".", s.Host, outside || !s.entry(s.Host).Exists, false) // a root that is new is not the run's making
	}
	if s.entries > maxEntries && outside {
		s.watcher.close()
		s.watcher, s.tooLarge = nil, true
		s.record(s.Host, Entry{}, true)
	}
}

// visit compares a path and all under it with the index. If touched, it does not trust the times.
func (s *scan) visit(in *os.Root, name, path string, outside, touched bool) {
	if s.skips(path) || s.entries > maxEntries && (outside || s.entries > 2*maxEntries) {
		return
	}
	old := s.entry(path)
	info, err := in.Lstat(name)
	if err != nil || info.Mode().Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 {
		s.record(path, Entry{}, outside)
		return
	}
	if !touched || !old.Exists {
		s.entries++
	}
	stat := info.Sys().(*syscall.Stat_t)
	now := Entry{Exists: true, Mode: info.Mode(), User: stat.Uid, Group: stat.Gid}
	if info.IsDir() {
		s.visitFolder(in, name, path, now, outside || old.Mode.IsDir() && !old.Kept) // what could not be listed was there before
		return
	}
	s.watcher.addFile(path)
	changed := continuity.StatCtime(stat) // its field's name depends on the system
	now.Size, now.Mtime, now.Ctime, now.Inode = info.Size(), info.ModTime().UnixNano(), changed.Nano(), stat.Ino
	if touched || now.Mode != old.Mode || now.Size != old.Size || now.Mtime != old.Mtime || now.Ctime != old.Ctime || now.Inode != old.Inode {
		if time.Since(time.Unix(0, now.Ctime)).Abs() < tick {
			now.Ctime = 0
		}
		now = s.keep(in, name, now, old)
		s.linked = s.linked || stat.Nlink > 1 && !now.same(old)
		s.record(path, now, outside)
	}
}

func (s *scan) visitFolder(in *os.Root, name, path string, now Entry, outside bool) {
	var names []string
	folder, err := in.OpenRoot(name)
	if err == nil {
		defer folder.Close()
		names, err = s.list(folder, path)
	}
	if now.Kept = err == nil && strings.Count(path, "/") < maxDepth; !now.Kept {
		names = nil
	}
	s.record(path, now, outside)
	slices.Sort(names)
	for _, child := range slices.Collect(maps.Keys(s.index[path])) {
		if _, there := slices.BinarySearch(names, child); !there {
			s.record(filepath.Join(path, child), Entry{}, outside)
		}
	}
	for _, child := range names {
		s.visit(folder, child, filepath.Join(path, child), outside, false)
	}
}

// list watches a folder before it reads it, so that no change falls between.
func (s *scan) list(folder *os.Root, path string) ([]string, error) {
	opened, err := folder.Open(".")
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	s.watcher.add(opened, path)
	return opened.Readdirnames(-1)
}

// keep copies a file's content, or a link's target, if that is new and there is room.
func (s *scan) keep(in *os.Root, name string, now, old Entry) Entry {
	var content io.Reader
	switch {
	case now.Mode.Type() == fs.ModeSymlink:
		target, _ := in.Readlink(name)
		content = strings.NewReader(target)
	case now.Size <= smallBytes || now.Size <= maxFileBytes && s.live-old.stored()+now.Size <= maxLiveBytes:
		file, err := in.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
		if err != nil {
			return now
		}
		defer file.Close()
		content = io.LimitReader(file, now.Size)
	default:
		return now
	}
	kept, err := s.files.put(content, now, old)
	if err == nil {
		return kept
	}
	return now
}

// record enters a path's new state. A folder that is no more takes all in it along.
func (s *scan) record(path string, now Entry, outside bool) {
	old := s.entry(path)
	if old.Mode.IsDir() && !now.Mode.IsDir() {
		for _, child := range slices.Collect(maps.Keys(s.index[path])) {
			s.record(filepath.Join(path, child), Entry{}, outside)
		}
	}
	switch {
	case old == now:
		return
	case outside || old.same(now):
		s.others = append(s.others, Change{Path: path, After: now})
	default:
		s.own = append(s.own, Change{path, old, now})
	}
	s.set(path, now)
}
