package agent

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/chela-assistant/chela/container"
	"github.com/chela-assistant/chela/internal/command"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/model"
	"github.com/chela-assistant/chela/workspace/checkpoints"
)

const (
	maxFilesNamed = 20
	maxRunsListed = 30
	maxDiffBytes  = 12_000
	maxDiffedFile = 1 << 20
)

// undo is /undo [NUMBER], /undo list and /undo show [NUMBER]. It is a run because it works on files.
func (r *run) undo(ctx context.Context) error {
	r.turn.Take(ctx, r.turn.First)
	_, args := command.Parse(r.turn.First.Text)
	verb, number := command.Cut(args)
	if verb != "list" && verb != "show" {
		verb, number = "", verb
	}
	number, _ = command.Cut(number)
	if verb == "" {
		r.Sandboxes.Halt(r.sandbox) // nothing may write meanwhile
	}
	s := r.shiftOf(r.turn.First)
	s.settle()
	s.Unlock()

	var answer message.Answer
	var target checkpoints.Run
	var changes []checkpoints.Change
	err := r.history(r.turn.First, func(h *checkpoints.History) (err error) {
		runs, undone := h.Runs()
		target = r.chooseRun(runs, undone, number)
		changes = h.Changes(target.ID)
		switch conflicts := h.Conflicts(changes); {
		case verb == "list":
			answer, err = r.listRuns(h, runs, undone)
		case target.ID == 0 && number == "":
			answer, err = command.Answer("No run has changed any file that I could put back.", map[string]any{"undone": nil})
		case target.ID == 0:
			answer = message.Failure("There is no such run. Use /undo, /undo list, /undo show NUMBER or /undo NUMBER.")
		case verb == "show":
			answer, err = r.showRun(h, target, changes)
		case number == "" && target.Beside != nil:
			answer = message.Failure(fmt.Sprintf("I changed nothing: a goal or job ran beside run %d, and may have made some of its changes. See /undo show %[1]d, and then use /undo %[1]d.", target.ID))
		case len(conflicts) > 0:
			answer = message.Failure(fmt.Sprintf("I changed nothing: later work has changed %s again. Undo that first (/undo list), or put those files back by hand.", r.named(conflicts)))
		}
		return err
	})
	if err != nil {
		return err
	} else if answer.Text != "" {
		return r.answer(ctx, answer)
	}
	return r.revert(ctx, target, changes)
}

// chooseRun takes the latest run that still stands, unless a crash has interrupted this very command.
func (r *run) chooseRun(runs []checkpoints.Run, undone map[message.ID]bool, number string) checkpoints.Run {
	id, _ := strconv.ParseUint(strings.TrimPrefix(number, "#"), 10, 64)
	if i := slices.IndexFunc(runs, func(run checkpoints.Run) bool { return run.ID == r.turn.First.ID }); i >= 0 {
		id, number = uint64(runs[i].Undoes), "again"
	}
	for _, run := range runs {
		if run.ID == message.ID(id) || number == "" && run.Undoes == 0 && run.Errand == "" && !undone[run.ID] {
			return run
		}
	}
	return checkpoints.Run{}
}

// revert is a run's work like any other, and so can be undone in turn.
func (r *run) revert(ctx context.Context, target checkpoints.Run, changes []checkpoints.Change) error {
	r.undoing = target.ID
	r.checkpoint()
	if err := r.commit(ctx); err != nil {
		return err
	}
	var failures []string
	if err := r.history(r.turn.First, func(h *checkpoints.History) error {
		failures = h.Restore(changes)
		return nil
	}); err != nil {
		return err
	}
	paths := pathsOf(shownChanges(changes))
	text := fmt.Sprintf("Undid run %d (%s): %s. /undo %d takes that back.", target.ID, message.Code(target.Text), r.named(paths), r.turn.First.ID)
	if failures != nil {
		text += fmt.Sprintf("\n\n%d of its changes could not be put back: %s", len(failures), message.Code(strings.Join(failures[:min(len(failures), 3)], ", ")))
	}
	answer, err := command.Answer(text, map[string]any{"undone": target.ID, "files": len(paths), "failures": len(failures)})
	if answer.Failed = failures != nil; err != nil {
		return err
	}
	if len(r.session.Window()) > 0 {
		r.session.Append(model.Message{Role: model.User, Content: "[The person used /undo]"})
		r.session.Append(closingNote(text))
	}
	return r.answer(ctx, answer, r.session.Changes())
}

