package modeltest

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Request is a call of the model, in the form of Chat Completions whatever the dialect.
type Request struct {
	Model    string
	Stream   bool
	Messages []Message
	Tools    []struct{ Function Function }
	// Effort is the level that holds for the answer, however the request set it.
	Effort string    `json:"reasoning_effort"`
	Body   []byte    `json:"-"`
	At     time.Time `json:"-"`
}

// Function is a tool on offer.
type Function struct {
	Name       string
	Parameters struct{ Properties map[string]any }
}

// Message is an entry of the history.
type Message struct {
	Role    string
	Content json.RawMessage
	CallID  string     `json:"tool_call_id"`
	Calls   []ToolCall `json:"tool_calls"`

	Origin, Native, Effort any                                      // Chela's own, which no server knows
	Reasoning              *string                                  `json:"reasoning"`
	ReasoningContent       *string                                  `json:"reasoning_content"`
	Details                []struct{ Type, Text, Signature string } `json:"reasoning_details"`
}

// ToolCall is a call in the history.
type ToolCall struct {
	ID       string
	Function struct{ Name, Arguments string }
	Extra    *struct {
		Google struct {
			Signature string `json:"thought_signature"`
		}
	} `json:"extra_content"`
}

// Text returns the content, which may be a string or a list of parts.
func (m Message) Text() (text string) {
	var parts []struct{ Text string }
	if json.Unmarshal(m.Content, &text) != nil && json.Unmarshal(m.Content, &parts) == nil {
		for _, part := range parts {
			text += part.Text
		}
	}
	return text
}

// Pictures returns the content of each picture.
func (m Message) Pictures() (pictures [][]byte) {
	var parts []struct {
		Image struct{ URL string } `json:"image_url"`
	}
	_ = json.Unmarshal(m.Content, &parts)
	for _, part := range parts {
		if _, encoded, ok := strings.Cut(part.Image.URL, ";base64,"); ok {
			picture, _ := base64.StdEncoding.DecodeString(encoded)
			pictures = append(pictures, picture)
		}
	}
	return pictures
}

// Last returns the newest message.
func (r Request) Last() Message { return r.Messages[len(r.Messages)-1] }

// Texts returns the text of each message with a role.
func (r Request) Texts(role string) (texts []string) {
	for _, m := range r.Messages {
		if m.Role == role {
			texts = append(texts, m.Text())
		}
	}
	return texts
}

func (r Request) validate() error {
	if r.Model == "" || len(r.Messages) == 0 {
		return errors.New("model and messages are required")
	}
	var open []string
	for i, m := range r.Messages {
		if m.Content == nil && m.Calls == nil {
			return fmt.Errorf("messages[%d] has no content", i)
		}
		if m.Role == "tool" {
			at := slices.Index(open, m.CallID)
			if at < 0 {
				return fmt.Errorf("messages[%d] answers no open tool call", i)
			}
			open = slices.Delete(open, at, at+1)
		} else if len(open) > 0 {
			break
		}
		for _, call := range m.Calls {
			if call.ID == "" || slices.Contains(open, call.ID) || !json.Valid([]byte(call.Function.Arguments)) {
				return fmt.Errorf("messages[%d] has a call without an id of its own, or whose arguments are not JSON", i)
			}
			open = append(open, call.ID)
		}
	}
	if len(open) > 0 {
		return fmt.Errorf("these tool calls are not followed by their results: %v", open)
	}
	return nil
}
