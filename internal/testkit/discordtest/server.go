// Package discordtest is a local Discord with the real one's rules: events reach only a live
// session, no list of direct chats exists, history shows no nonce and no server, and sends have its
// limits and errors.
package discordtest

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gorilla/websocket"

	"github.com/chela-assistant/chela/internal/testkit/chattest"
)

// Token is the only token that the server takes.
const Token = "MTAwMDAwMDAwMDAwMDAwMDAw.test.0123456789abcdef"

const (
	bot            = "900"
	guild          = "500"
	group          = "501" // its threads follow
	directPrefix   = "77"
	messageContent = 1 << 15
)

type object = chattest.Object

// Server is one bot in one server.
type Server struct {
	chattest.Log
	URL string
	// Set these before a bot connects.
	DenyContent bool // the privileged intent is not turned on
	Reconnects  int  // so many logins are answered with opcode 7

	socket   *websocket.Conn
	sequence int
	lastID   int64
	threads  []string
	commands []string
	open     map[string]bool        // interactions that await a response
	sends    map[string][]time.Time // by channel
	markup   map[string]string      // of the bot's messages, by ID
}

// Start returns a server on loopback, and the function that ends it.
func Start() (*Server, func()) {
	s := &Server{open: map[string]bool{}, sends: map[string][]time.Time{}, markup: map[string]string{}}
	var stop func()
	s.URL, stop = s.Listen(s.routes())
	return s, func() {
		s.Disconnect()
		stop()
	}
}

// Name is part of chattest.Platform, as are the methods below.
func (s *Server) Name() string { return "discord" }

// Config points a gateway here.
func (s *Server) Config() string { return fmt.Sprintf("api_url = %q\ntoken = %q", s.URL, Token) }

// Account returns a user's id.
func (s *Server) Account(user int64) string { return fmt.Sprint("discord:", user) }

// Direct returns a user's direct chat.
func (s *Server) Direct(user int64) string { return fmt.Sprint(directPrefix, user) }

// Group returns the server's channel.
func (s *Server) Group() string { return group }

// NewThread returns a channel: that is what a thread is here.
func (s *Server) NewThread() (chat, thread string) {
	s.Lock()
	defer s.Unlock()
	s.threads = append(s.threads, fmt.Sprint(group, len(s.threads)))
	return s.threads[len(s.threads)-1], ""
}

// Write has a user post.
func (s *Server) Write(m chattest.Message) chattest.Message {
	s.Lock()
	defer s.Unlock()
	return *s.add(m)
}

// Redeliver repeats a message's event.
func (s *Server) Redeliver(m chattest.Message) {
	s.Lock()
	defer s.Unlock()
	s.dispatch("MESSAGE_CREATE", m.Chat, s.encode(m))
}

// Rewrite has a user edit a message, before and after which Discord adds a preview to it.
func (s *Server) Rewrite(m chattest.Message, text string) {
	s.Lock()
	defer s.Unlock()
	stored := s.Find(m.Chat, m.ID)
	s.Edit(stored, chattest.Message{Text: text})
	now := s.encode(*stored)
	now["edited_timestamp"] = time.Now()
	for _, update := range []object{s.encode(m), now, now} {
		s.dispatch("MESSAGE_UPDATE", m.Chat, update)
	}
}

// Command sends an application command, once it is registered, and waits for the response that Discord demands.
func (s *Server) Command(ctx context.Context, user int64, chat, name, args string) bool {
	if !s.Await(ctx, func() bool { return slices.Contains(s.commands, name) }) {
		return false
	}
	return s.interact(ctx, user, chat, 2, object{"name": name, "options": []object{{"name": "text", "type": 3, "value": args}}})
}

// Tap sends a component's interaction.
func (s *Server) Tap(ctx context.Context, user int64, under chattest.Message, button int) bool {
	return s.interact(ctx, user, under.Chat, 3, object{"component_type": 2, "custom_id": under.Buttons[button].Value})
}

func (s *Server) interact(ctx context.Context, user int64, chat string, kind int, data object) bool {
	s.Lock()
	id, sender := s.nextID(), object{"id": fmt.Sprint(user)}
	interaction := object{"id": id, "type": kind, "token": "t" + id, "channel_id": chat, "data": data, "user": sender}
	if strings.HasPrefix(chat, group) {
		interaction["user"], interaction["member"] = nil, object{"user": sender}
	}
	s.open[id] = true
	s.dispatch("INTERACTION_CREATE", chat, interaction)
	s.Unlock()
	return s.Await(ctx, func() bool { return !s.open[id] })
}

