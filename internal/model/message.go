package model

import (
	"bytes"
	"encoding/json"
	"slices"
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

var withOrigin = []byte(`{"origin":`)

// Message is one entry of a conversation. With no Origin it is encoded as Chat Completions takes it.
// Unlike go-openai's type it keeps an empty content, which some servers require.
type Message struct {
	// Origin is set, and comes first, on a reply with parts that only its server may get back:
	// Native, Effort and each call's Extra.
	Origin  string `json:"origin,omitempty"`
	Role    Role   `json:"role"`
	Content string `json:"content"`
	Calls   []Call `json:"tool_calls,omitempty"`
	CallID  string `json:"tool_call_id,omitempty"`
	// Native is reasoning and signatures: for Chat Completions further fields of the message, and
	// for the other APIs the whole reply, as a list.
	Native json.RawMessage `json:"native,omitempty"`
	// Effort is what a reply was asked for with, where later requests must say that again in its place.
	Effort string `json:"effort,omitempty"`
	// Pictures are data URLs, in a message of the user's.
	Pictures []string `json:"-"`
}

// Call is the model's request to use a tool.
type Call struct {
	ID       string          `json:"id"`
	Type     string          `json:"type"`
	Function Function        `json:"function"`
	Extra    json.RawMessage `json:"extra_content,omitempty"` // Gemini's signature
	// Malformed holds arguments that were not a JSON object. Servers refuse those in a history,
	// so Function has {} in their place.
	Malformed string `json:"-"`
}

// Function names a tool and its arguments, a JSON object.
type Function struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

// Encode returns the bytes that stand for m in the journal.
func (m Message) Encode() json.RawMessage {
	if len(m.Pictures) > 0 {
		return encode(m.withPictures())
	}
	return encode(m)
}

// Plain returns m as any server takes it.
func (m Message) Plain() Message {
	m.Origin, m.Effort, m.Native, m.Calls = "", "", nil, slices.Clone(m.Calls)
	for i := range m.Calls {
		m.Calls[i].Extra = nil
	}
	return m
}

// Thoughtless returns m without its reasoning, which must go back whole or not at all. A field
// that held some stays, empty, for the servers that require it.
func (m Message) Thoughtless() Message {
	var fields map[string]any
	if json.Unmarshal(m.Native, &fields) != nil {
		m.Native = nil
		return m
	}
	for name, value := range fields {
		if _, isText := value.(string); isText && name != "content" {
			fields[name] = ""
		} else {
			delete(fields, name)
		}
	}
	m.Native = encode(fields)
	return m
}

// Request is a conversation to continue. Its parts are encoded already, so a long history costs
// one copy and goes out byte for byte as it did before.
type Request struct {
	Messages []json.RawMessage // the system prompt first
	Tools    json.RawMessage   // an array of Chat Completions definitions, or nil
	// Effort is "low", "high" or empty for the usual. It is a wish: see effortFor.
	Effort string
	// Progress, if set, is told whenever more of the answer has arrived.
	Progress func(sofar func() string)
	// Side is set if the run can do without an answer. Its failure then lets no server rest.
	Side bool
	// Observe, if set, is told of each attempt.
	Observe func(Attempt)
}

// Weight is how much of the window the request takes, in bytes of text.
func (r Request) Weight() int {
	weight := len(r.Tools)
	for _, m := range r.Messages {
		weight += Weight(m)
	}
	return weight
}

type definition struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Parameters  json.RawMessage `json:"parameters"`
}

func (r Request) definitions() (all []definition) {
	var wrapped []struct{ Function definition }
	_ = json.Unmarshal(r.Tools, &wrapped) // Chela's own
	for _, tool := range wrapped {
		all = append(all, tool.Function)
	}
	return all
}

// decoded returns the messages, less what does not come from origin.
func (r Request) decoded(origin string) (all []Message) {
	for _, encoded := range r.Messages {
		all = append(all, decodeFor(encoded, origin))
	}
	return all
}

func decodeFor(encoded json.RawMessage, origin string) Message {
	m, _ := Decode(encoded) // it was encoded here
	if m.Origin != origin {
		return m.Plain()
	}
	return m
}

type object = map[string]any

func encode(value any) json.RawMessage {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // strings, and JSON that was parsed before
	return bytes.TrimSpace(encoded.Bytes())
}

// body puts the conversation last, so that each request is a prefix of the next.
func body(settings object, name string, list []json.RawMessage) []byte {
	head := encode(settings)
	size := len(head) + len(name) + 8
	for _, item := range list {
		size += len(item) + 1
	}
	all := append(append(make([]byte, 0, size), head[:len(head)-1]...), `,"`+name+`":[`...)
	for i, item := range list {
		if i > 0 {
			all = append(all, ',')
		}
		all = append(all, item...)
	}
	return append(all, "]}"...)
}
