// Package modeltest is a local model server whose answers come from a script. It speaks one
// provider's dialect, and refuses the requests that that provider refuses.
package modeltest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"time"

	"github.com/chela-assistant/chela/internal/testkit"
	"github.com/chela-assistant/chela/internal/testkit/chattest"
)

// Key is the only API key that the server takes.
const Key = "sk-test"

// Script answers a request. Its context ends when the client hangs up.
type Script func(context.Context, Request) Reply

// Reply is a script's answer.
type Reply struct {
	Text  string
	Calls []Call
	// Tokens, if set, is the count of input tokens that the server reports. Half of them are cached.
	Tokens int
	// Raw, if set, writes the whole response instead.
	Raw http.HandlerFunc
}

// Call is a tool call. Arguments is sent as it is if it is a string, and else as JSON.
type Call struct {
	Name      string
	Arguments any
}

// Say is a final answer.
func Say(text string) Reply { return Reply{Text: text} }

// Use is a reply with one call.
func Use(tool string, arguments any) Reply { return Reply{Calls: []Call{{tool, arguments}}} }

// Shell is a reply with one shell command.
func Shell(command string) Reply { return Use("shell", map[string]string{"command": command}) }

// Fail is an error response.
func Fail(status int, code, message string) Reply {
	return Reply{Raw: func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(object{"error": object{"message": message, "code": code}})
	}}
}

type object = map[string]any

// Server is the model.
type Server struct {
	URL string // ends in /v1
	// Set these before the first request.
	Dialect Dialect
	Window  int // bytes in a request; 0 for any

	script   Script
	state    testkit.State
	requests []Request
	refused  []error
}

// Start returns a server on loopback, and the function that ends it.
func Start(script Script) (*Server, func()) {
	s := &Server{script: script}
	mux := http.NewServeMux()
	for _, path := range []string{chatPath, responsesPath, messagesPath} {
		mux.HandleFunc("POST "+path, s.complete)
	}
	mux.HandleFunc("POST /v1/audio/transcriptions", transcribe)
	mux.HandleFunc("POST /v1/embeddings", embed)
	mux.HandleFunc("GET /v1/models", models)
	listening := httptest.NewServer(mux)
	s.URL = listening.URL + "/v1"
	return s, func() {
		listening.CloseClientConnections()
		listening.Close()
	}
}

// Await returns the valid requests, once there are n or ctx has ended.
func (s *Server) Await(ctx context.Context, n int) (requests []Request) {
	s.state.Await(ctx, func() bool {
		requests = slices.Clone(s.requests)
		return len(requests) >= n
	})
	return requests
}

// Forget drops the requests so far, which in a long run would fill the memory.
func (s *Server) Forget() {
	s.state.Lock()
	defer s.state.Unlock()
	s.requests = nil
}

// Refused returns what was wrong with each invalid request.
func (s *Server) Refused() []error {
	s.state.Lock()
	defer s.state.Unlock()
	return slices.Clone(s.refused)
}

func (s *Server) complete(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return // the client died
	}
	if key := r.Header.Get("Authorization") + r.Header.Get("X-Api-Key"); key != "Bearer "+Key && (key != Key || r.URL.Path != messagesPath) {
		Fail(http.StatusUnauthorized, "invalid_api_key", "Incorrect API key provided: "+key).Raw(w, r)
		return
	}
	request, write := Request{Body: body, At: time.Now()}, s.writeChat
	switch {
	case (r.URL.Path == messagesPath) != (s.Dialect == Anthropic) || r.URL.Path == responsesPath && s.Dialect != Reasoning:
		http.NotFound(w, r)
		return
	case r.URL.Path == messagesPath:
		err, write = request.readMessages(r.Header), writeMessages
	case r.URL.Path == responsesPath:
		err, write = request.readResponses(), writeResponses
	default:
		err = request.readChat(s.Dialect)
	}
	if err = cmp.Or(err, request.validate()); err == nil && s.Window > 0 && len(body) > s.Window {
		err = errors.New(cmp.Or(tooLong[s.Dialect], tooLong[OpenAI]))
	}
	s.state.Lock()
	if err != nil {
		s.refused = append(s.refused, err)
	} else {
		s.requests = append(s.requests, request)
	}
	s.state.Changed()
	s.state.Unlock()

	if err != nil {
		Fail(http.StatusBadRequest, "invalid_request_error", err.Error()).Raw(w, r)
	} else if reply := s.script(r.Context(), request); reply.Raw != nil {
		reply.Raw(w, r)
	} else {
		if w.Header().Set("Content-Type", "text/event-stream"); !request.Stream && r.URL.Path == chatPath {
			w.Header().Set("Content-Type", "application/json")
		}
		reply.Tokens = cmp.Or(reply.Tokens, 10)
		write(w, request, reply)
	}
}

// TakeRefused returns what Refused does, and forgets it.
func (s *Server) TakeRefused() (refused []error) {
	s.state.Lock()
	defer s.state.Unlock()
	refused, s.refused = s.refused, nil
	return refused
}

func models(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Authorization") != "Bearer "+Key && r.Header.Get("X-Api-Key") != Key {
		Fail(http.StatusUnauthorized, "invalid_api_key", "Incorrect API key provided.").Raw(w, r)
		return
	}
	chattest.Respond(w, http.StatusOK, object{"data": []object{{"id": "older", "created": 1}, {"id": "scripted", "created": 2}, {"id": "text-embedding", "created": 3}}})
}

// transcribe hears the text that follows an Ogg file's first four bytes. Like the real endpoint it
// goes by the file's name.
func transcribe(w http.ResponseWriter, r *http.Request) {
	files := chattest.Uploads(r)
	if r.Header.Get("Authorization") != "Bearer "+Key || len(files) != 1 || !strings.HasSuffix(files[0].Name, ".ogg") || r.FormValue("model") == "" {
		Fail(http.StatusBadRequest, "", "Invalid file format.").Raw(w, r)
		return
	}
	chattest.Respond(w, http.StatusOK, object{"text": strings.TrimPrefix(string(files[0].Content), "OggS")})
}

func (c Call) arguments() string {
	if text, ok := c.Arguments.(string); ok {
		return text
	}
	encoded, _ := json.Marshal(c.Arguments)
	return string(encoded)
}

// halves is for streaming text in pieces, as a client must expect.
func halves(text string) []string {
	runes := []rune(text)
	return []string{string(runes[:len(runes)/2]), string(runes[len(runes)/2:])}
}

func send(w io.Writer, event object) {
	encoded, _ := json.Marshal(event)
	if kind, named := event["type"]; named {
		fmt.Fprintf(w, "event: %s\n", kind)
	}
	fmt.Fprintf(w, "data: %s\n\n", encoded)
}
