package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chela-assistant/chela/agent/goals"
	"github.com/chela-assistant/chela/agent/routines"
	"github.com/chela-assistant/chela/agent/web"
	"github.com/chela-assistant/chela/container/gateway"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/model"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/internal/trace"
	"github.com/chela-assistant/chela/queue"
	"github.com/chela-assistant/chela/router"
)

var (
	errNotTaken  = errors.New("not taken")
	errOutOfTime = errors.New("the run reached its time limit")
)

// run is one turn being answered.
type run struct {
	*conversation
	records
	turn *queue.Turn

	asked    bool     // the turn has something that the model can answer
	regrets  []string // sentences about what went less than well, to go before the answer
	steps    int
	failures failures
	spent    model.Usage
	waiting  bool   // for an outage to end
	broken   int    // answers that broke off
	crowded  bool   // the model has asked for a compaction
	blocks   int    // answers that a hook held back
	halted   string // why a hook ended it

	allowed   time.Duration
	clock     *time.Timer
	effort    string
	admitted  bool           // within a collaborator's rate
	timed     bool           // by a budget, so that waiting counts too
	capped    bool           // by a cap of its own
	opening   string         // goes with the first message
	judging   bool           // it hears nothing, and asks nobody
	decided   *goals.Verdict // by a call that ends it
	finishing bool           // it waits for background subagents too
	expecting time.Time      // until when it waits for a teammate

	pass        *gateway.Pass // from its first call on
	browsing    browsing
	scripts     scripts
	mark        *mark // from its first call that can write
	unprotected bool  // its checkpoint failed
	trail       routines.Trail
	exposed     bool // this very run has read outside text
	label       string
	undoing     message.ID
	barren      map[string]bool // folders with nothing to tell of
}

func (a *Agent) open(turn *queue.Turn) (*run, error) {
	c, err := store.Read(a.DB, func(tx *store.Tx) (*conversation, error) { return a.conversationOf(tx, turn.Person, turn.First) })
	return &run{conversation: c, turn: turn, records: records{db: a.DB, flushed: time.Now()}, barren: map[string]bool{}}, err
}

// hear joins the messages that have arrived, as many as leave room to work. They are saved with
// the model's reply: until then the inbox holds them, so the first call waits for no commit.
func (r *run) hear(ctx, work context.Context) error {
	if work.Err() != nil {
		return nil // the model would not see them; they get a run of their own
	}
	arrived, err := r.turn.Arrived(work)
	limit := r.budget() * 3 / 4
	room := limit
	for _, m := range arrived {
		if r.session.Heard(m.ID) {
			r.take(work, m)
			r.asked, r.exposed = true, true
			if r.steps == 0 {
				r.trail.Unfit = "a restart interrupted it"
			}
			continue
		}
		if m.Approval != 0 {
			r.take(work, m)
			if err := r.runApproved(ctx, work, m); err != nil || work.Err() != nil {
				return err
			}
			continue
		}
		size := len(m.Text) + len(m.Forwarded)
		if room -= size; r.turn.Taken() > 0 && (room < 0 || r.movesAway(m)) {
			break
		}
		added, refusal := r.onMessage(work, m)
		if refusal != "" && r.turn.Taken() > 0 {
			break
		} else if r.take(work, m); refusal != "" {
			return fmt.Errorf("%w: %s", errNotTaken, refusal)
		}
		moved := r.move(work, m)
		news, unreadable := r.news(work)
		if unreadable != nil && !r.asked {
			return fmt.Errorf("%w: %w", errNotTaken, unreadable)
		} else if room < 0 {
			return fmt.Errorf("%w: that message is too long for the model: it has %d KB, and model.context_window leaves room for %d. Send it as a file",
				errNotTaken, size/1000, limit/1000)
		}
		told := r.told(m)
		entry, usable := r.read(work, m, &room, r.invoked(m)+added+moved+told+r.route(m)+news)
		r.session.Hear(m, entry)
		if m.Key != "" { // else the words are Chela's, and may quote the model's
			r.browsing.see(web.Links(m.Text + "\n" + m.Forwarded))
			r.noteLinks()
		}
		if m.Errand == "" && m.From == "" {
			r.trail.Task = message.Clip(strings.TrimSpace(r.trail.Task+"\n"+m.Text), 8000)
		}
		if r.exposed = r.exposed || bringsOutsideText(m); bringsOutsideText(m) || told != "" || r.session.Notes.Tainted {
			r.taint()
		}
		r.asked, r.failures = r.asked || usable, failures{latest: r.failures.latest}
	}
	if len(arrived) == 0 && r.rulesChanged() { // a rule holds from the next step on
		if news, _ := r.news(work); news != "" {
			r.session.Append(model.Message{Role: model.User, Content: "[Go on]" + news})
		}
	}
	return err
}

