// Package slacktest is a local Slack with the real one's rules: events come over a socket and are
// sent again until acknowledged, those of an outage are lost, history omits replies, and posts have
// its limits and errors.
package slacktest

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/gorilla/websocket"
	"golang.org/x/time/rate"

	"github.com/chela-assistant/chela/internal/testkit/chattest"
)

// The only tokens that the server takes.
const (
	BotToken = "xoxb-test-0123456789"
	AppToken = "xapp-test-9876543210"
)

const (
	botUser = "UBOT"
	group   = "C100"
)

type object = chattest.Object

// Server is one workspace with one app.
type Server struct {
	chattest.Log
	URL string

	socket    *websocket.Conn
	unacked   []object
	envelopes int
	lastTS    int64
	limiters  map[string]*rate.Limiter
	uploads   map[string]*chattest.File
}

// Start returns a server on loopback, and the function that ends it.
func Start() (*Server, func()) {
	s := &Server{limiters: map[string]*rate.Limiter{}, uploads: map[string]*chattest.File{}}
	mux := http.NewServeMux()
	mux.HandleFunc("/socket", s.connect)
	mux.HandleFunc("/api/{method}", s.serve)
	mux.HandleFunc("/upload/{id}", s.upload)
	mux.HandleFunc("/files/{id}", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer "+BotToken {
			s.ServeFile(w, r.PathValue("id"))
		} else {
			w.WriteHeader(http.StatusForbidden)
		}
	})
	var stop func()
	s.URL, stop = s.Listen(mux)
	return s, func() {
		s.Disconnect()
		stop()
	}
}

// Name is part of chattest.Platform, as are the methods below.
func (s *Server) Name() string { return "slack" }

// Config points a gateway here.
func (s *Server) Config() string {
	return fmt.Sprintf("api_url = %q\nbot_token = %q\napp_token = %q", s.URL, BotToken, AppToken)
}

// Account returns a user's id.
func (s *Server) Account(user int64) string { return fmt.Sprint("slack:U", user) }

// Direct returns a user's direct chat.
func (s *Server) Direct(user int64) string { return fmt.Sprint("D", user) }

// Group returns the channel.
func (s *Server) Group() string { return group }

// NewThread has a bystander write a message to hang it from.
func (s *Server) NewThread() (chat, thread string) {
	return group, s.Write(chattest.Message{Chat: group, User: 1, Text: "a topic"}).ID
}

// Write has a user post. A reply is in the thread of what it replies to.
func (s *Server) Write(m chattest.Message) chattest.Message {
	s.Lock()
	if parent := s.Find(m.Chat, m.ReplyTo); parent != nil {
		m.Thread = cmp.Or(parent.Thread, parent.ID)
	}
	m = *s.add(m)
	s.Unlock()
	s.Redeliver(m)
	return m
}

// Redeliver sends a message's events again. A mention is two.
func (s *Server) Redeliver(m chattest.Message) {
	s.Lock()
	defer s.Unlock()
	s.announce(s.encode(m))
	if m.Mention {
		mention := s.encode(m)
		mention["type"] = "app_mention"
		s.announce(mention)
	}
}

// Rewrite has a user edit a message, after which Slack adds a preview to it.
func (s *Server) Rewrite(m chattest.Message, text string) {
	s.Lock()
	defer s.Unlock()
	stored := s.Find(m.Chat, m.ID)
	s.Edit(stored, chattest.Message{Text: text})
	now := s.encode(*stored)
	now["edited"] = object{"ts": s.nextTS()}
	for _, before := range []object{s.encode(m), now} {
		s.announce(object{"type": "message", "subtype": "message_changed", "channel": m.Chat, "ts": s.nextTS(), "message": now, "previous_message": before})
	}
}

// Command sends /chela.
func (s *Server) Command(ctx context.Context, user int64, chat, name, args string) bool {
	s.Lock()
	s.emit("slash_commands", object{"command": "/chela", "text": name + " " + args, "user_id": fmt.Sprint("U", user), "channel_id": chat, "trigger_id": s.nextTS()})
	s.Unlock()
	return s.AwaitAcked(ctx)
}

