package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/chela-assistant/chela/agent/teams"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/store"
)

const expectFor = time.Minute

// assist is a subagent's run. Its answer goes to its parent.
func (r *run) assist(ctx, work context.Context) error {
	member, err := store.Read(r.DB, func(tx *store.Tx) (teams.Member, error) { return teams.Of(tx, r.lane) })
	if err != nil || member.Name == "" {
		return errors.Join(err, r.skip(ctx, work))
	}
	r.title, r.duty, r.light, r.tools = "subagent "+member.Name, member.Duty(), member.Light, r.tools.Only(member.Tools)
	if member.ReadOnly {
		r.sandbox += message.ReadOnly
	}
	end, err := r.converse(ctx, work)
	if err != nil {
		return err
	}
	return r.answer(ctx, end.Answer, r.session.Changes(), func(tx *store.Tx) error { return r.Teams.Report(tx, r.lane, end.Text) })
}

// skip ends a message whose errand has been stopped.
func (r *run) skip(ctx, work context.Context) error {
	r.take(work, r.turn.First)
	return r.answer(ctx, message.Answer{})
}

// awaited returns what the run should wait for before it asks the model again, in words, or nothing.
func (r *run) awaited() string {
	words, _ := store.Read(r.DB, func(tx *store.Tx) (string, error) {
		if n, err := teams.Working(tx, r.lane, r.finishing); n > 0 || err != nil {
			return fmt.Sprintf("Waiting for subagents (%d)", n), err
		} else if time.Now().Before(r.expecting) && teams.OthersWork(tx, r.lane) {
			return "Waiting for a teammate", nil
		}
		return "", nil
	})
	return words
}

// listen hears what has arrived. While subagents work it waits for their reports, unless anybody else speaks.
func (r *run) listen(ctx, work context.Context) error {
	for {
		awaited, before := r.awaited(), r.session.LastHeard() // in this order, or a last report could fall between
		if err := r.hear(ctx, work); err != nil {
			return err
		}
		news := r.turn.TakenAfter(before)
		if len(news) > 0 && time.Now().Before(r.expecting) || slices.ContainsFunc(news, func(m message.Message) bool { return !m.Report }) || awaited == "" || work.Err() != nil || r.turn.Held() {
			r.expecting, r.finishing = time.Time{}, false
			return nil
		}
		r.show(awaited)
		if err := r.turn.Await(ctx, min(expectFor, r.allowed)/4); err != nil {
			return err
		} else if !r.timed {
			r.clock.Reset(r.allowed)
		}
	}
}

// Expect has the run wait for a teammate's message.
func (r *run) Expect() { r.expecting = time.Now().Add(expectFor) }
