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

	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/openclaw"
)

// move is the plan of an import. It has steps only for what the home lacks, which makes it safe to repeat.
type move struct {
	from  *openclaw.Home
	home  config.Home
	draft *draft
	steps []step
	had   int // things that are here already
}

type step struct {
	what string
	do   func(desks) error // none if the draft has it
}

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
	m, err := planMove(ctx, dir)
	if err != nil {
		return err
	}
	var coming []string
	for _, s := range m.steps {
		coming = append(coming, s.what)
	}
	fmt.Printf("From %s into %s\n", m.from.Dir, m.home)
	printList("To bring", coming)
	if printList("Cannot be brought", m.from.Left); m.had > 0 {
		fmt.Printf("\nHere already: %d.\n", m.had)
	}
	if coming == nil {
		fmt.Println("\nThere is nothing to bring.")
		return nil
	} else if !yes && !confirmed() {
		fmt.Println("\nNothing is changed. To bring it without being asked, add --yes.")
		return nil
	}
	return m.carryOut(ctx)
}

func planMove(ctx context.Context, dir string) (m *move, err error) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt) // so that the copy of a database is removed
	defer stop()
	m = &move{}
	if m.home, err = config.FindHome(); err != nil {
		return nil, err
	} else if m.from, err = openclaw.Read(ctx, dir); err != nil {
		return nil, err
	} else if strings.HasPrefix(string(m.home)+"/", m.from.Dir+"/") {
		return nil, fmt.Errorf("Chela's home is in %s, which must not change: set another CHELA_HOME", m.from.Dir) //nolint:staticcheck // a name
	} else if err := m.planSettings(); err != nil {
		return nil, err
	}
	have, err := m.holdings(ctx)
	if err != nil {
		return nil, err
	}
	m.planPeople(have.people)
	m.planFiles()
	m.planMemory()
	m.planJobs(have.jobs)
	return m, context.Cause(ctx)
}

func (m *move) add(what string, do func(desks) error) { m.steps = append(m.steps, step{what, do}) }

// carryOut goes on past a step that fails, since none needs another.
func (m *move) carryOut(ctx context.Context) error {
	if err := m.draft.save(m.home); err != nil {
		return err
	}
	d, err := openDesks(ctx, m.home, m.draft.settings)
	if err != nil {
		return err
	}
	defer d.Close()
	var failed []string
	told := len(m.from.Left)
	for _, s := range m.steps {
		if s.do == nil {
			continue
		} else if err := s.do(d); err != nil {
			failed = append(failed, s.what+": "+err.Error())
		}
	}
	printList("Not brought after all", append(failed, m.from.Left[told:]...))
	fmt.Printf("\nBrought %d of %d.\n", len(m.steps)-len(failed), len(m.steps))
	fmt.Println("Stop OpenClaw now (`openclaw gateway stop`): two programs cannot share a bot, and both would run the jobs.")
	if _, running := d.(daemonDesks); !running {
		fmt.Println("Then start `chela serve`, and write to your bot once, so that jobs know where to answer.")
	} else if m.draft.changed {
		fmt.Println("Then restart Chela, for the new settings.")
	}
	if failed != nil {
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
