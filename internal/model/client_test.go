package model

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/testkit/modeltest"
)

func raw(status int, body string) modeltest.Reply {
	return modeltest.Reply{Raw: func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}}
}

func events(lines ...string) modeltest.Reply {
	return raw(http.StatusOK, strings.Join(lines, "\n\n")+"\n\n")
}

func delta(fields, finish string) string {
	return fmt.Sprintf(`data: {"choices":[{"delta":{%s},"finish_reason":%q}]}`, fields, finish)
}

// complete calls a server that gives first, and "second try" from then on.
func complete(t *testing.T, first modeltest.Reply) (Message, []modeltest.Request, error) {
	var asked atomic.Bool
	server, stop := modeltest.Start(func(context.Context, modeltest.Request) modeltest.Reply {
		if asked.Swap(true) {
			return modeltest.Say("second try")
		}
		return first
	})
	defer stop()
	client := New(config.Model{BaseURL: server.URL, APIKey: modeltest.Key, Name: "m"})
	reply, err := client.Complete(t.Context(), Request{Messages: []json.RawMessage{Message{Role: User}.Encode()}})
	return reply, server.Await(t.Context(), 0), err
}

func TestComplete(t *testing.T) {
	half := delta(`"content":"half"`, "")
	for name, test := range map[string]struct {
		first modeltest.Reply
		want  string
	}{
		"cut stream":        {events(half), "second try"},
		"done too early":    {events(half, "data: [DONE]"), "second try"},
		"error in chunk":    {events(half, `data: {"id":"x","error":{"message":"boom"}}`, delta("", "stop")), "second try"},
		"error as finish":   {events(half, delta("", "error")), "second try"},
		"overloaded":        {modeltest.Fail(503, "", "busy"), "second try"},
		"keep-alives":       {events(strings.Repeat(": wait\n\n", 1000), delta(`"content":"late"`, "stop")), "late"},
		"length":            {events(delta(`"content":"so"`, "length")), "Cut off"},
		"empty":             {events(delta("", "stop")), "empty answer"},
		"no credit":         {modeltest.Fail(429, "insufficient_quota", "pay"), "no credit"},
		"unknown model":     {modeltest.Fail(404, "", "no m for "+modeltest.Key), "It said: no m for [redacted]"},
		"other error shape": {raw(400, `[{"error":{"message":"no tools here"}}]`), "no tools here"},
		"a web page":        {raw(200, "<html>hello"), "model.base_url"},
		"endless":           {modeltest.Say(strings.Repeat("x", maxReplyBytes+1)), "too large"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if reply, _, err := complete(t, test.first); !strings.Contains(fmt.Sprint(reply.Content, err), test.want) {
				t.Errorf("got %.80q, %v", reply.Content, err)
			}
		})
	}
}

func TestRetryAfterIsHonoured(t *testing.T) {
	t.Parallel()
	_, requests, err := complete(t, modeltest.Reply{Raw: func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(http.StatusTooManyRequests)
	}})
	if err != nil || requests[1].At.Sub(requests[0].At) < time.Second {
		t.Errorf("tried again too soon, or not at all: %v", err)
	}
}

func TestCallsAreAssembledFromEachDialect(t *testing.T) {
	call := func(fields, arguments string) string {
		return delta(fmt.Sprintf(`"tool_calls":[{%s"function":{"name":"f","arguments":%q}}]`, fields, arguments), "")
	}
	for name, lines := range map[string][]string{
		"interleaved": {call(`"index":0,"id":"a",`, `{"n"`), call(`"index":1,"id":"b",`, ``), call(`"index":0,`, `:1}`)},
		"no index":    {call(`"id":"a",`, `{"n"`), strings.Replace(call(``, `:1}`), `"f"`, `""`, 1), call(`"id":"b",`, ``)},
		"one index":   {call(`"index":0,"id":"a",`, `{"n":1}`), call(`"index":0,"id":"b",`, `{}`)},
		"one id":      {call(`"index":0,"id":"a",`, `{"n":1}`), call(`"index":1,"id":"a",`, `{"cut`)},
		"neither":     {call(``, `{"n":1}`), call(``, `{}`)},
		"no id":       {call(`"index":0,`, `{"n":1}`), call(`"index":1,`, `[]`)},
	} {
		reply, _, err := complete(t, events(append(lines, delta("", "stop"))...))
		if c := reply.Calls; err != nil || len(c) != 2 || c[0].ID == c[1].ID || c[0].Function.Arguments != `{"n":1}` || c[1].Function.Arguments != "{}" {
			t.Errorf("%s: got %+v, %v", name, c, err)
		}
	}
}

func FuzzAssemble(f *testing.F) {
	f.Add(`{"choices":[{"delta":{"tool_calls":[{"index":0,"id":"a","extra_content":{},"function":{"name":"f","arguments":"{"}}]}}]}` +
		"\n" + `{"choices":[{"delta":{"content":"x"},"finish_reason":"stop"}]}`)
	f.Fuzz(func(t *testing.T, stream string) {
		lines := strings.Split(stream, "\n")
		reply, err := assemble(func() (line []byte, err error) {
			if len(lines) == 0 {
				return nil, io.EOF
			}
			line, lines = []byte(lines[0]), lines[1:]
			return line, nil
		}, nil)
		for _, call := range reply.Calls {
			if call.ID == "" || !json.Valid([]byte(call.Function.Arguments)) {
				t.Errorf("no server takes back %+v", call)
			}
		}
		if err == nil && !json.Valid(reply.Encode()) {
			t.Errorf("%+v does not encode", reply)
		}
	})
}
