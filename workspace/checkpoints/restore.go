package checkpoints

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// Conflicts returns the paths that later work has changed again, as of the last Sync.
func (h *History) Conflicts(changes []Change) (paths []string) {
	changed := map[string]bool{}
	for _, c := range changes {
		changed[c.Path] = true
	}
	for _, c := range changes {
		now := h.entry(c.Path)
		conflicts := !now.same(c.After) && !now.same(c.Before) && !isGitIndex(c.Path) && (!now.Mode.IsDir() || !c.After.Mode.IsDir())
		if now.Mode.IsDir() && c.Before.Exists && !c.Before.Mode.IsDir() { // the folder has to go
			conflicts = conflicts || h.holds(c.Path, func(path string, _ Entry) bool { return !changed[path] })
		}
		r := h.rootOf(c.Path)
		for parent := filepath.Dir(c.Path); r != nil && c.Before.Exists && under(parent, r.Host); parent = filepath.Dir(parent) {
			conflicts = conflicts || !changed[parent] && h.entry(parent).Exists && !h.entry(parent).Mode.IsDir()
		}
		if conflicts || r == nil {
			paths = append(paths, c.Path)
		}
	}
	return paths
}

// rootOf returns the outermost root that holds a path, as a run can remove one that lies in another.
func (h *History) rootOf(path string) (found *root) {
	for _, r := range h.roots {
		if under(path, r.Host) && !r.tooLarge && (found == nil || len(r.Host) < len(found.Host)) {
			found = r
		}
	}
	return found
}

// restoration is one call of Restore.
type restoration struct {
	*History
	spared  map[string]bool   // what has no copy, and may be all that is left of something else that has none
	byInode map[uint64]string // where those are
	moved   map[string]bool   // where they are back
}

func (h *History) restoration(changes []Change) restoration {
	s := restoration{h, map[string]bool{}, map[uint64]string{}, map[string]bool{}}
	if slices.ContainsFunc(changes, h.lost) {
		for _, c := range changes {
			if now := h.entry(c.Path); now.Exists && !now.Kept && !now.same(c.Before) && (!now.Mode.IsDir() || !c.Before.Mode.IsDir()) {
				s.spared[c.Path], s.byInode[now.Inode] = true, c.Path
			}
		}
	}
	return s
}

func (h *History) lost(c Change) bool {
	return c.Before.Exists && !c.Before.Kept && !c.Before.same(h.entry(c.Path))
}

// Restore puts each path back as it was before its change, as far as it can, and says what it could
// not. Repeating it does no harm. A folder that holds later work stays.
func (h *History) Restore(changes []Change) (failures []string) {
	opened := map[*root]*os.Root{}
	each := func(changes []Change, step func(in *os.Root, name string, c Change) error) {
		for _, c := range changes {
			var err error
			r := h.rootOf(c.Path)
			if r == nil {
				continue
			} else if opened[r] == nil {
				opened[r], err = r.open()
			}
			if err == nil {
				err = step(opened[r], filepath.Join(".", c.Path[len(r.Host):]), c)
			}
			if cause := errors.Unwrap(err); err != nil {
				failures = append(failures, fmt.Sprintf("%s (%v)", c.Path, cmp.Or(cause, err)))
			}
		}
	}
	backward := slices.Clone(changes)
	slices.Reverse(backward)
	each(changes, func(in *os.Root, name string, c Change) error { // so that what is in a folder can be changed
		if c.After.Mode.IsDir() && c.After.Mode&0o700 != 0o700 {
			_ = in.Chmod(name, c.After.Mode.Perm()|0o700)
		}
		return nil
	})
	s := h.restoration(changes)
	if len(s.spared) > 0 {
		each(backward, func(in *os.Root, name string, c Change) error { // to make room; the next pass reports
			_ = s.clear(in, name, c)
			return nil
		})
		each(changes, s.moveBack)
	}
	each(backward, s.clear)
	each(changes, s.putBack)
	each(backward, func(in *os.Root, name string, c Change) error {
		if c.Before.Mode.IsDir() && !obstructed(in, name) {
			return in.Chmod(name, c.Before.Mode)
		}
		return nil
	})
	for _, in := range opened {
		if in != nil {
			if folder, err := in.Open("."); err == nil { // one sync for all files
				_, _ = syncDisk(int(folder.Fd())), folder.Close()
			}
			_ = in.Close()
		}
	}
	return failures
}

// obstructed reports whether a folder, or one above it, is something else. A symlink would lead to other files.
func obstructed(in *os.Root, folder string) bool {
	for ; folder != "."; folder = filepath.Dir(folder) {
		if info, err := in.Lstat(folder); err == nil && !info.IsDir() {
			return true
		}
	}
	return false
}

// moveBack returns a file without a copy to where the run moved it from. If it cannot, putBack says so.
func (s restoration) moveBack(in *os.Root, name string, c Change) error {
	from, r := s.byInode[c.Before.Inode], s.rootOf(c.Path)
	if s.lost(c) && c.Before.Mode.IsRegular() && c.Before.same(s.entry(from)) && s.rootOf(from) == r && !s.spared[c.Path] && !obstructed(in, filepath.Dir(name)) &&
		in.MkdirAll(filepath.Dir(name), 0o755) == nil && in.Rename(from[len(r.Host)+1:], name) == nil {
		s.spared[from], s.moved[c.Path] = false, true
	}
	return nil
}

// clear removes what the run made, or made into another kind of thing.
func (s restoration) clear(in *os.Root, name string, c Change) error {
	now := s.entry(c.Path)
	if !now.Exists || c.Before.Exists && (c.Before.Mode.IsDir() == now.Mode.IsDir() || !c.Before.Kept) || s.spared[c.Path] || obstructed(in, filepath.Dir(name)) {
		return nil
	}
	remove := in.Remove
	if now.Mode.IsDir() && !now.Kept && !c.After.Kept { // it hides what the run put there
		remove = in.RemoveAll
	}
	if err := remove(name); !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTEMPTY) {
		return err
	}
	return nil
}

func (s restoration) putBack(in *os.Root, name string, c Change) (err error) {
	was := c.Before
	switch {
	case s.spared[c.Path] && (was.Kept || !was.Exists):
		return errors.New("it stays, as it may be all that is left of something too large to keep a copy of")
	case !was.Exists || was.same(s.entry(c.Path)) || s.moved[c.Path]:
		return nil
	case obstructed(in, filepath.Dir(name)):
		return errors.New("its folder is no longer a folder")
	case was.Mode.IsDir():
		err = in.MkdirAll(name, 0o755)
		_ = in.Lchown(name, int(was.User), int(was.Group)) // only root can, and only root needs to
		return err
	case !was.Kept:
		return errors.New("it was too large to keep a copy of, or unreadable")
	}
	draft := filepath.Join(filepath.Dir(name), ".chela-"+rand.Text())
	if err := in.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	defer func() { _ = in.Remove(draft) }()
	if was.Mode.Type() == fs.ModeSymlink {
		var target strings.Builder
		err = errors.Join(s.files.copyTo(&target, was), in.Symlink(target.String(), draft))
		_ = in.Lchown(draft, int(was.User), int(was.Group))
	} else {
		err = s.write(in, draft, was)
	}
	if err != nil {
		return err
	}
	return in.Rename(draft, name)
}

func (h *History) write(in *os.Root, name string, e Entry) error {
	file, err := in.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_ = file.Chown(int(e.User), int(e.Group))
	return errors.Join(h.files.copyTo(file, e), file.Chmod(e.Mode), file.Close(), in.Chtimes(name, time.Time{}, time.Unix(0, e.Mtime)))
}
