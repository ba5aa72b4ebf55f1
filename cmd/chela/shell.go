package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/chela-assistant/chela/channels/terminal"
	"github.com/chela-assistant/chela/channels/terminal/screen"
	"github.com/chela-assistant/chela/internal/background"
	"github.com/chela-assistant/chela/internal/command"
	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/message"
)

// The exit codes, which docs/terminal.md promises.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitApproval    = 3
	exitNoDaemon    = 4
	exitInterrupted = 130
)

// coded is an error with its exit code.
type coded struct {
	error
	code int
}

func (c coded) Unwrap() error { return c.error }

// execute takes what fails before a command has begun for a mistake in its use.
func execute(root *cobra.Command) error {
	begun := false
	root.PersistentPreRun = func(*cobra.Command, []string) { begun = true }
	c, err := root.ExecuteC()
	if err != nil && !begun {
		return coded{fmt.Errorf("%w\nSee `%s --help`", err, c.CommandPath()), exitUsage}
	}
	return err
}

// exit prints an error that is still untold, and returns its code.
func exit(err error) int {
	if errors.Is(err, screen.ErrInterrupted) {
		return exitInterrupted
	} else if !errors.Is(err, errReported) {
		fmt.Fprintln(os.Stderr, "chela:", err)
	}
	if c, ok := errors.AsType[coded](err); ok {
		return c.code
	} else if errors.As(err, new(message.Unfit)) {
		return exitUsage
	} else if errors.Is(err, terminal.ErrNoDaemon) || errors.Is(err, terminal.ErrDaemonGone) {
		return exitNoDaemon
	}
	return exitFailed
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

func completions(spec command.Spec) cobra.CompletionFunc {
	return func(_ *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 && (args[0] == "install" || args[0] == "import") && (prefix == "" || prefix[0] != '-') {
			return nil, cobra.ShellCompDirectiveFilterDirs
		}
		return spec.Complete(args, prefix), cobra.ShellCompDirectiveNoFileComp
	}
}
