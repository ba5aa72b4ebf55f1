package model

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
)

var cached = object{"type": "ephemeral"}

// anthropicBody is a request to Anthropic's Messages API. The mark on the request caches all of it;
// the one on the system prompt lets a new conversation start warm.
func anthropicBody(r Request, s style) []byte {
	settings := object{"model": s.Name, "stream": true, "max_tokens": s.MaxOutput, "cache_control": cached}
	if s.effort.level != "" {
		settings["output_config"] = object{"effort": s.effort.level}
	}
	var tools []object
	for _, tool := range r.definitions() {
		tools = append(tools, object{"name": tool.Name, "description": tool.Description, "input_schema": tool.Parameters})
		settings["tools"] = tools
	}
	var messages []json.RawMessage
	var results []any
	ids := toolIDs{}
	flush := func() {
		if results != nil {
			messages, results = append(messages, encode(object{"role": User, "content": results})), nil
		}
	}
	for change, m := range s.effort.changes(r.decoded(s.origin), r.Effort) {
		switch m.Role {
		case System:
			settings["system"] = []object{{"type": "text", "text": m.Content, "cache_control": cached}}
		case Tool:
			results = append(results, object{"type": "tool_result", "tool_use_id": ids.latest(m.CallID), "content": m.Content})
		default:
			if flush(); change != "" {
				messages = append(messages, encode(object{"role": System, "content": []object{}, "output_config": object{"effort": change}}))
			}
			messages = append(messages, encode(object{"role": m.Role, "content": blocks(m, ids)}))
		}
	}
	flush()
	return body(settings, "messages", messages)
}

func blocks(m Message, ids toolIDs) any {
	var all []object
	for _, picture := range m.Pictures {
		kind, data, _ := strings.Cut(strings.TrimPrefix(picture, "data:"), ";base64,")
		all = append(all, object{"type": "image", "source": object{"type": "base64", "media_type": kind, "data": data}})
	}
	if strings.TrimSpace(m.Content) != "" {
		all = append(all, object{"type": "text", "text": m.Content})
	}
	for _, call := range m.Calls {
		all = append(all, object{"type": "tool_use", "id": ids.next(call.ID), "name": call.Function.Name, "input": json.RawMessage(call.Function.Arguments)})
	}
	if m.Native != nil {
		return m.Native
	}
	return all
}

// toolIDs makes other servers' ids fit: here each is used once in a conversation, and has few kinds of sign.
type toolIDs map[string]int

func (ids toolIDs) next(id string) string {
	ids[id]++
	return ids.latest(id)
}

func (ids toolIDs) latest(id string) string {
	if ids[id] <= 1 && strings.Trim(strings.ToLower(id), "abcdefghijklmnopqrstuvwxyz0123456789_-") == "" {
		return id
	}
	return fmt.Sprintf("x%x_%d", id, ids[id])
}

type anthropicUsage struct {
	Input   int64 `json:"input_tokens"`
	Written int64 `json:"cache_creation_input_tokens"`
	Read    int64 `json:"cache_read_input_tokens"`
	Output  int64 `json:"output_tokens"`
}

type anthropicEvent struct {
	Type    string
	Message struct{ Usage *anthropicUsage }
	Usage   *anthropicUsage
	Block   object `json:"content_block"`
	Delta   struct {
		Text, Thinking, Signature string
		JSON                      string `json:"partial_json"`
		Stop                      string `json:"stop_reason"`
	}
}

type anthropicReader struct {
	blocks []*block
	usage  anthropicUsage
	stop   string
}

type block struct {
	fields          object
	text, signature strings.Builder
	call            *draftCall
}

var stopReasons = map[string]string{"max_tokens": "length", "model_context_window_exceeded": "length", "refusal": "content_filter"}

func (a *anthropicReader) add(d *draft, encoded []byte) error {
	event := anthropicEvent{Usage: &a.usage} // each count replaces the one before
	event.Message.Usage = &a.usage
	if err := json.Unmarshal(encoded, &event); err != nil {
		return err
	}
	d.usage = Usage{Input: a.usage.Input + a.usage.Written + a.usage.Read, Cached: a.usage.Read, Output: a.usage.Output, written: a.usage.Written}
	switch {
	case event.Type == "error":
		return complaint(encoded)
	case event.Type == "content_block_start" && event.Block != nil:
		b := &block{fields: event.Block}
		if a.blocks, d.size = append(a.blocks, b), d.size+len(encoded); b.fields["type"] == "tool_use" {
			b.call = d.newCall(fmt.Sprint(b.fields["id"]), fmt.Sprint(b.fields["name"]))
		}
	case event.Type == "content_block_delta" && a.blocks != nil:
		b := a.blocks[len(a.blocks)-1]
		d.content.WriteString(event.Delta.Text)
		d.write(&b.text, event.Delta.Text+event.Delta.Thinking)
		if d.write(&b.signature, event.Delta.Signature); b.call != nil {
			d.write(&b.call.arguments, event.Delta.JSON)
		}
	case event.Type == "message_delta":
		a.stop = event.Delta.Stop
	case event.Type == "message_stop":
		d.finish = cmp.Or(stopReasons[a.stop], a.stop)
	}
	return nil
}

// native is all blocks in their order, if the model thought.
func (a *anthropicReader) native(*draft) json.RawMessage {
	var all []object
	thought := false
	for _, b := range a.blocks {
		switch b.fields["type"] {
		case "text":
			if b.fields["text"] = b.text.String(); strings.TrimSpace(b.text.String()) == "" {
				continue
			}
		case "tool_use":
			if b.fields["input"] = (object{}); isObject(b.call.arguments.String()) {
				b.fields["input"] = json.RawMessage(b.call.arguments.String())
			}
		case "thinking":
			if b.fields["thinking"], b.fields["signature"] = b.text.String(), b.signature.String(); b.signature.Len() == 0 {
				continue
			}
			thought = true
		default:
			thought = true
		}
		all = append(all, b.fields)
	}
	if !thought {
		return nil
	}
	return encode(all)
}
