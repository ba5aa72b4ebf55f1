package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/chela-assistant/chela/channels/terminal"
	"github.com/chela-assistant/chela/internal/background"
	"github.com/chela-assistant/chela/internal/backoff"
	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/service"
)

const statusTimeout = 10 * time.Second

var errHung = errors.New("the daemon runs but does not answer")

func serviceCommand() *cobra.Command {
	group := &cobra.Command{Use: "service", Short: "Keep the daemon running with systemd or launchd", Args: cobra.NoArgs, RunE: func(c *cobra.Command, _ []string) error { return c.Help() }}
	add := func(name, summary string, do func(context.Context, config.Home, service.Manager) error) {
		group.AddCommand(&cobra.Command{Use: name, Short: summary, Args: cobra.NoArgs, RunE: func(c *cobra.Command, _ []string) error {
			home, err := config.FindHome()
			binary, failure := os.Executable()
			if err := errors.Join(err, failure); err != nil {
				return err
			}
			manager, err := service.For(binary, string(home))
			if err != nil {
				return err
			}
			return do(c.Context(), home, manager)
		}})
	}
	add("install", "Start the daemon now, at each boot and after any failure", installService)
	add("uninstall", "Stop the service and remove it; the home stays", func(ctx context.Context, _ config.Home, m service.Manager) error { return m.Remove(ctx) })
	add("stop", "Stop this home's daemon, however it was started", func(ctx context.Context, home config.Home, _ service.Manager) error { return stopDaemon(ctx, home) })
	add("show", "Print the file that install would write", func(_ context.Context, _ config.Home, m service.Manager) error {
		fmt.Print(m.Text)
		return nil
	})
	return group
}

func installService(ctx context.Context, home config.Home, m service.Manager) error {
	if _, err := loadVetted(home); err != nil {
		return err
	} else if _, err := config.LoadWith(home, func(string) string { return "" }); err != nil {
		return fmt.Errorf("a service does not have your shell's variables, so they must be in %s. %w", home.Env(), err)
	} else if binary, _ := os.Executable(); strings.Contains(binary, "/go-build") {
		return errors.New("this binary is a temporary one of `go run`: build it with `go build`, and install from that")
	} else if err := errors.Join(stopDaemon(ctx, home), m.Install(ctx)); err != nil {
		return fmt.Errorf("%w\nThe log may say more: %s", err, m.Logs)
	}
	fmt.Printf("Chela runs as a service, from %s. To read its log: %s\n", m.File, m.Logs)
	if m.Linger != nil && service.Run(ctx, m.Linger) != nil {
		fmt.Println("It stops when you sign out. To keep it running: sudo", strings.Join(m.Linger, " "))
	}
	return nil
}

// askStatus returns the running daemon's, or terminal.ErrNoDaemon.
func askStatus(ctx context.Context, home config.Home) (whole installation, err error) {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	err = terminal.Fetch(ctx, home.Socket(), statusScope, func(data json.RawMessage) error { return json.Unmarshal(data, &whole) })
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("%w. End its `chela serve` with kill -9, which loses nothing, and start it again", errHung)
	}
	return whole, err
}

func stopDaemon(ctx context.Context, home config.Home) error {
	whole, err := askStatus(ctx, home)
	if errors.Is(err, terminal.ErrNoDaemon) {
		return nil
	} else if err != nil {
		return err
	} else if space, _ := os.Readlink(processSpace); space != whole.Space {
		return errors.New("the daemon runs in another container: stop it there")
	} else if err := syscall.Kill(whole.PID, syscall.SIGTERM); err != nil {
		return fmt.Errorf("stop process %d: %w", whole.PID, err)
	}
	for started := time.Now(); time.Since(started) < time.Minute && backoff.Sleep(ctx, 10*time.Millisecond) == nil; {
		if _, err := os.Stat(home.Socket()); err != nil {
			return nil
		}
	}
	return fmt.Errorf("the daemon is still ending its sandboxes; to end it at once, which loses nothing: kill -9 %d", whole.PID)
}

// startDaemon returns once the home has a daemon, and says so if it had to start one.
func startDaemon(ctx context.Context, home config.Home) error {
	pid, err := background.Start(ctx, home)
	if err != nil {
		return coded{err, exitNoDaemon}
	} else if pid != 0 {
		fmt.Fprintf(os.Stderr, "Started the daemon (process %d); `chela service stop` ends it.\nIts log is %s.\n", pid, home.Log())
	}
	return nil
}
