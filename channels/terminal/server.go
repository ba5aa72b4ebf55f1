// Package terminal is the gateway for the shell, and its client. Lines of JSON cross the home's
// Unix socket, which only the owner can open. A client keeps each message until it is answered and
// sends it again after a restart; the inbox's deduplication makes that safe.
package terminal

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/chela-assistant/chela/inbox"
	"github.com/chela-assistant/chela/internal/backoff"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/router"
)

// Name is the gateway's name in chats.
const Name = "terminal"

const (
	maxLineBytes = 8 * message.MaxBytes // JSON takes up to six bytes for one
	writeTimeout = time.Minute
	// A client waits this long for a daemon to come back, and a new daemon as long for its clients.
	reconnectFor = 30 * time.Second
)

var errClosed = errors.New("the terminal had closed")

// Mode is what a client is there for.
type Mode string

// The modes.
const (
	Command Mode = "command" // one command of the table, which does not count as speaking
	Ask     Mode = "ask"
	Chat    Mode = "chat" // it also sees what is said on other gateways
	// Screen is a Chat that also gets steps, progress as it happens, and the answers to earlier Screens.
	Screen Mode = "screen"
)

// request is a message or, with no key, a greeting.
type request struct {
	Chat   string `json:"chat"` // random, for one client's life
	Mode   Mode   `json:"mode"`
	Key    string `json:"key,omitempty"`
	Text   string `json:"text,omitempty"`
	Folder string `json:"folder,omitempty"`
}

// Event is something for a terminal to show.
type Event struct {
	message.Answer
	Keys    []string `json:"keys,omitempty"`    // the client's messages that it answers
	Interim bool     `json:"interim,omitempty"` // work in progress, which the next event replaces
	Via     string   `json:"via,omitempty"`     // the gateway, if it happened on another
	Said    bool     `json:"said,omitempty"`    // the person's words, rather than Chela's
	Step    bool     `json:"step,omitempty"`    // a tool call that has ended
	Live
}

// Server is the daemon's side.
type Server struct {
	Export Stream
	// Goals, if set, describes a person's active goals.
	Goals func(person string) []string
	// Reclaim, if set, sends a chat the replies that were set aside for a reason.
	Reclaim func(person, reason string, to message.Chat) error

	inbox    *inbox.Inbox
	owner    string
	started  time.Time
	clients  sync.Map // chat ID to net.Conn
	watchers sync.Map // chan Event to chat ID
	missed   sync.Map // the keys of messages whose answer found no client

	viewers sync.Map // with a *viewer as key
	work    atomic.Pointer[work]
	met     chan struct{} // closed by the first Screen
	meeting sync.Once
}

// NewServer returns a gateway whose clients speak as owner.
func NewServer(in *inbox.Inbox, owner string) *Server {
	return &Server{inbox: in, owner: owner, started: time.Now(), met: make(chan struct{})}
}

// Serve takes clients until ctx ends.
func (s *Server) Serve(ctx context.Context, listener net.Listener) {
	var wg sync.WaitGroup
	defer wg.Wait()
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	for ctx.Err() == nil {
		if conn, err := listener.Accept(); err == nil {
			wg.Go(func() { s.attend(ctx, conn) })
		} else if backoff.Sleep(ctx, time.Second) == nil {
			slog.Error("a terminal could not connect", "error", err)
		}
	}
}

func (s *Server) attend(ctx context.Context, conn net.Conn) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	var chat string
	defer func() { s.clients.CompareAndDelete(chat, conn) }()
	lines := bufio.NewScanner(conn)
	lines.Buffer(nil, maxLineBytes)
	for lines.Scan() {
		var r request
		if json.Unmarshal(lines.Bytes(), &r) != nil || chat != "" && r.Chat != chat {
			return
		}
		switch {
		case r.Mode == fetching:
			s.stream(conn, r.Text)
			return
		case chat == "" && r.Mode == Chat:
			s.watch(ctx, r.Chat, conn)
		case chat == "" && r.Mode == Screen:
			s.view(ctx, r.Chat, conn)
		}
		chat = r.Chat
		if s.clients.Store(chat, conn); r.Key != "" {
			s.take(conn, r)
		}
	}
}

func (s *Server) take(conn net.Conn, r request) {
	m := message.Message{Key: r.Key, Person: s.owner, Chat: message.Chat{Gateway: Name, ID: r.Chat}, Text: r.Text, Folder: r.Folder, Once: r.Mode != Chat, Time: time.Now()}
	if r.Mode == Screen {
		m.Chat, m.Once = screens, false
	}
	if _, late := s.missed.LoadAndDelete(r.Key); late && r.Mode == Screen { // the answer is reclaimed
		_ = write(conn, Event{Keys: []string{r.Key}})
	} else if late {
		_ = write(conn, Event{Answer: message.Failure("The answer came while this terminal was away; `chela aside` shows it."), Keys: []string{r.Key}})
	} else if err := s.inbox.Put(inbox.Arrival{Message: m, Passing: r.Mode == Command}); err != nil {
		_ = write(conn, Event{Answer: message.Failure("Your message was not taken: " + err.Error()), Keys: []string{r.Key}})
	}
}

// Limits are none.
func (s *Server) Limits() router.Limits { return router.Limits{} }

// Send writes a reply to the client that asked. It needs no mark on a repeat, which the client drops.
func (s *Server) Send(ctx context.Context, part router.Part) (ref string, err error) {
	event := Event{Answer: part.Reply.Answer, Keys: part.Reply.Keys, Interim: part.Interim}
	conn, attached := s.clients.Load(part.Reply.Chat.ID)
	switch toScreens := part.Reply.Chat == screens; {
	case toScreens && (part.Interim || s.showAll(ctx, event)), attached && write(conn.(net.Conn), event) == nil:
		return part.Token, nil
	case ctx.Err() != nil, !toScreens && time.Since(s.started) < reconnectFor && len(event.Keys) > 0:
		return "", errClosed
	}
	for _, key := range part.Reply.Keys {
		s.missed.Store(key, true)
	}
	return "", &router.SendError{Outcome: router.Gone, Err: errClosed}
}

// Edit shows newer progress.
func (s *Server) Edit(ctx context.Context, _ string, part router.Part) error {
	_, err := s.Send(ctx, part)
	return err
}

// Delete has nothing to do: a client clears progress itself.
func (s *Server) Delete(context.Context, string, message.Chat) error { return nil }

// write sends a line in one call, which concurrent writers cannot interleave.
func write(conn net.Conn, line any) error {
	_ = conn.SetWriteDeadline(time.Now().Add(writeTimeout))
	return json.NewEncoder(conn).Encode(line)
}
