package main

import (
	"context"
	"errors"
	"time"

	"github.com/chela-assistant/chela/agent/goals"
	"github.com/chela-assistant/chela/agent/jobs"
	"github.com/chela-assistant/chela/agent/routines"
	"github.com/chela-assistant/chela/agent/spending"
	"github.com/chela-assistant/chela/agent/teams"
	"github.com/chela-assistant/chela/inbox"
	"github.com/chela-assistant/chela/internal/audit"
	"github.com/chela-assistant/chela/internal/backup"
	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/memory/journal"
	"github.com/chela-assistant/chela/router"
)

func upkeep(home config.Home, settings config.Backup, db *store.DB, outbox *router.Router, owner string) backup.Daily {
	return backup.Daily{
		Home: home, Settings: settings, DB: db,
		Expire: func(ctx context.Context) error { return errors.Join(expire(ctx, db), outbox.ExpireAside(ctx)) },
		Tell: func(tx *store.Tx, text string) error {
			return errors.Join(journal.Tell(tx, inbox.LaneOf(owner), text), outbox.Announce(tx, owner, nil, message.Answer{Text: text}))
		},
	}
}

// expire is the retention of docs/backup.md. What belongs to an errand goes after its journal.
func expire(ctx context.Context, db *store.DB) error {
	err := journal.Expire(ctx, db, func(tx *store.Tx, lane message.Lane) bool {
		kind, _ := lane.Errand()
		errand := kind == goals.Kind || kind == jobs.Kind || lane != lane.Root()
		return errand && inbox.Count(tx, lane) == 0 && !goals.Unfinished(tx, lane.Root())
	})
	listed, failure := goals.Expire(ctx, db)
	gone := func(tx *store.Tx, lane message.Lane) bool { return !listed[lane] && !journal.Has(tx, lane) }
	return errors.Join(err, failure, spending.Books{Location: time.UTC}.Expire(ctx, db, gone), teams.Expire(ctx, db), routines.Expire(ctx, db), audit.Expire(ctx, db))
}
