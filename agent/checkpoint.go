package agent

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path"
	"path/filepath"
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

// marks holds, by workspace, the run to which changes belong. A mark is stored before the run's
// first call that can write, and stays until nothing that it started can.
var marks = store.Table[mark]("changing")

type mark struct {
	Run     checkpoints.Run `json:"run"`
	Origin  message.Message `json:"origin"`
	Guarded bool            `json:"guarded,omitempty"` // its session is tainted
}

func (a *Agent) workspaceOf(m message.Message) workspace.Dir {
	return workspace.Dir(filepath.Join(a.Home.Workspaces(), m.Workspace()))
}

// history gives work the checkpoints of a message's workspace.
func (a *Agent) history(m message.Message, work func(*checkpoints.History) error) error {
	dir := a.workspaceOf(m)
	if err := os.MkdirAll(string(dir), 0o700); err != nil {
		return err
	}
	roots := []checkpoints.Root{{Host: dir.Real(), Skip: []string{files.StateDir, ".cache", ".npm"}}}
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

func (a *Agent) markOf(workspace string) mark {
	m, _ := store.Read(a.DB, func(tx *store.Tx) (mark, error) { return marks.Get(tx, store.Key(workspace)) })
	return m
}

// settle records what has changed as a mark's run's doing, and puts back what was planted.
func (a *Agent) settle(m mark) bool {
	err := a.history(m.Origin, func(h *checkpoints.History) error {
		changes, err := h.Sync(m.Run)
		if planted := a.planted(m, changes); len(planted) > 0 {
			err = errors.Join(err, a.uproot(h, m, planted))
		}
		return err
	})
	if err != nil {
		slog.Error("a checkpoint failed, so /undo may miss something", "workspace", m.Origin.Workspace(), "error", err)
	}
	return err == nil
}

func dropMark(tx *store.Tx, m mark) error {
	if now, err := marks.Get(tx, store.Key(m.Origin.Workspace())); now.Run.ID != m.Run.ID {
		return err
	}
	return marks.Delete(tx, store.Key(m.Origin.Workspace()))
}

// SandboxEnded closes the mark of a run whose processes had outlived it.
func (a *Agent) SandboxEnded(workspace string) {
	m := a.markOf(workspace)
	if _, running := a.changing.Load(m.Run.ID); m.Run.ID != 0 && !running && a.settle(m) {
		_ = a.DB.Update(func(tx *store.Tx) error { return dropMark(tx, m) }) // else the next run does
	}
}

// Resume closes the marks that an earlier daemon left, so that what people change from now on is their own.
func (a *Agent) Resume() {
	left, _ := store.Read(a.DB, func(tx *store.Tx) ([]mark, error) { return marks.List(tx, nil) })
	for _, m := range left {
		a.SandboxEnded(m.Origin.Workspace())
	}
}

func (r *run) mark() mark {
	first := r.turn.First
	return mark{
		Run:    checkpoints.Run{ID: first.ID, Time: time.Now(), Text: message.Clip(first.Text, 80), Undoes: r.undoing},
		Origin: approvals.Origin(first), Guarded: r.session.Notes.Tainted && r.undoing == 0 && r.Config.Permissions.Mode != config.Full,
	}
}

// checkpoint comes before a run's first call that can write.
func (r *run) checkpoint() {
	if r.checkpointed {
		return
	}
	r.changing.Store(r.turn.First.ID, true)
	earlier := r.markOf(r.place)
	if earlier.Run.ID == 0 {
		earlier.Origin = r.turn.First
	}
	r.checkpointed, r.unprotected = true, !r.settle(earlier)
	r.keepMark()
}

func (r *run) keepMark() {
	m := r.mark()
	r.riding = append(r.riding, func(tx *store.Tx) error { return marks.Put(tx, store.Key(r.place), m) })
}

// closeCheckpoint comes before the answer, so that /undo can follow that at once.
func (r *run) closeCheckpoint(ctx context.Context) {
	if !r.checkpointed {
		return
	}
	r.checkpointed = false
	r.changing.Delete(r.turn.First.ID)
	m, busy := r.mark(), r.Sandboxes.Busy(ctx, r.place)
	if r.settle(m); !busy {
		r.riding = append(r.riding, func(tx *store.Tx) error { return dropMark(tx, m) })
	}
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
