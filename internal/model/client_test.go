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
	"testing/synctest"
	"time"

	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/testkit"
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

var hello = Request{Messages: []json.RawMessage{Message{Role: User, Content: "hello"}.Encode()}}

func clientOf(url, api string) *Client {
	return New(config.Config{Model: config.MainModel{Model: config.Model{BaseURL: url, APIKey: modeltest.Key, API: api, Name: "m"}}})
}

// complete calls a server that gives first, and "second try" from then on.
func complete(t *testing.T, first modeltest.Reply) (Reply, []modeltest.Request, error) {
	var asked atomic.Bool
	server, stop := modeltest.Start(func(context.Context, modeltest.Request) modeltest.Reply {
		if asked.Swap(true) {
			return modeltest.Say("second try")
		}
		return first
	})
	defer stop()
	reply, err := clientOf(server.URL, config.Chat).Complete(t.Context(), hello, "m")
	return reply, server.Await(t.Context(), 0), err
}

func TestComplete(t *testing.T) {
	half := delta(`"content":"half"`, "")
	for name, test := range map[string]struct {
		first modeltest.Reply
		want  string
	}{
		"cut stream":            {events(half), "second try"},
		"done too early":        {events(half, "data: [DONE]"), "second try"},
		"error in chunk":        {events(half, `data: {"id":"x","error":{"message":"boom"}}`, delta("", "stop")), "second try"},
		"error as finish":       {events(half, delta("", "error")), "second try"},
		"overloaded":            {modeltest.Fail(503, "", "busy"), "second try"},
		"keep-alives":           {events(strings.Repeat(": wait\n\n", 1000), delta(`"content":"late"`, "stop")), "late"},
		"length":                {events(delta(`"content":"so"`, "length")), "Cut off"},
		"empty":                 {events(delta("", "stop")), "empty answer"},
		"no credit":             {modeltest.Fail(429, "insufficient_quota", "pay"), "no credit"},
		"unknown model":         {modeltest.Fail(404, "", "no m"), `does not know the model "m"`},
		"DeepSeek's":            {modeltest.Fail(400, "", "Model Not Exist"), `does not know the model "m"`},
		"Anthropic's credit":    {modeltest.Fail(400, "", "Your credit balance is too low"), "no credit"},
		"Gemini's key":          {raw(400, `[{"error":{"message":"API key not valid."}}]`), "refused the key"},
		"a key in the words":    {modeltest.Fail(400, "", "not for "+modeltest.Key), "(not for [redacted])"},
		"too long in a stream":  {events(`data: {"error":{"message":"maximum context length is 8"}}`), "does not fit"},
		"over the rate":         {modeltest.Fail(429, "", "Request too large for m on tokens per min"), "does not fit"},
		"a free key":            {modeltest.Fail(429, "", "Quota exceeded, limit: 0, model: m"), "no credit"},
		"no credit in a stream": {events(`data: {"id":"x","error":{"code":402}}`), "no credit"},
		"out of resources":      {events(delta(`"content":"half"`, "insufficient_system_resource")), "second try"},
		"only thinking":         {events(delta(`"content":"<think>hm"`, "length")), "empty answer"},
		"unknown option":        {modeltest.Fail(422, "", "Extra inputs are not permitted: stream_options"), "second try"},
		"other error shape":     {raw(400, `[{"error":{"message":"no tools here"}}]`), "no tools here"},
		"a web page":            {raw(200, "<html>hello"), "model.base_url"},
		"endless":               {modeltest.Say(strings.Repeat("x", maxReplyBytes+1)), "too large"},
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

// On a virtual clock, a server that is silent at first, and then in the middle of its text.
func TestAStalledStreamIsTriedAgainAndNeverTakenForAnAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var requests atomic.Int32
		listener := make(testkit.Pipes)
		server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			switch requests.Add(1) {
			case 1:
			case 2:
				events(delta(`"content":"half"`, "")).Raw(w, r)
				w.(http.Flusher).Flush()
			default:
				events(delta(`"content":"whole"`, "stop")).Raw(w, r)
				return
			}
			<-r.Context().Done()
		})}
		go func() { _ = server.Serve(listener) }()
		defer server.Close()
		client, start := clientOf("http://127.0.0.1:1", config.Chat), time.Now()
		client.transport.client.Transport = &http.Transport{DialContext: listener.Dial, DisableKeepAlives: true}
		reply, err := client.Complete(t.Context(), hello, "m")
		for ; Is(err, Outage); reply, err = client.Complete(t.Context(), hello, "m") {
			time.Sleep(time.Second)
		}
		if took := time.Since(start); reply.Content != "whole" || took < firstSilence+2*laterSilence || took > firstSilence+3*laterSilence {
			t.Errorf("got %q, %v after %v", reply.Content, err, took)
		}
	})
}

