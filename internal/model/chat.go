package model

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// What Gemini takes for a signature on a call that it did not make.
var foreignSignature = json.RawMessage(`{"google":{"thought_signature":"skip_thought_signature_validator"}}`)

// chatBody is a request to Chat Completions.
func chatBody(r Request, s style) []byte {
	settings := object{"model": s.Name, "stream": true}
	if r.Tools != nil {
		settings["tools"] = r.Tools
	}
	if s.effort.level != "" {
		settings["reasoning_effort"] = s.effort.level
	}
	if !s.noUsage {
		settings["stream_options"] = object{"include_usage": true}
	}
	if !s.noParallel && r.Tools != nil {
		settings["parallel_tool_calls"] = true // llama.cpp's default is one
	}
	if strings.HasPrefix(s.Name, "anthropic/") { // on OpenRouter, which caches for Claude only if asked
		settings["cache_control"] = cached
	}
	messages := slices.Clone(r.Messages)
	for i, encoded := range messages {
		needsFilling := (s.needsReasoning || s.needsSignatures) && bytes.HasPrefix(encoded, []byte(`{"role":"assistant"`))
		if needsFilling || bytes.HasPrefix(encoded, withOrigin) {
			messages[i] = chatMessage(decodeFor(encoded, s.origin), s)
		}
	}
	return body(settings, "messages", messages)
}

func chatMessage(m Message, s style) json.RawMessage {
	fields := map[string]json.RawMessage{"role": encode(m.Role), "content": encode(m.Content)}
	if s.needsReasoning {
		fields["reasoning_content"] = encode("")
	}
	if len(m.Calls) > 0 {
		if s.needsSignatures && m.Calls[0].Extra == nil {
			m.Calls[0].Extra = foreignSignature
		}
		fields["tool_calls"] = encode(m.Calls)
	}
	_ = json.Unmarshal(m.Native, &fields) // it adds to them, if there is any
	return encode(fields)
}

type chatChunk struct {
	Error       json.RawMessage
	Fingerprint string `json:"system_fingerprint"`
	Choices     []struct {
		Finish string `json:"finish_reason"`
		Delta  map[string]json.RawMessage
	}
	Usage *struct {
		Input   int64 `json:"prompt_tokens"`
		Output  int64 `json:"completion_tokens"`
		Total   int64 `json:"total_tokens"`
		Hits    int64 `json:"prompt_cache_hit_tokens"`
		Details struct {
			Cached int64 `json:"cached_tokens"`
		} `json:"prompt_tokens_details"`
		Cost any
	}
	Timings struct { // llama.cpp's
		Cached int64 `json:"cache_n"`
	}
}

type callDelta struct {
	Call
	Index *int `json:"index"`
}

// chatReader keeps every field that looks like reasoning, whatever a server calls it.
type chatReader struct {
	texts   map[string]*strings.Builder
	details map[string][]*detail
	others  object
}

// detail is an entry of a list such as OpenRouter's reasoning_details. Its text may come in pieces.
type detail struct {
	fields object
	text   strings.Builder
}

func newChatReader() reader {
	return &chatReader{map[string]*strings.Builder{}, map[string][]*detail{}, object{}}
}

func (c *chatReader) add(d *draft, event []byte) error {
	var chunk chatChunk
	if err := json.Unmarshal(event, &chunk); err != nil {
		return err
	} else if len(chunk.Error) > len("null") {
		return complaint(event)
	}
	if u := chunk.Usage; u != nil {
		// Gemini counts thinking in the total alone.
		d.usage = Usage{Input: u.Input, Cached: max(u.Details.Cached, u.Hits, chunk.Timings.Cached), Output: max(u.Output, u.Total-u.Input)}
		d.usage.Dollars, d.usage.priced = u.Cost.(float64)
	}
	d.ollama = d.ollama || chunk.Fingerprint == "fp_ollama"
	for _, choice := range chunk.Choices {
		d.finish = cmp.Or(choice.Finish, d.finish)
		for name, value := range choice.Delta {
			if err := c.addField(d, name, value); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *chatReader) addField(d *draft, name string, encoded json.RawMessage) error {
	if name == "tool_calls" {
		var deltas []callDelta
		err := json.Unmarshal(encoded, &deltas)
		for _, delta := range deltas[:min(len(deltas), maxCalls+1)] {
			call := callFor(d, delta)
			if call.Function.Name = cmp.Or(call.Function.Name, delta.Function.Name); len(delta.Extra) > len("null") {
				call.Extra = delta.Extra
			}
			d.write(&call.arguments, delta.Function.Arguments)
		}
		return err
	}
	var value any
	_ = json.Unmarshal(encoded, &value) // it is part of an event that parsed
	text, isText := value.(string)
	list, isList := value.([]any)
	switch {
	case name == "content" || name == "refusal":
		d.write(&d.content, text)
	case value == nil || !mentions(name, "reason", "think", "thought", "signature", "extra_content"):
	case isText:
		c.texts[name] = cmp.Or(c.texts[name], &strings.Builder{})
		d.write(c.texts[name], text)
	case isList:
		for _, entry := range list {
			if fields, ok := entry.(object); ok {
				c.addDetail(name, fields)
			}
		}
		d.size += len(encoded) / 16 // most of it is the framing of each piece
	default:
		c.others[name] = encoded
	}
	return nil
}

func (c *chatReader) addDetail(name string, fields object) {
	list := c.details[name]
	text, isPiece := fields[textField(fields)].(string)
	index, indexed := fields["index"].(float64)
	kind, _ := fields["type"].(string)
	if last := len(list) - 1; last < 0 || !indexed || !isPiece && fields["signature"] == nil ||
		list[last].fields["index"] != index || list[last].fields["type"] != kind || filled(list[last].fields["signature"]) {
		c.details[name] = append(list, &detail{fields: fields})
	}
	last := c.details[name][len(c.details[name])-1]
	last.text.WriteString(text)
	for key, value := range fields {
		if filled(value) {
			last.fields[key] = value
		}
	}
}

func filled(value any) bool {
	text, isText := value.(string)
	return value != nil && (!isText || text != "")
}

func textField(fields object) string {
	if fields["type"] == "reasoning.summary" {
		return "summary"
	}
	return "text"
}

func (c *chatReader) native(d *draft) json.RawMessage {
	fields := maps.Clone(c.others)
	for name, text := range c.texts {
		fields[name] = text.String()
	}
	for name, details := range c.details {
		var list []object
		for _, detail := range details {
			if list = append(list, detail.fields); detail.text.Len() > 0 {
				detail.fields[textField(detail.fields)] = detail.text.String()
			}
		}
		fields[name] = list
	}
	if written := d.content.String(); d.spoken() != written {
		fields["content"] = written
	}
	if len(fields) == 0 {
		return nil
	}
	return encode(fields)
}

// callFor finds the call that a delta continues: the latest one that its id and index, where it
// has them, do not contradict. Servers differ in which they send; with neither, a name starts a call.
func callFor(d *draft, delta callDelta) *draftCall {
	starts := delta.Index == nil && delta.ID == "" && delta.Function.Name != ""
	for _, call := range slices.Backward(d.calls) {
		sameIndex := delta.Index == nil || call.index == nil || *delta.Index == *call.index
		if !starts && sameIndex && (delta.ID == "" || delta.ID == call.ID) {
			return call
		}
	}
	call := d.newCall(delta.ID, "")
	call.index = delta.Index
	return call
}
