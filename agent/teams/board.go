package teams

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/chela-assistant/chela/internal/command"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/store"
)

const (
	maxTasks     = 500 // on a board; then the oldest completed one goes
	maxTaskBytes = 4000
	shownDone    = 10
)

// The states of a task.
const (
	Pending    = "pending"
	InProgress = "in_progress"
	Completed  = "completed"
)

var tasks = store.Table[Task]("tasks") // by workspace and number

// Task is a piece of work on a workspace's board.
type Task struct {
	ID          uint64   `json:"id"`
	Subject     string   `json:"subject"`
	Description string   `json:"description"`
	Status      string   `json:"status"`
	BlockedBy   []uint64 `json:"blockedBy"` // only what is not completed
	Blocks      []uint64 `json:"blocks"`
	Owner       string   `json:"owner"`

	From   string       `json:"from,omitempty"`   // the collaborator whose request it is
	Holder message.Lane `json:"holder,omitempty"` // the owner's, since each team has a lead
}

// Board is a workspace's tasks, within one transaction.
type Board struct {
	Tasks     []Task
	tx        *store.Tx
	workspace string
}

// OpenBoard reads a board.
func OpenBoard(tx *store.Tx, workspace string) (*Board, error) {
	all, err := tasks.List(tx, store.Key(workspace))
	return &Board{all, tx, workspace}, err
}

func (b *Board) find(id uint64) (*Task, error) {
	if i := slices.IndexFunc(b.Tasks, func(t Task) bool { return t.ID == id }); i >= 0 {
		return &b.Tasks[i], nil
	}
	return nil, message.Unfit(fmt.Sprintf("there is no task %d", id))
}

func (b *Board) put(t *Task) error { return tasks.Put(b.tx, store.Key(b.workspace, t.ID), *t) }

// Add puts a pending task on the board.
func (b *Board) Add(subject, description, from string) (added *Task, err error) {
	done := slices.IndexFunc(b.Tasks, func(t Task) bool { return t.Status == Completed })
	switch {
	case strings.TrimSpace(subject) == "" || len(subject) > 300 || len(description) > maxTaskBytes:
		return nil, message.Unfit(fmt.Sprintf("a task needs a subject of up to 300 bytes, and its description may have %d", maxTaskBytes))
	case len(b.Tasks) >= maxTasks && done < 0:
		return nil, message.Unfit(fmt.Sprintf("the board has %d open tasks: complete or remove some", maxTasks))
	case len(b.Tasks) >= maxTasks:
		err = b.remove(b.Tasks[done].ID)
	}
	id, failure := tasks.NextID(b.tx)
	b.Tasks = append(b.Tasks, Task{ID: id, Subject: subject, Description: description, From: from, Status: Pending, BlockedBy: []uint64{}, Blocks: []uint64{}})
	added = &b.Tasks[len(b.Tasks)-1]
	return added, errors.Join(err, failure, b.put(added))
}

// block has a task wait for others.
func (b *Board) block(t *Task, blockers []uint64) error {
	for _, id := range blockers {
		blocker, err := b.find(id)
		switch {
		case err != nil:
			return err
		case b.waitsFor(id, t.ID, map[uint64]bool{}):
			return message.Unfit(fmt.Sprintf("task %d cannot wait for task %d: that would be a cycle", t.ID, id))
		case blocker.Status == Completed || slices.Contains(t.BlockedBy, id):
			continue
		}
		t.BlockedBy, blocker.Blocks = append(t.BlockedBy, id), append(blocker.Blocks, t.ID)
		if err := errors.Join(b.put(t), b.put(blocker)); err != nil {
			return err
		}
	}
	return nil
}

func (b *Board) waitsFor(from, target uint64, seen map[uint64]bool) bool {
	t, err := b.find(from)
	if from == target || err != nil || seen[from] {
		return from == target
	}
	seen[from] = true
	return slices.ContainsFunc(t.BlockedBy, func(id uint64) bool { return b.waitsFor(id, target, seen) })
}

