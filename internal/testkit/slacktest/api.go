package slacktest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/time/rate"

	"github.com/chela-assistant/chela/internal/testkit/chattest"
)

const sharingTakes = 50 * time.Millisecond

var broadcast = regexp.MustCompile(`<!(here|channel|everyone|subteam)|"type":"broadcast"`)

func succeed(fields object) object {
	fields["ok"] = true
	return fields
}

func refuse(reason string) object { return object{"ok": false, "error": reason} }

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	method, want := r.PathValue("method"), BotToken
	if method == "apps.connections.open" {
		want = AppToken
	}
	channel := cmp.Or(r.FormValue("channel"), r.FormValue("channel_id"))
	switch {
	case r.FormValue("token") != want && r.Header.Get("Authorization") != "Bearer "+want:
		chattest.Respond(w, http.StatusOK, refuse("invalid_auth"))
	case channel != "" && channel != group && !strings.HasPrefix(channel, "D"):
		chattest.Respond(w, http.StatusOK, refuse("not_in_channel"))
	case method == "conversations.history" && s.barred(channel):
		w.Header().Set("Retry-After", "1")
		chattest.Respond(w, http.StatusTooManyRequests, refuse("ratelimited"))
	case method == "chat.postMessage" || method == "files.completeUploadExternal":
		s.post(w, r, channel)
	default:
		s.Lock()
		defer s.Unlock()
		chattest.Respond(w, http.StatusOK, s.answer(method, r))
	}
}

func (s *Server) barred(channel string) bool {
	s.Lock()
	defer s.Unlock()
	return s.BarredHistory == channel
}

func (s *Server) answer(method string, r *http.Request) object {
	target := s.Find(r.FormValue("channel"), r.FormValue("ts"))
	switch method {
	case "auth.test":
		return succeed(object{"user_id": botUser, "bot_id": "B1", "team_id": "T1"})
	case "apps.connections.open":
		return succeed(object{"url": "ws" + strings.TrimPrefix(s.URL, "http") + "/socket"})
	case "conversations.open":
		return succeed(object{"channel": object{"id": "D" + strings.TrimPrefix(r.FormValue("users"), "U")}})
	case "users.conversations":
		return succeed(object{"channels": s.conversations(r.FormValue("types"))})
	case "conversations.history", "conversations.replies":
		return s.history(r)
	case "files.getUploadURLExternal":
		id := "F" + s.nextTS()
		s.uploads[id] = &chattest.File{Name: r.FormValue("filename")}
		return succeed(object{"file_id": id, "upload_url": s.URL + "/upload/" + id})
	case "chat.update", "chat.delete":
		m, problem := read(r)
		switch {
		case target == nil || target.User != 0:
			return refuse("message_not_found")
		case method == "chat.delete":
			target.Deleted = true
			s.Changed()
		case problem != "" || len(r.FormValue("text")) > 4000:
			return refuse(cmp.Or(problem, "msg_too_long"))
		default:
			s.Edit(target, m)
		}
		return succeed(object{"channel": target.Chat, "ts": target.ID})
	}
	return refuse("unknown_method")
}

func (s *Server) conversations(types string) (all []object) {
	if strings.Contains(types, "public_channel") {
		all = append(all, object{"id": group})
	}
	for _, m := range s.Messages {
		listed := slices.ContainsFunc(all, func(channel object) bool { return channel["id"] == m.Chat })
		if slices.Contains(strings.Split(types, ","), "im") && m.Chat != group && !listed {
			all = append(all, object{"id": m.Chat, "is_im": true, "user": "U" + m.Chat[1:]})
		}
	}
	return all
}

// history pages a chat from its newest message, and a thread from its first.
func (s *Server) history(r *http.Request) object {
	var found []object
	thread, latest := r.FormValue("ts"), map[string]string{}
	for _, m := range slices.Backward(s.Messages) {
		if m.Chat != r.FormValue("channel") || m.Deleted {
			continue
		}
		if latest[m.Thread] = cmp.Or(latest[m.Thread], m.ID); m.ID != thread && (m.Thread != thread || m.ID <= r.FormValue("oldest")) {
			continue
		}
		encoded := s.encode(*m)
		if delete(encoded, "channel"); latest[m.ID] != "" {
			encoded["thread_ts"], encoded["latest_reply"] = m.ID, latest[m.ID]
		}
		if m.Token != "" && m.Files == nil && r.FormValue("include_all_metadata") == "1" {
			encoded["metadata"] = json.RawMessage(m.Token)
		}
		found = append(found, encoded)
	}
	if thread != "" {
		slices.Reverse(found)
	}
	start, _ := strconv.Atoi(r.FormValue("cursor"))
	limit, _ := strconv.Atoi(r.FormValue("limit"))
	end, next := min(start+min(cmp.Or(limit, 100), 999), len(found)), ""
	if end < len(found) {
		next = strconv.Itoa(end)
	}
	return succeed(object{"messages": found[min(start, end):end], "has_more": next != "", "response_metadata": object{"next_cursor": next}})
}

