// Package agent is the loop: hear, ask the model, run its calls, repeat. A call is in the journal
// before it starts and its result as it ends, so a run that a crash ended goes on from there, and
// repeats nothing.
package agent

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/chela-assistant/chela/agent/approvals"
	"github.com/chela-assistant/chela/agent/policy"
	"github.com/chela-assistant/chela/agent/spending"
	"github.com/chela-assistant/chela/agent/tools"
	"github.com/chela-assistant/chela/container"
	"github.com/chela-assistant/chela/container/gateway"
	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/model"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/memory/rules"
	"github.com/chela-assistant/chela/queue"
	"github.com/chela-assistant/chela/workspace/checkpoints"
)

// Agent answers turns.
type Agent struct {
	DB          *store.DB
	Model       *model.Client
	Sandboxes   *container.Pool
	Tools       *tools.Set
	Rules       rules.Rules
	Books       spending.Books
	Home        config.Home
	Config      config.Config
	Downloaders map[string]Downloader // by gateway

	Policy      policy.Rules
	Approvals   *approvals.Desk
	Gateway     *gateway.Gateway
	Checkpoints *checkpoints.Store
	Keys        []string        // which no result may hold
	Life        context.Context // for work that belongs to no run

	changing sync.Map // the IDs of the runs that have a checkpoint open
}

// Run answers a turn. If ctx ends first it leaves the turn unanswered, and the journal valid.
func (a *Agent) Run(ctx context.Context, turn *queue.Turn) error {
	limits := a.Config.Limits
	allowed, outOfTime := time.Duration(limits.Minutes)*time.Minute, fmt.Errorf("the run reached its %d-minute limit", limits.Minutes)
	work, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	clock := time.AfterFunc(allowed, func() { cancel(outOfTime) })
	defer clock.Stop()
	r, err := a.open(turn)
	if err != nil {
		return err
	}
	defer r.close(ctx)
	switch turn.First.Command {
	case "compact":
		return r.compactOnCommand(ctx, work)
	case "undo":
		return r.undo(ctx)
	}

	for r.steps < limits.Steps {
		if err := r.hear(ctx, work); errors.Is(err, errNotTaken) {
			return r.refuse(ctx, err)
		} else if err != nil || ctx.Err() != nil {
			return errors.Join(err, context.Cause(ctx))
		} else if !r.asked {
			return r.finish(ctx, closingNote("The person was told."), message.Failure(""))
		}
		reply, err := r.ask(work)
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case model.Is(err, model.Outage):
			if err := r.waitOut(ctx, err); err != nil {
				return err
			}
			clock.Reset(allowed)
			continue
		case errors.Is(err, outOfTime):
			return r.giveUp(ctx, outOfTime.Error())
		case err != nil:
			return r.fail(ctx, err.Error())
		case len(reply.Calls) == 0:
			return r.finish(ctx, reply, message.Answer{Text: reply.Content})
		}
		if err := r.act(ctx, work, reply, nil); err != nil || ctx.Err() != nil {
			return errors.Join(err, context.Cause(ctx))
		}
		if stuck := r.failures.stuck(); stuck != "" {
			return r.giveUp(ctx, stuck)
		}
	}
	return r.giveUp(ctx, fmt.Sprintf("the run reached its limit of %d steps", limits.Steps))
}
