package main

import (
	"context"
	"errors"
	"log/slog"
	"runtime/debug"
	"slices"
	"time"

	"github.com/chela-assistant/chela/agent"
	"github.com/chela-assistant/chela/channels"
	"github.com/chela-assistant/chela/internal/backup"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/people"
	"github.com/chela-assistant/chela/internal/redact"
	"github.com/chela-assistant/chela/internal/service"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/router"
)

const (
	watchEvery = time.Second
	restTicks  = 2
	deadAfter  = 2 * time.Minute // of failures that may pass
)

// watch looks after the daemon itself: its settings, its gateways, its disk and the service manager's watchdog.
type watch struct {
	*process
	assistant *agent.Agent
	outbox    *router.Router
	gateways  gateways
	owner     string
	rewire    context.CancelCauseFunc

	committed, quiet int                  // the latest commit, and the ticks since
	down             map[string]time.Time // since when; zero once the owner has been told
}

func (w *watch) keep(ctx context.Context) {
	w.down = map[string]time.Time{}
	service.Notify("READY=1")
	for ticks, n := time.Tick(watchEvery), 0; ; n++ {
		forced := false
		select {
		case <-ctx.Done():
			return
		case <-w.hangUps:
			forced = true
		case <-ticks:
		}
		if next := w.edits.due(w.home, w.assistant.Config, forced, w.assistant.Acting()); next != nil {
			w.rewire(next)
			return
		} else if w.edits.untold && w.tell("I could not use your edit, and "+w.edits.trouble().Error()+".") == nil {
			w.edits.untold = false
		}
		for name := range w.gateways {
			w.follow(name)
		}
		if errors.Is(w.db.Problem(), store.ErrDisk) {
			if _, full := backup.Free(string(w.home)); full == nil {
				_ = w.db.Update(func(*store.Tx) error { return nil }) // else an idle daemon would go on reporting the refusal
			}
		}
		w.rest()
		if n%10 == 0 && service.Watched() && w.db.Takes() {
			service.Notify("WATCHDOG=1")
		}
	}
}

// rest frees the garbage of work that is over. The runtime would keep it for minutes.
func (w *watch) rest() {
	if last := w.db.LastCommit(); last != w.committed {
		w.committed, w.quiet = last, 0
	} else if w.quiet++; w.quiet == restTicks {
		debug.FreeOSMemory()
	}
}

// follow tells of a gateway's death and of its return, once each.
func (w *watch) follow(name string) {
	state, problem := w.gateways[name].Health()
	since, known := w.down[name]
	_, incurable := errors.AsType[*channels.Fault](problem)
	switch {
	case state == channels.Connected:
		if delete(w.down, name); known && since.IsZero() {
			_ = w.tell(name + " works again.")
		}
	case !known:
		w.down[name] = time.Now()
	case !since.IsZero() && (incurable || time.Since(since) > deadAfter):
		if problem == nil {
			problem = errors.New("it does not answer; check the network")
		}
		if w.tell("I cannot hear you on "+name+": "+problem.Error()+".") == nil {
			w.down[name] = time.Time{}
		}
	}
}

// tell writes to the owner where they last spoke, among the gateways that work.
func (w *watch) tell(text string) error {
	notice := message.Answer{Text: redact.String(text, w.assistant.Keys...)}
	err := w.db.Update(func(tx *store.Tx) error {
		places, err := people.Places(tx, w.owner)
		i := slices.IndexFunc(places, func(chat message.Chat) bool {
			gateway, ok := w.gateways[chat.Gateway]
			if !ok {
				return false
			}
			state, _ := gateway.Health()
			return state == channels.Connected
		})
		to := message.Message{Person: w.owner}
		if i >= 0 {
			to.Chat = places[i]
		}
		return errors.Join(err, w.outbox.Tell(tx, []message.Message{to}, notice))
	})
	if err != nil {
		slog.Debug("the owner is not told yet", "error", err)
	}
	return err
}