func (s *Server) upload(w http.ResponseWriter, r *http.Request) {
	files := chattest.Uploads(r)
	s.Lock()
	defer s.Unlock()
	if file := s.uploads[r.PathValue("id")]; file != nil && len(files) == 1 {
		file.Content = files[0].Content
	} else {
		w.WriteHeader(http.StatusBadRequest)
	}
}

func (s *Server) post(w http.ResponseWriter, r *http.Request, channel string) {
	var shared []struct{ ID string }
	m, problem := read(r)
	if m.Chat = channel; json.Unmarshal([]byte(r.FormValue("files")), &shared) != nil && problem != "" {
		chattest.Respond(w, http.StatusOK, refuse(problem))
		return
	}
	limit := func() {
		w.Header().Set("Retry-After", "1")
		chattest.Respond(w, http.StatusTooManyRequests, refuse("ratelimited"))
	}
	s.Send(w, r, m, limit, func() (any, bool) {
		if s.limiters[channel] == nil {
			s.limiters[channel] = rate.NewLimiter(1, 12)
		}
		if !s.limiters[channel].Allow() {
			return nil, false
		} else if shared == nil {
			sent := s.add(m)
			s.announce(s.encode(*sent))
			return succeed(object{"channel": channel, "ts": sent.ID}), true
		}
		m.Token, m.Files = shared[0].ID, []chattest.File{*s.uploads[shared[0].ID]}
		time.AfterFunc(sharingTakes, func() {
			s.Lock()
			defer s.Unlock()
			s.add(m)
		})
		return succeed(object{"files": []object{{"id": m.Token}}}), true
	})
}

type element struct {
	Type, Text, URL string
	Style           struct{ Bold, Code bool }
	Elements        []element
}

// read returns a post as its readers see it: its rich text if it has any, and else its text.
func read(r *http.Request) (m chattest.Message, problem string) {
	text, blocks := r.FormValue("text"), r.FormValue("blocks")
	m = chattest.Message{
		Thread: r.FormValue("thread_ts"), Token: r.FormValue("metadata"), Styled: map[string]string{},
		Pings: broadcast.MatchString(text+blocks) || r.FormValue("link_names") != "", Previews: r.FormValue("unfurl_media") != "false",
	}
	var metadata struct {
		Type string `json:"event_type"`
	}
	var parsed []element
	var rows []struct {
		Elements []struct {
			Value string
			ID    string `json:"action_id"`
			Text  struct{ Text string }
		}
	}
	_ = json.Unmarshal([]byte(blocks), &rows)
	_ = json.Unmarshal([]byte(blocks), &parsed) // a button's text is of another type
	if len(parsed) == 2 && parsed[1].Type == "actions" {
		ids := map[string]bool{}
		for _, button := range rows[1].Elements {
			m.Buttons, ids[button.ID] = append(m.Buttons, chattest.Button{Label: button.Text.Text, Value: button.Value}), true
		}
		if len(ids) == len(m.Buttons) && len(ids) > 0 {
			parsed = parsed[:1]
		}
	}
	switch _ = json.Unmarshal([]byte(m.Token), &metadata); {
	case strings.Contains(metadata.Type, "."):
		return m, "invalid_metadata_format"
	case blocks == "" && text == "":
		return m, "no_text"
	case blocks == "":
		m.Text = text
		return m, ""
	case len(parsed) != 1 || parsed[0].Type != "rich_text" || parsed[0].Elements == nil:
		return m, "invalid_blocks"
	}
	for _, section := range parsed[0].Elements {
		if m.Text != "" {
			m.Text = strings.TrimSuffix(m.Text, "\n") + "\n"
		}
		for _, e := range section.Elements {
			if m.Text += e.Text; e.Text == "" {
				return m, "invalid_blocks"
			}
			for style, has := range map[string]bool{"bold": e.Style.Bold, "code": e.Style.Code, "block": section.Type == "rich_text_preformatted"} {
				if has {
					m.Styled[style] += e.Text
				}
			}
			if e.URL != "" {
				m.Styled["link"] += fmt.Sprint(e.Text, " ", e.URL)
			}
		}
	}
	if utf8.RuneCountInString(m.Text) > 4000 {
		return m, "msg_blocks_too_long"
	}
	return m, ""
}
