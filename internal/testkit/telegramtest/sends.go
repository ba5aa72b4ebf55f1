package telegramtest

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/time/rate"

	"github.com/chela-assistant/chela/internal/testkit/chattest"
)

// Sent is a message, or an edit of one, that reached a chat.
type Sent struct {
	Call
	Chat     int64
	Text     string
	Entities []Entity
}

// Entity is formatting, in UTF-16 units.
type Entity struct {
	Type, URL, Language string
	Offset, Length      int
}

// AwaitSent returns all that reached a chat, once enough says that it is enough or ctx has ended.
func (s *Server) AwaitSent(ctx context.Context, chat int64, enough func([]Sent) bool) (sent []Sent) {
	seen := 0
	s.Await(ctx, func() bool {
		for ; seen < len(s.sent); seen++ {
			if s.sent[seen].Chat == chat {
				sent = append(sent, s.sent[seen])
			}
		}
		return enough(sent)
	})
	return sent
}

// AwaitText returns the first message in a chat that holds text, and whether one came before ctx ended.
func (s *Server) AwaitText(ctx context.Context, chat int64, text string) (found Sent, ok bool) {
	s.AwaitSent(ctx, chat, func(sent []Sent) bool {
		if i := slices.IndexFunc(sent, func(m Sent) bool { return strings.Contains(m.Text, text) }); i >= 0 {
			found, ok = sent[i], true
		}
		return ok
	})
	return found, ok
}

func (s *Server) sendMessage(w http.ResponseWriter, r *http.Request, call Call) {
	m := Sent{Call: call, Chat: number(call.Params["chat_id"]), Text: call.Params["text"] + call.Params["caption"]}
	s.Lock()
	problem, movedTo := s.check(&m), s.migrated[m.Chat]
	s.Unlock()
	if movedTo != 0 {
		chattest.Respond(w, http.StatusBadRequest, Message{"error_code": 400, "description": "Bad Request: group chat was upgraded", "parameters": Message{"migrate_to_chat_id": movedTo}})
		return
	} else if problem != "" {
		Refuse(w, http.StatusBadRequest, "Bad Request: "+problem, 0)
		return
	}
	seen := m.seen(chattest.Uploads(r))
	limit := func() { Refuse(w, http.StatusTooManyRequests, "Too Many Requests", 1) }
	s.Send(w, r, seen, limit, func() (any, bool) {
		perSecond := rate.Limit(1)
		if m.Chat < 0 {
			perSecond = 20.0 / 60
		}
		switch {
		case call.Method == "editMessageText":
			seen.ID = call.Params["message_id"]
			s.Edit(s.Find(seen.Chat, seen.ID), seen)
		case s.allow(m.Chat, perSecond, 25) && s.allow(0, 30, 45):
			seen.ID = s.nextID(m.Chat)
			s.Add(seen)
		default:
			return nil, false
		}
		s.sent = append(s.sent, m)
		return Message{"ok": true, "result": Message{"message_id": number(seen.ID), "date": time.Now().Unix(), "chat": Message{"id": m.Chat}, "text": m.Text}}, true
	})
}

func (m Sent) seen(files []chattest.File) chattest.Message {
	var quotes struct {
		ID json.Number `json:"message_id"`
	}
	_ = json.Unmarshal([]byte(m.Params["reply_parameters"]), &quotes)
	seen := chattest.Message{
		Chat: m.Params["chat_id"], Thread: m.Params["message_thread_id"], Text: m.Text, ReplyTo: quotes.ID.String(), Files: files,
		Previews: !strings.Contains(m.Params["link_preview_options"], `"is_disabled":true`), Styled: map[string]string{},
	}
	var markup struct {
		Rows [][]map[string]string `json:"inline_keyboard"`
	}
	_ = json.Unmarshal([]byte(m.Params["reply_markup"]), &markup)
	for _, button := range slices.Concat(markup.Rows...) {
		if len(button["callback_data"]) <= 64 {
			seen.Buttons = append(seen.Buttons, chattest.Button{Label: button["text"], Value: button["callback_data"]})
		}
	}
	units := utf16.Encode([]rune(m.Text))
	for _, e := range m.Entities {
		style := strings.NewReplacer("pre", "block", "text_link", "link").Replace(e.Type)
		seen.Styled[style] += strings.TrimSuffix(string(utf16.Decode(units[e.Offset:e.Offset+e.Length]))+" "+e.URL, " ")
	}
	return seen
}

func (s *Server) deleteMessage(w http.ResponseWriter, call Call) {
	s.Lock()
	defer s.Unlock()
	if m := s.Find(call.Params["chat_id"], call.Params["message_id"]); m != nil {
		m.Deleted = true
		s.Changed()
		succeed(w, true)
	} else {
		Refuse(w, http.StatusBadRequest, "Bad Request: message to delete not found", 0)
	}
}

func (s *Server) check(m *Sent) (problem string) {
	units := utf16.Encode([]rune(m.Text))
	splitsPair := func(at int) bool { return at < len(units) && units[at]&0xfc00 == 0xdc00 }
	switch {
	case s.lastID[m.Chat] == 0: // a bot cannot write first
		return "chat not found"
	case !utf8.ValidString(m.Text):
		return "text must be encoded in UTF-8"
	case m.Method == "editMessageText" && s.Find(m.Params["chat_id"], m.Params["message_id"]) == nil:
		return "message to edit not found"
	case strings.TrimSpace(m.Text) == "" && m.Method != "sendPhoto" && m.Method != "sendDocument":
		return "message text is empty"
	case len(units) > 4096:
		return "message is too long"
	case json.Unmarshal([]byte(cmp.Or(m.Params["entities"], "[]")), &m.Entities) != nil:
		return "can't parse entities JSON object"
	}
	m.Entities = m.Entities[:min(len(m.Entities), 100)] // the rest are dropped without a word
	for _, e := range m.Entities {
		if end := e.Offset + e.Length; e.Offset < 0 || e.Length <= 0 || end > len(units) || splitsPair(e.Offset) || splitsPair(end) {
			return "entity begins or ends outside the text, or in the middle of a UTF-16 symbol"
		} else if e.Type == "text_link" && !strings.HasPrefix(e.URL, "http") {
			return "entity URL is invalid: wrong HTTP URL"
		}
	}
	return ""
}

// allow keeps the published rates, a message a second in a chat, 20 a minute in a group and 30 a second overall, after a short burst.
func (s *Server) allow(chat int64, perSecond rate.Limit, burst int) bool {
	if s.limiters[chat] == nil {
		s.limiters[chat] = rate.NewLimiter(perSecond, burst)
	}
	return s.limiters[chat].Allow()
}
