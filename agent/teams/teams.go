// Package teams keeps subagents and their task board. A subagent is a lane of the inbox: its task,
// its teammates' notes and its report are messages, so all of it outlasts a restart. A team is the
// subagents under one conversation, goal or job, which is its lead.
package teams

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/chela-assistant/chela/agent/spending"
	"github.com/chela-assistant/chela/agent/tools"
	"github.com/chela-assistant/chela/inbox"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/memory/journal"
)

const (
	lead       = "lead"
	maxDepth   = 2
	maxMembers = 16 // then one that is idle makes room
	// So many, and the team must rest until its lead hears from outside it.
	maxSpawned = 32
	maxNotes   = 60

	maxTextBytes   = 32 << 10
	maxReportBytes = 8 << 10
)

var teams = store.Table[team]("teams") // by the lead's lane

type team struct {
	Lead    message.Message `json:"lead"`
	Members []Member        `json:"members"`

	Since   message.ID   `json:"since"` // the message from outside with which the counts began
	Spawned int          `json:"spawned"`
	Notes   int          `json:"notes"`
	Ceiling spending.Cap `json:"ceiling"` // on the total of the lead's lane
}

// Member is a subagent.
type Member struct {
	Name       string       `json:"name"`
	Lane       message.Lane `json:"lane"`
	Parent     message.Lane `json:"parent"`
	Depth      int          `json:"depth"`
	Tools      []string     `json:"tools"`
	ReadOnly   bool         `json:"read_only,omitempty"`
	Light      bool         `json:"light,omitempty"`
	Background bool         `json:"background,omitempty"`
	Cap        spending.Cap `json:"cap"`
}

// Desk runs all teams.
type Desk struct {
	DB    *store.DB
	Inbox *inbox.Inbox
}

func load(tx *store.Tx, lane message.Lane) (team, error) {
	return teams.Get(tx, store.Key(string(lane.Root())))
}

func (t *team) save(tx *store.Tx) error { return teams.Put(tx, store.Key(string(t.Lead.Lane)), *t) }

func (t *team) member(lane message.Lane) Member {
	if i := slices.IndexFunc(t.Members, func(m Member) bool { return m.Lane == lane }); i >= 0 {
		return t.Members[i]
	}
	return Member{}
}

func (t *team) nameOf(lane message.Lane) string {
	if lane == lane.Root() {
		return lead
	}
	return t.member(lane).Name
}

// enter returns a caller's team. If that is its lead, and has heard from outside since, the counts start again.
func enter(tx *store.Tx, caller tools.Caller) (team, error) {
	lane := caller.Origin.Lane
	t, err := load(tx, lane)
	if lane != lane.Root() && t.member(lane).Name == "" {
		return t, errors.Join(err, errors.New("you have been stopped"))
	} else if lane == lane.Root() && (caller.Prompted > t.Since || t.Lead.Lane == "") {
		spent, failure := spending.Total(tx, lane)
		t, err = team{Lead: caller.Origin, Members: t.Members, Since: caller.Prompted, Ceiling: caller.Left.Above(spent)}, errors.Join(err, failure)
	}
	return t, err
}

// Of returns the subagent of a lane, or the zero Member if it has been stopped.
func Of(tx *store.Tx, lane message.Lane) (Member, error) {
	t, err := load(tx, lane)
	return t.member(lane), err
}

// Left returns what a subagent may still spend, and whether it or its team has used that up.
func Left(tx *store.Tx, lane message.Lane) (left spending.Cap, reached bool, err error) {
	t, err := load(tx, lane)
	own, failure := spending.Total(tx, lane)
	all, another := spending.Total(tx, lane.Root())
	limit := t.member(lane).Cap
	return limit.Less(own), limit.Reached(own) || t.Ceiling.Reached(all), errors.Join(err, failure, another)
}

// Working counts the subagents of a lane that have work; unless all, only those that it waits for.
func Working(tx *store.Tx, parent message.Lane, all bool) (n int, err error) {
	t, err := load(tx, parent)
	for _, m := range t.Members {
		if m.Parent == parent && (all || !m.Background) && inbox.Count(tx, m.Lane) > 0 {
			n++
		}
	}
	return n, err
}

// OthersWork reports whether anyone else in a lane's team could still send it a message.
func OthersWork(tx *store.Tx, lane message.Lane) bool {
	t, _ := load(tx, lane) // then nobody is waited for
	return slices.ContainsFunc(append(t.Members, Member{Lane: lane.Root()}), func(m Member) bool { return m.Lane != lane && inbox.Count(tx, m.Lane) > 0 })
}