func TestACutStreamIsNoAnswerInAnyAPI(t *testing.T) {
	for api, lines := range map[string][]string{
		config.Messages: {
			`{"type":"content_block_start","content_block":{"type":"text"}}`, `{"type":"content_block_delta","delta":{"text":"half"}}`,
			`{"type":"message_delta","delta":{"stop_reason":"end_turn"}}`,
		},
		config.Responses: {`{"type":"response.output_text.delta","delta":"half"}`},
	} {
		if reply, err := assemble(api, lines); err == nil {
			t.Errorf("%s: got %+v", api, reply)
		}
	}
}

func TestThinkingIsTakenOutOfTheText(t *testing.T) {
	for written, want := range map[string]string{
		"<think>a `</think>\n\nb":                "b",
		"a `\n</think>\nb":                       "b",
		"a.</think>b":                            "b",
		" <thought>a":                            "",
		"a\n</think>\nb":                         "b",
		"b<thinking>a</thinking> c\n<think>d":    "b c",
		"Use `<think>` and `</think>`.":          "Use `<think>` and `</think>`.",
		"```\n<think>a</think>\n```":             "```\n<think>a</think>\n```",
		"The <think> tag opens it; that is all.": "The <think> tag opens it; that is all.",
	} {
		var d draft
		if d.content.WriteString(written); d.spoken() != want {
			t.Errorf("%q gave %q", written, d.spoken())
		}
	}
}

func TestCostIsTheServersOrFromThePrice(t *testing.T) {
	used := Usage{Input: 2_000_000, Cached: 1_000_000, Output: 100_000, written: 400_000}
	if got := used.settled(listPrice("claude-haiku-4-5-20251001")); got.Dollars != 1+0.1+0.1+0.5 || got.Tokens() != 1_200_000 {
		t.Errorf("got %+v", got)
	}
	if got := used.settled(listPrice("claude-haiku")); got.Dollars != 0 || got.Unpriced != 1 {
		t.Errorf("with no price: %+v", got)
	}
}

func assemble(api string, lines []string) (Message, error) {
	d, r := &draft{}, apis[api].reader()
	for _, line := range lines {
		if err := r.add(d, []byte(line)); err != nil {
			return Message{}, err
		}
	}
	return d.message("here", r)
}

// Whatever a server streams, a reply that is taken can go into a request of each API.
func FuzzAssemble(f *testing.F) {
	f.Add(`{"choices":[{"delta":{"tool_calls":[{"index":0,"id":"a","extra_content":{"a":1},"function":{"name":"f","arguments":"{"}}]}}]}` +
		"\n" + `{"choices":[{"delta":{"content":"<think>x","reasoning_details":[{"index":0,"type":"t","text":"a"}]},"finish_reason":"stop"}]}`)
	f.Add(`{"type":"content_block_start","content_block":{"type":"tool_use","id":"a","name":"f"}}` + "\n" + `{"type":"content_block_delta","delta":{"partial_json":"{}"}}` +
		"\n" + `{"type":"message_delta","delta":{"stop_reason":"x"}}` + "\n" + `{"type":"message_stop"}`)
	f.Add(`{"type":"response.output_item.done","item":{"type":"function_call","call_id":"a","arguments":"{}"}}` + "\n" + `{"type":"response.completed"}`)
	f.Fuzz(func(t *testing.T, stream string) {
		for from := range apis {
			reply, err := assemble(from, strings.Split(stream, "\n"))
			for to, api := range apis {
				s := style{origin: map[bool]string{true: "here"}[from == to], needsSignatures: true}
				if body := api.body(Request{Messages: []json.RawMessage{reply.Encode()}}, s); err == nil && !json.Valid(body) {
					t.Errorf("from %s to %s: %s", from, to, body)
				}
			}
		}
	})
}
