package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/text/width"

	"github.com/chela-assistant/chela/agent/moving"
	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/openclaw"
)

func importCommand() *cobra.Command {
	from := &cobra.Command{Use: "openclaw [DIR]", Short: "Preview an OpenClaw home, then bring it; it is never changed", Args: cobra.MaximumNArgs(1)}
	yes := from.Flags().BoolP("yes", "y", false, "do not ask")
	from.RunE = func(c *cobra.Command, args []string) error {
		return importOpenClaw(c.Context(), cmp.Or(args...), *yes)
	}
	c := &cobra.Command{Use: "import", Short: "Move in from another assistant", Args: cobra.NoArgs, RunE: func(c *cobra.Command, _ []string) error { return c.Help() }}
	c.AddCommand(from)
	return c
}

func importOpenClaw(ctx context.Context, dir string, yes bool) error {
	home, err := config.FindHome()
	if err != nil {
		return err
	}
	reading, stop := signal.NotifyContext(ctx, os.Interrupt) // so that the copy of a database is removed
	from, err := openclaw.Read(reading, dir)
	err = cmp.Or(err, context.Cause(reading))
	if stop(); err != nil {
		return err
	}
	running := false
	m, err := moving.Plan(from, home, func(settings config.Config) (moving.Desks, error) {
		d, err := openDesks(ctx, home, settings)
		_, running = d.(daemonDesks)
		return d, err
	})
	if err != nil {
		return err
	}
	coming, left, had := m.Preview()
	fmt.Printf("From %s into %s\n", from.Dir, home)
	printList("To bring", coming)
	if printList("Cannot be brought", left); had > 0 {
		fmt.Printf("\nHere already: %d.\n", had)
	}
	if coming == nil {
		fmt.Println("\nThere is nothing to bring.")
		return nil
	}
	fmt.Println("\nStop OpenClaw first (`openclaw gateway stop`): two programs cannot share a bot, and both would run the jobs.")
	if !yes && !confirmed() {
		fmt.Println("\nNothing is changed. To bring it without being asked, add --yes.")
		return nil
	}
	done, err := m.CarryOut()
	if err != nil {
		return err
	}
	return reportMove(done, len(coming), running)
}

func reportMove(done moving.Outcome, planned int, running bool) error {
	printList("Not brought after all", slices.Concat(done.Failed, done.Left))
	fmt.Printf("\nBrought %d of %d.\n", planned-len(done.Failed), planned)
	if !running {
		fmt.Println("Start `chela`, and write to your bot once, so that jobs know where to answer.")
	} else if done.Reconfigured {
		fmt.Println("Chela takes up the new settings by itself. Write to your bot once, so that jobs know where to answer.")
	}
	if done.Failed != nil {
		return errors.New("some of it was not brought: mend what is listed, and import again")
	}
	return nil
}

func confirmed() bool {
	fmt.Print("\nBring it? [y/N] ")
	line, _ := bufio.NewReader(io.LimitReader(standardInput(), 100)).ReadString('\n')
	return slices.Contains([]string{"y", "yes", "是", "好"}, strings.ToLower(width.Fold.String(strings.TrimSpace(line))))
}

func printList(heading string, lines []string) {
	if len(lines) > 0 {
		fmt.Println(printable("\n" + heading + ":\n- " + strings.Join(lines, "\n- ")))
	}
}
