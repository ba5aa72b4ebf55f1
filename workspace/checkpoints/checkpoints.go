// Package checkpoints knows what each run changed in a workspace and its writable mounts, and can
// put that back. It keeps a copy of every file, where no sandbox reaches. After the first, a
// checkpoint costs only what has changed.
package checkpoints

import (
	"cmp"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/chela-assistant/chela/internal/message"
)

const (
	keptRuns = 200
	idleFor  = 10 * time.Minute // then a history leaves memory
)

// Root is a folder that runs may change.
type Root struct {
	Host string   // absolute, with no symlink
	Skip []string // paths in it that are neither copied nor put back
	// Copies are patterns for more of those.
	Copies []string
}

// Run is one to whom changes belong. The zero Run stands for everyone outside the sandbox.
type Run struct {
	ID     message.ID   `json:"id"`
	Time   time.Time    `json:"time"`
	Text   string       `json:"text"`
	Errand message.Lane `json:"errand,omitempty"` // the goal or job that it was part of
	Beside []Run        `json:"beside,omitempty"` // others that may have made its changes
	Undoes message.ID   `json:"undoes,omitempty"`
}

// Change is what became of a path on the host.
type Change struct {
	Path          string
	Before, After Entry
}

// Entry is the state of a path. The zero Entry is that of one that does not exist.
type Entry struct {
	Exists       bool
	Mode         fs.FileMode
	Size         int64
	Mtime, Ctime int64 // Ctime is 0 if it was too recent to tell a later change by
	Inode        uint64
	User, Group  uint32
	Sum          [16]byte
	Kept         bool  // its content, or a folder's list, is known
	At           int64 // where in the file of contents
}

func (e Entry) same(other Entry) bool {
	if e.Exists != other.Exists || e.Mode != other.Mode {
		return false
	} else if e.Kept && other.Kept || !e.Exists || e.Mode.IsDir() {
		return e.Sum == other.Sum
	}
	return e.Size == other.Size && e.Mtime == other.Mtime
}

// Store holds the histories of all workspaces.
type Store struct {
	Dir string

	histories sync.Map // by workspace
}

// History is one workspace's. Use gives it out.
type History struct {
	mu    sync.Mutex
	idle  *time.Timer
	roots []*root
	files *files
	index map[string]map[string]Entry // by folder and name
	runs  []*batch                    // oldest first, each with the net changes of one run
	live  int64                       // bytes of content in the index
}

// Use calls work with a workspace's history, which nobody else has meanwhile.
func (s *Store) Use(workspace string, roots []Root, work func(*History) error) error {
	found, _ := s.histories.LoadOrStore(workspace, &History{})
	h := found.(*History)
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.files == nil {
		if err := h.load(filepath.Join(s.Dir, workspace), roots); err != nil {
			h.close()
			return err
		}
		h.idle = time.AfterFunc(idleFor, func() {
			h.mu.Lock()
			defer h.mu.Unlock()
			h.close()
		})
	}
	h.idle.Reset(idleFor)
	return work(h)
}

// Close lets go of every history's files.
func (s *Store) Close() {
	for _, found := range s.histories.Range {
		h := found.(*History)
		h.mu.Lock()
		if h.files != nil {
			h.idle.Stop()
			h.close()
		}
		h.mu.Unlock()
	}
}

func (h *History) close() {
	for _, r := range h.roots {
		r.watcher.close()
	}
	h.files.close()
	h.files, h.roots, h.index, h.runs, h.live = nil, nil, nil, nil, 0
}

func (h *History) entry(path string) Entry { return h.index[filepath.Dir(path)][filepath.Base(path)] }

func (h *History) set(path string, e Entry) {
	folder, name := filepath.Dir(path), filepath.Base(path)
	h.live += e.stored() - h.index[folder][name].stored()
	switch {
	case !e.Exists:
		if delete(h.index[folder], name); len(h.index[folder]) == 0 {
			delete(h.index, folder)
		}
	case h.index[folder] == nil:
		h.index[folder] = map[string]Entry{name: e}
	default:
		h.index[folder][name] = e
	}
}

