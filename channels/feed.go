package channels

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/chela-assistant/chela/inbox"
	"github.com/chela-assistant/chela/router"
)

const (
	overlap       = 5 * time.Minute // for events out of order and clocks that differ; the inbox drops what it has
	firstLookBack = 24 * time.Hour
	maxLookBack   = 30 * 24 * time.Hour
	perCommit     = 100
	maxHold       = 2 * time.Minute // after which a room's live messages go ahead of a history that keeps failing
	sweepPatience = 5 * time.Second // with one room, before it goes on to the next
)

// Room is a direct chat or a group, with its threads.
type Room struct {
	ID    string
	Group bool
}

// History is a platform's past. Its methods outlast passing errors; any other skips what was asked for.
type History interface {
	// Rooms lists those in which something may have been said since a time, direct chats first.
	Rooms(ctx context.Context, since time.Time) ([]Room, error)
	// Read returns what others said since then, oldest first, and when Chela last spoke there.
	Read(ctx context.Context, room Room, since time.Time) (said []inbox.Arrival, answered time.Time, err error)
}

// Feed carries one connection's messages to the inbox, behind what their room missed before it.
// The gateway's mark moves only while no room is behind, so no gap is ever passed over.
type Feed struct {
	name    string
	inbox   *inbox.Inbox
	history History
	since   time.Time
	first   bool // this home has not connected before
	ctx     context.Context
	cancel  context.CancelFunc

	mu     sync.Mutex // held while storing, which keeps the order
	rooms  map[string]*backlog
	behind int // rooms, and the sweep over all of them
}

type backlog struct {
	done     chan struct{}
	released bool
	held     []func() error // lost with the connection, but then they are history too
}

// NewFeed starts catching up, in the background, for a connection that has just opened.
func NewFeed(ctx context.Context, name string, in *inbox.Inbox, history History) (*Feed, error) {
	now := time.Now()
	mark, err := in.Mark(name)
	if err != nil {
		return nil, err
	}
	f := &Feed{name: name, inbox: in, history: history, since: mark.Add(-overlap), first: mark.IsZero(), rooms: map[string]*backlog{}, behind: 1}
	if f.first {
		f.since = now.Add(-firstLookBack)
	} else if now.Sub(f.since) > maxLookBack {
		f.since = now.Add(-maxLookBack)
	}
	f.ctx, f.cancel = context.WithCancel(ctx)
	go f.sweep(now)
	return f, nil
}

// Close ends the catching up. A nil Feed has none.
func (f *Feed) Close() {
	if f != nil {
		f.cancel()
	}
}

// Put stores a live message, now or once its room has caught up, and then calls stored. A native
// command, which has no Ref and no place in history, does not wait.
func (f *Feed) Put(a inbox.Arrival, stored func() error) error {
	put := func() error {
		if err := f.store(a.Time, a); err != nil || stored == nil {
			return err
		}
		return stored()
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.behind > 0 && a.Ref != "" {
		if b := f.backlog(Room{a.Chat.ID, a.InGroup}); !b.released {
			b.held = append(b.held, put)
			return nil
		}
	}
	return put()
}

// store needs the lock.
func (f *Feed) store(mark time.Time, arrivals ...inbox.Arrival) error {
	if f.behind > 0 {
		mark = time.Time{}
	}
	return f.inbox.PutUpTo(f.ctx, f.name, mark, arrivals...)
}

func (f *Feed) sweep(connected time.Time) {
	rooms, err := f.history.Rooms(f.ctx, f.since)
	for i := 0; i < len(rooms) && f.ctx.Err() == nil; i++ {
		f.mu.Lock()
		b := f.backlog(rooms[i])
		f.mu.Unlock()
		select {
		case <-b.done:
		case <-time.After(sweepPatience):
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.caughtUp(err); f.behind == 0 {
		_ = f.store(connected) // an older mark only makes the next connection read more
	}
}

// backlog needs the lock. It starts a room's catching up, once.
func (f *Feed) backlog(room Room) *backlog {
	if f.rooms[room.ID] == nil {
		f.rooms[room.ID] = &backlog{done: make(chan struct{})}
		f.behind++
		go f.catchUp(room, f.rooms[room.ID])
	}
	return f.rooms[room.ID]
}

func (f *Feed) catchUp(room Room, b *backlog) {
	defer close(b.done)
	defer time.AfterFunc(maxHold, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.release(b)
	}).Stop()
	said, answered, err := f.history.Read(f.ctx, room, f.since)
	for i := range said { // another home, on the same bot, has dealt with those
		said[i].Stale = f.first && said[i].Time.Before(answered)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for batch := range slices.Chunk(said, perCommit) {
		if f.ctx.Err() != nil || f.store(time.Time{}, batch...) != nil {
			return // it stays behind, for the next connection
		}
	}
	f.release(b)
	f.caughtUp(err)
}

// release needs the lock.
func (f *Feed) release(b *backlog) {
	for len(b.held) > 0 && f.ctx.Err() == nil {
		if err := b.held[0](); err != nil {
			f.behind++ // for good, so that the next connection reads it
		}
		b.held = b.held[1:]
	}
	b.released = f.ctx.Err() == nil
}

// caughtUp needs the lock.
func (f *Feed) caughtUp(err error) {
	if f.ctx.Err() != nil || !router.Settled(err) {
		return
	} else if err != nil {
		slog.Warn("some history cannot be read, so what was sent there while Chela was away goes unanswered", "gateway", f.name, "error", err)
	}
	f.behind--
}
