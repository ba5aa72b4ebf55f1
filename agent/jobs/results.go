package jobs

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chela-assistant/chela/inbox"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/model"
	"github.com/chela-assistant/chela/internal/people"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/memory/journal"
)

const (
	maxFailures = 3
	offerAfter  = 3 // runs that took the same path
)

// Duty is pinned in the prompt of a job's run.
const Duty = "# This is a scheduled job\nNobody is waiting, and nobody can answer a question. Your answer is sent to the person. If there is nothing worth telling, answer NO_REPLY and nothing else."

// Outcome is how a run ended.
type Outcome struct {
	message.Answer
	Usage   model.Usage
	Path    string // a digest of the model's steps
	Waiting bool   // for an approval
}

// result is something to tell, with its address.
type result struct {
	message.Answer
	Origin message.Message `json:"origin"`
	To     string          `json:"to,omitempty"`
}

// Silent reports whether an answer says only that there is nothing to say.
func Silent(text string) bool {
	return slices.Contains([]string{"", "NO_REPLY", "HEARTBEAT_OK", "SILENT"}, strings.ToUpper(strings.Trim(text, " \t\r\n*`_.。!\"[]【】")))
}

func paragraphs(texts ...string) string {
	return strings.Join(slices.DeleteFunc(texts, func(text string) bool { return text == "" }), "\n\n")
}

// LastTold returns the latest result that the person got.
func (j Job) LastTold() string {
	for _, run := range slices.Backward(j.Runs) {
		if run.Outcome == "done" {
			return run.Text
		}
	}
	return ""
}

// Gated notes what the gate said to a run. It counts as told once that succeeds.
func Gated(tx *store.Tx, m message.Message, digest string) error {
	j, err := Of(tx, m)
	if j.Gating = digest; j.ID == 0 {
		return err
	}
	return Save(tx, j)
}

// Using returns the numbers of the jobs that replay a routine.
func Using(tx *store.Tx, person, routine string) (ids []uint64, err error) {
	jobs, err := all.List(tx, store.Key(person))
	for _, j := range jobs {
		if j.Routine == routine && !j.Asked && j.State != Done {
			ids = append(ids, j.ID)
		}
	}
	return ids, err
}

// Conclude records a run and tells its result.
func (d *Desk) Conclude(tx *store.Tx, m message.Message, o Outcome) error {
	j, err := Of(tx, m)
	if err != nil || j.ID == 0 {
		return err
	} else if j.Asked {
		return d.answer(tx, j, o)
	}
	run, answer := Run{At: time.Now(), Outcome: "done", Text: o.Text, Usage: o.Usage}, o.Answer
	answer.Text = paragraphs(j.Title()+":", m.Late, o.Text)
	if j.Failures++; !o.Failed {
		j.Failures, j.Gated = 0, j.Gating
	}
	switch {
	case o.Waiting:
		run.Outcome = "waiting"
	case o.Failed:
		run.Outcome, answer.Text = "failed", paragraphs(j.Title()+" failed.", m.Late, o.Text)
		if j.Failures >= maxFailures && j.State == Active {
			j.State, answer.Buttons = Paused, []message.Button{{Label: "Resume", Command: fmt.Sprint("/cron resume ", j.ID)}}
			answer.Text, err = paragraphs(answer.Text, fmt.Sprintf("That is %d times running, so it is paused.", j.Failures)), d.plan(tx, &j, time.Time{})
		}
	case Silent(o.Text):
		j.note(Run{At: run.At, Outcome: "silent", Usage: o.Usage})
		return Save(tx, j)
	case o.Path != j.Path:
		j.Path, j.SamePath = o.Path, 1
	default:
		if j.SamePath++; j.SamePath == offerAfter && j.Path != "" && j.Routine == "" && j.State == Active && j.Origin.Group == nil {
			save := fmt.Sprintf("/routine save job-%d --job %[1]d", j.ID)
			answer.Text = paragraphs(answer.Text, "This job has taken the same steps three times. As a routine it would replay them with no model, and send the last one's output or have the light model word it.")
			answer.Buttons = []message.Button{{Label: "Make it a routine", Command: save}, {Label: "With wording", Command: save + " --judgment"}}
		}
	}
	j.note(run)
	return errors.Join(err, Save(tx, j), d.tell(tx, j, answer))
}