func (d *Desk) send(tx *store.Tx, t team, to message.Lane, m message.Message) error {
	origin := t.Lead
	if origin.Time, origin.From, origin.Text, origin.Report = time.Now(), m.From, m.Text, m.Report; to != to.Root() {
		origin.Errand = to
	}
	return d.Inbox.Enqueue(tx, origin)
}

func (d *Desk) spawn(tx *store.Tx, caller tools.Caller, m Member, task string) (Member, error) {
	t, err := enter(tx, caller)
	id, failure := teams.NextID(tx)
	if err := errors.Join(err, failure); err != nil {
		return m, err
	}
	m.Parent, m.Lane, m.Cap = caller.Origin.Lane, caller.Origin.Lane.Under(fmt.Sprint(id)), caller.Left.Half()
	parent := t.member(m.Parent)
	if m.Depth, m.ReadOnly = parent.Depth+1, m.ReadOnly || parent.ReadOnly; m.Name == "" {
		m.Name = fmt.Sprint("agent-", id)
	}
	idle := slices.IndexFunc(t.Members, func(other Member) bool {
		return inbox.Count(tx, other.Lane) == 0 && !slices.ContainsFunc(t.Members, func(child Member) bool { return child.Parent == other.Lane })
	})
	switch {
	case m.Depth > maxDepth:
		return m, errors.New("subagents go only two deep: do this yourself")
	case t.Spawned >= maxSpawned || len(t.Members) >= maxMembers && idle < 0:
		return m, fmt.Errorf("a team has at most %d subagents at once, and %d for one request: do this yourself", maxMembers, maxSpawned)
	case m.Name == lead || m.Name == everyone || slices.ContainsFunc(t.Members, func(other Member) bool { return other.Name == m.Name }):
		return m, fmt.Errorf("the name %s is taken: choose another, or reach that agent with send_message", m.Name)
	case len(t.Members) >= maxMembers:
		t.Members = slices.Delete(t.Members, idle, idle+1)
	}
	t.Members, t.Spawned = append(t.Members, m), t.Spawned+1
	return m, errors.Join(t.save(tx), journal.Begin(tx, m.Lane, journal.Notes{Folder: caller.Folder}), d.send(tx, t, m.Lane, message.Message{From: t.nameOf(m.Parent), Text: task}))
}

const everyone = "all"

// note sends words to a teammate, or to all but their sender, and returns the names of those who got them.
func (d *Desk) note(tx *store.Tx, caller tools.Caller, to, text string) (reached []string, err error) {
	t, err := enter(tx, caller)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, m := range append([]Member{{Name: lead, Lane: t.Lead.Lane}}, t.Members...) {
		if m.Lane == caller.Origin.Lane {
			continue
		} else if names = append(names, m.Name); to == m.Name || to == everyone {
			reached, err = append(reached, m.Name), errors.Join(err, d.send(tx, t, m.Lane, message.Message{From: t.nameOf(caller.Origin.Lane), Text: text}))
		}
	}
	if t.Notes += len(reached); t.Notes > maxNotes {
		return nil, fmt.Errorf("the team has used its %d messages: finish with what you have", maxNotes)
	} else if reached == nil {
		return nil, fmt.Errorf("nobody else in the team is called %.40q; there are %v", to, names)
	}
	return reached, errors.Join(err, t.save(tx))
}

// Report gives a subagent's last words to its parent.
func (d *Desk) Report(tx *store.Tx, lane message.Lane, words string) error {
	t, err := load(tx, lane)
	m := t.member(lane)
	if err != nil || m.Name == "" {
		return err
	}
	return d.send(tx, t, m.Parent, message.Message{From: m.Name, Text: message.Clip(words, maxReportBytes), Report: true})
}

// Disband stops the subagents of a message's lane, frees its tasks and theirs, and returns how many had work.
func (d *Desk) Disband(tx *store.Tx, from message.Message) (working int, err error) {
	lane := from.Lane
	t, err := load(tx, lane)
	if err = errors.Join(err, release(tx, from.Workspace(), lane)); t.Members == nil || lane != lane.Root() {
		return 0, err
	}
	for _, m := range t.Members {
		working += min(inbox.Count(tx, m.Lane), 1)
		err = errors.Join(err, d.send(tx, t, m.Lane, message.Message{Text: "/stop"}), release(tx, from.Workspace(), m.Lane))
	}
	return working, errors.Join(err, teams.Delete(tx, store.Key(string(lane))))
}

// Duty is pinned in a subagent's prompt.
func (m Member) Duty() string {
	return "# You are the subagent " + m.Name + "\nAnother agent gives you a task; the person does not read you. Do that task and no more, and verify your work. " +
		"Then answer with a short summary: the result, the evidence, and what failed. Only that goes back."
}
