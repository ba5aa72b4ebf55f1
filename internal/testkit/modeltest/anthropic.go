package modeltest

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
)

var toolUseID = regexp.MustCompile(`^[a-zA-Z0-9_-]+$`)

type contentBlock struct {
	Type, Text, Thinking, Signature, ID, Name, Content string
	ToolUseID                                          string `json:"tool_use_id"`
	Input                                              map[string]any
	Source                                             struct {
		Type string `json:"media_type"`
		Data string
	}
}

func (r *Request) readMessages(header http.Header) error {
	var body struct {
		Model     string
		MaxTokens int    `json:"max_tokens"`
		Output    effort `json:"output_config"`
		System    []contentBlock
		Tools     []struct {
			Name   string
			Schema struct{ Type string } `json:"input_schema"`
		}
		Messages []struct {
			Role    string
			Output  effort `json:"output_config"`
			Content []contentBlock
		}
	}
	if err := json.Unmarshal(r.Body, &body); err != nil {
		return err
	} else if header.Get("Anthropic-Version") == "" || body.MaxTokens == 0 || len(body.Messages) == 0 || body.Messages[len(body.Messages)-1].Role != "user" {
		return errors.New("anthropic-version, max_tokens and a last message of the user's are required")
	}
	for _, tool := range body.Tools {
		if r.Tools = append(r.Tools, struct{ Function Function }{Function{Name: tool.Name}}); tool.Schema.Type != "object" {
			return errors.New("tools: input_schema.type must be object")
		}
	}
	for _, block := range body.System {
		r.Messages = append(r.Messages, Message{Role: "system", Content: raw(block.Text)})
	}
	used := map[string]bool{}
	r.Effort = body.Output.Effort
	for i, m := range body.Messages {
		if m.Role == "system" && len(m.Content) == 0 && header.Get("Anthropic-Beta") == "mid-conversation-output-config-2026-07-01" {
			r.Effort = m.Output.Effort
			continue
		}
		var parts []object
		entry := Message{Role: m.Role}
		for _, b := range m.Content {
			switch {
			case b.Type == "text" && strings.TrimSpace(b.Text) != "":
				parts = append(parts, object{"text": b.Text})
			case b.Type == "image":
				parts = append(parts, object{"image_url": object{"url": b.Source.Type + ";base64," + b.Source.Data}})
			case b.Type == "thinking" && b.Thinking == Thought && b.Signature == Anthropic.seal() && parts == nil && entry.Calls == nil:
			case b.Type == "tool_use" && b.Input != nil && toolUseID.MatchString(b.ID) && !used[b.ID]:
				used[b.ID], entry.Calls = true, append(entry.Calls, newCall(b.ID, b.Name, string(raw(b.Input))))
			case b.Type == "tool_result" && parts == nil:
				r.Messages = append(r.Messages, Message{Role: "tool", CallID: b.ToolUseID, Content: raw(b.Content)})
			default:
				return fmt.Errorf("messages.%d: invalid %s block", i, b.Type)
			}
		}
		if entry.Content = raw(parts); m.Role != "user" && m.Role != "assistant" || len(m.Content) == 0 {
			return fmt.Errorf("messages.%d: the role or the content is not valid", i)
		} else if parts != nil || entry.Calls != nil {
			r.Messages = append(r.Messages, entry)
		}
	}
	r.Model = body.Model
	return nil
}

func raw(value any) json.RawMessage {
	encoded, _ := json.Marshal(value)
	return encoded
}

func newCall(id, name, arguments string) (call ToolCall) {
	call.ID, call.Function.Name, call.Function.Arguments = id, name, arguments
	return call
}

// writeMessages counts tokens as cached only if the request asked for that.
func writeMessages(w io.Writer, request Request, reply Reply) {
	cached, index, stop := 0, 0, "end_turn"
	if strings.Contains(string(request.Body), `"cache_control":{"type":"ephemeral"}`) {
		cached = reply.Tokens / 2
	}
	send(w, object{"type": "message_start", "message": object{"usage": object{"input_tokens": reply.Tokens - cached, "cache_read_input_tokens": cached, "output_tokens": 1}}})
	block := func(start object, kind, field, text string, more ...object) {
		send(w, object{"type": "content_block_start", "index": index, "content_block": start})
		send(w, object{"type": "ping"})
		for _, delta := range append([]object{{"type": kind, field: halves(text)[0]}, {"type": kind, field: halves(text)[1]}}, more...) {
			send(w, object{"type": "content_block_delta", "index": index, "delta": delta})
		}
		send(w, object{"type": "content_block_stop", "index": index})
		index++
	}
	block(object{"type": "thinking", "thinking": ""}, "thinking_delta", "thinking", Thought, object{"type": "signature_delta", "signature": Anthropic.seal()})
	block(object{"type": "text", "text": ""}, "text_delta", "text", reply.Text)
	for _, call := range reply.Calls {
		stop = "tool_use"
		block(object{"type": "tool_use", "id": "toolu_" + rand.Text(), "name": call.Name, "input": object{}}, "input_json_delta", "partial_json", call.arguments())
	}
	send(w, object{"type": "message_delta", "delta": object{"stop_reason": stop}, "usage": object{"output_tokens": 10}})
	send(w, object{"type": "message_stop"})
}