// AwaitOnline waits for a session.
func (s *Server) AwaitOnline(ctx context.Context) {
	s.Await(ctx, func() bool { return s.socket != nil })
}

// Disconnect breaks the session.
func (s *Server) Disconnect() {
	s.Lock()
	defer s.Unlock()
	if s.socket != nil {
		_ = s.socket.Close()
		s.socket = nil
	}
}

func (s *Server) dispatch(kind, chat string, data object) {
	if strings.HasPrefix(chat, group) {
		data["guild_id"] = guild
	}
	if s.sequence++; s.socket != nil {
		_ = s.socket.WriteJSON(object{"op": 0, "s": s.sequence, "t": kind, "d": data})
	}
}

func (s *Server) connect(w http.ResponseWriter, r *http.Request) {
	socket, err := new(websocket.Upgrader).Upgrade(w, r, nil)
	if err != nil {
		return
	}
	defer socket.Close()
	for err = socket.WriteJSON(object{"op": 10, "d": object{"heartbeat_interval": 41250}}); err == nil; {
		var packet struct {
			Op int
			D  any
		}
		err = socket.ReadJSON(&packet)
		s.Lock()
		switch {
		case err != nil && s.socket == socket:
			s.socket = nil
		case packet.Op == 1:
			_ = socket.WriteJSON(object{"op": 11})
		case packet.Op == 2:
			s.identify(socket, packet.D.(object))
		}
		s.Changed()
		s.Unlock()
	}
}

func (s *Server) identify(socket *websocket.Conn, login object) {
	switch {
	case login["token"] != "Bot "+Token:
		_ = socket.WriteMessage(websocket.CloseMessage, websocket.FormatCloseMessage(4004, "Authentication failed."))
	case s.DenyContent && int(login["intents"].(float64))&messageContent != 0:
		_ = socket.WriteMessage(websocket.CloseMessage, websocket.FormatCloseMessage(4014, "Disallowed intent(s)."))
	case s.Reconnects > 0:
		s.Reconnects--
		_ = socket.WriteJSON(object{"op": 7})
	default:
		s.socket = socket
		s.dispatch("READY", "", object{"session_id": "s", "user": object{"id": bot}, "application": object{"id": "901"}, "guilds": []object{{"id": guild}}})
	}
}

func (s *Server) nextID() string {
	s.lastID = max(s.lastID+1, (time.Now().UnixMilli()-1420070400000)<<22)
	return strconv.FormatInt(s.lastID, 10)
}

func (s *Server) add(m chattest.Message) *chattest.Message {
	m.ID = s.nextID()
	s.dispatch("MESSAGE_CREATE", m.Chat, s.encode(m))
	return s.Add(m)
}

// encode needs the lock. Every message has a component that the library does not know.
func (s *Server) encode(m chattest.Message) object {
	encoded := object{
		"id": m.ID, "type": 0, "channel_id": m.Chat, "content": m.Text, "edited_timestamp": nil,
		"author": object{"id": fmt.Sprint(m.User), "username": fmt.Sprint("User", m.User)}, "components": []object{{"type": 99}},
	}
	if m.User == 0 {
		encoded["author"], encoded["content"] = object{"id": bot, "bot": true}, s.markup[m.ID]
	}
	if m.Mention {
		encoded["content"], encoded["mentions"] = "<@"+bot+"> "+m.Text, []object{{"id": bot}}
	}
	if quoted := s.Find(m.Chat, m.ReplyTo); quoted != nil {
		encoded["type"], encoded["referenced_message"] = 19, s.encode(*quoted)
	}
	if m.Forwarded != "" {
		encoded["message_snapshots"] = []object{{"message": object{"content": m.Forwarded}}}
	}
	var files []object
	for i, file := range m.Files {
		files = append(files, object{"filename": file.Name, "content_type": file.Type, "size": file.Claimed(), "url": s.URL + "/files/" + m.FileID(i)})
		encoded["attachments"] = files
	}
	return encoded
}
