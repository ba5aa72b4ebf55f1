package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/redact"
	"github.com/chela-assistant/chela/internal/store"
)

var (
	errShutdown = errors.New("the daemon was shut down")
	errBroken   = errors.New("the disk failed to sync the database: check the disk, then start Chela again")
)

func serve(ctx context.Context) error {
	home, err := config.FindHome()
	if err != nil {
		return err
	}
	settings, err := config.Load(home)
	if err != nil {
		return err
	}
	slog.SetDefault(slog.New(slog.NewTextHandler(redact.Writer{To: os.Stderr, Secrets: settings.Keys()}, nil)))
	if err := os.Chmod(string(home), 0o700); err != nil {
		return fmt.Errorf("make the home private: %w", err)
	}
	db, err := store.Open(home.Database())
	if errors.Is(err, store.ErrLocked) {
		return fmt.Errorf("a daemon already runs in %s: see `chela status`, or set another CHELA_HOME", home)
	} else if err != nil {
		return err
	}
	defer db.Close()

	ctx, stop := context.WithCancelCause(ctx)
	defer stop(errShutdown)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		select {
		case received := <-signals:
			slog.Info("shutting down", "signal", received)
			signal.Stop(signals) // a second one ends the process at once, which loses nothing
			stop(errShutdown)
		case <-db.Broken():
			stop(errBroken)
		}
	}()
	if err := wire(ctx, home, settings, db); !errors.Is(err, errShutdown) {
		return err
	}
	return nil
}
