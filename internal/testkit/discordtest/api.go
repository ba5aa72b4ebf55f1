package discordtest

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/chela-assistant/chela/internal/testkit/chattest"
)

// A channel takes five messages in five seconds.
const (
	burst  = 5
	window = 5 * time.Second
)

type refusal struct {
	status  int
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func (s *Server) routes() http.Handler {
	api := http.NewServeMux()
	api.HandleFunc("POST /channels/{chat}/messages", s.post)
	for pattern, answer := range map[string]func(*http.Request) any{
		"GET /gateway":                    func(*http.Request) any { return object{"url": "ws" + strings.TrimPrefix(s.URL, "http") + "/socket"} },
		"GET /users/@me":                  func(*http.Request) any { return object{"id": bot} },
		"GET /guilds/{id}/channels":       func(*http.Request) any { return s.channels(group) },
		"GET /guilds/{id}/threads/active": func(*http.Request) any { return object{"threads": s.channels(s.threads...)} },
		"GET /guilds/{id}/roles":          func(*http.Request) any { return []object{} },
		"POST /channels/{chat}/typing":    func(*http.Request) any { return nil },
		"POST /users/@me/channels":        openDirect,
		"PUT /applications/901/commands":  s.register,
		"POST /interactions/{id}/{t}/{x}": s.respond,
		"GET /channels/{chat}/messages":   s.history,
		"/channels/{chat}/messages/{id}":  s.change,
	} {
		api.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			s.Lock()
			defer s.Unlock()
			result := answer(r)
			failure, _ := result.(refusal)
			s.Changed()
			chattest.Respond(w, cmp.Or(failure.status, http.StatusOK), result)
		})
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/socket/", s.connect)
	mux.HandleFunc("/files/{id}", func(w http.ResponseWriter, r *http.Request) { s.ServeFile(w, r.PathValue("id")) })
	mux.HandleFunc("/api/v9/", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bot "+Token || r.URL.Path == "/api/v9/gateway" {
			http.StripPrefix("/api/v9", api).ServeHTTP(w, r)
		} else {
			chattest.Respond(w, http.StatusUnauthorized, refusal{Message: "401: Unauthorized"})
		}
	})
	return mux
}

func (s *Server) channels(ids ...string) (all []object) {
	for _, id := range ids {
		channel := object{"id": id, "type": 0, "last_message_id": nil}
		for _, m := range s.Messages {
			if m.Chat == id {
				channel["last_message_id"] = m.ID
			}
		}
		all = append(all, channel)
	}
	return all
}

func openDirect(r *http.Request) any {
	var body map[string]string
	_ = json.NewDecoder(r.Body).Decode(&body)
	return object{"id": directPrefix + body["recipient_id"], "type": 1}
}

func (s *Server) register(r *http.Request) any {
	var commands []struct{ Name, Description string }
	_ = json.NewDecoder(r.Body).Decode(&commands)
	s.commands = nil
	for _, c := range commands {
		if c.Description == "" || len(c.Description) > 100 || c.Name != strings.ToLower(c.Name) {
			s.commands = nil
			return refusal{http.StatusBadRequest, 50035, "Invalid Form Body"}
		}
		s.commands = append(s.commands, c.Name)
	}
	return commands
}

func (s *Server) respond(r *http.Request) any {
	if id := r.PathValue("id"); s.open[id] && r.PathValue("t") == "t"+id {
		delete(s.open, id)
		return nil
	}
	return refusal{http.StatusNotFound, 10062, "Unknown interaction"}
}

// history gives the oldest page after an id, newest first.
func (s *Server) history(r *http.Request) any {
	if s.BarredHistory == r.PathValue("chat") {
		return refusal{http.StatusServiceUnavailable, 0, "Service Unavailable"}
	}
	after, _ := strconv.ParseInt(r.FormValue("after"), 10, 64)
	limit, _ := strconv.Atoi(r.FormValue("limit"))
	page := []object{}
	for _, m := range s.Messages {
		if id, _ := strconv.ParseInt(m.ID, 10, 64); m.Chat == r.PathValue("chat") && id > after && !m.Deleted && len(page) < min(limit, 100) {
			page = append(page, s.encode(*m))
		}
	}
	slices.Reverse(page)
	return page
}

func (s *Server) change(r *http.Request) any {
	target := s.Find(r.PathValue("chat"), r.PathValue("id"))
	m, markup, problem := read(r)
	switch {
	case target == nil || target.User != 0:
		return refusal{http.StatusNotFound, 10008, "Unknown Message"}
	case r.Method == http.MethodDelete:
		target.Deleted = true
	case problem.status != 0:
		return problem
	default:
		s.markup[target.ID] = markup
		s.Edit(target, m)
	}
	return nil
}

// post does not look at nonces, as Discord does not after a few minutes.
func (s *Server) post(w http.ResponseWriter, r *http.Request) {
	m, markup, problem := read(r)
	if !strings.HasPrefix(m.Chat, directPrefix) && !strings.HasPrefix(m.Chat, group) {
		problem = refusal{http.StatusForbidden, 50001, "Missing Access"}
	}
	if problem.status != 0 {
		chattest.Respond(w, problem.status, problem)
		return
	}
	wait := time.Second
	limit := func() {
		chattest.Respond(w, http.StatusTooManyRequests, object{"message": "You are being rate limited.", "retry_after": wait.Seconds()})
	}
	s.Send(w, r, m, limit, func() (any, bool) {
		if sends := s.sends[m.Chat]; len(sends) >= burst && time.Since(sends[len(sends)-burst]) < window {
			wait = window - time.Since(sends[len(sends)-burst])
			return nil, false
		}
		sent := s.add(m)
		s.sends[m.Chat], s.markup[sent.ID] = append(s.sends[m.Chat], sent.At), markup
		return s.encode(*sent), true
	})
}

func read(r *http.Request) (m chattest.Message, markup string, problem refusal) {
	var body struct {
		Content, Nonce string
		Flags          int
		Mentions       *struct{ Parse []string } `json:"allowed_mentions"`
		Reference      struct {
			ID string `json:"message_id"`
		} `json:"message_reference"`
		Components []struct {
			Components []struct {
				Type  int
				Label string
				ID    string `json:"custom_id"`
			}
		}
	}
	files := chattest.Uploads(r)
	payload, _ := io.ReadAll(r.Body)
	_ = json.Unmarshal(append(payload, r.FormValue("payload_json")...), &body)
	markup = strings.TrimSpace(body.Content)
	m = chattest.Message{Chat: r.PathValue("chat"), Files: files, Token: body.Nonce, ReplyTo: body.Reference.ID, Previews: body.Flags&4 == 0}
	m.Text, m.Styled = Show(markup)
	for _, row := range body.Components {
		for _, button := range row.Components {
			if button.Type == 2 && len(button.ID) <= 100 {
				m.Buttons = append(m.Buttons, chattest.Button{Label: button.Label, Value: button.ID})
			}
		}
	}
	m.Pings = (body.Mentions == nil || len(body.Mentions.Parse) > 0) && strings.Contains(markup, "@")
	switch {
	case len(utf16.Encode([]rune(markup))) > 2000 || len(body.Nonce) > 25:
		problem = refusal{http.StatusBadRequest, 50035, "Invalid Form Body"}
	case markup == "" && files == nil:
		problem = refusal{http.StatusBadRequest, 50006, "Cannot send an empty message"}
	case files != nil && len(files[0].Content) > 10<<20:
		problem = refusal{http.StatusRequestEntityTooLarge, 40005, "Request entity too large"}
	}
	return m, markup, problem
}