// shownChanges leaves out folders, and git's own files, unless there is nothing else.
func shownChanges(all []checkpoints.Change) []checkpoints.Change {
	shown := slices.DeleteFunc(slices.Clone(all), func(c checkpoints.Change) bool {
		return strings.Contains(c.Path, "/.git/") || (c.Before.Mode.IsDir() || !c.Before.Exists) && (c.After.Mode.IsDir() || !c.After.Exists)
	})
	if len(shown) == 0 {
		return all
	}
	return shown
}

func pathsOf(changes []checkpoints.Change) (paths []string) {
	for _, c := range changes {
		paths = append(paths, c.Path)
	}
	return paths
}

func (r *run) shortPath(host string) string {
	return strings.TrimPrefix(r.sandboxPath(r.turn.First, host), container.WorkspacePath+"/")
}

func (r *run) named(paths []string) string {
	var names []string
	for _, path := range paths[:min(len(paths), maxFilesNamed)] {
		names = append(names, message.Code(r.shortPath(path)))
	}
	if len(paths) > maxFilesNamed {
		names = append(names, fmt.Sprint("and ", len(paths)-maxFilesNamed, " more"))
	}
	return strings.Join(names, ", ")
}

func (r *run) listRuns(h *checkpoints.History, runs []checkpoints.Run, undone map[message.ID]bool) (message.Answer, error) {
	type listed struct {
		checkpoints.Run
		Files  int  `json:"files"`
		Undone bool `json:"undone"`
	}
	all, lines := []listed{}, []string{}
	for _, run := range runs[:min(len(runs), maxRunsListed)] {
		all = append(all, listed{run, len(shownChanges(h.Changes(run.ID))), undone[run.ID]})
		lines = append(lines, fmt.Sprintf("- Run %d, %s, %s: %d files%s", run.ID, run.Time.In(r.Config.Location).Format("2 Jan 15:04"), message.Code(run.Text),
			all[len(all)-1].Files, map[bool]string{true: ", undone"}[undone[run.ID]]))
	}
	if len(lines) == 0 {
		return command.Answer("No run has changed any file yet.", all)
	}
	return command.Answer(strings.Join(append(lines, "", "/undo show NUMBER shows one, and /undo NUMBER reverts it."), "\n"), all)
}

func (r *run) showRun(h *checkpoints.History, run checkpoints.Run, changes []checkpoints.Change) (message.Answer, error) {
	shown, files := r.diff(h, shownChanges(changes), maxDiffBytes)
	return command.Answer(fmt.Sprintf("Run %d (%s) changed %d files:\n\n%s", run.ID, message.Code(run.Text), len(files), message.Verbatim(shown)), map[string]any{"id": run.ID, "files": files})
}

// diff names every file while there is room, and gives each a fair share for its lines.
func (r *run) diff(h *checkpoints.History, changes []checkpoints.Change, limit int) (shown string, files []map[string]string) {
	var text strings.Builder
	files = []map[string]string{}
	for i, c := range changes {
		name, how := r.shortPath(c.Path), "changed"
		if !c.Before.Exists {
			how = "added"
		} else if !c.After.Exists {
			how = "deleted"
		}
		if files = append(files, map[string]string{"path": name, "change": how}); text.Len() > limit {
			continue
		}
		before, hasBefore := h.Content(c.Before, maxDiffedFile)
		after, hasAfter := h.Content(c.After, maxDiffedFile)
		if fmt.Fprintln(&text, how, name); hasBefore && hasAfter && utf8.ValidString(before+after) && !strings.Contains(before+after, "\x00") {
			if _, hunks, differ := strings.Cut(string(diff.Diff("a", []byte(before), "b", []byte(after))), "\n@@"); differ {
				fmt.Fprintln(&text, message.Clip("@@"+strings.TrimSuffix(strings.ReplaceAll(hunks, "\r\n", "\n"), "\n"), max((limit-text.Len())/min(len(changes)-i, 10), 0)))
			}
		}
	}
	return message.Clip(strings.TrimSpace(r.scrub(text.String())), limit), files
}
