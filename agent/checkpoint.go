package agent

import (
	"cmp"
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/chela-assistant/chela/agent/approvals"
	"github.com/chela-assistant/chela/container"
	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/workspace"
	"github.com/chela-assistant/chela/workspace/checkpoints"
	"github.com/chela-assistant/chela/workspace/files"
)

func (a *Agent) workspaceOf(m message.Message) workspace.Dir {
	return workspace.Dir(filepath.Join(a.Home.Workspaces(), m.Workspace()))
}

// history gives work the checkpoints of a message's workspace.
func (a *Agent) history(m message.Message, work func(*checkpoints.History) error) error {
	dir := a.workspaceOf(m)
	if err := os.MkdirAll(string(dir), 0o700); err != nil {
		return err
	}
	roots := []checkpoints.Root{{Host: dir.Real(), Skip: []string{files.StateDir, ".cache", ".npm"}, Copies: goalCopies}}
	for _, mount := range a.Sandboxes.Mounts(m.Workspace()) {
		if mount.Writable && mount.Path != "" {
			roots = append(roots, checkpoints.Root{Host: mount.Host, Skip: mount.Hidden})
		}
	}
	return a.Checkpoints.Use(m.Workspace(), roots, work)
}

// sandboxPath returns what the sandbox calls a path of the host's.
func (a *Agent) sandboxPath(m message.Message, host string) string {
	for _, place := range append([]container.Mount{{Host: a.workspaceOf(m).Real(), Path: container.WorkspacePath}}, a.Sandboxes.Mounts(m.Workspace())...) {
		if relative, in := container.Inside(place.Host, host); in {
			return path.Join(place.Path, relative)
		}
	}
	return host
}

func (r *run) guards() bool {
	return r.session.Notes.Tainted && r.Config.Permissions.Mode != config.Full
}

// checkpoint comes before each call that can write.
func (r *run) checkpoint() {
	s := r.shiftOf(r.turn.First)
	defer s.Unlock()
	if first := r.turn.First; r.mark == nil {
		m := &mark{Origin: approvals.Origin(first), Guarded: r.guards()}
		m.Run = checkpoints.Run{ID: first.ID, Time: time.Now(), Text: message.Clip(cmp.Or(r.label, r.title, first.Text), 80), Errand: first.Apart(), Undoes: r.undoing}
		m.rest, r.mark = time.AfterFunc(time.Hour, func() { s.rest(m) }), m
		r.keepMark()
	}
	r.unprotected = !s.hand(r.mark) || r.unprotected
	r.mark.calling = true
}

func (r *run) keepMark() {
	m := *r.mark
	r.riding = append(r.riding, func(tx *store.Tx) error { return marks.Put(tx, m.key(), m) })
}

// endCalls hands further changes to a run that is still in a call.
func (r *run) endCalls() {
	if r.mark == nil {
		return
	}
	s := r.shiftOf(r.turn.First)
	defer s.Unlock()
	if i := slices.IndexFunc(s.active, func(m *mark) bool { return m.calling && m != r.mark }); i >= 0 && r.mark.calling {
		other := s.active[i]
		s.settle()
		s.active = append(slices.Delete(s.active, i, i+1), other)
	}
	r.mark.calling = false
	r.mark.rest.Reset(restAfter)
}

// settle brings the checkpoints up to date, if any run may have changed something.
func (r *run) settle() {
	s := r.shiftOf(r.turn.First)
	defer s.Unlock()
	if len(s.active) > 0 {
		s.settle()
	}
}

// closeCheckpoint comes before the answer, so that /undo can follow that at once.
func (r *run) closeCheckpoint(ctx context.Context) {
	m := r.mark
	if r.endCalls(); m == nil {
		return
	}
	busy := r.Sandboxes.Busy(context.WithoutCancel(ctx), r.sandbox)
	s := r.shiftOf(r.turn.First)
	defer s.Unlock()
	if r.mark, m.over = nil, busy && slices.Contains(s.active, m); m.over {
		s.settle()
		return
	}
	m.rest.Stop()
	s.release(func(other *mark) bool { return other.Origin.Sandbox() == r.sandbox && !other.calling })
	r.riding = append(r.riding, func(tx *store.Tx) error { return marks.Delete(tx, m.key()) })
}

// undoable reports whether all that the sandbox can destroy at or under a path in a mount can be put back.
func (r *run) undoable(absolute string) bool {
	covered := true
	for _, mount := range r.mounts() {
		relative, in := container.Inside(mount.Path, absolute)
		if _, above := container.Inside(absolute, mount.Path); above {
			relative, in = ".", true
		}
		if in && mount.Writable && mount.Path != "" {
			_ = r.history(r.turn.First, func(h *checkpoints.History) error {
				covered = covered && h.Covers(filepath.Join(mount.Host, relative))
				return nil
			})
			covered = covered && !r.unprotected
		}
	}
	return covered
}
