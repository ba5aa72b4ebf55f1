package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/chela-assistant/chela/agent/approvals"
	"github.com/chela-assistant/chela/agent/goals"
	"github.com/chela-assistant/chela/agent/jobs"
	"github.com/chela-assistant/chela/container"
	"github.com/chela-assistant/chela/inbox"
	"github.com/chela-assistant/chela/internal/backup"
	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/router"
	"github.com/chela-assistant/chela/workspace/checkpoints"
)

func restoreCommand() *cobra.Command {
	c := &cobra.Command{Use: "restore FILE", Short: "Make the home from a backup; work that was under way is held until you release it", Args: oneFile}
	replace := c.Flags().Bool("replace", false, "if the home is not empty, move what it has into its backups folder")
	c.RunE = func(c *cobra.Command, args []string) error {
		ctx, stop := signal.NotifyContext(c.Context(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		if err := restore(ctx, args[0], *replace); err != nil {
			return fmt.Errorf("%s was not restored: %w", args[0], err)
		}
		return nil
	}
	return c
}

func restore(ctx context.Context, file string, replace bool) error {
	home, err := config.FindHome()
	if err != nil {
		return err
	} else if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() {
		return errors.New("there is no such plain file: give one that `chela backup` wrote")
	}
	archive, err := os.Open(file)
	if err != nil {
		return err
	}
	defer archive.Close()
	var notice string
	old, err := backup.Restore{Home: home, Replace: replace, RemoveAll: container.RemoveAll, Prepare: func(unpacked config.Home, m backup.Manifest) error {
		root, err := os.OpenRoot(string(unpacked))
		if err != nil {
			return err
		}
		defer root.Close()
		notice, err = hold(unpacked, m)
		return errors.Join(err, checkpoints.Relocate(root, filepath.Base(home.Checkpoints()), m.Workspaces, filepath.Join(config.Real(string(home)), filepath.Base(home.Workspaces()))))
	}}.From(ctx, archive)
	if err != nil {
		return err
	}
	fmt.Println(notice)
	if old != "" {
		fmt.Printf("What the home had is in %s; delete that once you are sure.\n", old)
	}
	if _, err := config.Load(home); err != nil {
		fmt.Println("Before Chela can start here:", err)
	}
	fmt.Printf("Stop any other Chela that uses the same bots, and then start this one in %s with `chela serve`.\n", home)
	return nil
}

// hold stops all that would go on by itself, since the home that was backed up may have done it since.
func hold(home config.Home, m backup.Manifest) (notice string, err error) {
	db, err := store.Open(home.Database())
	if err != nil {
		return "", err
	}
	defer db.Close()
	ended, end := context.WithCancel(context.Background())
	end() // so that nothing is delivered
	in, outbox := inbox.New(db, nil, func(message.Message) {}), router.New(ended, db, home.Outgoing())
	pursuits, clock := &goals.Desk{Inbox: in}, &jobs.Desk{Router: outbox}
	err = db.Update(func(tx *store.Tx) error {
		lapsed, err := approvals.LapseAll(tx)
		err = errors.Join(err, holdMessages(tx), pursuits.Hold(tx), clock.Hold(tx), outbox.HoldReplies(tx), inbox.SkipHistory(tx))
		held, failure := router.CountHeld(tx)
		notice = restoredNotice(m, held, lapsed)
		return errors.Join(err, failure, backup.Notify(tx, notice))
	})
	return notice, err
}

func holdMessages(tx *store.Tx) error {
	waiting, err := inbox.All(tx)
	for _, m := range waiting {
		kind, _ := m.Apart().Errand()
		if kind != "" && kind != goals.Kind && kind != jobs.Kind { // a reflection, which says and runs nothing
			continue
		} else if kind != goals.Kind && m.Approval == 0 && m.Notice == "" { // a goal that is resumed makes its next turn anew
			err = errors.Join(err, router.Hold(tx, router.AsideMessage, m.Text, m))
		}
		err = errors.Join(err, inbox.Done(tx, []message.Message{m}))
	}
	return err
}

func restoredNotice(m backup.Manifest, held map[string]int, lapsed int) string {
	lines := []string{"Restored the backup of " + m.Time.Local().Format("Mon 2 Jan 2006 15:04 MST") + ". What was said or done after it is not in this home, and is not read again from Slack or Discord."}
	if m.Lean {
		lines = append(lines, "It has no workspaces; any that were here are as they were.")
	}
	var counts []string
	for _, kind := range [][2]string{{"reply", "unsent replies"}, {router.AsideMessage, "unanswered messages"}, {"goal", "active goals"}, {"job", "overdue jobs"}} {
		if n := held[kind[0]]; n > 0 {
			counts = append(counts, fmt.Sprintf("%s (%d)", kind[1], n))
		}
	}
	if counts != nil {
		lines = append(lines, "These are held, since they may have been dealt with already: "+strings.Join(counts, ", ")+
			". /aside shows yours. /aside release NUMBER lets one go, /aside release all everyone's, and /aside clear drops the ones shown.")
	}
	if lapsed > 0 {
		lines = append(lines, fmt.Sprintf("The approvals that waited (%d) have lapsed, and will not run.", lapsed))
	}
	return strings.Join(lines, "\n")
}
