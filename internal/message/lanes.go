package message

import (
	"fmt"
	"strconv"
	"strings"
)

// Lane is the unit of order: its messages are handled one run at a time. A conversation has one,
// and so has each errand: a goal, a job, or a subagent of any of these.
type Lane string

const (
	under = "~"
	// ReadOnly ends the name of a sandbox that can write nothing.
	ReadOnly = "/read-only"
)

// Errand returns the lane of a goal or a job.
func Errand(kind string, id uint64) Lane { return Lane(fmt.Sprint(kind, "/", id)) }

// Errand returns the kind and number that a lane was made from.
func (l Lane) Errand() (kind string, id uint64) {
	kind, number, _ := strings.Cut(string(l), "/")
	id, _ = strconv.ParseUint(number, 10, 64)
	return kind, id
}

// Under returns the lane of a helper in the same team.
func (l Lane) Under(name string) Lane { return l.Root() + under + Lane(name) }

// Root returns the lane that a helper works for, and any other as it is.
func (l Lane) Root() Lane {
	root, _, _ := strings.Cut(string(l), under)
	return Lane(root)
}

// Workspace names the folder that the message's run works in. No person's name starts with @.
func (m Message) Workspace() string {
	if m.Group == nil {
		return m.Person
	}
	return "@" + strings.NewReplacer(":", "_", "/", "_").Replace(m.Group.Name)
}

// Apart returns the goal or job that the message's work is part of, or nothing in a conversation.
func (m Message) Apart() Lane {
	if kind, _ := m.Errand.Errand(); kind == "person" || kind == "group" {
		return ""
	}
	return m.Errand.Root()
}

// Sandbox names the one that the message's run uses. A goal or a job has its own, on the same workspace.
func (m Message) Sandbox() string {
	return strings.TrimSuffix(m.Workspace()+"/"+string(m.Apart()), "/")
}

// WorkspaceOf returns a sandbox's.
func WorkspaceOf(sandbox string) string {
	workspace, _, _ := strings.Cut(sandbox, "/")
	return workspace
}
