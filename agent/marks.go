package agent

import (
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/workspace/checkpoints"
)

const (
	restAfter = 100 * time.Millisecond // with no call, and changes are the person's own again
	busyCheck = 5 * time.Second        // or so often, while processes live
)

// marks holds each run that may change files, from before its first call until nothing that it
// started can, so that what a crash left is still known to be its doing.
var marks = store.Table[mark]("changing")

type mark struct {
	Run     checkpoints.Run `json:"run"`
	Origin  message.Message `json:"origin"`
	Guarded bool            `json:"guarded,omitempty"` // its session is tainted

	trusted []string // the instructions that its call may change
	calling bool
	over    bool
	rest    *time.Timer
}

func (m *mark) key() []byte { return store.Key(m.Origin.Workspace(), uint64(m.Run.ID)) }

// shift is the runs that can change a workspace just now. Changes are the last one's; with none, the person's.
type shift struct {
	*Agent
	sync.Mutex
	place  message.Message // any of the workspace
	active []*mark
	loaded bool
}

// shiftOf returns a workspace's, locked. The first call closes the marks that an earlier daemon left.
func (a *Agent) shiftOf(m message.Message) *shift {
	found, _ := a.shifts.LoadOrStore(m.Workspace(), &shift{Agent: a, place: message.Message{Person: m.Person, Group: m.Group}})
	s := found.(*shift)
	if s.Lock(); s.loaded {
		return s
	}
	left, _ := store.Read(a.DB, func(tx *store.Tx) ([]mark, error) { return marks.List(tx, store.Key(m.Workspace())) })
	for i := range left {
		left[i].over, s.active = true, append(s.active, &left[i])
	}
	if s.loaded = true; len(left) > 0 {
		s.release(func(*mark) bool { return true })
	}
	return s
}

// settle records what has changed, and puts back what was planted. It reports whether undo knows all.
func (s *shift) settle() bool {
	holder := mark{Origin: s.place}
	for _, m := range s.active {
		holder = mark{Run: m.Run, Origin: m.Origin, Guarded: holder.Guarded || m.Guarded, trusted: slices.Concat(holder.trusted, m.trusted)}
	}
	for _, m := range s.active {
		if m.calling && m.Run.Errand != holder.Run.Errand {
			holder.Run.Beside = append(holder.Run.Beside, checkpoints.Run{ID: m.Run.ID, Errand: m.Run.Errand})
		}
	}
	err := s.history(s.place, func(h *checkpoints.History) error {
		changes, err := h.Sync(holder.Run)
		if planted := s.planted(h, holder, changes); len(planted) > 0 {
			err = errors.Join(err, s.uproot(h, holder, planted))
		}
		return err
	})
	if err != nil {
		slog.Error("a checkpoint failed, so /undo may miss something", "workspace", s.place.Workspace(), "error", err)
	}
	return err == nil
}

func (s *shift) guarded() bool {
	return slices.ContainsFunc(s.active, func(m *mark) bool { return m.Guarded })
}

// hand makes further changes a run's.
func (s *shift) hand(m *mark) (covered bool) {
	if n := len(s.active); n > 0 && s.active[n-1] == m {
		return true
	}
	covered = s.settle()
	s.active = append(slices.DeleteFunc(s.active, func(other *mark) bool { return other == m }), m)
	return covered
}

// release ends the turn of some runs, and forgets those that are over.
func (s *shift) release(chosen func(*mark) bool) {
	if !slices.ContainsFunc(s.active, chosen) {
		return
	}
	s.settle()
	for _, m := range s.active {
		if chosen(m) && m.over {
			_ = s.DB.Update(func(tx *store.Tx) error { return marks.Delete(tx, m.key()) }) // else the next start does
		}
	}
	s.active = slices.DeleteFunc(s.active, chosen)
}

// rest releases the runs in a mark's sandbox, once no call and no process is left there.
func (a *Agent) rest(m *mark) {
	s := a.shiftOf(m.Origin)
	defer s.Unlock()
	here := func(other *mark) bool { return other.Origin.Sandbox() == m.Origin.Sandbox() && !other.calling }
	if m.calling || !slices.Contains(s.active, m) || a.Life.Err() != nil {
		return
	} else if a.Sandboxes.Busy(a.Life, m.Origin.Sandbox()) {
		m.rest.Reset(busyCheck)
		return
	}
	s.release(here)
}

// SandboxEnded releases the runs whose processes had outlived them.
func (a *Agent) SandboxEnded(sandbox string) {
	if found, ok := a.shifts.Load(message.WorkspaceOf(sandbox)); ok {
		s := found.(*shift)
		s.Lock()
		defer s.Unlock()
		s.release(func(m *mark) bool { return m.Origin.Sandbox() == sandbox && m.over && !a.Sandboxes.Live(sandbox) })
	}
}

// Resume closes the marks that an earlier daemon left, so that what people change from now on is their own.
func (a *Agent) Resume() {
	left, _ := store.Read(a.DB, func(tx *store.Tx) ([]mark, error) { return marks.List(tx, nil) })
	for _, m := range left {
		a.shiftOf(m.Origin).Unlock()
	}
}
