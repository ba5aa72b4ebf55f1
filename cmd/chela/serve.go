package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/chela-assistant/chela/channels/web"
	"github.com/chela-assistant/chela/internal/background"
	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/redact"
	"github.com/chela-assistant/chela/internal/socket"
	"github.com/chela-assistant/chela/internal/store"
)

var (
	errShutdown = errors.New("the daemon was shut down")
	errBroken   = errors.New("the disk failed to sync the database: check the disk, then start Chela again")
)

// process is what outlasts a change of the settings.
type process struct {
	home    config.Home
	db      *store.DB
	socket  *net.UnixListener // which stays open, so that no terminal finds nobody there
	started time.Time
	hangUps chan os.Signal
	edits   edits
	page    *web.Server // whose browsers stay signed in
}

func newProcess(home config.Home) (p *process, err error) {
	p = &process{home: home, started: time.Now(), hangUps: make(chan os.Signal, 1)}
	if err := os.Chmod(string(home), 0o700); err != nil {
		return nil, fmt.Errorf("make the home private: %w", err)
	}
	if p.db, err = store.Open(home.Database()); errors.Is(err, store.ErrLocked) {
		return nil, fmt.Errorf("a daemon already runs in %s: see `chela status`, or set another CHELA_HOME", home)
	} else if err != nil {
		return nil, withRemedy(home, err)
	}
	return p, nil
}

func (p *process) close() {
	if p.page != nil {
		p.page.Close()
	}
	if p.socket != nil { // while the database's lock keeps out the next daemon's
		_, _ = os.Remove(p.home.Socket()), p.socket.Close()
	}
	_ = p.db.Close() // all is synced
}

func serve(ctx context.Context) error {
	home, err := config.FindHome()
	if err != nil {
		return err
	}
	seen := stamp(home)
	settings, err := config.Load(home)
	if err != nil {
		return err
	}
	logWithout(home, settings.Keys())
	p, err := newProcess(home)
	if err != nil {
		return err
	}
	defer p.close()
	p.edits.seen = seen

	ctx, stop := context.WithCancelCause(ctx)
	defer stop(errShutdown)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	signal.Notify(p.hangUps, syscall.SIGHUP)
	go func() {
		select {
		case received := <-signals:
			slog.Info("shutting down", "signal", received)
			signal.Stop(signals) // a second one ends the process at once, which loses nothing
			stop(errShutdown)
		case <-p.db.Broken():
			stop(errBroken)
		}
	}()
	if err := p.run(ctx, settings); !errors.Is(err, errShutdown) {
		return err
	}
	return nil
}

// run wires the parts anew for each change of the settings. Work goes on from the database, as after any stop.
func (p *process) run(ctx context.Context, settings config.Config) error {
	var worked *config.Config
	for {
		err := wire(ctx, p, settings)
		switch next, changed := errors.AsType[*reload](err); {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case changed:
			logWithout(p.home, append(settings.Keys(), next.settings.Keys()...))
			worked, settings = new(settings), next.settings
		case worked == nil:
			return err
		default:
			p.edits.refuse(err)
			worked, settings = nil, *worked
		}
	}
}

// listener returns one of the process's socket that can be closed without closing that.
func (p *process) listener() (_ net.Listener, err error) {
	if p.socket == nil { // not before, since a socket tells clients that the daemon has started
		if p.socket, err = socket.Listen(p.home.Socket()); err != nil {
			return nil, fmt.Errorf("listen on %s: %w", p.home.Socket(), err)
		}
	}
	file, err := p.socket.File()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return net.FileListener(file)
}

func logWithout(home config.Home, keys []string) {
	slog.SetDefault(slog.New(slog.NewTextHandler(redact.Writer{To: background.Log(home), Secrets: keys}, nil)))
}