func (e Entry) stored() int64 {
	if e.Kept && !e.Mode.IsDir() {
		return e.Size
	}
	return 0
}

// merge adds changes to their run's. What ends as it began is no change.
func (h *History) merge(b batch) {
	i := slices.IndexFunc(h.runs, func(kept *batch) bool { return kept.Run.ID == b.Run.ID })
	if i < 0 {
		i, h.runs = len(h.runs), append(h.runs, &batch{Run: b.Run})
	}
	for _, other := range b.Run.Beside {
		if kept := &h.runs[i].Run; len(kept.Beside) < keptRuns && !slices.ContainsFunc(kept.Beside, func(r Run) bool { return r.ID == other.ID }) {
			kept.Beside = append(slices.Clip(kept.Beside), other)
		}
	}
	h.runs[i].Changes = net(slices.Concat(h.runs[i].Changes, b.Changes))
	if !slices.ContainsFunc(h.runs[i].Changes, func(c Change) bool { return !isGitIndex(c.Path) }) {
		h.runs = slices.Delete(h.runs, i, i+1)
	}
	h.runs = h.runs[max(len(h.runs)-keptRuns, 0):]
}

func net(all []Change) []Change {
	slices.SortStableFunc(all, func(a, b Change) int { return cmp.Compare(a.Path, b.Path) })
	kept := all[:0]
	for _, c := range all {
		if last := len(kept) - 1; last >= 0 && kept[last].Path == c.Path {
			kept[last].After = c.After
		} else {
			kept = append(kept, c)
		}
	}
	return slices.DeleteFunc(kept, func(c Change) bool { return c.Before.same(c.After) })
}

// Net returns what some runs have changed together.
func (h *History) Net(chosen func(Run) bool) []Change {
	var all []Change
	for _, b := range h.runs {
		if chosen(b.Run) {
			all = append(all, b.Changes...)
		}
	}
	return net(all)
}

// isGitIndex finds the file that even "git status" rewrites.
func isGitIndex(path string) bool { return strings.HasSuffix(path, "/.git/index") }

// Runs returns those that changed something, the latest first, and which of them are undone.
func (h *History) Runs() (runs []Run, undone map[message.ID]bool) {
	undone = map[message.ID]bool{}
	for _, b := range slices.Backward(h.runs) {
		if runs = append(runs, b.Run); !undone[b.Run.ID] && b.Run.Undoes != 0 {
			undone[b.Run.Undoes] = true
		}
	}
	return runs, undone
}

// Changes returns a run's, with each folder before what is in it.
func (h *History) Changes(id message.ID) []Change {
	if i := slices.IndexFunc(h.runs, func(b *batch) bool { return b.Run.ID == id }); i >= 0 {
		return slices.Clone(h.runs[i].Changes)
	}
	return nil
}

// Covers reports whether all at or under a path could be put back.
func (h *History) Covers(path string) bool {
	for _, r := range h.roots {
		if (r.tooLarge || r.absent) && (under(path, r.Host) || under(r.Host, path)) {
			return false
		}
	}
	for above := filepath.Dir(path); len(above) > 1; above = filepath.Dir(above) {
		if e := h.entry(above); e.Exists && (!e.Kept || !e.Mode.IsDir()) { // what lies behind it is unknown
			return false
		}
	}
	return !h.holds(path, func(_ string, e Entry) bool { return e.Exists && !e.Kept })
}

// holds reports whether anything at or under a path matches.
func (h *History) holds(path string, match func(string, Entry) bool) bool {
	for name := range h.index[path] {
		if h.holds(filepath.Join(path, name), match) {
			return true
		}
	}
	return match(path, h.entry(path))
}

func under(path, folder string) bool { return path == folder || strings.HasPrefix(path, folder+"/") }
