package agent

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/chela-assistant/chela/agent/goals"
	"github.com/chela-assistant/chela/agent/tools"
	"github.com/chela-assistant/chela/container"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/redact"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/workspace/checkpoints"
)

const goalFileShare = 24 // of the window, for each file that a fresh one starts from

// pursue is one turn of a goal. Its message stays in the inbox until the turn is checked.
func (r *run) pursue(ctx, work context.Context) error {
	g, err := r.goal()
	if err != nil || !g.Runs() {
		return errors.Join(err, r.skip(ctx, work))
	}
	first := r.turn.First
	r.title, r.duty, r.tools = fmt.Sprint("goal ", g.ID), g.Duty(), r.Tools.For(tools.Goal)
	switch g.Stage { //nolint:exhaustive // the others are the model's
	case goals.Drafting:
		r.take(work, first)
		r.move(work, first)
		draft := r.aside(work, goals.DraftTask, g.Statement())
		return r.endTurn(ctx, func(tx *store.Tx) error { return r.Goals.Drafted(tx, first, draft) })
	case goals.WrappingUp:
		r.take(work, first)
		words, changed := r.aside(work, goals.WrapUpTask, g.Statement()+"\n\n"+strings.Join(g.Log, "\n\n")), r.named(pathsOf(r.goalChanges(g, 0)))
		return r.endTurn(ctx, func(tx *store.Tx) error { return r.Goals.WrapUp(tx, first, words, changed) })
	}

	if first.ID <= g.Claim.UpTo { // a crash came during the checks
		err = r.retake(work, g.Claim.UpTo)
	} else {
		err = r.attempt(ctx, work, g)
	}
	g, failure := r.goal() // the person may have edited it
	if err := errors.Join(err, failure); err != nil {
		return err
	}
	finding, err := r.verify(ctx, g)
	if err != nil {
		return err
	}
	r.keepFiles(g.Foreseen(finding))
	changes := r.goalChanges(g, 0)
	_ = r.history(first, func(h *checkpoints.History) error { // a failure is in the log already
		finding.Work.Changed = len(changes)
		finding.Work.Diff, _ = r.diff(h, changes, goals.DiffBytes)
		return nil
	})
	return r.endTurn(ctx, func(tx *store.Tx) error { return r.Goals.Conclude(tx, first, finding) })
}

func (r *run) goal() (goals.Goal, error) {
	return store.Read(r.DB, func(tx *store.Tx) (goals.Goal, error) { return goals.Of(tx, r.turn.First) })
}

func (r *run) endTurn(ctx context.Context, change func(*store.Tx) error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return r.answer(ctx, message.Answer{}, r.session.Changes(), change)
}

func (r *run) retake(work context.Context, upTo message.ID) error {
	arrived, err := r.turn.Arrived(work)
	for _, m := range arrived {
		if m.ID <= upTo {
			r.take(work, m)
		}
	}
	return err
}

// attempt is the model's part of a turn.
func (r *run) attempt(ctx, work context.Context, g goals.Goal) error {
	started := time.Now()
	if g.State != goals.Active {
		r.riding = append(r.riding, func(tx *store.Tx) error { return r.Goals.Claimed(tx, r.turn.First, goals.Claim{}) })
	}
	r.allowed, r.timed = min(r.allowed, g.TimeLeft()), g.TimeLeft() < r.allowed
	r.clock.Reset(r.allowed)
	if r.keepFiles(g); len(r.session.Window()) == 0 && g.Turns > 0 {
		for _, name := range []string{"RESEARCH.md", "PLAN.md", "DECISIONS.md", "PROGRESS.md"} {
			if _, text := r.workspace.Excerpt(Share(r.window, goalFileShare), path.Join(g.Dir(), name)); text != "" {
				r.opening += "\n\n[" + name + "]" + quote(text)
			}
		}
	}
	end, err := r.converse(ctx, work)
	if err != nil {
		return err
	}
	r.settle()
	claim := goals.Claim{
		UpTo: r.turn.Last().ID, Words: message.Clip(end.Text, 8000), Errors: strings.Join(r.failures.latest, "\n"),
		Changed: len(r.goalChanges(g, r.turn.First.ID)) > 0, Took: time.Since(started),
	}
	if r.decided != nil {
		claim.Question = r.decided.Reason
	} else if end.blocked {
		claim.Blocked = end.Text
	}
	r.flush()
	return r.commit(ctx, r.session.Changes(), func(tx *store.Tx) error { return r.Goals.Claimed(tx, r.turn.First, claim) })
}

// goalCopies are the files that keepFiles replaces. They are no run's doing.
var goalCopies = []string{"goals/[1-9]*/SPEC.md", "goals/[1-9]*/PROGRESS.md"}

func (r *run) keepFiles(g goals.Goal) {
	files := g.Files()
	for name, heading := range map[string]string{"PLAN.md": "# Plan\n", "DECISIONS.md": "# Decisions\n"} {
		if !r.workspace.Has(path.Join(g.Dir(), name)) {
			files[name] = heading
		}
	}
	for name, text := range files {
		if err := r.workspace.Write(path.Join(g.Dir(), name), text); err != nil {
			slog.Warn("a goal's file was not written", "goal", g.ID, "error", err)
		}
	}
}

// PlanOf returns the start of a goal's PLAN.md.
func (a *Agent) PlanOf(g goals.Goal) string {
	_, text := a.workspaceOf(message.Message{Person: g.Person}).Excerpt(goals.PlanBytes, path.Join(g.Dir(), "PLAN.md"))
	return redact.String(text, a.Keys...)
}

// goalChanges returns what a goal has changed outside its own folder, from some message on.
func (r *run) goalChanges(g goals.Goal, since message.ID) (changes []checkpoints.Change) {
	_ = r.history(r.turn.First, func(h *checkpoints.History) error { // a failure is in the log already
		ours := func(run checkpoints.Run) bool { return run.Errand == g.Lane() && run.ID >= since }
		changes = h.Net(func(run checkpoints.Run) bool { return ours(run) || slices.ContainsFunc(run.Beside, ours) })
		return nil
	})
	own := filepath.Join(r.workspace.Real(), g.Dir())
	return shownChanges(slices.DeleteFunc(changes, func(c checkpoints.Change) bool {
		_, inside := container.Inside(own, c.Path)
		return inside || filepath.Dir(filepath.Dir(c.Path)) == filepath.Dir(own) || c.Path == filepath.Dir(own) || strings.HasSuffix(c.Path, "/.git/index")
	}))
}
