package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/chela-assistant/chela/agent/approvals"
	"github.com/chela-assistant/chela/agent/goals"
	"github.com/chela-assistant/chela/agent/spending"
	"github.com/chela-assistant/chela/agent/tools"
	"github.com/chela-assistant/chela/container"
	"github.com/chela-assistant/chela/container/executor"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/workspace/files"
)

// A run is the tools.Env of its calls.

const (
	stagingDir  = files.StateDir + "/sent"
	copyTimeout = 2 * time.Minute
	maxFound    = 10
)

// Sandbox carries out a request, from the folder that work is in.
func (r *run) Sandbox(ctx context.Context, request executor.Request) (tools.Result, error) {
	if r.pass != nil {
		request = request.With(r.pass.StandIns()).With(r.scripts.variables)
	}
	return r.Sandboxes.Do(ctx, r.sandbox, request.From(r.session.Notes.Folder))
}

// SendFile has the sandbox copy what lies outside the workspace: only it knows what it may read there.
func (r *run) SendFile(ctx context.Context, name string) error {
	name = executor.Resolve(r.session.Notes.Folder, name)
	_, inWorkspace := container.Inside(string(r.workspace), name)
	if path.IsAbs(files.Local(name)) && !inWorkspace {
		command := fmt.Sprintf("cd && rm -rf %s && mkdir -p %[1]s && cp -L -- %s %[1]s/", stagingDir, executor.Quote(name))
		if result, err := r.Sandbox(ctx, executor.Request{Shell: &executor.Shell{Command: command}, Timeout: copyTimeout}); err != nil || result.Failed {
			return cmp.Or(err, errors.New(result.Text))
		}
		name = path.Join(stagingDir, path.Base(name))
	}
	file, err := r.workspace.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	return r.turn.SendFile(ctx, file)
}

// Earlier returns a page of a journal entry.
func (r *run) Earlier(number uint64, offset int) (string, error) {
	words, err := store.Read(r.DB, func(tx *store.Tx) (string, error) { return r.session.Entry(tx, number), nil })
	if offset >= len(words) {
		return "", cmp.Or(err, fmt.Errorf("entry %d does not exist, or has fewer bytes than the offset", number))
	} else if end := offset + min(files.PageBytes, max(r.budget()/4, 500)); end < len(words) {
		return fmt.Sprintf("%s\n[more follows: use offset %d]", strings.ToValidUTF8(words[offset:end], ""), end-3), err // a character may be cut
	}
	return strings.ToValidUTF8(words[offset:], ""), err
}

// SearchEarlier lists the latest journal entries that hold some words.
func (r *run) SearchEarlier(words string) (string, error) {
	return store.Read(r.DB, func(tx *store.Tx) (string, error) {
		var found strings.Builder
		numbers, stretches := r.session.Search(tx, words, maxFound)
		for i, number := range numbers {
			fmt.Fprintf(&found, "[id %d] …%s…\n", number, stretches[i])
		}
		return cmp.Or(found.String(), "Nothing in this conversation has those words."), nil
	})
}

// Caller describes the run.
func (r *run) Caller() tools.Caller {
	caller := tools.Caller{Origin: approvals.Origin(r.turn.Last()), Folder: r.session.Notes.Folder, Tools: r.tools.For(tools.Everyone).Names()}
	for _, m := range r.turn.TakenAfter(0) {
		if m.From == "" {
			caller.Prompted = m.ID
		}
	}
	caller.Left, _ = store.Read(r.DB, func(tx *store.Tx) (spending.Cap, error) {
		left, _, err := r.left(tx)
		return left, err
	})
	return caller
}

// Preface puts a sentence before the answer.
func (r *run) Preface(sentence string) { r.regret(sentence) }

// End ends the run after this step.
func (r *run) End(done bool, reason string) { r.decided = &goals.Verdict{Done: done, Reason: reason} }

// CompactSoon compacts before the model is next asked.
func (r *run) CompactSoon() { r.crowded = true }
