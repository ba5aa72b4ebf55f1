// Package modeltest is a local Chat Completions server whose answers come from a script. It
// refuses the histories that real servers refuse.
package modeltest

import (
	"context"
	"crypto/rand"
	"encoding/json"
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

	script   Script
	state    testkit.State
	requests []Request
	refused  []error
}

// Start returns a server on loopback, and the function that ends it.
func Start(script Script) (*Server, func()) {
	s := &Server{script: script}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/chat/completions", s.complete)
	mux.HandleFunc("POST /v1/audio/transcriptions", transcribe)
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
	if key := r.Header.Get("Authorization"); key != "Bearer "+Key {
		Fail(http.StatusUnauthorized, "invalid_api_key", "Incorrect API key provided: "+key).Raw(w, r)
		return
	}
	request := Request{Body: body, At: time.Now()}
	if err = json.Unmarshal(body, &request); err == nil {
		err = request.validate()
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
		reply.write(w, request.Stream)
	}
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

// write streams text and arguments in two pieces each, as a client must expect.
func (r Reply) write(w http.ResponseWriter, stream bool) {
	finish, calls := "stop", []object(nil)
	first, second := halves(r.Text)
	deltas := []object{{"role": "assistant", "content": first}, {"content": second}}
	for i, call := range r.Calls {
		arguments, ok := call.Arguments.(string)
		if !ok {
			encoded, _ := json.Marshal(call.Arguments)
			arguments = string(encoded)
		}
		id := "call_" + rand.Text()
		first, second := halves(arguments)
		finish, calls = "tool_calls", append(calls, object{"id": id, "type": "function", "function": object{"name": call.Name, "arguments": arguments}})
		deltas = append(deltas,
			object{"tool_calls": []object{{"index": i, "id": id, "type": "function", "function": object{"name": call.Name, "arguments": first}}}},
			object{"tool_calls": []object{{"index": i, "function": object{"arguments": second}}}})
	}
	envelope := func(kind string, choices ...object) []byte {
		body := object{"id": "chatcmpl-1", "object": kind, "model": "scripted", "choices": append([]object{}, choices...)}
		if !stream || choices == nil {
			body["usage"] = object{"prompt_tokens": 10, "completion_tokens": 10, "total_tokens": 20}
		}
		encoded, _ := json.Marshal(body)
		return encoded
	}
	if !stream {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(envelope("chat.completion", object{"index": 0, "finish_reason": finish, "message": object{"role": "assistant", "content": r.Text, "tool_calls": calls}}))
		return
	}
	const kind = "chat.completion.chunk"
	w.Header().Set("Content-Type", "text/event-stream")
	for _, delta := range deltas {
		fmt.Fprintf(w, "data: %s\n\n", envelope(kind, object{"index": 0, "delta": delta}))
	}
	fmt.Fprintf(w, "data: %s\n\ndata: %s\n\ndata: [DONE]\n\n", envelope(kind, object{"index": 0, "delta": object{}, "finish_reason": finish}), envelope(kind))
}

func halves(text string) (first, second string) {
	runes := []rune(text)
	return string(runes[:len(runes)/2]), string(runes[len(runes)/2:])
}
