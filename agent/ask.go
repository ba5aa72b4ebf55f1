package agent

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/chela-assistant/chela/agent/goals"
	"github.com/chela-assistant/chela/agent/spending"
	"github.com/chela-assistant/chela/agent/teams"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/model"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/internal/trace"
)

const (
	maxShrinks   = 4 // after a server has called a request too long
	maxBroken    = 9 // failures in one run that the request itself may cause
	asideTimeout = 2 * time.Minute
	silenceSeen  = 7 * time.Second
	outageCheck  = 500 * time.Millisecond // a resting server is not asked; this is for new messages and /model
)

// ask gets the model's next message, making room for it first if need be.
func (r *run) ask(work context.Context) (model.Message, error) {
	r.stepUp()
	capped, err := store.Read(r.DB, func(tx *store.Tx) (string, error) {
		if err := r.chooseModel(tx); err != nil {
			return "", err
		}
		return r.exceeded(tx)
	})
	if err != nil || capped != "" {
		return model.Message{}, errors.Join(err, sentence(capped))
	}

	if outage := r.Model.Resting(r.modelName); outage != nil && !r.trying() {
		return model.Message{}, outage
	}

	silence := time.AfterFunc(silenceSeen, func() { r.show("The model has not answered yet. Your message is kept.") })
	defer silence.Stop()
	before, unsummarised := r.session, false
	for budget, shrinks := r.budget(), 0; ; shrinks++ {
		if r.crowded || r.session.Size() > budget {
			r.session = r.session.Clone()
			_, rough := r.compact(work, budget, r.crowded)
			r.crowded, unsummarised = false, unsummarised || rough
		}
		reply, err := r.complete(work, silence)
		switch {
		case r.trying() && work.Err() == nil && (err != nil || reply.Content == "" && reply.Calls == nil):
			r.failures.running++
			return r.ask(work)
		case model.Is(err, model.TooLong) && shrinks < maxShrinks:
			budget = max(r.session.Size()*3/4, leastBudget)
			continue
		case model.Is(err, model.TooLong), unsummarised && err != nil:
			r.session = before // nothing was gained, or a better summary can be had later
		}
		if r.broken >= maxBroken && err != nil {
			err = sentence("The model keeps failing on this request: ask again later, or for less at a time.")
		}
		return reply, err
	}
}

// left returns what the run may still spend, and whether a budget of its errand's is used up.
func (r *run) left(tx *store.Tx) (left spending.Cap, reached bool, err error) {
	left, reached, err = goals.Left(tx, r.turn.First)
	if left = left.Within(r.Books.RunCap().Less(r.spent)); r.lane == r.lane.Root() || r.judging || err != nil {
		return left, reached && !r.judging, err
	}
	share, used, err := teams.Left(tx, r.lane)
	return left.Within(share), reached || used, err
}

// exceeded says which cap stops the run, if one does.
func (r *run) exceeded(tx *store.Tx) (string, error) {
	if words, err := r.barred(tx); words != "" || err != nil {
		return words, err
	} else if words, err := r.Books.Exceeded(tx, r.spent); words != "" || err != nil || r.turn.First.Errand == "" {
		r.capped = r.Books.RunCap().Reached(r.spent)
		return words, err
	}
	_, reached, err := r.left(tx)
	if r.capped = reached; reached {
		return "I stopped because the budget is used up.", err
	}
	return "", err
}

// aside asks the light model something that the run can do without, and returns nothing if that fails.
func (r *run) aside(work context.Context, task, text string) string {
	work, cancel := context.WithTimeout(work, asideTimeout)
	defer cancel()
	if capped, _ := store.Read(r.DB, func(tx *store.Tx) (string, error) { return r.Books.Exceeded(tx, r.spent) }); capped != "" {
		return ""
	}
	reply, _ := r.Model.Complete(work, model.Request{Side: true, Observe: r.observe, Messages: []json.RawMessage{
		model.Message{Role: model.System, Content: task}.Encode(), model.Message{Role: model.User, Content: message.Ends(text, r.budget()/2)}.Encode(),
	}}, r.Config.Model.Light, r.modelName)
	return reply.Content
}

// complete calls the model. Pictures leave the session only once it has answered without them.
func (r *run) complete(work context.Context, silence *time.Timer) (model.Message, error) {
	request := model.Request{
		Messages: slices.Insert(r.session.Window(), 0, r.system()), Tools: r.tools.Definitions, Observe: r.observe, Side: r.judging || r.trying(), Effort: r.effort,
		Progress: func(sofar func() string) {
			silence.Stop()
			r.turn.Progress(sofar)
		},
	}
	reply, err := r.Model.Complete(work, request, r.modelName)
	if model.Is(err, model.Pictures) {
		for i, m := range request.Messages {
			request.Messages[i] = model.WithoutPictures(m)
		}
		if reply, err = r.Model.Complete(work, request, r.modelName); err == nil {
			r.session.Amend(model.Message.Blind)
			r.regret("The model refused the pictures, so I went on without seeing them.")
		}
	}
	if reply.Forgetful {
		r.session.Amend(model.Message.Plain)
	}
	if r.regret(reply.Caveat); err == nil {
		r.session.Notes.Density = min(max(float64(reply.Usage.Input*bytesPerToken)/float64(request.Weight()), 1), maxDensity)
	}
	return reply.Message, err
}

// observe enters an attempt in the trace and the books.
func (r *run) observe(attempt model.Attempt) {
	event := trace.Event{Stage: trace.Model, Took: attempt.Took, Detail: attempt.Model, Usage: attempt.Usage}
	if event.Failed = attempt.Err != nil; event.Failed {
		event.Detail += ": " + attempt.Err.Error()
	}
	if !r.waiting || !event.Failed { // a long outage is one line
		r.trace(r.turn.First.ID, event)
	}
	if attempt.Usage.Calls > 0 {
		r.spent = r.spent.Plus(attempt.Usage)
		spent := r.spent
		r.notes = append(r.notes, func(tx *store.Tx) error { return r.Books.Charge(tx, r.turn.First, attempt.Model, attempt.Usage, spent) })
	}
	if attempt.Usage.Dollars > 0 || r.turn.First.Errand != "" || r.guest() { // the day's cap, or a budget, must see it
		r.flush()
	}
	if attempt.Suspect {
		r.broken++
	}
	r.waiting = r.waiting && event.Failed
}

// waitOut tells of an outage, once for each message, and pauses without holding up other runs.
func (r *run) waitOut(ctx context.Context, outage error) error {
	r.waiting = true
	r.flush()
	r.show("")
	if untold := r.turn.TakenAfter(r.session.Notes.Told); len(untold) > 0 && r.lane == r.lane.Root() {
		r.session.Notes.Told = untold[len(untold)-1].ID
		notice := message.Failure(outage.Error() + " Your message is kept, and I will answer it when the model is back; /stop cancels it.")
		if r.title != "" {
			notice.Text = outage.Error() + " Work on " + r.title + " goes on when the model is back."
		}
		if err := r.commit(ctx, r.session.Changes(), func(tx *store.Tx) error { return r.turn.Tell(tx, untold, notice) }); err != nil {
			return err
		}
	} else if len(r.riding) > 0 { // charges, which the day's cap must see
		if err := r.commit(ctx); err != nil {
			return err
		}
	}
	return r.turn.Pause(ctx, outageCheck)
}

// sentence is an error that is fit to show in a chat as it is.
func sentence(text string) error {
	if text == "" {
		return nil
	}
	return &model.Failure{Sentence: text}
}
