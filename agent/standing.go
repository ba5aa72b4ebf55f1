package agent

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chela-assistant/chela/agent/approvals"
	"github.com/chela-assistant/chela/agent/tools"
	"github.com/chela-assistant/chela/container"
	"github.com/chela-assistant/chela/container/executor"
	"github.com/chela-assistant/chela/internal/audit"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/model"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/workspace/checkpoints"
)

// Outside text cannot make itself permanent. A session is tainted once it holds any; from then on a
// call that names an instruction file asks first, and whatever changes one unasked is put back.

const maxOfferedBytes = 10_000

var standingNames = []string{"agents.md", "claude.md", "soul.md", "heartbeat.md"}

// isInstructions reports whether a path in the sandbox is one that later conversations obey.
func isInstructions(absolute string) bool {
	_, isSkill := container.Inside(container.WorkspacePath+"/skills", absolute)
	return isSkill || slices.Contains(standingNames, strings.ToLower(path.Base(absolute)))
}

func standingGrant(absolute string) string { return "changes to " + absolute }

// bringsOutsideText reports whether a message holds more than its sender's own words.
func bringsOutsideText(m message.Message) bool {
	return m.Group != nil || m.Forwarded != "" || m.Quoted != "" || m.Files != nil
}

// noteTaint takes all output for outside text, since any file may have come from anywhere. The
// exception is what only repeats the call, or the instructions themselves.
func (r *run) noteTaint(p *permit, result tools.Result) {
	ownWords := slices.Contains([]string{"write_file", "edit_file", "send_file", "find_tools", "allow_host", "compact"}, p.intent.Tool) || result.Text == tools.NoOutput ||
		p.intent.Tool == "read_file" && path.Dir(r.resolve(p.intent.Path())) == container.WorkspacePath && isInstructions(r.resolve(p.intent.Path()))
	r.session.Notes.Tainted = r.session.Notes.Tainted || !ownWords || r.connected()
}

func (r *run) connected() bool { return r.pass != nil && r.pass.Connected() }

// tighten follows the session's becoming tainted. What the run did until then was its own idea,
// unless it came straight from the network.
func (r *run) tighten() {
	if !r.checkpointed {
		return
	}
	before := r.mark()
	before.Guarded = before.Guarded && r.connected()
	r.settle(before)
	r.keepMark()
}

// planted returns the changes that must not stand: hooks by which a mounted repository would run
// programs on the host and, if guarded, the workspace's own instructions.
func (a *Agent) planted(m mark, changes []checkpoints.Change) []checkpoints.Change {
	if len(changes) == 0 {
		return nil
	}
	home := a.workspaceOf(m.Origin).Real()
	var linked []string
	for _, name := range []string{"AGENTS.md", "CLAUDE.md", "SOUL.md", "agents.md", "claude.md", "soul.md", "Agents.md", "Claude.md", "Soul.md"} {
		if target, err := filepath.EvalSymlinks(filepath.Join(home, name)); err == nil {
			linked = append(linked, target)
		}
	}
	return slices.DeleteFunc(slices.Clone(changes), func(c checkpoints.Change) bool {
		relative, inWorkspace := container.Inside(home, c.Path)
		if !inWorkspace {
			return !runsOnHost(c)
		}
		absolute := path.Join(container.WorkspacePath, relative)
		standing := isInstructions(absolute) && (!strings.Contains(relative, "/") || strings.HasPrefix(relative, "skills/")) || slices.Contains(linked, c.Path) && c.Before.Exists
		return !m.Guarded || !standing || a.Gateway.Granted(m.Origin.Workspace(), standingGrant(absolute))
	})
}

func runsOnHost(c checkpoints.Change) bool {
	_, inGit, found := strings.Cut(c.Path, "/.git/")
	name, folder := path.Base(inGit), path.Base(path.Dir(inGit))
	return found && c.After.Exists && !strings.Contains(inGit, "refs/") && (folder == "hooks" && !strings.HasSuffix(name, ".sample") || name == "hooks" && !c.After.Mode.IsDir() ||
		inGit == "commondir" || name == "config.worktree" || name == "config" && c.Before.Exists)
}

// uproot puts planted changes back, says so, and offers the person those that can be shown.
func (a *Agent) uproot(h *checkpoints.History, m mark, planted []checkpoints.Change) error {
	failures := h.Restore(planted)
	if _, err := h.Sync(m.Run); err != nil || failures != nil {
		slog.Error("planted files may not all be put back", "files", failures, "error", err)
	}
	var names []string
	for _, c := range planted {
		name := a.sandboxPath(m.Origin, c.Path)
		content, kept := h.Content(c.After, maxOfferedBytes)
		offer := model.Function{Name: "shell", Arguments: arguments("command", "rm -- "+executor.Quote(name))}
		if c.After.Exists {
			offer = model.Function{Name: "write_file", Arguments: arguments("path", name, "content", content)}
		}
		if names = append(names, name); kept && c.After.Mode.IsRegular() && !c.Before.Mode.IsDir() && isInstructions(name) && len(names) <= 3 {
			_, _ = a.Approvals.Request(a.Life, approvals.Approval{ // the notice below goes all the same
				Tool: offer.Name, Function: offer, Shown: a.Tools.Intent(model.Call{Function: offer}).Whole(), Origin: m.Origin,
				Reasons: []string{tainted}, Grants: []string{standingGrant(name)}, Rights: approvals.Rights{Standing: true},
			})
		}
	}
	list := message.Clip(strings.Join(names, ", "), 300)
	entry := audit.Entry{Who: m.Origin.Person, Workspace: m.Origin.Workspace(), Run: m.Run.ID, Kind: audit.Call, What: "files", Detail: list, Outcome: "put back", Rule: "nothing standing without approval"}
	notice := message.Answer{Text: fmt.Sprintf("A command changed %s without approval. Such files steer later work, so I put back what was there.", message.Code(list))}
	return a.DB.Persist(a.Life, func(tx *store.Tx) error {
		if err := audit.Add(tx, entry); err != nil {
			return err
		}
		return a.Approvals.Router.Tell(tx, []message.Message{m.Origin}, notice)
	})
}

func arguments(pairs ...string) string {
	fields := map[string]string{}
	for pair := range slices.Chunk(pairs, 2) {
		fields[pair[0]] = pair[1]
	}
	encoded, _ := json.Marshal(fields) // strings
	return string(encoded)
}
