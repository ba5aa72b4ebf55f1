package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/chela-assistant/chela/agent"
	"github.com/chela-assistant/chela/agent/spending"
	"github.com/chela-assistant/chela/agent/tools"
	"github.com/chela-assistant/chela/channels"
	"github.com/chela-assistant/chela/channels/discord"
	"github.com/chela-assistant/chela/channels/slack"
	"github.com/chela-assistant/chela/channels/telegram"
	"github.com/chela-assistant/chela/channels/terminal"
	"github.com/chela-assistant/chela/container"
	"github.com/chela-assistant/chela/container/builtin"
	"github.com/chela-assistant/chela/container/containerd"
	"github.com/chela-assistant/chela/inbox"
	"github.com/chela-assistant/chela/inbox/pairing"
	"github.com/chela-assistant/chela/internal/command"
	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/model"
	"github.com/chela-assistant/chela/internal/people"
	"github.com/chela-assistant/chela/internal/socket"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/memory/pages"
	"github.com/chela-assistant/chela/memory/rules"
	"github.com/chela-assistant/chela/queue"
	"github.com/chela-assistant/chela/router"
)

// wire connects the parts, in the order of a message's way, and runs them until ctx ends.
func wire(ctx context.Context, home config.Home, settings config.Config, db *store.DB) error {
	var lanes *queue.Queue
	var shell *terminal.Server
	directory := people.NewDirectory(settings.People)
	if err := directory.Reconcile(db); err != nil {
		return err
	}
	in := inbox.New(db, directory, func(m message.Message) {
		shell.Heard(m)
		lanes.Wake(m)
	})
	shell = terminal.NewServer(in, directory.Owner().Name)
	shell.Export = exporter(db, directory.Owner())
	gateways, err := newGateways(settings, in)
	if err != nil {
		return err
	}

	sandboxes, err := newSandboxes(home, settings, directory.Owner())
	if err != nil {
		return err
	}
	defer sandboxes.Close()
	shelf := pages.Shelf{DB: db, Dir: home.People()}
	assistant := &agent.Agent{
		DB: db, Home: home, Config: settings, Model: model.New(settings),
		Sandboxes: sandboxes, Tools: tools.NewSet(append(tools.Builtin(), tools.Conversation()...)...), Downloaders: map[string]agent.Downloader{},
		Rules: rules.Rules{Shelf: shelf, MaxBytes: agent.Share(settings.Model.ContextWindow, agent.RulesShare)},
		Books: spending.Books{Limits: settings.Limits, Location: settings.Location},
	}
	outbox := router.New(ctx, db, home.Outgoing())
	status := &status{started: time.Now(), model: settings.Model.Name, models: assistant.Model, sandboxes: sandboxes, gateways: gateways}
	persons := pairing.Commands{People: directory, Ways: gateways.ways, Dismissed: func(name string) {
		lanes.Dismiss(name)
		sandboxes.Stop(name)
	}}
	lanes = queue.New(ctx, queue.Options{
		DB: db, Router: outbox, People: directory, Run: assistant.Run, MaxRuns: settings.Limits.Runs, Answered: shell.Answered,
		Commands: map[string]command.Handler{
			"new":      agent.NewCommand,
			"stop":     assistant.StopCommand,
			"status":   status.command,
			"rule":     assistant.Rules.Command,
			"context":  assistant.ContextCommand,
			"sessions": assistant.SessionsCommand,
			"resume":   agent.ResumeCommand,
			"model":    assistant.ModelCommand,
			"usage":    assistant.Books.Command,
			"trace":    tracer{in, outbox, settings.Location}.command,
			"aside":    router.AsideCommand,
			"whoami":   persons.WhoAmI,
			"link":     persons.Link,
			"pair":     persons.Link,
			"invite":   persons.Invite,
			"people":   persons.List,
			"help":     command.Help,
		},
	})
	status.lanes = lanes

	listener, err := socket.Listen(home.Socket())
	if err != nil {
		return fmt.Errorf("listen on %s: %w", home.Socket(), err)
	}
	defer os.Remove(home.Socket())
	outbox.Add(terminal.Name, shell)
	parts := []func(){func() { shell.Serve(ctx, listener) }, lanes.Wait, outbox.Wait}
	for name, gateway := range gateways {
		outbox.Add(name, gateway)
		assistant.Downloaders[name] = gateway
		parts = append(parts, func() { gateway.Receive(ctx) })
	}

	if err := errors.Join(shelf.Resume(), outbox.Resume(), lanes.Resume()); err != nil {
		return fmt.Errorf("take up earlier work: %w", err)
	}
	var running sync.WaitGroup
	for _, part := range parts {
		running.Go(part)
	}
	slog.Info("serving", "home", home, "model", settings.Model.Name, "gateways", gateways.names())
	running.Wait()
	return context.Cause(ctx)
}

type gateways map[string]channels.Gateway

func newGateways(settings config.Config, in *inbox.Inbox) (all gateways, err error) {
	all = gateways{}
	if settings.Telegram.Token != "" {
		all[telegram.Name], err = telegram.New(settings.Telegram, in)
	}
	if settings.Slack.BotToken != "" {
		all[slack.Name] = slack.New(settings.Slack, in)
	}
	if settings.Discord.Token != "" {
		all[discord.Name] = discord.New(settings.Discord, in)
	}
	return all, err
}

func (all gateways) names() []string { return slices.Sorted(maps.Keys(all)) }

func (all gateways) ways(code string) (ways []string) {
	for _, name := range all.names() {
		ways = append(ways, all[name].Way(code))
	}
	return ways
}

func newSandboxes(home config.Home, settings config.Config, owner people.Person) (*container.Pool, error) {
	binary, err := os.Executable()
	if err != nil {
		return nil, err
	}
	s := settings.Sandbox
	options := container.Options{
		Home: home, Binary: binary, Folders: settings.Mounts, Owner: owner.Name,
		Limits: container.Limits{MemoryMB: s.MemoryMB, Pids: s.Pids, CPUs: s.CPUs},
		Idle:   time.Duration(s.IdleSeconds) * time.Second,
	}
	if s.Backend != config.Builtin {
		options.Backends = append(options.Backends, &containerd.Backend{Address: s.Address, Image: s.Image})
	}
	if s.Backend != config.Containerd && s.Image == "" {
		options.Backends = append(options.Backends, builtin.Namespaces, builtin.Landlock)
	}
	if settings.Timezone != "" {
		options.Env = []string{"TZ=" + settings.Timezone}
	}
	return container.NewPool(options)
}