// told returns what goals and jobs have told the person since their last message, or what a fresh window starts from.
func (r *run) told(m message.Message) (text string) {
	if text, r.opening = r.opening, ""; m.Key == "" {
		return text
	}
	news, _ := store.Read(r.DB, r.session.News) // then it comes with the next
	if aside, _ := store.Read(r.DB, func(tx *store.Tx) (n int, _ error) {
		if news != nil && m.Chat.Gateway == r.Approvals.Passing {
			n, _ = router.CountAside(tx, r.person.Name)
		}
		return n, nil
	}); aside > 0 {
		r.regret("Results came while no chat was open; /aside shows them.")
	}
	for _, item := range news {
		text += "\n\n[Before this message, the person was told]" + quote(item)
	}
	return text
}

// close ends the run's rights, and saves what one that was stopped had done and spent.
func (r *run) close(ctx context.Context) {
	if r.pass != nil {
		r.pass.Close()
	}
	r.closeCheckpoint(ctx)
	r.flush()
	if r.catchUp() == nil && len(r.riding) > 0 {
		_ = r.commit(ctx)
	}
}

func (r *run) take(work context.Context, m message.Message) {
	r.turn.Take(work, m)
	if first := r.turn.First.ID; m.ID == first {
		r.trace(m.ID, trace.Event{Stage: trace.Started})
	} else {
		r.trace(m.ID, trace.Event{Stage: trace.Joined, Detail: fmt.Sprint("the run of message ", first)})
	}
}

func (r *run) show(progress string) { r.turn.Progress(func() string { return progress }) }

func (r *run) regret(sentence string) {
	if sentence != "" && !slices.Contains(r.regrets, sentence) {
		r.regrets = append(r.regrets, sentence)
	}
}

// ending is how the loop ended.
type ending struct {
	message.Answer
	unheard bool // the last message was refused, and is not in the session
	blocked bool // another run would fare no better
}

func (r *run) end(last model.Message, answer message.Answer) ending {
	r.session.Append(last)
	return ending{Answer: answer}
}

// answer marks the run's messages done and fills the outbox, in one transaction.
func (r *run) answer(ctx context.Context, answer message.Answer, changes ...func(*store.Tx) error) error {
	if r.pass != nil {
		r.pass.Close()
	}
	r.closeCheckpoint(ctx)
	r.flush()
	if len(r.regrets) > 0 {
		answer.Text = strings.TrimSpace(strings.Join(r.regrets, "\n") + "\n\n" + answer.Text)
	}
	return r.commit(ctx, append(changes, func(tx *store.Tx) error { return r.turn.Finish(tx, answer) })...)
}

func (r *run) fail(explanation string, blocked bool) ending {
	r.session.Append(closingNote(explanation))
	return ending{Answer: message.Failure(explanation), blocked: blocked}
}

func (r *run) giveUp(reason string) ending {
	return r.fail("I stopped because "+reason+". The work so far is kept: tell me to go on, or what to change.", false)
}

// closingNote ends a turn in the journal where the model's answer would have.
func closingNote(text string) model.Message {
	return model.Message{Role: model.Assistant, Content: "[" + text + "]"}
}
