package model

import (
	"bytes"
	"encoding/json"
)

// Role says who wrote a message.
type Role string

// The roles.
const (
	System    Role = "system"
	User      Role = "user"
	Assistant Role = "assistant"
	Tool      Role = "tool"
)

// Message is one entry of a conversation, in the Chat Completions format.
// Unlike go-openai's type it keeps an empty content, which some servers require.
type Message struct {
	Role      Role   `json:"role"`
	Content   string `json:"content"`
	Calls     []Call `json:"tool_calls,omitempty"`
	CallID    string `json:"tool_call_id,omitempty"`
	Reasoning string `json:"reasoning_content,omitempty"` // DeepSeek wants its own back
	// Pictures are data URLs, in a message of the user's.
	Pictures []string `json:"-"`
}

// Call is the model's request to use a tool.
type Call struct {
	ID       string          `json:"id"`
	Type     string          `json:"type"`
	Function Function        `json:"function"`
	Extra    json.RawMessage `json:"extra_content,omitempty"` // Gemini wants its signature back
	// Malformed holds arguments that were not a JSON object. Servers refuse those in a history,
	// so Function has {} in their place.
	Malformed string `json:"-"`
}

// Function names a tool and its arguments, a JSON object.
type Function struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

// Encode returns the bytes that stand for m in every request.
func (m Message) Encode() json.RawMessage {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	var value any = m
	if len(m.Pictures) > 0 {
		value = m.withPictures()
	}
	_ = encoder.Encode(value) // strings, and JSON that was parsed before
	return bytes.TrimSpace(encoded.Bytes())
}

// Request is a conversation to continue. Its parts are encoded already, so a long history costs
// one copy and goes out byte for byte as it did before.
type Request struct {
	Messages []json.RawMessage
	Tools    json.RawMessage // an array of definitions, or nil
	// Progress, if set, gets the answer's text as it arrives; afresh at the start of each attempt's.
	Progress func(text string, afresh bool)
}

func (r Request) body(model string) []byte {
	size := 256 + len(r.Tools)
	for _, m := range r.Messages {
		size += len(m) + 1
	}
	name, _ := json.Marshal(model)
	body := append(append(make([]byte, 0, size), `{"model":`...), name...)
	body = append(body, `,"stream":true,"stream_options":{"include_usage":true}`...)
	if r.Tools != nil {
		body = append(append(body, `,"parallel_tool_calls":true,"tools":`...), r.Tools...)
	}
	body = append(body, `,"messages":[`...)
	for i, m := range r.Messages {
		if i > 0 {
			body = append(body, ',')
		}
		body = append(body, m...)
	}
	return append(body, "]}"...)
}
