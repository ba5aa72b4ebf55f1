package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/chela-assistant/chela/channels/terminal"
	"github.com/chela-assistant/chela/channels/terminal/screen"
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
