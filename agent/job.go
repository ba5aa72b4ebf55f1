package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/chela-assistant/chela/agent/jobs"
	"github.com/chela-assistant/chela/agent/routines"
	"github.com/chela-assistant/chela/agent/tools"
	"github.com/chela-assistant/chela/container"
	"github.com/chela-assistant/chela/internal/command"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/workspace"
)

// attend is a job's run.
func (r *run) attend(ctx, work context.Context) error {
	first := r.turn.First
	j, err := store.Read(r.DB, func(tx *store.Tx) (jobs.Job, error) { return jobs.Of(tx, first) })
	if err != nil || j.ID == 0 {
		return errors.Join(err, r.skip(ctx, work))
	}
	r.title, r.duty, r.light = strings.ToLower(j.Title()[:1])+j.Title()[1:], jobs.Duty, j.Heartbeat
	r.trail.Task, r.trail.Job = j.Text, j.ID
	outcome, fresh, due := jobs.Outcome{}, len(r.session.Window()) == 0 && first.Approval == 0, true
	if fresh {
		if due, err = r.gate(ctx, j, &outcome.Answer); err != nil {
			return err
		}
	}
	keep := func(*store.Tx, *jobs.Outcome) error { return nil }
	switch {
	case !due:
		r.take(work, first)
	case j.Routine != "":
		outcome.Answer, keep, err = r.replay(ctx, work, j, fresh)
	default:
		if last := j.LastTold(); fresh && last != "" {
			r.opening += "\n\n[Last time, the person was told]" + quote(last)
		}
		var end ending
		end, err = r.converse(ctx, work)
		record := r.record(end, j.Location())
		outcome.Answer, outcome.Path, keep = end.Answer, r.trail.Path(), func(tx *store.Tx, _ *jobs.Outcome) error { return record(tx) }
	}
	if outcome.Usage, outcome.Waiting = r.spent, !outcome.Failed && r.waitsForApproval(); err != nil {
		return err
	} else if j.Watch != "" && r.mark != nil && !jobs.Silent(outcome.Text) {
		outcome.Text += fmt.Sprintf("\n\n/undo %d takes that back.", first.ID)
	}
	r.Sandboxes.Halt(r.sandbox) // nothing of a job runs between its times
	return r.endTurn(ctx, func(tx *store.Tx) error {
		told := outcome
		err := keep(tx, &told)
		return errors.Join(err, r.Jobs.Conclude(tx, first, told))
	})
}

// gate reports whether a job has anything to do, and gives the model what that is.
func (r *run) gate(ctx context.Context, j jobs.Job, failure *message.Answer) (due bool, err error) {
	if j.Heartbeat {
		_, text := r.workspace.Excerpt(Share(r.window, instructionsShare), "HEARTBEAT.md", "heartbeat.md", "Heartbeat.md")
		r.opening = "\n\n[HEARTBEAT.md]\n" + text
		return strings.Trim(regexp.MustCompile("(?ms)<!--.*?-->|^\\s*(#|```)[^\n]*").ReplaceAllString(text, ""), " \t\n-*[]") != "", nil
	} else if j.Gate == "" {
		return true, nil
	}
	result, err := r.perform(ctx, j.Gate, "the gate of "+r.title)
	silent := result.Text == tools.NoOutput || strings.TrimSpace(result.Text) == "[exit code 1]"                                                                             // as grep ends with no match
	if result.Failed && !strings.HasSuffix(strings.TrimSpace(result.Text), "[exit code 1]") || strings.Contains(result.Text, "No such file or directory") && result.Failed { // diff ends with 1 too
		*failure = message.Failure("Its gate failed:\n\n" + message.Verbatim("$ "+j.Gate+"\n"+message.Ends(result.Text, 2000)))
		return false, err
	}
	digest := routines.Digest(result.Text)
	r.opening, r.riding = "\n\n[Its gate printed]"+quote(result.Text), append(r.riding, func(tx *store.Tx) error { return jobs.Gated(tx, r.turn.First, digest) })
	return !silent && digest != j.Gated, err
}

// List returns what is in a folder of the workspace or a mount.
func (a *Agent) List(m message.Message, folder string) ([]fs.FileInfo, error) {
	own := container.Mount{Host: string(a.workspaceOf(m)), Path: container.WorkspacePath}
	for _, place := range append(a.Sandboxes.Mounts(m.Workspace()), own) {
		inner, in := container.Inside(place.Path, folder)
		if !in || place.Path == "" || slices.ContainsFunc(place.Hidden, func(hidden string) bool { _, in := container.Inside(hidden, inner); return in }) {
			continue
		}
		files, err := workspace.Dir(place.Host).List(inner)
		if errors.Is(err, fs.ErrNotExist) && place.Path == container.WorkspacePath && inner == "incoming" { // which the first file makes
			err = nil
		}
		return files, err
	}
	return nil, errors.New("it must be in the workspace, like incoming, or in a mount, under /mnt")
}

// FolderOf returns where work that a command sets should be.
func (a *Agent) FolderOf(tx *store.Tx, call command.Call) string {
	c, err := a.conversationOf(tx, call.Person, call.Message)
	if err != nil {
		return ""
	}
	return c.folderOf(call.Message)
}