// answer ends a run that somebody waits for. The job stays a while, for any approval that it has asked for.
func (d *Desk) answer(tx *store.Tx, j Job, o Outcome) error {
	o.Failed = o.Failed || o.Waiting
	o.Data, _ = json.Marshal(map[string]any{"routine": j.Routine, "text": o.Text, "usage": o.Usage}) // plain data
	var err error
	if j.Guest == nil || o.Failed {
		err = d.deliver(tx, result{Answer: o.Answer, Origin: j.Origin})
	}
	if told := (message.Answer{Text: o.Text}); j.Guest != nil {
		if told.Basis = (&message.Basis{Audience: j.Guest.Workspace(), Marks: j.Marks}); o.Failed { // which would say too much
			told = message.Failure("The routine did not go through, and its owner has been told.")
		}
		err = errors.Join(err, d.Router.Post(tx, []message.Message{*j.Guest}, told))
	}
	j.Guest = nil // what follows an approval is the owner's
	j.State, j.Origin.Key = Done, ""
	return errors.Join(err, Save(tx, j), d.put(tx, entry{At: time.Now().Add(doneKeptFor), ID: j.ID, Person: j.Origin.Person}))
}

// tell delivers now or, if it can wait, when quiet hours end. A reminder's time was chosen on purpose.
func (d *Desk) tell(tx *store.Tx, j Job, answer message.Answer) error {
	r := result{answer, j.Origin, j.To}
	hours, err := quiets.Get(tx, store.Key(j.Origin.Person))
	until := hours.until(time.Now())
	if err != nil || until.IsZero() || j.Urgent || j.Remind {
		return errors.Join(err, d.deliver(tx, r))
	}
	return d.putOwn(tx, entry{At: until, Person: j.Origin.Person, Held: &r})
}

// deliver posts a result, and has the conversation in that chat know of it.
func (d *Desk) deliver(tx *store.Tx, r result) error {
	to := r.Origin
	places, err := people.Places(tx, to.Person)
	if r.To != "" {
		to = message.Message{Person: to.Person, Lane: inbox.LaneOf(to.Person)}
		if i := slices.IndexFunc(places, func(chat message.Chat) bool { return chat.Gateway == r.To }); i >= 0 {
			to.Chat = places[i]
		}
	}
	return errors.Join(err, journal.Tell(tx, to.Lane, r.Text), d.Router.Post(tx, []message.Message{to}, r.Answer))
}

// RunOnce runs a routine for the sender of a message, who gets the result as its answer.
func (d *Desk) RunOnce(tx *store.Tx, from message.Message, routine string, values map[string]string) error {
	j := Job{Routine: routine, Values: values, Origin: origin(from)}
	j.Origin.Key = from.Key
	return d.once(tx, j)
}

// RunFor runs a routine of the owner's for a collaborator, who gets only a result that went as planned.
func (d *Desk) RunFor(tx *store.Tx, owner string, guest message.Message, routine string, marks []string) error {
	running, err := inbox.InLanes(tx, Kind+"/")
	for _, m := range running {
		if j, _ := Of(tx, m); j.Guest != nil && j.Guest.Person == guest.Person {
			return errors.New("a routine of theirs is running already")
		}
	}
	return errors.Join(err, d.once(tx, Job{Routine: routine, Guest: new(origin(guest)), Marks: marks, Origin: message.Message{Person: owner, Lane: inbox.LaneOf(owner)}}))
}

func (d *Desk) once(tx *store.Tx, j Job) (err error) {
	j.State, j.Asked, j.Zone = Active, true, d.Zone.String()
	if j.ID, err = all.NextID(tx); err != nil {
		return err
	}
	return errors.Join(d.start(tx, &j, ""), Save(tx, j))
}

// StopAsked stops the runs that a conversation waits for.
func (d *Desk) StopAsked(tx *store.Tx, from message.Message) (stopped int, err error) {
	running, err := inbox.InLanes(tx, Kind+"/")
	for _, m := range running {
		j, failure := Of(tx, m)
		if err = errors.Join(err, failure); j.Asked && j.State == Active && j.Origin.Lane == from.Lane {
			stopped, err = stopped+1, errors.Join(err, d.halt(tx, j), d.answer(tx, j, Outcome{Answer: message.Failure(j.Title() + " is stopped.")}))
		}
	}
	return stopped, err
}

func (d *Desk) halt(tx *store.Tx, j Job) error {
	return d.Inbox.Enqueue(tx, message.Message{Person: j.Origin.Person, Group: j.Origin.Group, Errand: j.Lane(), Time: time.Now(), Text: "/stop"})
}

// origin outlives the account and the message that it comes from.
func origin(m message.Message) message.Message {
	kept := message.Message{Person: m.Person, Chat: m.Chat, Lane: inbox.Beside(m.Lane)}
	if m.Group != nil {
		kept.Group = &message.Group{Name: m.Group.Name, Direct: m.Group.Direct}
	}
	return kept
}
