package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chela-assistant/chela/agent/web"
	"github.com/chela-assistant/chela/container/gateway"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/model"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/internal/trace"
	"github.com/chela-assistant/chela/queue"
)

var errNotTaken = errors.New("not taken")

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
	waiting  bool // for an outage to end
	broken   int  // answers that broke off
	crowded  bool // the model has asked for a compaction

	pass         *gateway.Pass // from its first call on
	browsing     browsing
	checkpointed bool
	unprotected  bool // its checkpoint failed
	undoing      message.ID
	barren       map[string]bool // folders with nothing to tell of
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
			r.asked = true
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
		r.take(work, m)
		moved := r.move(work, m)
		news, unreadable := r.news(work)
		if unreadable != nil && !r.asked {
			return fmt.Errorf("%w: %w", errNotTaken, unreadable)
		} else if room < 0 {
			return fmt.Errorf("%w: that message is too long for the model: it has %d KB, and model.context_window leaves room for %d. Send it as a file",
				errNotTaken, size/1000, limit/1000)
		}
		entry, usable := r.read(work, m, &room, moved+news)
		r.session.Hear(m, entry)
		if m.Key != "" { // else the words are Chela's, and may quote the model's
			r.browsing.see(web.Links(m.Text + "\n" + m.Forwarded))
			r.noteLinks()
		}
		if !r.session.Notes.Tainted && bringsOutsideText(m) {
			r.session.Notes.Tainted = true
			r.tighten()
		}
		r.asked, r.failures = r.asked || usable, failures{}
	}
	if len(arrived) == 0 && r.rulesChanged() { // a rule holds from the next step on
		if news, _ := r.news(work); news != "" {
			r.session.Append(model.Message{Role: model.User, Content: "[Go on]" + news})
		}
	}
	return err
}

// close ends the run's rights, and saves what one that was stopped had done and spent.
func (r *run) close(ctx context.Context) {
	if r.pass != nil {
		r.pass.Close()
	}
	r.closeCheckpoint(ctx)
	r.flush()
	if r.saving.Wait(); len(r.riding) > 0 {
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

// finish ends the run, marks its messages done and fills the outbox, in one transaction.
func (r *run) finish(ctx context.Context, last model.Message, answer message.Answer) error {
	r.session.Append(last)
	return r.answer(ctx, answer, r.session.Changes())
}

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

func (r *run) fail(ctx context.Context, explanation string) error {
	return r.finish(ctx, closingNote(explanation), message.Failure(explanation))
}

// refuse ends the run with nothing entered in the conversation.
func (r *run) refuse(ctx context.Context, reason error) error {
	return r.answer(ctx, message.Failure("N"+reason.Error()[1:]+"."))
}

func (r *run) giveUp(ctx context.Context, reason string) error {
	return r.fail(ctx, "I stopped because "+reason+". The work so far is kept: tell me to go on, or what to change.")
}

// closingNote ends a turn in the journal where the model's answer would have.
func closingNote(text string) model.Message {
	return model.Message{Role: model.Assistant, Content: "[" + text + "]"}
}
