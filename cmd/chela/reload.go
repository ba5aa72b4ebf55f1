package main

import (
	"fmt"
	"log/slog"
	"os"
	"reflect"
	"sync"
	"time"

	"github.com/chela-assistant/chela/internal/config"
)

const (
	editSettles = 300 * time.Millisecond // an editor may write in several steps
	editWaits   = 10 * time.Minute       // for calls to end
)

// reload is the cause with which the parts end, to be wired again.
type reload struct{ settings config.Config }

func (*reload) Error() string { return "the settings changed" }

// edits follows config.toml and .env.
type edits struct {
	seen    stamps
	pending *reload
	since   time.Time

	mu      sync.Mutex
	problem error
	untold  bool
}

type stamps [2]struct {
	changed time.Time
	size    int64
}

func stamp(home config.Home) (now stamps) {
	for i, path := range []string{home.Config(), home.Env()} {
		if info, err := os.Stat(path); err == nil {
			now[i].changed, now[i].size = info.ModTime(), info.Size()
		}
	}
	return now
}

// due returns the settings to change to, once no call is under way. Forced, it neither waits nor asks for a change.
func (e *edits) due(home config.Home, running config.Config, forced, busy bool) (next *reload) {
	now := stamp(home)
	if settled := min(time.Since(now[0].changed).Abs(), time.Since(now[1].changed).Abs()) > editSettles; forced || now != e.seen && settled {
		settings, err := loadVetted(home)
		if e.seen, e.pending, e.since = now, nil, time.Now(); err == nil && (forced || !sameSettings(running, settings)) {
			e.pending = &reload{settings}
			slog.Info("the settings changed", "waiting_for_calls", busy && !forced)
		}
		e.refuse(err)
	}
	if forced || !busy || time.Since(e.since) > editWaits {
		next, e.pending = e.pending, nil
	}
	return next
}

func sameSettings(a, b config.Config) bool {
	a.Location, b.Location = nil, nil // Timezone names it
	return reflect.DeepEqual(a, b)
}

// refuse records why the files are not in force; with nil, that nothing is wrong with them.
func (e *edits) refuse(cause error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.problem, e.untold = nil, cause != nil; cause != nil {
		e.problem = fmt.Errorf("the earlier settings stay in force: %w", cause)
		slog.Error("an edit was refused", "error", e.problem)
	}
}

func (e *edits) trouble() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.problem
}
