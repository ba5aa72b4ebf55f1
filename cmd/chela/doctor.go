package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/chela-assistant/chela/channels/terminal"
	"github.com/chela-assistant/chela/container"
	"github.com/chela-assistant/chela/container/builtin"
	"github.com/chela-assistant/chela/container/executor"
	"github.com/chela-assistant/chela/container/gateway"
	"github.com/chela-assistant/chela/internal/backup"
	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/redact"
	"github.com/chela-assistant/chela/internal/setup"
	"github.com/chela-assistant/chela/internal/store"
)

func doctorCommand() *cobra.Command {
	c := &cobra.Command{Use: "doctor", Short: "Check the config, models, gateways, sandbox, disk and database, and say how to mend each", Args: cobra.NoArgs}
	asJSON := c.Flags().Bool("json", false, "print JSON")
	c.RunE = func(c *cobra.Command, _ []string) error {
		home, err := config.FindHome()
		if err != nil {
			return err
		}
		slog.SetDefault(slog.New(slog.DiscardHandler)) // each finding is printed
		var all []health
		examine(c.Context(), home, func(h health) {
			if all = append(all, h); *asJSON {
				return
			} else if h.Problem == "" {
				fmt.Printf("ok    %s: %s\n", h.Name, h.State)
			} else {
				fmt.Printf("FAIL  %s: %s\n", h.Name, strings.ReplaceAll(h.Problem, "\n", "\n      "))
			}
		})
		if *asJSON {
			err = json.NewEncoder(os.Stdout).Encode(all)
		}
		if slices.ContainsFunc(all, func(h health) bool { return h.Problem != "" }) {
			return errReported
		}
		return err
	}
	return c
}

// examine changes nothing, and takes no message from a gateway.
func examine(ctx context.Context, home config.Home, report func(health)) {
	settings, unusable := loadVetted(home)
	found := func(name, state string, problem error) {
		if problem != nil {
			state = "failing"
		}
		report(health{name, state, redact.String(words(problem), settings.Keys()...)})
	}
	found("config", home.Config(), unusable)
	running, err := askStatus(ctx, home)
	switch {
	case errors.Is(err, terminal.ErrNoDaemon):
		found("daemon", "not running; `chela` starts it, and `chela service install` keeps it running", nil)
	case err != nil:
		found("daemon", "", err)
	default:
		found("daemon", fmt.Sprint(running.Version, ", process ", running.PID), problemOf(running.ConfigProblem))
	}
	if unusable == nil {
		for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.Concat([]string{settings.Model.Name, cmp.Or(settings.Model.Light, settings.Model.Name)}, settings.Model.Fallbacks)))) {
			found("model "+name, "it answers", setup.TryModel(ctx, settings, name))
		}
		all, _ := newGateways(settings, nil) // for their names
		for _, name := range all.names() {
			state, problem := "its token works", setup.TryBot(ctx, settings, name)
			if i := slices.IndexFunc(running.Gateways, func(h health) bool { return h.Name == name }); i >= 0 && problem == nil {
				state, problem = running.Gateways[i].State, problemOf(running.Gateways[i].Problem)
			}
			found(name, state, problem)
		}
		tier, problem := trySandbox(ctx, home, settings)
		found("sandbox", tier, problem)
	}
	free, problem := backup.Free(string(home))
	found("disk", fmt.Sprint(free>>20, " MiB free"), cmp.Or(problem, problemOf(running.DiskProblem)))
	if !errors.Is(err, errHung) { // else it holds the database, and would not answer for that either
		found("database", "no damage found", checkDatabase(ctx, home))
	}
}

func problemOf(text string) error {
	if text == "" {
		return nil
	}
	return errors.New(text)
}

// trySandbox runs a command from a home of its own, so that a daemon's sandboxes are left alone.
func trySandbox(ctx context.Context, home config.Home, settings config.Config) (tier string, err error) {
	dir, err := os.MkdirTemp(string(home), "doctor-")
	if err != nil {
		return "", fmt.Errorf("%w: make the home writable", err)
	}
	defer container.RemoveAll(dir)
	sandboxes, err := newSandboxes(config.Home(dir), settings, container.Options{Gateway: gateway.New(gateway.Options{})})
	if err != nil {
		return "", err
	}
	defer sandboxes.Close()
	result, err := sandboxes.Do(ctx, "probe", executor.Request{Shell: &executor.Shell{Command: "true"}, Timeout: 10 * time.Minute}) // an image may be pulled
	tier, _, problem := sandboxes.Status()
	if err == nil && result.Failed {
		err = fmt.Errorf("its shell does not work (%s): use a sandbox.image with /bin/sh", result.Text)
	} else if tier == builtin.Landlock.Name() {
		tier += ", the weakest tier, with no network; docs/sandbox.md says how to get another"
	}
	return tier, cmp.Or(problem, err)
}

func checkDatabase(ctx context.Context, home config.Home) error {
	err := terminal.Fetch(ctx, home.Socket(), checkScope, nil)
	if errors.Is(err, terminal.ErrNoDaemon) {
		err = store.CheckFile(home.Database())
	}
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return withRemedy(home, err)
}

// withRemedy goes by an error's words, since it may have crossed the socket.
func withRemedy(home config.Home, err error) error {
	if strings.Contains(err.Error(), store.ErrDamaged.Error()) {
		return fmt.Errorf("%w. Bring back the latest backup: `chela restore --replace` with a file from %s", err, home.Backups())
	}
	return err
}
