// Package agent is the loop: hear, ask the model, run its calls, repeat. A call is in the journal
// before it starts and its result as it ends, so a run that a crash ended goes on from there, and
// repeats nothing.
package agent

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/chela-assistant/chela/agent/approvals"
	"github.com/chela-assistant/chela/agent/goals"
	"github.com/chela-assistant/chela/agent/guests"
	"github.com/chela-assistant/chela/agent/hooks"
	"github.com/chela-assistant/chela/agent/jobs"
	"github.com/chela-assistant/chela/agent/mcp"
	"github.com/chela-assistant/chela/agent/plugins"
	"github.com/chela-assistant/chela/agent/policy"
	"github.com/chela-assistant/chela/agent/routines"
	"github.com/chela-assistant/chela/agent/skills"
	"github.com/chela-assistant/chela/agent/spending"
	"github.com/chela-assistant/chela/agent/teams"
	"github.com/chela-assistant/chela/agent/tools"
	"github.com/chela-assistant/chela/container"
	"github.com/chela-assistant/chela/container/gateway"
	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/model"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/memory/catalog"
	"github.com/chela-assistant/chela/memory/index"
	"github.com/chela-assistant/chela/memory/notes"
	"github.com/chela-assistant/chela/memory/profile"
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
	Profiles    profile.Book
	Notes       notes.Notes
	Catalog     catalog.Catalog
	Index       *index.Index
	Books       spending.Books
	Home        config.Home
	Config      config.Config
	Downloaders map[string]Downloader // by gateway

	Policy      policy.Rules
	Approvals   *approvals.Desk
	Goals       *goals.Desk
	Guests      *guests.Desk
	Jobs        *jobs.Desk
	Routines    routines.Book
	Skills      *skills.Library
	Plugins     *plugins.Shelf
	Hooks       []hooks.Hook // of config.toml
	Teams       *teams.Desk
	MCP         *mcp.Servers
	Gateway     *gateway.Gateway
	Checkpoints *checkpoints.Store
	Keys        []string        // which no result may hold
	Life        context.Context // for work that belongs to no run

	acting atomic.Int32
	shifts sync.Map // by workspace
	looked sync.Map // by workspace: when next to look for changed files
}

// Acting reports whether any run has a call under way.
func (a *Agent) Acting() bool { return a.acting.Load() > 0 }

// Run answers a turn. If ctx ends first it leaves the turn unanswered, and the journal valid.
func (a *Agent) Run(ctx context.Context, turn *queue.Turn) error {
	work, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	r, err := a.open(turn)
	if err != nil {
		return err
	}
	defer r.close(ctx)
	r.allowed = time.Duration(a.Config.Limits.Minutes) * time.Minute
	r.clock = time.AfterFunc(r.allowed, func() { cancel(errOutOfTime) })
	defer r.clock.Stop()

	if turn.First.ForModel() || turn.First.Command == "compact" {
		if err := r.receive(ctx); err != nil {
			return err
		}
	}
	switch kind, _ := turn.First.Errand.Errand(); {
	case turn.First.Command == "compact":
		return r.compactOnCommand(ctx, work)
	case turn.First.Command == "undo":
		return r.undo(ctx)
	case turn.First.Command == "eval":
		return r.evalCommand(ctx)
	case turn.First.Command == "memory":
		return r.memoryCommand(ctx, work)
	case turn.First.Command == "skills" || turn.First.Command == "plugins":
		return r.extensionCommand(ctx, work)
	case kind == reflection:
		return r.reflectAtRest(ctx, work)
	case r.lane != r.lane.Root():
		return r.assist(ctx, work)
	case kind == goals.Kind:
		return r.pursue(ctx, work)
	case kind == jobs.Kind:
		return r.attend(ctx, work)
	}
	end, err := r.converse(ctx, work)
	if end.Basis = r.basis(); err != nil {
		return err
	} else if end.unheard {
		return r.answer(ctx, end.Answer)
	}
	return r.answer(ctx, end.Answer, r.session.Changes(), r.record(end, a.Config.Location), r.keep(end))
}

// converse is the loop.
func (r *run) converse(ctx, work context.Context) (ending, error) {
	for r.steps < r.Config.Limits.Steps {
		if err := r.listen(ctx, work); errors.Is(err, errNotTaken) {
			return ending{Answer: message.Failure("N" + err.Error()[1:] + "."), unheard: true, blocked: true}, nil
		} else if err != nil || ctx.Err() != nil {
			return ending{}, errors.Join(err, context.Cause(ctx))
		} else if !r.asked {
			return r.end(closingNote("The person was told."), message.Failure("")), nil
		}
		reply, err := r.ask(work)
		switch {
		case ctx.Err() != nil:
			return ending{}, context.Cause(ctx)
		case model.Is(err, model.Outage):
			if err := r.waitOut(ctx, err); err != nil {
				return ending{}, err
			}
			r.clock.Reset(r.allowed)
			continue
		case errors.Is(err, errOutOfTime):
			return r.giveUp(fmt.Sprintf("the run reached its %d-minute limit", max(r.allowed/time.Minute, 1))), nil
		case err != nil:
			return r.fail(err.Error(), !r.capped), nil
		case len(reply.Calls) == 0:
			if r.finishing = r.turn.First.Errand != ""; !r.finishing || r.awaited() == "" && !r.turn.Unheard() {
				if r.mayStop(work, reply) {
					return r.end(reply, message.Answer{Text: reply.Content}), nil
				}
				r.finishing = false
				continue
			}
			r.session.Append(reply) // an errand is not over until its subagents have reported
			r.session.Append(model.Message{Role: model.User, Content: "[Before you end: any further messages follow]"})
			r.steps++
			continue
		}
		if err := r.act(ctx, work, reply, nil); err != nil || ctx.Err() != nil {
			return ending{}, errors.Join(err, context.Cause(ctx))
		} else if r.decided != nil {
			return r.end(closingNote("Asked the person."), message.Answer{Text: reply.Content}), nil
		} else if r.halted != "" {
			return r.fail("A hook stopped the work: "+r.halted, true), nil
		} else if stuck := r.failures.stuck(); stuck != "" {
			return r.giveUp(stuck), nil
		}
	}
	return r.giveUp(fmt.Sprintf("the run reached its limit of %d steps", r.Config.Limits.Steps)), nil
}
