// Package chattest is what the local Telegram, Slack and Discord have in common: chats as their
// readers see them, and the things that people and networks do to them.
package chattest

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"time"

	"github.com/chela-assistant/chela/internal/testkit"
)

// Platform is a local chat service with one bot, a direct chat for every user, and one group.
type Platform interface {
	Name() string
	Config() string // the body of the gateway's table in config.toml
	Account(user int64) string
	Direct(user int64) string
	Group() string
	// NewThread returns a thread of the group, as a Message's Chat and Thread.
	NewThread() (chat, thread string)

	Write(Message) Message
	Redeliver(Message)
	Rewrite(m Message, text string)
	// Command uses the platform's own way, which must offer the command, to send it.
	Command(ctx context.Context, user int64, chat, name, args string) bool
	// Tap presses a button under a message, and reports whether the bot acknowledged that.
	Tap(ctx context.Context, user int64, under Message, button int) bool
	// AwaitOnline returns once the bot hears what is written.
	AwaitOnline(context.Context)
	Disconnect()
	Chats() *Log
}

// Message is one message in a chat.
type Message struct {
	ID, Chat, Thread string
	User             int64  // 0 is the bot
	Text             string // as a reader sees it
	Mention          bool   // of the bot, before the text
	ReplyTo          string // an ID
	Forwarded        string
	Files            []File
	At               time.Time

	Styled   map[string]string // the text under each of bold, code, block and link
	Pings    bool              // it notifies everyone
	Previews bool              // the platform fetches its links
	Token    string            // its nonce or metadata
	Earlier  []string          // its texts before each edit
	Deleted  bool
	Buttons  []Button
}

// Button stands under a message of the bot's.
type Button struct{ Label, Value string }

// File is an attachment. Size, if set, is claimed in place of the content's.
type File struct {
	Name, Type string
	Content    []byte
	Size       int
}

// Mishap is what befalls a send of the bot's.
type Mishap int

// The mishaps.
const (
	None       Mishap = iota
	Limited           // it is refused for a second
	Dropped           // it breaks off before it arrives
	Unanswered        // it arrives, and then breaks off
	Hung              // it arrives, and gets no answer
)

// Log is every chat of a platform. Its lock also guards the platform's other state.
type Log struct {
	testkit.State
	Messages      []*Message
	BarredHistory string // a chat whose history fails for now
	mishap        func(Message) Mishap
	network       Network
}

// Chats returns l.
func (l *Log) Chats() *Log { return l }

// Add needs the lock.
func (l *Log) Add(m Message) *Message {
	m.At = time.Now()
	l.Messages = append(l.Messages, &m)
	l.Changed()
	return &m
}

// Find needs the lock. It returns nil for a message that does not exist, or no longer.
func (l *Log) Find(chat, id string) *Message {
	if id == "" {
		return nil
	}
	for _, m := range slices.Backward(l.Messages) {
		if m.Chat == chat && m.ID == id && !m.Deleted {
			return m
		}
	}
	return nil
}

// Edit needs the lock.
func (l *Log) Edit(m *Message, to Message) {
	m.Earlier, m.Text, m.Pings = append(m.Earlier, m.Text), to.Text, m.Pings || to.Pings
	l.Changed()
}

// Disturb decides what befalls each further send; nil lets all pass.
func (l *Log) Disturb(mishap func(Message) Mishap) {
	l.Lock()
	defer l.Unlock()
	l.mishap = mishap
}

// Send carries out a send of the bot's through its mishap. accept gets the lock, and returns the response.
func (l *Log) Send(w http.ResponseWriter, r *http.Request, m Message, limit func(), accept func() (response any, allowed bool)) {
	l.Lock()
	mishap, response, allowed := None, any(nil), false
	if l.mishap != nil {
		mishap = l.mishap(m)
	}
	if mishap != Limited && mishap != Dropped {
		response, allowed = accept()
	}
	l.Unlock()
	switch {
	case mishap == Hung:
		<-r.Context().Done()
	case mishap == Dropped || mishap == Unanswered:
		panic(http.ErrAbortHandler)
	case allowed:
		Respond(w, http.StatusOK, response)
	default:
		limit()
	}
}

// Network stands between the bot and every request of its platform, which it may pass on.
type Network func(w http.ResponseWriter, r *http.Request, platform http.Handler)

// Intercept sends each further request through a network; nil lets all pass.
func (l *Log) Intercept(network Network) {
	l.Lock()
	defer l.Unlock()
	l.network = network
}

// Listen serves a platform behind what Intercept sets.
func (l *Log) Listen(platform http.Handler) (url string, stop func()) {
	return Listen(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		l.Lock()
		network := l.network
		l.Unlock()
		if network == nil {
			platform.ServeHTTP(w, r)
		} else {
			network(w, r, platform)
		}
	}))
}

// AwaitBot returns all that the bot has sent to a chat, once that is enough or ctx has ended.
func (l *Log) AwaitBot(ctx context.Context, chat string, enough func([]Message) bool) (sent []Message) {
	l.Await(ctx, func() bool {
		sent = nil
		for _, m := range l.Messages {
			if m.User == 0 && m.Chat == chat {
				sent = append(sent, *m)
			}
		}
		return enough(sent)
	})
	return sent
}

// Object is JSON.
type Object = map[string]any

// Respond writes JSON.
func Respond(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

// Listen serves on loopback, and returns the address and the function that ends it.
func Listen(handler http.Handler) (url string, stop func()) {
	listening := httptest.NewServer(handler)
	return listening.URL, func() {
		listening.CloseClientConnections()
		listening.Close()
	}
}
