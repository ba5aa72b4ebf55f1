package agent

import (
	"context"
	"errors"
	"regexp"
	"strings"

	"github.com/chela-assistant/chela/agent/jobs"
	"github.com/chela-assistant/chela/agent/routines"
	"github.com/chela-assistant/chela/agent/tools"
	"github.com/chela-assistant/chela/internal/command"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/store"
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
		if due, err = r.gate(ctx, j, &outcome); err != nil {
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
	if outcome.Usage = r.spent; err != nil {
		return err
	}
	r.Sandboxes.Halt(r.sandbox) // nothing of a job runs between its times
	return r.endTurn(ctx, func(tx *store.Tx) error {
		told := outcome
		err := keep(tx, &told)
		return errors.Join(err, r.Jobs.Conclude(tx, first, told))
	})
}

// gate reports whether a job has anything to do, and gives the model what that is.
func (r *run) gate(ctx context.Context, j jobs.Job, outcome *jobs.Outcome) (due bool, err error) {
	if j.Heartbeat {
		_, text := r.workspace.Excerpt(Share(r.window, instructionsShare), "HEARTBEAT.md", "heartbeat.md", "Heartbeat.md")
		r.opening = "\n\n[HEARTBEAT.md]\n" + text
		return strings.Trim(regexp.MustCompile("(?ms)<!--.*?-->|^\\s*(#|```)[^\n]*").ReplaceAllString(text, ""), " \t\n-*[]") != "", nil
	} else if j.Gate == "" {
		return true, nil
	}
	result, err := r.perform(ctx, j.Gate, "the gate of "+r.title)
	silent := result.Text == tools.NoOutput || strings.TrimSpace(result.Text) == "[exit code 1]" // as grep ends with no match
	if result.Failed && !silent {
		outcome.Answer = message.Failure("Its gate failed:\n\n" + message.Verbatim("$ "+j.Gate+"\n"+message.Ends(result.Text, 2000)))
		return false, err
	}
	outcome.Gated, r.opening = routines.Digest(result.Text), "\n\n[Its gate printed]"+quote(result.Text)
	return !silent && outcome.Gated != j.Gated, err
}

// FolderOf returns where work that a command sets should be.
func (a *Agent) FolderOf(tx *store.Tx, call command.Call) string {
	c, err := a.conversationOf(tx, call.Person, call.Message)
	if err != nil {
		return ""
	}
	return c.folderOf(call.Message)
}
