package channels

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/chela-assistant/chela/inbox"
	"github.com/chela-assistant/chela/internal/backoff"
	"github.com/chela-assistant/chela/router"
)

const (
	overlap       = 5 * time.Minute // for events out of order and clocks that differ; the inbox drops what it has
	firstLookBack = 24 * time.Hour
	maxLookBack   = 30 * 24 * time.Hour
	perCommit     = 100
)

// Room is a direct chat or a group, with its threads.
type Room struct {
	ID    string
	Group bool
}

// History is a platform's past. An error that is router.Settled skips what was asked for.
type History interface {
	// Rooms lists those in which something may have been said since a time, direct chats first.
	Rooms(ctx context.Context, since time.Time) ([]Room, error)
	// Read returns what others said since then, oldest first, and when Chela last spoke there.
	Read(ctx context.Context, room Room, since time.Time) (said []inbox.Arrival, answered time.Time, err error)
}

// Feed carries one connection's messages to the inbox, behind what each room missed before it.
// The gateway's mark moves only once every room has caught up, so no gap is ever passed over.
type Feed struct {
	name    string
	inbox   *inbox.Inbox
	history History
	since   time.Time
	first   bool // this home has not connected before
	cancel  context.CancelFunc

	rooms sync.Map // ID to the func() error that catches up once
	whole atomic.Bool
}

// NewFeed starts catching up, in the background, for a connection that has just opened.
func NewFeed(ctx context.Context, name string, in *inbox.Inbox, history History) (*Feed, error) {
	now := time.Now()
	mark, err := in.Mark(name)
	if err != nil {
		return nil, err
	}
	f := &Feed{name: name, inbox: in, history: history, since: mark.Add(-overlap), first: mark.IsZero()}
	if f.first {
		f.since = now.Add(-firstLookBack)
	} else if now.Sub(f.since) > maxLookBack {
		f.since = now.Add(-maxLookBack)
	}
	ctx, f.cancel = context.WithCancel(ctx)
	go func() { f.whole.Store(f.sweep(ctx) == nil && in.PutUpTo(ctx, name, now) == nil) }()
	return f, nil
}

// Close ends the catching up. A nil Feed has none.
func (f *Feed) Close() {
	if f != nil {
		f.cancel()
	}
}

// Put stores a live message. It fails only when ctx ends or the database does.
func (f *Feed) Put(ctx context.Context, a inbox.Arrival) error {
	mark := a.Time
	if !f.whole.Load() {
		if err := f.catchUp(ctx, Room{a.Chat.ID, a.InGroup}); err != nil {
			return err
		}
		mark = time.Time{}
	}
	return f.inbox.PutUpTo(ctx, f.name, mark, a)
}

func (f *Feed) sweep(ctx context.Context) error {
	var rooms []Room
	err := f.insist(ctx, func() (err error) {
		rooms, err = f.history.Rooms(ctx, f.since)
		return err
	})
	for i := 0; i < len(rooms) && err == nil; i++ {
		err = f.catchUp(ctx, rooms[i])
	}
	return err
}

func (f *Feed) catchUp(ctx context.Context, room Room) error {
	once, _ := f.rooms.LoadOrStore(room.ID, sync.OnceValue(func() error {
		var said []inbox.Arrival
		var answered time.Time
		err := f.insist(ctx, func() (err error) {
			said, answered, err = f.history.Read(ctx, room, f.since)
			return err
		})
		for i := range said { // another home, on the same bot, has dealt with those
			said[i].Stale = f.first && said[i].Time.Before(answered)
		}
		for batch := range slices.Chunk(said, perCommit) {
			if err == nil {
				err = f.inbox.PutUpTo(ctx, f.name, time.Time{}, batch...)
			}
		}
		return err
	}))
	return once.(func() error)()
}

// insist fails only when ctx ends.
func (f *Feed) insist(ctx context.Context, read func() error) error {
	return Insist(ctx, func() error {
		err := read()
		if err != nil && router.Settled(err) {
			slog.Warn("some history cannot be read, so what was sent there while Chela was away goes unanswered", "gateway", f.name, "error", err)
			return nil
		}
		return err
	})
}

// Insist repeats a request that is safe to repeat, until it is settled or ctx ends.
func Insist(ctx context.Context, request func() error) error {
	for failures := 0; ; failures++ {
		err := request()
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case router.Settled(err):
			return err
		case failures%20 == 3:
			slog.Warn("a platform keeps failing; Chela keeps trying", "error", err)
		}
		_ = backoff.Sleep(ctx, max(backoff.Delay(failures), router.RetryAfter(err)))
	}
}
