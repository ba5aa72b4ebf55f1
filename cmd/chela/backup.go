package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/chela-assistant/chela/channels/terminal"
	"github.com/chela-assistant/chela/internal/backup"
	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/store"
)

const snapshotTries = 3 // since a reload drops the connection, and clears the snapshot's folder

func backupCommand() *cobra.Command {
	c := &cobra.Command{Use: "backup FILE", Short: "Write the whole home, keys included, to a private .tar.gz; the daemon may be running", Args: oneFile}
	replace := c.Flags().Bool("replace", false, "overwrite FILE once the new backup is whole")
	c.RunE = func(c *cobra.Command, args []string) error {
		ctx, stop := signal.NotifyContext(c.Context(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		if err := backUp(ctx, args[0], *replace); err != nil {
			return fmt.Errorf("no backup was made: %w", err)
		}
		return nil
	}
	return c
}

func oneFile(c *cobra.Command, args []string) error {
	if len(args) != 1 || args[0] == "" || args[0] == "-" {
		return fmt.Errorf("name one file, as in: chela %s chela.tar.gz", c.Name())
	}
	return nil
}

func backUp(ctx context.Context, file string, replace bool) error {
	home, err := config.FindHome()
	path, failure := filepath.Abs(file)
	if err := errors.Join(err, failure); err != nil {
		return err
	} else if _, err := os.Lstat(home.Config()); err != nil {
		return fmt.Errorf("%s is not a home of Chela's (%w): set CHELA_HOME", home, err)
	}
	settings, _ := config.Load(home) // a config that does not load is no reason to go without a backup
	if folder := filepath.Dir(path); settings.Exposes(folder) && !config.Within(string(home), folder) {
		return fmt.Errorf("a sandbox can read %s, and a backup holds your keys: choose a folder outside the mounts, or %s", folder, home.Backups())
	} else if folder == home.Backups() {
		_ = os.Mkdir(folder, 0o700) // else Write says why not
	}
	report, err := backup.Job{Home: home, Path: path, Replace: replace, Database: func() (*os.File, error) { return databaseOf(ctx, home) }}.Write(ctx)
	if err == nil {
		fmt.Println(strings.TrimSpace(fmt.Sprintf("Backed up the database and %d files to %s (%.1f MiB). It holds your keys: keep it private.\n%s",
			report.Files, path, float64(report.Bytes)/(1<<20), report.Warning())))
	}
	return err
}

// databaseOf returns the file itself, or else a copy from the daemon that holds it.
func databaseOf(ctx context.Context, home config.Home) (file *os.File, err error) {
	for range snapshotTries {
		if file, err = store.Lock(home.Database()); !errors.Is(err, store.ErrLocked) {
			break
		} else if file, err = snapshot(ctx, home); err == nil || ctx.Err() != nil {
			break
		}
	}
	return file, err
}

func snapshot(ctx context.Context, home config.Home) (*os.File, error) {
	return backup.Snapshot(home, func(name string) error {
		err := terminal.Fetch(ctx, home.Socket(), snapshotOf+name, func(json.RawMessage) error { return nil })
		if errors.Is(err, terminal.ErrNoDaemon) {
			return fmt.Errorf("%w, and does not answer: try again in a moment", store.ErrLocked)
		}
		return err
	})
}
