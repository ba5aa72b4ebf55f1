package model

import (
	"cmp"
	"encoding/json"
	"slices"
)

// responsesBody is a request to OpenAI's Responses API. The server stores nothing, so reasoning
// comes and goes encrypted.
func responsesBody(r Request, s style) []byte {
	settings := object{"model": s.Name, "stream": true, "store": false}
	if s.origin != "" {
		settings["include"] = []string{"reasoning.encrypted_content"}
	}
	if s.effort.level != "" {
		settings["reasoning"] = object{"effort": s.effort.level}
	}
	var tools []object
	for _, tool := range r.definitions() {
		tools = append(tools, object{"type": "function", "name": tool.Name, "description": tool.Description, "parameters": tool.Parameters, "strict": false})
		settings["tools"] = tools
	}
	var items []json.RawMessage
	for change, m := range s.effort.changes(r.decoded(s.origin), r.Effort) {
		if change != "" {
			items = append(items, encode(object{"type": "configuration_update", "reasoning": object{"effort": change}}))
		}
		var native []json.RawMessage
		switch {
		case json.Unmarshal(m.Native, &native) == nil:
			items = append(items, native...)
			continue
		case m.Role == Tool:
			items = append(items, encode(object{"type": "function_call_output", "call_id": m.CallID, "output": m.Content}))
		case m.Pictures != nil:
			parts := []object{{"type": "input_text", "text": m.Content}}
			for _, picture := range m.Pictures {
				parts = append(parts, object{"type": "input_image", "image_url": picture})
			}
			items = append(items, encode(object{"role": m.Role, "content": parts}))
		case m.Content != "":
			items = append(items, encode(object{"role": m.Role, "content": m.Content}))
		}
		for _, call := range m.Calls {
			items = append(items, encode(object{"type": "function_call", "call_id": call.ID, "name": call.Function.Name, "arguments": call.Function.Arguments}))
		}
	}
	return body(settings, "input", items)
}

type responsesEvent struct {
	Type     string
	Delta    any
	Item     json.RawMessage
	Response struct {
		Incomplete struct{ Reason string } `json:"incomplete_details"`
		Usage      struct {
			Input   int64 `json:"input_tokens"`
			Output  int64 `json:"output_tokens"`
			Details struct {
				Cached int64 `json:"cached_tokens"`
			} `json:"input_tokens_details"`
		}
	}
}

type responsesReader struct {
	items    []json.RawMessage
	reasoned bool
}

func (r *responsesReader) add(d *draft, encoded []byte) error {
	var event responsesEvent
	if err := json.Unmarshal(encoded, &event); err != nil {
		return err
	}
	switch event.Type {
	case "error", "response.failed":
		return complaint(encoded)
	case "response.output_text.delta", "response.refusal.delta":
		text, _ := event.Delta.(string)
		d.write(&d.content, text)
	case "response.created":
		d.begun = true
	case "response.function_call_arguments.delta":
		text, _ := event.Delta.(string)
		d.size += len(text)
	case "response.output_item.done":
		var item struct {
			Type, Name, Arguments string
			CallID                string `json:"call_id"`
		}
		if err := json.Unmarshal(event.Item, &item); err != nil {
			return err
		} else if item.Type == "function_call" {
			d.newCall(item.CallID, item.Name).arguments.WriteString(item.Arguments)
		}
		r.items, r.reasoned, d.size = append(r.items, event.Item), r.reasoned || item.Type == "reasoning", d.size+len(event.Item)/8
	case "response.completed", "response.incomplete":
		u, reason := event.Response.Usage, event.Response.Incomplete.Reason
		d.usage = Usage{Input: u.Input, Cached: u.Details.Cached, Output: u.Output}
		d.finish = cmp.Or(map[string]string{"max_output_tokens": "length"}[reason], reason, "stop")
	}
	return nil
}

func (r *responsesReader) native(d *draft) json.RawMessage {
	broken := func(call *draftCall) bool { return call.ID == "" || !isObject(call.arguments.String()) }
	if !r.reasoned || d.finish != "stop" || slices.ContainsFunc(d.calls, broken) {
		return nil
	}
	return encode(r.items)
}
