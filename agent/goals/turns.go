package goals

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/chela-assistant/chela/agent/spending"
	"github.com/chela-assistant/chela/inbox"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/model"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/memory/journal"
)

const (
	maxStalled  = 5
	maxUnjudged = 3
	keptLog     = 40

	needsApproval = "A call needs your approval; /pending shows it."
)

// Claim is how the model's part of a turn ended. It is stored before the checks run.
type Claim struct {
	UpTo     message.ID    `json:"up_to"` // the turn's last message
	Words    string        `json:"words"`
	Errors   string        `json:"errors,omitempty"`   // of its calls
	Question string        `json:"question,omitempty"` // for the person
	Blocked  string        `json:"blocked,omitempty"`  // why no further turn would fare better
	Changed  bool          `json:"changed,omitempty"`  // some file outside the goal's own
	Took     time.Duration `json:"took"`
}

// Finding is what the checks and the judge made of a turn.
type Finding struct {
	Of       string // the statement that was verified
	Passed   int    // checks
	Failure  string // the checks that failed, with their output
	Verdict  *Verdict
	Unjudged string // why there is no verdict, though the checks passed
	Pending  bool   // an approval waits
	Took     time.Duration
	Work     Work
}

// Verdict is the judge's.
type Verdict struct {
	Done   bool   `json:"done"`
	Reason string `json:"reason" description:"the evidence, or what must still be done"`
}

// Claimed stores a claim, and takes a goal that waited for an approval to be active again.
func (d *Desk) Claimed(tx *store.Tx, m message.Message, claim Claim) error {
	g, err := Of(tx, m)
	if g.Claim = claim; err != nil || !g.Runs() {
		return err
	}
	g.State, g.Reason = Active, ""
	return d.save(tx, g)
}

// Runs reports whether a message in the goal's lane starts a turn. One that waits is woken so.
func (g Goal) Runs() bool { return g.State == Active || g.State == Waiting }

// After returns the goal as a turn leaves it, and what the next turn is told.
func (g Goal) After(f Finding, spent model.Usage) (next Goal, feedback string) {
	claim, result := g.Claim, ""
	g.Turns, g.Worked, g.Claim = g.Turns+1, g.Worked+claim.Took+f.Took, Claim{}
	switch {
	case g.Stage != Working:
		result = "Done with " + string(g.Stage) + "."
	case claim.Question != "" || claim.Blocked != "":
		result = "Not checked."
	case f.Failure != "":
		result = f.Failure
	case f.Verdict == nil:
		result = "The judge gave no verdict: " + f.Unjudged
	case f.Verdict.Done:
		result = "The judge confirms it: " + f.Verdict.Reason
	default:
		result = "The judge says that it is not done: " + f.Verdict.Reason
	}
	brief := message.Ends(result, 1200)
	line := fmt.Sprintf("Turn %d: %s\n%s", g.Turns, message.Clip(claim.Words, 600), brief)
	g.Log, g.Failure = append(g.Log[max(len(g.Log)+1-keptLog, 0):len(g.Log):len(g.Log)], line), brief
	if g.Stalled++; claim.Changed || f.Passed > g.Passed || g.Stage != Working {
		g.Stalled, g.Passed = 0, max(g.Passed, f.Passed)
	}
	if f.Unjudged != "" {
		g.Unjudged++
	} else if f.Verdict != nil {
		g.Unjudged = 0
	}

	switch {
	case f.Verdict != nil && f.Verdict.Done:
		g.State, g.Failure, g.Reason = Done, "", message.Clip(claim.Words, 3000)+"\n\n"+result
	case g.outOfBudget(spent):
		g.Stage = WrappingUp
	case claim.Blocked != "":
		g.State, g.Reason = Paused, claim.Blocked
	case claim.Question != "":
		g.State, g.Reason = Waiting, claim.Question
	case f.Pending:
		g.State, g.Reason, g.Stalled = Waiting, needsApproval, 0
	case g.Unjudged >= maxUnjudged:
		g.State, g.Reason = Paused, fmt.Sprintf("Its judge failed %d times running: %s", g.Unjudged, f.Unjudged)
	case g.Stalled >= maxStalled:
		g.State, g.Reason = Waiting, fmt.Sprintf("It has made no progress for %d turns. What should it try?\n\n%s", g.Stalled, g.Failure)
	case g.Stage == Researching:
		g.Stage = Planning
	default:
		g.Stage = Working
	}
	return g, result
}

// Foreseen returns the goal with the log that a finding will give it.
func (g Goal) Foreseen(f Finding) Goal {
	g, _ = g.After(f, model.Usage{})
	return g
}

// Conclude ends a turn, unless the person has stopped the goal meanwhile.
func (d *Desk) Conclude(tx *store.Tx, m message.Message, f Finding) error {
	before, err := Of(tx, m)
	spent, failure := spending.Total(tx, before.Lane())
	if err := errors.Join(err, failure); err != nil || before.State != Active {
		return err
	}
	if f.Of != before.Statement() {
		f = Finding{Failure: "The person changed the terms while this turn was checked.", Took: f.Took, Work: f.Work}
	}
	if err := works.Put(tx, store.Key(before.Person, before.ID), f.Work); err != nil {
		return err
	}
	g, feedback := before.After(f, spent)
	if g.State != Active && g.Reason != needsApproval || g.Stage == WrappingUp {
		err = d.halt(tx, g)
	} else if g.Stage != before.Stage {
		feedback, err = "", journal.StartNew(tx, g.Lane())
	}
	if g.State != Active {
		return errors.Join(err, d.announce(tx, g))
	}
	return errors.Join(err, d.save(tx, g), d.proceed(tx, g, feedback))
}

// WrapUp ends a goal whose budget is used up. The facts stand beside a model's words, which may be none.
func (d *Desk) WrapUp(tx *store.Tx, m message.Message, words, changed string) error {
	g, err := Of(tx, m)
	if err != nil || g.State != Active || g.Stage != WrappingUp {
		return err
	}
	g.State, g.Reason = Exhausted, fmt.Sprintf("Changed: %s.\n\nLast result: %s\n\n%s", cmp.Or(changed, "no file"), g.Failure, message.Clip(words, 3000))
	return d.announce(tx, g)
}

// Abandoned pauses the goal of a message that had to be set aside.
func (d *Desk) Abandoned(tx *store.Tx, m message.Message) error {
	g, err := Of(tx, m)
	if err != nil || m.Errand != g.Lane() || g.State != Active {
		return err
	}
	g.State, g.Reason = Paused, "Its turn kept failing; Chela's log has the cause."
	return d.announce(tx, g)
}

// announce saves a goal that has ceased to be active, and tells the person wherever they are.
func (d *Desk) announce(tx *store.Tx, g Goal) error {
	news, followers := g.news(), g.Followers
	g.dropPassingFollowers()
	return errors.Join(d.save(tx, g), journal.Tell(tx, inbox.LaneOf(g.Person), news.Text), d.Router.Announce(tx, g.Person, followers, news))
}
