package model

import (
	"bytes"
	"context"
	"encoding/json"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/testkit"
	"github.com/chela-assistant/chela/internal/testkit/modeltest"
)

var dialects = map[string]modeltest.Dialect{config.Responses: modeltest.Reasoning, config.Messages: modeltest.Anthropic}

// talk asks once for each effort, in one conversation or each time alone, and returns what the server got.
func talk(t *testing.T, m config.Model, script modeltest.Script, alone bool, efforts ...string) []modeltest.Request {
	server, stop := modeltest.Start(script)
	defer stop()
	server.Dialect, m.APIKey = dialects[m.API], modeltest.Key
	client := New(config.Config{Model: config.MainModel{Model: m}})
	client.transport.client.Transport = &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("tcp", strings.Split(server.URL, "/")[2]) // whatever the address
	}}
	var request Request
	for _, request.Effort = range efforts {
		if alone {
			request.Messages = nil
		} else {
			request.Tools = json.RawMessage(`[{"type":"function","function":{"name":"f","parameters":{"type":"object"}}}]`)
		}
		request.Messages = append(request.Messages, hello.Messages...)
		reply, err := client.Complete(t.Context(), request, m.Name)
		testkit.Must(t, err)
		request.Messages = append(request.Messages, reply.Encode())
	}
	return server.Await(t.Context(), 0)
}

func effortsOf(requests []modeltest.Request) string {
	var all []string
	for _, r := range requests {
		all = append(all, r.Effort)
	}
	return strings.Join(all, ",")
}

func TestEffortGoesWhereItIsKnownAndKeepsThePrefix(t *testing.T) {
	agree := func(context.Context, modeltest.Request) modeltest.Reply { return modeltest.Say("yes") }
	for _, test := range []struct{ host, api, name, setting, alone, together string }{
		{"api.openai.com", config.Chat, "gpt-5.5", config.Auto, ",low,,high", ",,,"},
		{"api.openai.com", config.Chat, "gpt-4o", config.Auto, ",,,", ",,,"},
		{"other.test", config.Chat, "gpt-5.5", config.Auto, ",,,", ",,,"},
		{"other.test", config.Chat, "m", "high", "high,high,high,high", "high,high,high,high"},
		{"other.test", config.Responses, "gpt-5.5", config.Auto, ",low,,high", ",,,"},
		{"other.test", config.Responses, "gpt-6-astra", config.Auto, ",low,,high", ",low,medium,high"},
		{"other.test", config.Responses, "gpt-6-astra", config.Off, ",,,", ",,,"},
		{"other.test", config.Messages, "claude-haiku-4-5", config.Auto, ",,,", ",,,"},
		{"other.test", config.Messages, "claude-opus-4-6", config.Auto, ",low,,high", ",,,"},
		{"other.test", config.Messages, "claude-fable-5-1", config.Auto, ",low,,high", ",low,high,high"},
		{"other.test", config.Messages, "claude-opus-5-5", "low", "low,low,low,low", "low,low,low,low"},
	} {
		m := config.Model{BaseURL: "http://" + test.host + "/v1", API: test.api, Name: test.name, Effort: test.setting, MaxOutput: 100}
		alone, together := talk(t, m, agree, true, "", "low", "", "high"), talk(t, m, agree, false, "", "low", "", "high")
		if effortsOf(alone) != test.alone || effortsOf(together) != test.together {
			t.Errorf("%v: got %s and %s", test, effortsOf(alone), effortsOf(together))
		}
		for i, next := range together[1:] {
			if !bytes.HasPrefix(next.Body, bytes.TrimSuffix(together[i].Body, []byte("]}"))) {
				t.Errorf("%v: request %d is no prefix of the next", test, i)
			}
		}
	}
}

func TestARefusedEffortIsNotSentAgain(t *testing.T) {
	for words, m := range map[string]config.Model{
		"Unrecognized request argument supplied: reasoning_effort": {API: config.Chat, Name: "m", Effort: "low"},
		"Invalid value: 'configuration_update'":                    {API: config.Responses, Name: "gpt-6-astra", Effort: config.Auto},
		"messages.0.output_config: Extra inputs are not permitted": {API: config.Messages, Name: "claude-opus-5", Effort: config.Auto},
	} {
		m.BaseURL, m.MaxOutput = "http://other.test/v1", 100
		requests := talk(t, m, func(_ context.Context, r modeltest.Request) modeltest.Reply {
			if r.Effort != "" {
				return modeltest.Fail(http.StatusBadRequest, "", words)
			}
			return modeltest.Say("yes")
		}, false, "low", "low")
		if got := effortsOf(requests); got != "low,," {
			t.Errorf("%s: got %s", words, got)
		}
	}
}
