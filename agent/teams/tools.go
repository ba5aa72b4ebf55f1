package teams

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/chela-assistant/chela/agent/tools"
	"github.com/chela-assistant/chela/internal/people"
	"github.com/chela-assistant/chela/internal/store"
)

// Tools returns those for subagents, their messages and the board.
func (d *Desk) Tools() []tools.Tool {
	return []tools.Tool{
		tools.Stored(d.DB, tools.Tool{Name: "subagent", Description: "Delegate a task to a subagent or named teammate with a fresh context, which returns a summary. Several calls in one reply work in parallel."}, d.subagent),
		tools.Stored(d.DB, tools.Tool{Name: "send_message", Description: "Send a message to a teammate or subagent, or broadcast to the team."}, d.sendMessage),
		tools.Define(tools.Tool{Name: "read_inbox", Ordered: true, Description: "Wait up to a minute for a message from a teammate or subagent. Those that have come are shown to you anyway."}, readInbox),
		tools.Stored(d.DB, tools.Tool{Name: "task_create", Description: "Add a task to the lasting task board."}, createTask),
		tools.Stored(d.DB, tools.Tool{Name: "task_claim", Description: "Take a task from the board, so that no teammate does."}, claimTask),
		tools.Stored(d.DB, tools.Tool{Name: "task_update", Description: "Complete a task, give it back, or have it wait for others."}, updateTask),
		tools.Stored(d.DB, tools.Tool{Name: "task_list", Description: "Show the task board, or one task."}, listTasks),
	}
}

type subagentArgs struct {
	Task       string   `json:"task" description:"all that it needs to know, and how to verify the result"`
	Name       string   `json:"name,omitempty"`
	Tools      []string `json:"tools,omitempty" description:"default: all of yours"`
	ReadOnly   bool     `json:"read_only,omitempty"`
	Light      bool     `json:"light,omitempty" description:"use the cheaper model"`
	Background bool     `json:"background,omitempty" description:"go on without waiting for it"`
}

func (d *Desk) subagent(tx *store.Tx, caller tools.Caller, args subagentArgs) (string, error) {
	m := Member{Name: strings.ToLower(args.Name), Tools: args.Tools, ReadOnly: args.ReadOnly, Light: args.Light, Background: args.Background}
	switch i := slices.IndexFunc(args.Tools, func(name string) bool { return !slices.Contains(caller.Tools, name) }); {
	case i >= 0:
		return "", fmt.Errorf("you have no tool %.40q to give; yours are %v", args.Tools[i], caller.Tools)
	case strings.TrimSpace(args.Task) == "" || len(args.Task) > maxTextBytes || m.Name != "" && !people.ValidName(m.Name):
		return "", errors.New("give a task of up to 32 KiB, and as a name " + people.NameRule)
	case len(m.Tools) == 0:
		m.Tools = caller.Tools
	}
	m, err := d.spawn(tx, caller, m, args.Task)
	return "Started " + m.Name + ". Its report comes to you as a message.", err
}

type messageArgs struct {
	To   string `json:"to" description:"a name, lead, or all"`
	Text string `json:"text"`
}

func (d *Desk) sendMessage(tx *store.Tx, caller tools.Caller, args messageArgs) (string, error) {
	if len(args.Text) > maxTextBytes {
		return "", errors.New("a message may have 32 KiB: put the rest in a file")
	}
	reached, err := d.note(tx, caller, strings.ToLower(args.To), args.Text)
	return "Sent to " + strings.Join(reached, ", ") + ".", err
}

func readInbox(_ context.Context, env tools.Env, _ struct{}) (tools.Result, error) {
	env.Expect()
	return tools.Result{Text: "Any messages follow."}, nil
}

type createArgs struct {
	Subject     string   `json:"subject"`
	Description string   `json:"description,omitempty"`
	BlockedBy   []uint64 `json:"blockedBy,omitempty"`
}

func createTask(tx *store.Tx, caller tools.Caller, args createArgs) (string, error) {
	b, err := OpenBoard(tx, caller.Origin.Workspace())
	if err != nil {
		return "", err
	}
	t, err := b.Add(args.Subject, args.Description, "")
	if err != nil {
		return "", err
	}
	err = b.block(t, args.BlockedBy)
	return t.line(), err
}

type taskArgs struct {
	ID uint64 `json:"id,omitempty"`
}

func claimTask(tx *store.Tx, caller tools.Caller, args taskArgs) (string, error) {
	b, err := OpenBoard(tx, caller.Origin.Workspace())
	team, failure := load(tx, caller.Origin.Lane)
	if err := errors.Join(err, failure); err != nil {
		return "", err
	}
	t, err := b.claim(args.ID, team.nameOf(caller.Origin.Lane), caller.Origin.Lane)
	if err != nil {
		return "", err
	}
	return t.line() + "\n" + t.Description, nil
}

type updateArgs struct {
	ID        uint64   `json:"id"`
	Status    string   `json:"status,omitempty" enum:"completed,pending"`
	BlockedBy []uint64 `json:"blockedBy,omitempty" description:"to add"`
}

func updateTask(tx *store.Tx, caller tools.Caller, args updateArgs) (string, error) {
	b, err := OpenBoard(tx, caller.Origin.Workspace())
	t, missing := b.find(args.ID)
	lane := caller.Origin.Lane
	switch err = errors.Join(err, missing); {
	case err != nil:
		return "", err
	case t.Status == InProgress && t.Holder != lane && lane != lane.Root():
		return "", errors.New("it is not yours: " + t.line())
	case args.Status == Completed && len(t.BlockedBy) > 0:
		return "", errors.New("it must wait: " + t.line())
	}
	if err = b.block(t, args.BlockedBy); err == nil && args.Status != "" {
		err = b.set(t, args.Status)
	}
	return b.String(), err
}

func listTasks(tx *store.Tx, caller tools.Caller, args taskArgs) (string, error) {
	b, err := OpenBoard(tx, caller.Origin.Workspace())
	if t, missing := b.find(args.ID); missing == nil {
		return t.line() + "\n" + t.Description, err
	}
	return b.String(), err
}
