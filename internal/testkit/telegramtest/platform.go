package telegramtest

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/chela-assistant/chela/internal/testkit/chattest"
)

const (
	botID = 7000000001
	group = "-100500"
)

// Name is part of chattest.Platform, as are the methods below.
func (s *Server) Name() string { return "telegram" }

// Config points a gateway here.
func (s *Server) Config() string { return fmt.Sprintf("api_url = %q\ntoken = %q", s.URL, Token) }

// Account returns a user's id.
func (s *Server) Account(user int64) string { return fmt.Sprint("telegram:", user) }

// Direct returns a user's direct chat.
func (s *Server) Direct(user int64) string { return fmt.Sprint(user) }

// Group returns a forum.
func (s *Server) Group() string { return group }

// NewThread returns a topic.
func (s *Server) NewThread() (chat, thread string) {
	s.Lock()
	defer s.Unlock()
	return group, s.nextID(number(group))
}

// Write has a user post. Several files are an album: a message each, with the caption on the first.
func (s *Server) Write(m chattest.Message) (first chattest.Message) {
	for i := range max(len(m.Files), 1) {
		part := m
		if i > 0 {
			part.Text, part.Mention = "", false
		}
		if len(m.Files) > 1 {
			part.Files, part.Token = m.Files[i:i+1], fmt.Sprintf("album%p", &m)
		}
		s.Lock()
		part.ID = s.nextID(number(m.Chat))
		part = *s.Add(part)
		s.Unlock()
		if s.Redeliver(part); i == 0 {
			first = part
		}
	}
	return first
}

// Redeliver queues a message as a new update.
func (s *Server) Redeliver(m chattest.Message) {
	s.Lock()
	defer s.Unlock()
	s.queue(update{Message: s.encode(m)})
}

// Rewrite has a user edit a message.
func (s *Server) Rewrite(m chattest.Message, text string) {
	s.Lock()
	defer s.Unlock()
	m.Text = text
	edited := s.encode(m)
	edited["edit_date"] = time.Now().Unix()
	s.queue(update{Edited: edited})
}

// Command picks a command from the menu.
func (s *Server) Command(ctx context.Context, user int64, chat, name, args string) bool {
	offered := s.Await(ctx, func() bool { return strings.Contains(s.menu, `"command":"`+name+`"`) })
	if chat == group {
		name += "@test_bot"
	}
	s.Write(chattest.Message{User: user, Chat: chat, Text: "/" + name + " " + args})
	return offered
}

// Tap sends a callback query.
func (s *Server) Tap(ctx context.Context, user int64, under chattest.Message, button int) bool {
	s.Lock()
	id := fmt.Sprint(s.nextUpdate)
	s.queue(update{Tap: Message{"id": id, "data": under.Buttons[button].Value, "from": Message{"id": user}, "message": s.encode(under)}})
	s.Unlock()
	return s.Await(ctx, func() bool {
		return slices.ContainsFunc(s.calls, func(c Call) bool { return c.Params["callback_query_id"] == id })
	})
}

// AwaitOnline returns at once: updates wait for the bot.
func (s *Server) AwaitOnline(context.Context) {}

// Disconnect breaks the poll that is under way.
func (s *Server) Disconnect() {
	s.Lock()
	defer s.Unlock()
	s.poller = nil
	s.Changed()
}

// Migrate turns a group into a supergroup, without the updates that tell of it.
func (s *Server) Migrate(from, to int64) {
	s.Lock()
	defer s.Unlock()
	s.migrated[from] = to
	s.nextID(to)
}

func (s *Server) nextID(chat int64) string {
	s.lastID[chat]++
	return fmt.Sprint(s.lastID[chat])
}

func number(id string) int64 {
	n, _ := strconv.ParseInt(id, 10, 64)
	return n
}

// encode needs the lock.
func (s *Server) encode(m chattest.Message) Message {
	chat := Message{"id": number(m.Chat), "type": "private"}
	if number(m.Chat) < 0 {
		chat["type"] = "supergroup"
	}
	encoded := Message{"message_id": number(m.ID), "date": m.At.Unix(), "chat": chat, "from": Message{"id": m.User, "first_name": fmt.Sprint("User", m.User)}}
	if m.User == 0 {
		encoded["from"] = Message{"id": botID, "is_bot": true}
	}
	if m.Mention {
		m.Text = "@Test_bot " + m.Text
	}
	if m.Forwarded != "" {
		m.Text, encoded["forward_origin"] = m.Forwarded, Message{"type": "hidden_user"}
	}
	if m.Thread != "" {
		encoded["message_thread_id"], encoded["is_topic_message"] = number(m.Thread), true
		encoded["reply_to_message"] = Message{"from": Message{"id": botID}, "forum_topic_created": Message{}}
	}
	if quoted := s.Find(m.Chat, m.ReplyTo); quoted != nil {
		encoded["reply_to_message"] = s.encode(*quoted)
	}
	if m.Files == nil {
		encoded["text"] = m.Text
		return encoded
	}
	file := Message{"file_id": m.FileID(0), "file_size": m.Files[0].Claimed()}
	switch encoded["caption"], encoded["media_group_id"] = m.Text, m.Token; m.Files[0].Type {
	case "image/jpeg":
		encoded["photo"] = []Message{{"file_id": "thumbnail"}, file}
	case "audio/ogg":
		encoded["voice"] = file
	default:
		file["file_name"], file["mime_type"], encoded["document"] = m.Files[0].Name, m.Files[0].Type, file
	}
	return encoded
}