// claim takes a task; with no number, the first that is free.
func (b *Board) claim(id uint64, name string, holder message.Lane) (*Task, error) {
	if id == 0 {
		i := slices.IndexFunc(b.Tasks, func(t Task) bool { return t.Status == Pending && len(t.BlockedBy) == 0 })
		if i < 0 {
			return nil, message.Unfit("no task is free")
		}
		id = b.Tasks[i].ID
	}
	t, err := b.find(id)
	switch {
	case err != nil:
		return nil, err
	case t.Status == Completed || t.Status == InProgress && t.Holder != holder || len(t.BlockedBy) > 0:
		return nil, message.Unfit("it is not free: " + t.line())
	}
	t.Status, t.Owner, t.Holder = InProgress, name, holder
	return t, b.put(t)
}

// unlink takes a task out of the others' lists.
func (b *Board) unlink(t *Task) (err error) {
	for _, id := range slices.Concat(t.Blocks, t.BlockedBy) {
		if other, missing := b.find(id); missing == nil {
			is := func(id uint64) bool { return id == t.ID }
			other.BlockedBy, other.Blocks = slices.DeleteFunc(other.BlockedBy, is), slices.DeleteFunc(other.Blocks, is)
			err = errors.Join(err, b.put(other))
		}
	}
	t.Blocks, t.BlockedBy = []uint64{}, []uint64{}
	return err
}

func (b *Board) set(t *Task, status string) (err error) {
	if t.Status = status; status == Completed {
		err = b.unlink(t)
	} else {
		t.Owner, t.Holder = "", ""
	}
	return errors.Join(err, b.put(t))
}

func (b *Board) remove(id uint64) error {
	t, err := b.find(id)
	if err != nil {
		return err
	}
	err = errors.Join(b.unlink(t), tasks.Delete(b.tx, store.Key(b.workspace, id)))
	b.Tasks = slices.DeleteFunc(b.Tasks, func(t Task) bool { return t.ID == id })
	return err
}

func release(tx *store.Tx, workspace string, holder message.Lane) error {
	b, err := OpenBoard(tx, workspace)
	for i, t := range b.Tasks {
		if t.Holder == holder && t.Status == InProgress {
			err = errors.Join(err, b.set(&b.Tasks[i], Pending))
		}
	}
	return err
}

func (t Task) line() string {
	line := fmt.Sprintf("Task %d, %s: %s", t.ID, strings.ReplaceAll(t.Status, "_", " "), message.Code(t.Subject))
	if t.From != "" {
		line += ", asked by " + t.From
	}
	if t.Owner != "" {
		line += ", with " + t.Owner
	}
	if len(t.BlockedBy) > 0 {
		line += fmt.Sprint(", blocked by ", t.BlockedBy)
	}
	return line
}

func (b *Board) String() string {
	var lines []string
	done := 0
	for _, t := range slices.Backward(b.Tasks) {
		if t.Status == Completed {
			if done++; done > shownDone {
				continue
			}
		}
		lines = append(lines, "- "+t.line())
	}
	if slices.Reverse(lines); lines == nil {
		return "The task board is empty."
	}
	return strings.Join(lines, "\n")
}

// Tasks is /tasks, and /tasks NUMBER, done NUMBER and remove NUMBER.
func Tasks(tx *store.Tx, call command.Call) (message.Answer, error) {
	b, err := OpenBoard(tx, call.Message.Workspace())
	verb, id := command.Target(call.Args)
	if err != nil {
		return message.Answer{}, err
	} else if id == 0 && (verb == "" || verb == "list") {
		return command.Answer(b.String(), b.Tasks)
	}
	t, missing := b.find(id)
	switch {
	case missing != nil || !slices.Contains([]string{"", "show", "done", "remove"}, verb):
		return message.Failure("Use /tasks, /tasks NUMBER, /tasks done NUMBER or /tasks remove NUMBER, with a number from the list."), nil
	case verb == "remove":
		answer, err := command.Answer(fmt.Sprintf("Removed task %d.", id), t)
		return answer, errors.Join(err, b.remove(id))
	case verb == "done":
		err = b.set(t, Completed)
	}
	answer, failure := command.Answer(strings.TrimSpace(t.line()+"\n\n"+t.Description), t)
	return answer, errors.Join(err, failure)
}
