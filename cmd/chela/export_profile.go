package main

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/chela-assistant/chela/agent/moving"
	"github.com/chela-assistant/chela/internal/config"
)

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
