package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/chela-assistant/chela/agent"
	"github.com/chela-assistant/chela/agent/approvals"
	"github.com/chela-assistant/chela/agent/teams"
	"github.com/chela-assistant/chela/channels"
	"github.com/chela-assistant/chela/channels/discord"
	"github.com/chela-assistant/chela/channels/slack"
	"github.com/chela-assistant/chela/channels/telegram"
	"github.com/chela-assistant/chela/channels/terminal"
	"github.com/chela-assistant/chela/channels/web"
	"github.com/chela-assistant/chela/inbox"
	"github.com/chela-assistant/chela/inbox/pairing"
	"github.com/chela-assistant/chela/internal/audit"
	"github.com/chela-assistant/chela/internal/command"
	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/people"
	"github.com/chela-assistant/chela/queue"
	"github.com/chela-assistant/chela/router"
)

// wire connects the parts, in the order of a message's way, and runs them until ctx ends.
func wire(ctx context.Context, p *process, settings config.Config) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	home, db := p.home, p.db
	var lanes *queue.Queue
	var shell *terminal.Server
	directory := people.NewDirectory(settings.People)
	if err := directory.Reconcile(db); err != nil {
		return err
	}
	owner := directory.Owner()
	page := &web.Server{Life: ctx, DB: db, Owner: owner.Name, Settings: settings.Web}
	in := inbox.New(db, directory, func(m message.Message) {
		shell.Heard(m)
		page.Heard(m)
		lanes.Wake(m)
	})
	shell = terminal.NewServer(in, owner.Name)
	gateways, err := newGateways(settings, in)
	if err != nil {
		return err
	}

	outbox := router.New(ctx, db, home.Outgoing())
	desk := &approvals.Desk{DB: db, Inbox: in, Router: outbox, Lasts: time.Duration(settings.Permissions.ApprovalSeconds) * time.Second, Passing: terminal.Name}
	assistant, err := newAgent(ctx, home, settings, desk, directory)
	if err != nil {
		return err
	}
	sandboxes := assistant.Sandboxes
	defer assistant.Checkpoints.Close()
	defer sandboxes.Close()
	defer assistant.Model.Close()
	status := &status{process: p, assistant: assistant, gateways: gateways}
	shell.Export = stream(status, owner)
	persons := pairing.Commands{People: directory, Ways: gateways.ways, Dismissed: func(name string) {
		lanes.Dismiss(name)
		sandboxes.StopAll(name)
	}}
	lanes = queue.New(ctx, queue.Options{
		DB: db, Router: outbox, People: directory, Run: assistant.Run, MaxRuns: settings.Limits.Runs, Abandoned: assistant.Goals.Abandoned,
		Began: shell.Began, Stepped: shell.Stepped,
		Answered: func(asked []message.Message, answer message.Answer) {
			shell.Answered(asked, answer)
			page.Answered(asked, answer)
		},
		Commands: handlers(assistant, persons, status, page),
	})
	status.lanes = lanes
	page.Inbox, page.Recent, page.View = in, assistant.Recent, viewer(assistant, lanes.Commands, owner)
	shell.Goals, shell.Reclaim = assistant.Goals.Lines, outbox.Reclaim
	outbox.Add(web.Name, page)
	outbox.Add(terminal.Name, shell)

	watch := &watch{process: p, assistant: assistant, outbox: outbox, gateways: gateways, owner: owner.Name, rewire: end}
	loops := []func(context.Context){desk.Expire, assistant.Guests.Keep, assistant.Jobs.Keep, assistant.Index.Keep, watch.keep, upkeep(home, settings.Backup, db, outbox, owner.Name).Keep}
	for name, gateway := range gateways {
		outbox.Add(name, gateway)
		assistant.Downloaders[name], loops = gateway, append(loops, gateway.Receive)
	}
	if address := settings.Metrics.Listen; address != "" {
		port, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
		if err != nil {
			return fmt.Errorf("%w: choose another metrics.listen in config.toml", err)
		}
		defer port.Close()
		loops = append(loops, func(ctx context.Context) { status.serveMetrics(ctx, port) })
	}
	listener, err := p.listener()
	if err != nil {
		return err
	}
	defer listener.Close()
	loops = append(loops, func(ctx context.Context) { shell.Serve(ctx, listener) })

	page.TakeOver(p.page)
	p.page = page
	if err := errors.Join(assistant.Rules.Resume(), outbox.Resume(), assistant.Goals.Resume(), lanes.Resume()); err != nil {
		return fmt.Errorf("take up earlier work: %w", err)
	}
	var running sync.WaitGroup
	for _, loop := range loops {
		running.Go(func() { loop(ctx) })
	}
	running.Go(assistant.Resume)
	slog.Info("serving", "home", home, "model", settings.Model.Name, "gateways", gateways.names())
	running.Wait()
	lanes.Wait()
	outbox.Wait()
	return context.Cause(ctx)
}

// handlers has one for each command of the table that is no run.
func handlers(assistant *agent.Agent, persons pairing.Commands, status *status, page *web.Server) map[string]command.Handler {
	in, outbox := assistant.Approvals.Inbox, assistant.Approvals.Router
	return map[string]command.Handler{
		"new":        assistant.NewCommand,
		"stop":       assistant.StopCommand,
		"status":     status.command,
		"goal":       assistant.Goals.Command,
		"cron":       assistant.Jobs.Command,
		"routine":    assistant.Routines.Command,
		"tasks":      teams.Tasks,
		"pending":    assistant.Guests.Pending,
		"approve":    assistant.Guests.Decide,
		"deny":       assistant.Guests.Decide,
		"answer":     assistant.Guests.Decide,
		"share":      assistant.Guests.Command,
		"precedents": assistant.Guests.Precedents,
		"grants":     approvals.Grants,
		"audit":      audit.Command(assistant.Config.Location),
		"note":       assistant.NoteCommand,
		"notify":     assistant.NotifyCommand,
		"rule":       assistant.Rules.Command,
		"context":    assistant.ContextCommand,
		"sessions":   assistant.SessionsCommand,
		"resume":     assistant.ResumeCommand,
		"model":      assistant.ModelCommand,
		"usage":      assistant.Books.Command,
		"trace":      tracer{in, outbox, assistant.Config.Location}.command,
		"aside":      outbox.AsideCommand(in.Enqueue),
		"whoami":     persons.WhoAmI,
		"link":       persons.Link,
		"pair":       persons.Link,
		"invite":     persons.Invite,
		"people":     persons.List,
		"web":        page.Command,
		"help":       command.Help,
	}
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
