package main

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"time"

	"github.com/chela-assistant/chela/agent"
	"github.com/chela-assistant/chela/agent/jobs"
	"github.com/chela-assistant/chela/agent/moving"
	"github.com/chela-assistant/chela/channels/terminal"
	"github.com/chela-assistant/chela/inbox"
	"github.com/chela-assistant/chela/inbox/pairing"
	"github.com/chela-assistant/chela/internal/command"
	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/people"
	"github.com/chela-assistant/chela/internal/redact"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/memory/notes"
	"github.com/chela-assistant/chela/memory/pages"
	"github.com/chela-assistant/chela/memory/profile"
	"github.com/chela-assistant/chela/memory/rules"
)

// openDesks asks the daemon or, with none running, uses its parts. Starting one would run what is due.
func openDesks(ctx context.Context, home config.Home, settings config.Config) (moving.Desks, error) {
	if err := os.Chdir("/"); err != nil { // or a job would work in the folder where this was typed
		return nil, err
	}
	if client, err := terminal.Dial(ctx, home.Socket(), terminal.Command); err == nil {
		return daemonDesks{client, ctx}, nil
	}
	db, err := store.Open(home.Database())
	if err != nil {
		return nil, err
	}
	directory, shelf, index := people.NewDirectory(settings.People), pages.Shelf{DB: db, Dir: home.People()}, newIndex(db, settings.Embeddings)
	clock := &jobs.Desk{DB: db, People: directory, Zone: settings.Location, Passing: terminal.Name, FolderOf: func(*store.Tx, command.Call) string { return "" }}
	keys := redact.Forms(settings.Keys()...)
	d := ownDesks{DB: db, ctx: ctx, owner: directory.Owner(), notes: notes.Notes{Shelf: shelf, Index: index, Zone: settings.Location, Scrub: func(text string) string { return redact.String(text, keys...) }}}
	d.handlers = map[string]command.Handler{
		"cron":   clock.Command,
		"people": pairing.Commands{People: directory}.List,
		"rule":   rules.Rules{Shelf: shelf, MaxBytes: agent.Share(settings.Model.ContextWindow, agent.RulesShare)}.Command,
		"memory": d.remember,
	}
	return d, nil
}

type daemonDesks struct {
	*terminal.Client
	ctx context.Context
}

func (d daemonDesks) Do(result any, name, args string) error {
	answer, err := d.Call(d.ctx, "/"+name+" "+args)
	return unpack(result, answer, err)
}

type ownDesks struct {
	*store.DB
	ctx      context.Context
	owner    people.Person
	notes    notes.Notes
	handlers map[string]command.Handler
}

func (d ownDesks) Do(result any, name, args string) (err error) {
	var answer message.Answer
	if verb, source := command.Cut(args); verb == "import" { // which commits by itself
		_, skipped, err := d.notes.Import(d.ctx, d.owner.Name, source)
		answer, _ = command.Answer("", map[string]any{"skipped": skipped})
		return unpack(result, answer, err)
	}
	from := message.Message{Person: d.owner.Name, Lane: inbox.LaneOf(d.owner.Name), Chat: message.Chat{Gateway: terminal.Name}, Time: time.Now()}
	err = d.Update(func(tx *store.Tx) (err error) {
		answer, err = d.handlers[name](tx, command.Call{Person: d.owner, Message: from, Args: args})
		return err
	})
	return unpack(result, answer, err)
}

// remember is /memory add, which in the daemon is a run.
func (d ownDesks) remember(tx *store.Tx, call command.Call) (message.Answer, error) {
	own, err := profile.Book{Shelf: d.notes.Shelf, Index: d.notes.Index, Zone: d.notes.Zone}.Open(tx, d.owner.Name)
	if _, text := command.Cut(d.notes.Scrub(call.Args)); err == nil {
		_, err = own.Remember("", text, 0, profile.Evidence{Quote: message.Clip(text, 300), Time: call.Message.Time, Occasion: "import"})
	}
	return message.Answer{}, err
}

func unpack(result any, answer message.Answer, err error) error {
	switch {
	case err == nil && answer.Failed:
		return errors.New(answer.Text)
	case err != nil || result == nil:
		return err
	}
	return json.Unmarshal(answer.Data, result)
}
