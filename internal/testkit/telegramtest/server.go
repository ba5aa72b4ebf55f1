// Package telegramtest is a local Bot API with the real one's rules: updates stay until an offset
// confirms them, a second poller ends the first, and sends have its limits and errors.
package telegramtest

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/chela-assistant/chela/internal/testkit/chattest"
)

// Token is the only token that the server takes.
const Token = "7000000001:AAtest-token_0123456789abcdefghijkl"

// Call is a request that reached the server.
type Call struct {
	Method string
	Params map[string]string // other values than strings are JSON
	At     time.Time
}

// Fault answers a call in the server's place, and reports whether it did. It may call serve to
// have the call carried out all the same.
type Fault func(w http.ResponseWriter, r *http.Request, call Call, serve func()) bool

// Server is the Bot API for one bot. Mount it as a handler, or use Start.
type Server struct {
	chattest.Log
	URL string

	menu       string
	migrated   map[int64]int64
	updates    []update
	nextUpdate int64
	lastID     map[int64]int64 // of a message, by chat
	poller     *Call
	calls      []Call
	sent       []Sent
	fault      Fault
	limiters   map[int64]*rate.Limiter
}

// New returns a server that is not listening.
func New() *Server {
	return &Server{nextUpdate: 1000, lastID: map[int64]int64{}, migrated: map[int64]int64{}, limiters: map[int64]*rate.Limiter{}}
}

// Start returns a server on loopback, and the function that ends it.
func Start() (*Server, func()) {
	s := New()
	var stop func()
	s.URL, stop = s.Listen(s)
	return s, stop
}

// SetFault replaces the fault; nil removes it.
func (s *Server) SetFault(fault Fault) {
	s.Lock()
	defer s.Unlock()
	s.fault = fault
}

// AwaitCalls returns the calls of a method, once there are n or ctx has ended.
func (s *Server) AwaitCalls(ctx context.Context, method string, n int) (calls []Call) {
	s.Await(ctx, func() bool {
		calls = slices.DeleteFunc(slices.Clone(s.calls), func(c Call) bool { return c.Method != method })
		return len(calls) >= n
	})
	return calls
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if id, ok := strings.CutPrefix(r.URL.Path, "/file/bot"+Token+"/"); ok {
		s.ServeFile(w, id)
		return
	}
	token, method, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/bot"), "/")
	params, err := readParams(r)
	if err != nil {
		Refuse(w, http.StatusBadRequest, "Bad Request: "+err.Error(), 0)
		return
	}
	call := Call{method, params, time.Now()}
	s.Lock()
	s.calls = append(s.calls, call)
	fault := s.fault
	s.Changed()
	s.Unlock()

	switch {
	case token != Token:
		Refuse(w, http.StatusUnauthorized, "Unauthorized", 0)
	case fault == nil || !fault(w, r, call, func() { s.serve(httptest.NewRecorder(), r, call) }):
		s.serve(w, r, call)
	}
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request, call Call) {
	switch call.Method {
	case "getUpdates":
		s.getUpdates(r.Context(), w, call)
	case "sendMessage", "editMessageText", "sendPhoto", "sendDocument":
		s.sendMessage(w, r, call)
	case "deleteMessage":
		s.deleteMessage(w, call)
	case "getFile":
		if file, ok := s.File(call.Params["file_id"]); !ok || file.Claimed() > 20<<20 {
			Refuse(w, http.StatusBadRequest, "Bad Request: wrong file_id, or file is too big", 0)
		} else {
			succeed(w, Message{"file_path": call.Params["file_id"]})
		}
	case "setMyCommands":
		s.Lock()
		defer s.Unlock()
		s.menu = call.Params["commands"]
		s.Changed()
		succeed(w, true)
	case "getMe":
		succeed(w, map[string]any{"id": botID, "is_bot": true, "first_name": "Test", "username": "test_bot"})
	case "getMyCommands":
		succeed(w, []any{})
	case "getWebhookInfo":
		succeed(w, map[string]any{"url": "", "pending_update_count": 0})
	case "sendChatAction", "answerCallbackQuery", "deleteWebhook", "deleteMyCommands", "setMessageReaction", "sendMessageDraft":
		succeed(w, true)
	default:
		Refuse(w, http.StatusNotFound, "Not Found", 0)
	}
}

func readParams(r *http.Request) (map[string]string, error) {
	params := map[string]string{}
	if strings.HasPrefix(r.Header.Get("Content-Type"), "application/json") && r.ContentLength != 0 {
		var fields map[string]json.RawMessage
		err := json.NewDecoder(r.Body).Decode(&fields)
		for name, value := range fields {
			text := string(value)
			_ = json.Unmarshal(value, &text) // only a string loses its quotes
			params[name] = text
		}
		return params, err
	}
	_ = r.ParseMultipartForm(128 << 20) // which also reads the other two kinds of form
	for name := range r.Form {
		params[name] = r.Form.Get(name)
	}
	return params, nil
}

func succeed(w http.ResponseWriter, result any) {
	chattest.Respond(w, http.StatusOK, map[string]any{"ok": true, "result": result})
}

// Refuse writes a Bot API error.
func Refuse(w http.ResponseWriter, code int, description string, retryAfter int) {
	body := map[string]any{"ok": false, "error_code": code, "description": description}
	if retryAfter > 0 {
		body["description"] = fmt.Sprintf("%s: retry after %d", description, retryAfter)
		body["parameters"] = map[string]int{"retry_after": retryAfter}
	}
	chattest.Respond(w, code, body)
}
