package telegramtest

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

const maxBatch = 100

// Message is a Bot API message, as JSON fields.
type Message = map[string]any

type update struct {
	ID      int64   `json:"update_id"`
	Message Message `json:"message,omitempty"`
	Edited  Message `json:"edited_message,omitempty"`
	Tap     Message `json:"callback_query,omitempty"`
}

// Say has a user write in their direct chat with the bot.
func (s *Server) Say(user int64, text string) Message { return s.Post(user, Message{"text": text}) }

// Post is Say with any fields.
func (s *Server) Post(user int64, fields Message) Message {
	s.Lock()
	s.lastID[user]++
	m := Message{
		"message_id": s.lastID[user],
		"date":       time.Now().Unix(),
		"from":       Message{"id": user, "is_bot": false, "first_name": "User"},
		"chat":       Message{"id": user, "type": "private", "first_name": "User"},
	}
	s.Unlock()
	maps.Copy(m, fields)
	s.Deliver(m)
	return m
}

// Deliver queues a message, which may have been delivered before, as a new update.
func (s *Server) Deliver(m Message) {
	s.Lock()
	defer s.Unlock()
	s.queue(update{Message: m})
}

func (s *Server) queue(u update) {
	u.ID = s.nextUpdate
	s.updates = append(s.updates, u)
	s.nextUpdate++
	s.Changed()
}

// RestartIDs numbers further updates from first, as Telegram may after a quiet week.
func (s *Server) RestartIDs(first int64) {
	s.Lock()
	defer s.Unlock()
	s.nextUpdate = first
}

// Unconfirmed returns how many updates the server still holds.
func (s *Server) Unconfirmed() int {
	s.Lock()
	defer s.Unlock()
	return len(s.updates)
}

// AwaitConfirmed reports whether all updates were confirmed before ctx ended.
func (s *Server) AwaitConfirmed(ctx context.Context) bool {
	return s.Await(ctx, func() bool { return len(s.updates) == 0 })
}

func (s *Server) getUpdates(ctx context.Context, w http.ResponseWriter, call Call) {
	offset, _ := strconv.ParseInt(call.Params["offset"], 10, 64)
	seconds, _ := strconv.Atoi(call.Params["timeout"])
	s.Lock()
	if offset <= s.nextUpdate+10 { // the real server ignores an offset far past its queue
		s.updates = slices.DeleteFunc(s.updates, func(u update) bool { return u.ID < offset })
	}
	if allowed := call.Params["allowed_updates"]; allowed != "" {
		s.updates = slices.DeleteFunc(s.updates, func(u update) bool {
			return u.Edited != nil && !strings.Contains(allowed, "edited_message") || u.Tap != nil && !strings.Contains(allowed, "callback_query")
		})
	}
	s.poller = &call
	s.Changed()
	s.Unlock()

	ctx, cancel := context.WithTimeout(ctx, time.Duration(seconds)*time.Second)
	defer cancel()
	batch, replaced, broken := []update{}, false, false
	s.Await(ctx, func() bool {
		batch, replaced = append(batch, s.updates[:min(len(s.updates), maxBatch)]...), s.poller != &call
		broken = s.poller == nil
		return len(batch) > 0 || replaced
	})
	if broken {
		panic(http.ErrAbortHandler)
	} else if replaced {
		Refuse(w, http.StatusConflict, "Conflict: terminated by other getUpdates request; make sure that only one bot instance is running", 0)
		return
	}
	succeed(w, batch)
}