// Tap sends block actions.
func (s *Server) Tap(ctx context.Context, user int64, under chattest.Message, button int) bool {
	s.Lock()
	s.emit("interactive", object{
		"type": "block_actions", "trigger_id": s.nextTS(), "user": object{"id": fmt.Sprint("U", user)}, "channel": object{"id": under.Chat},
		"message": s.encode(under), "actions": []object{{"type": "button", "block_id": "b", "value": under.Buttons[button].Value}},
	})
	s.Unlock()
	return s.AwaitAcked(ctx)
}

// AwaitAcked reports whether every envelope was acknowledged before ctx ended.
func (s *Server) AwaitAcked(ctx context.Context) bool {
	return s.Await(ctx, func() bool { return len(s.unacked) == 0 })
}

// AwaitOnline waits for a socket.
func (s *Server) AwaitOnline(ctx context.Context) {
	s.Await(ctx, func() bool { return s.socket != nil })
}

// Disconnect breaks the socket.
func (s *Server) Disconnect() {
	s.Lock()
	defer s.Unlock()
	if s.socket != nil {
		_ = s.socket.Close()
		s.socket = nil
	}
}

// Announce sends any event.
func (s *Server) Announce(event object) {
	s.Lock()
	defer s.Unlock()
	s.announce(event)
}

func (s *Server) announce(event object) {
	s.emit("events_api", object{"type": "event_callback", "team_id": "T1", "event_id": "Ev" + s.nextTS(), "event": event})
}

func (s *Server) emit(kind string, payload object) {
	if s.socket != nil {
		s.envelopes++
		s.unacked = append(s.unacked, object{"type": kind, "envelope_id": fmt.Sprint("e", s.envelopes), "payload": payload})
		_ = s.socket.WriteJSON(s.unacked[len(s.unacked)-1])
	}
}

func (s *Server) connect(w http.ResponseWriter, r *http.Request) {
	socket, err := (&websocket.Upgrader{CheckOrigin: func(*http.Request) bool { return true }}).Upgrade(w, r, nil)
	if err != nil {
		return
	}
	defer socket.Close()
	s.Lock()
	s.socket = socket
	_ = socket.WriteJSON(object{"type": "hello", "num_connections": 1})
	for _, envelope := range s.unacked {
		envelope["retry_attempt"] = 1
		_ = socket.WriteJSON(envelope)
	}
	s.Changed()
	s.Unlock()
	go func() {
		for socket.WriteControl(websocket.PingMessage, nil, time.Time{}) == nil {
			<-time.After(10 * time.Second)
		}
	}()
	for err == nil {
		var ack object
		err = socket.ReadJSON(&ack)
		s.Lock()
		s.unacked = slices.DeleteFunc(s.unacked, func(envelope object) bool { return envelope["envelope_id"] == ack["envelope_id"] })
		if err != nil && s.socket == socket {
			s.socket = nil
		}
		s.Changed()
		s.Unlock()
	}
}

func (s *Server) nextTS() string {
	s.lastTS = max(s.lastTS+1, time.Now().UnixMicro())
	return fmt.Sprintf("%d.%06d", s.lastTS/1e6, s.lastTS%1e6)
}

func (s *Server) add(m chattest.Message) *chattest.Message {
	m.ID = s.nextTS()
	return s.Add(m)
}

var escape = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// encode needs the lock.
func (s *Server) encode(m chattest.Message) object {
	encoded := object{"type": "message", "channel": m.Chat, "ts": m.ID, "user": fmt.Sprint("U", m.User), "text": escape.Replace(m.Text)}
	if m.User == 0 {
		encoded["user"], encoded["bot_id"] = botUser, "B1"
	}
	if m.Mention {
		encoded["text"] = fmt.Sprintf("<@%s> %s", botUser, encoded["text"])
	}
	if parent := s.Find(m.Chat, m.Thread); m.Thread != "" && parent != nil {
		encoded["thread_ts"], encoded["parent_user_id"] = m.Thread, s.encode(*parent)["user"]
	}
	if m.Forwarded != "" {
		encoded["attachments"] = []object{{"is_share": true, "text": escape.Replace(m.Forwarded)}}
	}
	var files []object
	for i, file := range m.Files {
		files = append(files, object{
			"id": cmp.Or(m.Token, m.FileID(i)), "name": file.Name, "title": file.Name, "mimetype": file.Type, "size": file.Claimed(),
			"url_private_download": s.URL + "/files/" + m.FileID(i),
		})
		encoded["subtype"], encoded["files"] = "file_share", files
	}
	return encoded
}
