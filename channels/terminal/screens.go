package terminal

import (
	"context"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/chela-assistant/chela/inbox"
	"github.com/chela-assistant/chela/internal/message"
)

const (
	busyRefresh  = 50 * time.Millisecond
	idleRefresh  = time.Second // for goals
	maxLiveBytes = 64 << 10    // a screen has room for less
)

// screens is the one chat of all Screen clients, so that one can take over where another left.
var screens = message.Chat{Gateway: Name, ID: "screen"}

// Live is what is under way, in the Interim events of a Screen.
type Live struct {
	Working bool     `json:"working,omitempty"`
	Goals   []string `json:"goals,omitempty"` // a line for each active one
	Away    bool     `json:"-"`               // the daemon is, and the client waits for it
}

// viewer is an attached Screen.
type viewer struct {
	id      string
	conn    net.Conn
	backlog chan Event
	nudge   chan struct{}

	writing sync.Mutex
	shown   Event
}

// work is a run in the owner's conversation.
type work struct {
	id       message.ID
	progress func() string
}

// view keeps a Screen up to date until ctx ends.
func (s *Server) view(ctx context.Context, id string, conn net.Conn) {
	v := &viewer{id: id, conn: conn, backlog: make(chan Event, watchBacklog), nudge: make(chan struct{}, 1)}
	s.viewers.Store(v, nil)
	s.meeting.Do(func() { close(s.met) })
	go func() {
		defer s.viewers.Delete(v)
		if s.Reclaim != nil {
			if err := s.Reclaim(s.owner, errClosed.Error(), screens); err != nil {
				slog.Error("answers that a terminal missed stay set aside", "error", err)
			}
		}
		for s.refresh(v) == nil {
			pause := idleRefresh
			if s.work.Load() != nil {
				pause = busyRefresh
			}
			select {
			case <-v.nudge:
			case <-time.After(pause):
			case <-ctx.Done():
				return
			}
		}
	}()
}

// refresh writes the backlog, what is under way if that has changed, and then some more. A client
// thus never gets a run's progress after its answer.
func (s *Server) refresh(v *viewer, more ...Event) error {
	v.writing.Lock()
	defer v.writing.Unlock()
	var events []Event
	for len(v.backlog) > 0 {
		events = append(events, <-v.backlog)
	}
	now := Event{Interim: true}
	if w := s.work.Load(); w != nil {
		text := w.progress()
		now.Working, now.Text = true, strings.ToValidUTF8(text[max(len(text)-maxLiveBytes, 0):], "")
	}
	if s.Goals != nil {
		now.Goals = s.Goals(s.owner)
	}
	if was := v.shown; !was.Interim || now.Text != was.Text || now.Working != was.Working || !slices.Equal(now.Goals, was.Goals) {
		events, v.shown = append(events, now), now
	}
	for _, event := range append(events, more...) {
		if err := write(v.conn, event); err != nil {
			_ = v.conn.Close() // half a line may be out; the client connects again
			return err
		}
	}
	return nil
}

// showAll reports whether a Screen took the event.
func (s *Server) showAll(ctx context.Context, event Event) (taken bool) {
	if len(event.Keys) > 0 { // its Screen may be on its way back from a restart
		select {
		case <-s.met:
		case <-time.After(reconnectFor - time.Since(s.started)):
		case <-ctx.Done():
		}
	}
	for v := range s.viewers.Range {
		taken = s.refresh(v.(*viewer), event) == nil || taken
	}
	return taken
}

// offer queues events for each Screen, except the one that sent the message with a key. It does not block.
func (s *Server) offer(key string, events ...Event) {
	for v := range s.viewers.Range {
		v := v.(*viewer)
		if sentBy(v.id, key) {
			continue
		}
		for _, event := range events {
			select {
			case v.backlog <- event:
			default:
			}
		}
		select {
		case v.nudge <- struct{}{}:
		default:
		}
	}
}

// Began shows Screens the progress of the run that took a message, until it is answered or ctx ends.
func (s *Server) Began(ctx context.Context, m message.Message, progress func() string) {
	if m.Lane != inbox.LaneOf(s.owner) {
		return
	}
	w := &work{m.ID, progress}
	s.work.Store(w)
	s.offer("")
	context.AfterFunc(ctx, func() { s.work.CompareAndSwap(w, nil) })
}

// Stepped shows Screens a tool call that has ended, in the run that a message began. It does not block.
func (s *Server) Stepped(m message.Message, step message.Answer) {
	if m.Lane == inbox.LaneOf(s.owner) {
		s.offer("", Event{Answer: step, Step: true})
	}
}

func (s *Server) ended(asked []message.Message) {
	if w := s.work.Load(); w != nil && slices.ContainsFunc(asked, func(m message.Message) bool { return m.ID == w.id }) {
		s.work.CompareAndSwap(w, nil)
	}
}

func sentBy(client, key string) bool { return strings.HasPrefix(key, Name+":"+client+":") }
