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
	"github.com/chela-assistant/chela/inbox"
	"github.com/chela-assistant/chela/internal/audit"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/model"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/workspace/checkpoints"
)

// Outside text cannot make itself permanent. A session is tainted once it holds any; from then on a
// call that names an instruction file asks first, and whatever changes one unasked is put back.

const (
	maxOfferedBytes = 10_000
	maxOffers       = 5
)

var standingNames = []string{"agents.md", "claude.md", "soul.md", "heartbeat.md"}

// isInstructions reports whether a path in the sandbox is one that later conversations obey.
func isInstructions(absolute string) bool {
	_, isSkill := container.Inside(container.WorkspacePath+"/skills", absolute)
	return isSkill || slices.Contains(standingNames, strings.ToLower(path.Base(absolute)))
}

func standingGrant(absolute string) string { return "changes to " + absolute }

// bringsOutsideText reports whether a message holds more than its sender's own words.
func bringsOutsideText(m message.Message) bool {
	return m.Group != nil || m.Forwarded != "" || m.Quoted != "" || m.Files != nil || m.From != ""
}

// noteTaint takes all output for outside text, since any file may have come from anywhere. The
// exception is what only repeats the call, or the instructions themselves.
func (r *run) noteTaint(p *permit, result tools.Result) {
	ownWords := slices.Contains([]string{"write_file", "edit_file", "send_file", "find_tools", "load_skill", "allow_host", "compact", "set_goal", "schedule", "remember"}, p.intent.Tool) || result.Text == tools.NoOutput ||
		p.intent.Tool == "read_file" && path.Dir(r.resolve(p.intent.Path())) == container.WorkspacePath && isInstructions(r.resolve(p.intent.Path()))
	r.exposed = r.exposed || !ownWords || r.connected()
	r.session.Notes.Tainted = r.session.Notes.Tainted || r.exposed
}

func (r *run) connected() bool { return r.pass != nil && r.pass.Connected() }

// taint marks the session as holding outside text.
func (r *run) taint() {
	r.session.Notes.Tainted = true
	r.tighten()
}

// tighten follows the session's becoming tainted. What the run did until then was its own idea,
// unless it came straight from the network.
func (r *run) tighten() {
	if r.mark == nil || r.mark.Guarded == r.guards() {
		return
	}
	s := r.shiftOf(r.turn.First)
	defer s.Unlock()
	if r.mark.Guarded = r.connected(); len(s.active) > 0 {
		s.settle()
	}
	r.mark.Guarded = true
	r.keepMark()
}

// planted returns the changes that must not stand: those by which a mounted repository would run
// programs on the host and, if guarded, those to the workspace's own instructions.
func (a *Agent) planted(h *checkpoints.History, m mark, changes []checkpoints.Change) []checkpoints.Change {
	if len(changes) == 0 || m.Run.Undoes != 0 {
		return nil
	}
	home, mounts, moved := a.workspaceOf(m.Origin).Real(), a.Sandboxes.Mounts(m.Origin.Workspace()), map[[16]byte]bool{}
	var linked []string
	for _, name := range []string{"AGENTS.md", "CLAUDE.md", "SOUL.md", "agents.md", "claude.md", "soul.md", "Agents.md", "Claude.md", "Soul.md"} {
		if target, err := filepath.EvalSymlinks(filepath.Join(home, name)); err == nil {
			linked = append(linked, target)
		}
	}
	for _, c := range changes {
		if _, own := container.Inside(home, c.Path); !own && c.Before.Kept && !c.After.Exists && (isHook(c.Path) || strings.HasSuffix(c.Path, "/.git/config")) {
			moved[c.Before.Sum] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(changes), func(c checkpoints.Change) bool {
		relative, inWorkspace := container.Inside(home, c.Path)
		if !inWorkspace {
			return !runsOnHost(h, c, mounts, moved)
		}
		absolute := path.Join(container.WorkspacePath, relative)
		standing := isInstructions(absolute) && (!strings.Contains(relative, "/") || strings.HasPrefix(relative, "skills/")) || slices.Contains(linked, c.Path) && c.Before.Exists
		trusted := slices.ContainsFunc(m.trusted, func(name string) bool {
			_, below := container.Inside(name, absolute)
			_, above := container.Inside(absolute, name)
			return below || above && c.After.Mode.IsDir()
		})
		return !m.Guarded || !standing || trusted || a.Gateway.Granted(m.Origin.Workspace(), standingGrant(absolute))
	})
}

// uproot puts planted changes back, says so, and offers the person those that can be shown.
func (a *Agent) uproot(h *checkpoints.History, m mark, planted []checkpoints.Change) error {
	failures := h.Restore(planted)
	if _, err := h.Sync(m.Run); err != nil || failures != nil {
		slog.Error("planted files may not all be put back", "files", failures, "error", err)
	}
	if m.Origin.Errand = ""; m.Origin.Group == nil { // the offer must outlast a goal or job
		m.Origin.Lane = inbox.LaneOf(m.Origin.Person)
	}
	var names []string
	offers := 0
	for _, c := range planted {
		name := a.sandboxPath(m.Origin, c.Path)
		content, kept := h.Content(c.After, maxOfferedBytes)
		offer := model.Function{Name: "shell", Arguments: arguments("command", "rm -- "+executor.Quote(name))}
		if c.After.Exists {
			offer = model.Function{Name: "write_file", Arguments: arguments("path", name, "content", content)}
		}
		if names = append(names, name); kept && c.After.Mode.IsRegular() && !c.Before.Mode.IsDir() && isInstructions(name) && offers < maxOffers {
			offers++
			_, _ = a.Approvals.Request(a.Life, approvals.Approval{ // the notice below goes all the same
				Tool: offer.Name, Function: offer, Shown: a.Tools.Intent(model.Call{Function: offer}).Whole(), Origin: m.Origin,
				Reasons: []string{tainted}, Grants: []string{standingGrant(name)}, Rights: approvals.Rights{Standing: name},
			})
		}
	}
	list := message.Clip(strings.Join(names, ", "), 300)
	entry := audit.Entry{Who: m.Origin.Person, Workspace: m.Origin.Workspace(), Run: m.Run.ID, Kind: audit.Call, What: "files", Detail: list, Outcome: "put back", Rule: "nothing standing without approval"}
	notice := message.Answer{Text: fmt.Sprintf("%s changed while a command ran, without approval. Such files steer later work, so I put back what was there. If the change was yours, approve it or make it again.", message.Code(list))}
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
