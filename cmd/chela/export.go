package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/chela-assistant/chela/agent/moving"
	"github.com/chela-assistant/chela/channels/terminal"
	"github.com/chela-assistant/chela/inbox"
	"github.com/chela-assistant/chela/internal/audit"
	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/people"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/memory/journal"
)

func exportCommand() *cobra.Command {
	sessions := &cobra.Command{Use: "sessions [FILE]", Short: "Write your conversations as JSON Lines, to a new file or standard output", Args: cobra.MaximumNArgs(1)}
	all := sessions.Flags().Bool("all", false, "also everyone else's, and the groups'")
	sessions.RunE = func(c *cobra.Command, args []string) error {
		scope := ownSessions
		if *all {
			scope = allSessions
		}
		return exportTo(c.Context(), scope, args)
	}
	export := &cobra.Command{Use: "export", Short: "Write out what Chela keeps", Args: cobra.NoArgs, RunE: func(c *cobra.Command, _ []string) error { return c.Help() }}
	export.AddCommand(sessions, exportProfileCommand(), &cobra.Command{
		Use: "audit [FILE]", Short: "Write the audit log as JSON Lines", Args: cobra.MaximumNArgs(1),
		RunE: func(c *cobra.Command, args []string) error { return exportTo(c.Context(), auditLog, args) },
	})
	return export
}

func exportProfileCommand() *cobra.Command {
	c := &cobra.Command{Use: "profile [DIR]", Short: "Write your rules, profile and skills as AGENTS.md and skills/, for another agent", Args: cobra.MaximumNArgs(1)}
	claude := c.Flags().Bool("claude", false, "call the file CLAUDE.md")
	force := c.Flags().Bool("force", false, "replace that file, and skills of the same names")
	c.RunE = func(_ *cobra.Command, args []string) error {
		home, err := config.FindHome()
		if err != nil {
			return err
		}
		name := "AGENTS.md"
		if *claude {
			name = "CLAUDE.md"
		}
		return moving.Export(home, cmp.Or(append(args, ".")...), name, *force, func(line string) { fmt.Println(printable(line)) })
	}
	return c
}

func exportTo(ctx context.Context, scope string, args []string) (err error) {
	file := os.Stdout
	if len(args) == 1 {
		if file, err = os.OpenFile(args[0], os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err != nil {
			return fmt.Errorf("%w: name a new file in a folder that exists", err)
		}
		defer func() {
			if err = errors.Join(err, file.Close()); err != nil {
				_ = os.Remove(args[0])
			}
		}()
	}
	out := bufio.NewWriter(file)
	return errors.Join(export(ctx, scope, func(line json.RawMessage) error {
		_, err := out.Write(append(line, '\n'))
		return err
	}), out.Flush())
}

// export asks the daemon, which holds the database, or with none running reads that itself.
func export(ctx context.Context, scope string, emit func(json.RawMessage) error) error {
	home, err := config.FindHome()
	if err != nil {
		return err
	}
	if err := terminal.Fetch(ctx, home.Socket(), scope, emit); !errors.Is(err, terminal.ErrNoDaemon) {
		return err
	}
	settings, err := config.Load(home)
	if err != nil {
		return err
	}
	db, err := store.Open(home.Database())
	if err != nil {
		return err
	}
	defer db.Close()
	return exportRecords(db, people.NewDirectory(settings.People).Owner(), scope, emit)
}

func exportRecords(db *store.DB, owner people.Person, scope string, emit func(json.RawMessage) error) error {
	if scope == auditLog {
		return audit.Export(db, emit)
	}
	return journal.Export(db, func(lane message.Lane) bool {
		return scope == allSessions || lane == inbox.LaneOf(owner.Name)
	}, emit)
}
