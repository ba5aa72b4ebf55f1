package approvals

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/chela-assistant/chela/internal/command"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/people"
	"github.com/chela-assistant/chela/internal/store"
)

// open returns the approvals that a person may decide: their own, and for the owner those of groups.
func open(tx *store.Tx, person people.Person) ([]Approval, error) {
	all, err := waiting.List(tx, nil)
	return slices.DeleteFunc(all, func(a Approval) bool {
		entitled := a.Origin.Person == person.Name || a.Origin.Group != nil && person.Role == people.Owner
		return a.Approved || !entitled || time.Now().After(a.Expires)
	}), err
}

// Pending is /pending.
func Pending(tx *store.Tx, call command.Call) (message.Answer, error) {
	all, err := open(tx, call.Person)
	if err != nil {
		return message.Answer{}, err
	} else if len(all) == 0 {
		return command.Answer("Nothing waits for your approval.", all)
	}
	var texts []string
	for i, a := range all {
		texts = append(texts, a.words())
		all[i] = Approval{ID: a.ID, Tool: a.Tool, For: a.For, Shown: a.Shown, Folder: a.Folder, Reasons: a.Reasons, Grants: a.Grants, Expires: a.Expires}
	}
	answer, err := command.Answer(strings.Join(append(texts, "Answer with /approve NUMBER, /approve NUMBER always or /deny NUMBER."), "\n\n"), all)
	if len(all) == 1 {
		answer.Buttons = all[0].buttons()
	}
	return answer, err
}

// Decide is /approve NUMBER [always] and /deny NUMBER.
func (d *Desk) Decide(tx *store.Tx, call command.Call) (message.Answer, error) {
	number, rest := command.Cut(call.Args)
	how, _ := command.Cut(rest)
	id, _ := strconv.ParseUint(strings.TrimPrefix(number, "#"), 10, 64)
	always, denied := slices.Contains([]string{"always", "--always", "总是"}, how), call.Message.Command == "deny"
	all, err := open(tx, call.Person)
	i := slices.IndexFunc(all, func(a Approval) bool { return a.ID == id })
	switch {
	case err != nil:
		return message.Answer{}, err
	case id == 0 || !denied && !always && how != "" && how != "once":
		return message.Failure("Write /approve NUMBER, /approve NUMBER always or /deny NUMBER. /pending lists what waits."), nil
	case i < 0:
		return message.Failure(fmt.Sprintf("No approval %d waits for you: it is decided, has lapsed, or is somebody else's. /pending lists yours.", id)), nil
	}

	a, outcome := all[i], "approved"
	next := a.Origin
	if next.Time = time.Now(); denied {
		outcome, next.Text = "denied", fmt.Sprintf("[The person denied approval %d. Do not try to reach the same end another way.]", id)
		err = waiting.Delete(tx, key(id))
	} else {
		a.Approved, next.Approval, next.Text = true, id, fmt.Sprintf("[The person gave approval %d, so its call runs now.]", id)
		if err = waiting.Put(tx, key(id), a); always {
			outcome, err = "approved always", errors.Join(err, grant(tx, a.Origin.Workspace(), a.Origin.Person, a.Grants))
		}
	}
	answer, failure := command.Answer(fmt.Sprintf("Approval %d is %s.", id, outcome), map[string]any{"id": id, "state": outcome})
	if here := call.Message; here.Chat.Gateway == d.Passing && next.Chat.Gateway == d.Passing && next.Errand == "" { // the terminal that asked may be gone
		next.Key, next.Chat, answer.Continues = here.Key, here.Chat, true
	}
	return answer, errors.Join(err, failure, a.audit(tx, call.Person.Name, outcome), d.Inbox.Enqueue(tx, next))
}
