package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/chela-assistant/chela/agent/tools"
	"github.com/chela-assistant/chela/container/executor"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/model"
	"github.com/chela-assistant/chela/internal/people"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/memory/journal"
	"github.com/chela-assistant/chela/queue"
	"github.com/chela-assistant/chela/workspace"
)

// A token is about three bytes of Chinese or four of English.
const bytesPerToken = 3

var errTooLong = errors.New("that message is too long for the model")

// run is one turn being answered.
type run struct {
	*Agent
	turn      *queue.Turn
	session   *journal.Session
	tools     *tools.Set
	system    json.RawMessage
	workspace workspace.Dir

	asked    bool     // the turn has something that the model can answer
	regrets  []string // sentences about what could not be used, to go before the answer
	steps    int
	failures failures

	saving  sync.WaitGroup
	saveErr error
}

func (a *Agent) open(turn *queue.Turn) (r *run, err error) {
	r = &run{Agent: a, turn: turn, tools: a.Tools, system: systemPrompt(turn.Person, turn.First.Group)}
	r.workspace = workspace.Dir(filepath.Join(a.Home.Workspaces(), turn.First.Workspace()))
	if turn.Person.Role == people.Collaborator {
		r.tools = &tools.Set{}
	}
	r.session, err = store.Read(a.DB, func(tx *store.Tx) (*journal.Session, error) { return journal.Open(tx, turn.First.Lane) })
	return r, err
}

// hear joins the messages that have arrived, as many as leave room to work. They are saved with
// the model's reply: until then the inbox holds them, so the first call waits for no commit.
func (r *run) hear(work context.Context) error {
	if work.Err() != nil {
		return nil // the model would not see them; they get a run of their own
	}
	arrived, err := r.turn.Arrived(work)
	limit := r.budget() * 3 / 4
	room := limit
	for _, m := range arrived {
		if r.session.Heard(m.ID) {
			r.turn.Take(work, m)
			r.asked = true
			continue
		}
		size := len(m.Text) + len(m.Forwarded)
		if room -= size; room < 0 && r.turn.Taken() > 0 {
			break
		}
		if r.turn.Take(work, m); room < 0 {
			return fmt.Errorf("%w: it has %d KB, and model.context_window leaves room for %d. Send it as a file", errTooLong, size/1000, limit/1000)
		}
		entry, usable := r.read(work, m, &room)
		r.session.Hear(m.ID, entry)
		r.asked, r.failures = r.asked || usable, failures{}
	}
	return err
}

// ask calls the model. Pictures leave the session only once it has answered without them.
func (r *run) ask(work context.Context) (model.Message, error) {
	request := model.Request{Messages: slices.Insert(r.session.Window(r.budget()), 0, r.system), Tools: r.tools.Definitions, Progress: r.turn.Progress}
	reply, err := r.Model.Complete(work, request)
	if !errors.Is(err, model.ErrPictures) {
		return reply, err
	}
	for i, m := range request.Messages {
		request.Messages[i] = model.WithoutPictures(m)
	}
	if reply, err = r.Model.Complete(work, request); err == nil {
		r.session.DropPictures()
		r.regrets = append(r.regrets, "The model refused the pictures, so I went on without seeing them.")
	}
	return reply, err
}

// budget is the bytes that history may take. A quarter of the window is left for the answer.
func (r *run) budget() int {
	return r.Config.Model.ContextWindow*bytesPerToken*3/4 - len(r.system) - len(r.tools.Definitions)
}

// act journals the reply, runs its calls until work ends, and journals each result.
func (r *run) act(ctx, work context.Context, reply model.Message) error {
	r.session.Append(reply)
	if err := r.commit(ctx, r.session.Changes()); err != nil {
		return err
	}
	r.steps++
	r.turn.Progress(fmt.Sprintf("Step %d: %s", r.steps, tools.Describe(reply.Calls[0])), true)
	results := make([]tools.Result, len(reply.Calls))
	for i, result := range r.tools.Run(work, r, reply.Calls) {
		results[i] = result
		r.session.Resolve(i, result.Text)
		r.commitLater(ctx, r.session.Changes())
	}
	r.failures.note(reply.Calls, results)
	return nil
}

// Sandbox is part of tools.Env.
func (r *run) Sandbox(ctx context.Context, request executor.Request) (tools.Result, error) {
	return r.Sandboxes.Do(ctx, r.turn.First.Workspace(), request)
}

// SendFile is part of tools.Env.
func (r *run) SendFile(ctx context.Context, path string) error {
	file, err := r.workspace.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return r.turn.SendFile(ctx, file)
}

// finish ends the run, marks its messages done and fills the outbox, in one transaction.
func (r *run) finish(ctx context.Context, last model.Message, answer message.Answer) error {
	r.session.Append(last)
	save := r.session.Changes()
	return r.commit(ctx, func(tx *store.Tx) error { return errors.Join(save(tx), r.answer(tx, answer)) })
}

func (r *run) answer(tx *store.Tx, answer message.Answer) error {
	if len(r.regrets) > 0 {
		answer.Text = strings.TrimSpace(strings.Join(r.regrets, "\n") + "\n\n" + answer.Text)
	}
	return r.turn.Finish(tx, answer)
}

func (r *run) commit(ctx context.Context, change func(*store.Tx) error) error {
	if r.saving.Wait(); r.saveErr != nil {
		return r.saveErr
	}
	return r.DB.Persist(ctx, change)
}

// commitLater lets a result reach the disk while the model reads it. Nothing rests on it until the
// next commit, which waits: a crash before then leaves the outcome unknown, as one during the call does.
func (r *run) commitLater(ctx context.Context, change func(*store.Tx) error) {
	if r.saving.Wait(); r.saveErr == nil {
		r.saving.Go(func() { r.saveErr = r.DB.Persist(ctx, change) })
	}
}

func (r *run) fail(ctx context.Context, explanation string) error {
	return r.finish(ctx, closingNote(explanation), message.Failure(explanation))
}

// refuse ends the run with nothing entered in the conversation.
func (r *run) refuse(ctx context.Context, reason string) error {
	return r.commit(ctx, func(tx *store.Tx) error { return r.answer(tx, message.Failure(reason)) })
}

func (r *run) giveUp(ctx context.Context, reason string) error {
	return r.fail(ctx, "I stopped because "+reason+". The work so far is kept: tell me to go on, or what to change.")
}
