package guests

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/chela-assistant/chela/agent/teams"
	"github.com/chela-assistant/chela/agent/tools"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/store"
)

const maxRequests = 20 // open, of one person's

type askArgs struct {
	Question   string `json:"question" description:"so that it stands by itself"`
	Suggestion string `json:"suggestion,omitempty" description:"the answer that you would give"`
}

type requestArgs struct {
	Subject     string `json:"subject"`
	Description string `json:"description,omitempty"`
}

type nameArgs struct {
	Name string `json:"name"`
}

type shareArgs struct {
	With string `json:"with" description:"a person's name, or a group's chat, such as slack:C01"`
	Kind string `json:"kind" enum:"fact,decision,entry,project,folder,goal,tool,routine,decide"`
	What string `json:"what" description:"the fact, number, name, path, or kind of decision"`
	For  string `json:"for,omitempty" description:"such as 7 days"`
}

type sharesArgs struct {
	Revoke uint64 `json:"revoke,omitempty" description:"a share's number"`
}

// Tools returns those of a collaborator's run, and the owner's for sharing.
func (d *Desk) Tools() []tools.Tool {
	guest := func(name, description string) tools.Tool {
		return tools.Tool{Name: name, Description: description, For: tools.Guest, Listed: true, Ordered: true}
	}
	return []tools.Tool{
		tools.Define(guest("ask_owner", "Put a decision, or what you do not know, to your owner."), d.askOwner),
		tools.Stored(d.DB, guest("leave_request", "Put work that they want done on your owner's task board."), d.leaveRequest),
		tools.Stored(d.DB, guest("requests", "Show how their requests stand."), d.requests),
		tools.Stored(d.DB, guest("run_routine", "Run a routine that they are allowed. They are sent its result."), d.runRoutine),
		tools.Stored(d.DB, tools.Tool{Name: "share", For: tools.Owner, Access: tools.Stands, Description: "Share one thing with a collaborator, or allow them one, as the person asks."},
			func(tx *store.Tx, caller tools.Caller, args shareArgs) (string, error) {
				audience, rest, err := d.audience(tx, caller.Origin, args.With)
				if err != nil || rest != "" { // Lin Wei is not Lin
					return "", cmp.Or(err, fmt.Errorf("nobody has the whole name %q: ask who is meant", args.With))
				}
				answer, err := d.add(tx, caller.Origin, audience, args.Kind, args.What, args.For)
				return answer.Text, err
			}),
		tools.Stored(d.DB, tools.Tool{Name: "shares", For: tools.Owner, Description: "List what is shared with collaborators, or revoke a share."},
			func(tx *store.Tx, caller tools.Caller, args sharesArgs) (string, error) {
				line := "list"
				if args.Revoke != 0 {
					line = fmt.Sprint("revoke ", args.Revoke)
				}
				answer, err := d.do(tx, caller.Origin, line)
				return answer.Text, err
			}),
	}
}

func (d *Desk) askOwner(ctx context.Context, env tools.Env, args askArgs) (result tools.Result, err error) {
	from, waits := env.Caller().Origin, false
	err = d.DB.Persist(ctx, func(tx *store.Tx) (err error) {
		result.Text, waits, err = d.ask(tx, from, args.Question, args.Suggestion)
		return err
	})
	if waits && err == nil {
		env.Preface("Your question is waiting for " + d.Owner() + ". I will send you the answer.")
	}
	return result, err
}

func (d *Desk) theirs(tx *store.Tx, person string) (*teams.Board, []teams.Task, error) {
	board, err := teams.OpenBoard(tx, d.owner())
	return board, slices.DeleteFunc(slices.Clone(board.Tasks), func(t teams.Task) bool { return t.From != person }), err
}

func (d *Desk) leaveRequest(tx *store.Tx, caller tools.Caller, args requestArgs) (string, error) {
	from := caller.Origin.Person
	board, theirs, err := d.theirs(tx, from)
	if open := slices.DeleteFunc(theirs, func(t teams.Task) bool { return t.Status == teams.Completed }); err != nil || len(open) >= maxRequests {
		return "", cmp.Or(err, fmt.Errorf("they have %d open requests already", maxRequests))
	}
	t, err := board.Add(args.Subject, args.Description, from)
	if err != nil {
		return "", err
	}
	news := message.Answer{Text: fmt.Sprintf("%s has left you a request, task %d:\n\n%s", from, t.ID, message.Verbatim(strings.TrimSpace(t.Subject+"\n"+t.Description)))}
	return fmt.Sprintf("Passed on, as request %d. That is no promise that it will be done.", t.ID), d.tellOwner(tx, news)
}

func (d *Desk) requests(tx *store.Tx, caller tools.Caller, _ struct{}) (string, error) {
	if caller.Origin.Group != nil {
		return "", errors.New("requests are shown only in their direct chat")
	}
	_, theirs, err := d.theirs(tx, caller.Origin.Person)
	var lines []string
	for _, t := range theirs {
		lines = append(lines, fmt.Sprintf("Request %d, %s: %s", t.ID, t.Status, t.Subject))
	}
	return cmp.Or(strings.Join(lines, "\n"), "They have none on the board."), err
}

func (d *Desk) runRoutine(tx *store.Tx, caller tools.Caller, args nameArgs) (string, error) {
	v, err := d.View(tx, caller.Origin.Workspace())
	if err != nil || !slices.Contains(v.Routines, args.Name) {
		return "", cmp.Or(err, fmt.Errorf("they are allowed only these routines: %v", v.Routines))
	}
	return "It has started.", d.Routines.Jobs.RunFor(tx, d.owner(), caller.Origin, args.Name, v.Marks)
}
