package model

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/sashabaranov/go-openai"
)

const (
	maxReplyBytes = 4 << 20
	maxCalls      = 128
)

var (
	errCut      = errors.New("the stream ended before the answer did")
	errEmpty    = errors.New("the answer is empty")
	errTooLarge = errors.New("the answer is too large")
)

type chunk struct {
	Error   *openai.APIError `json:"error"`
	Choices []struct {
		Finish string `json:"finish_reason"`
		Delta  struct {
			Content   string      `json:"content"`
			Refusal   string      `json:"refusal"`
			Reasoning string      `json:"reasoning_content"`
			Calls     []callDelta `json:"tool_calls"`
		} `json:"delta"`
	} `json:"choices"`
}

type callDelta struct {
	Call
	Index *int `json:"index"`
}

// draft is a reply that is still arriving.
type draft struct {
	content, reasoning strings.Builder
	calls              []*draftCall
	size               int
	finish             string
}

type draftCall struct {
	callDelta
	arguments strings.Builder
}

// assemble builds a reply from a stream's events. Only a finish reason shows that it is whole:
// a dropped connection looks like a normal end.
func assemble(next func() ([]byte, error), progress func(text string, afresh bool)) (Message, error) {
	var reply draft
	for {
		event, err := next()
		if errors.Is(err, io.EOF) {
			return reply.message()
		} else if err != nil {
			return Message{}, err
		}
		shown := reply.content.Len()
		if err := reply.add(event); err != nil {
			return Message{}, err
		} else if progress != nil && reply.content.Len() > shown {
			progress(reply.content.String()[shown:], shown == 0)
		}
	}
}

func (d *draft) add(event []byte) error {
	var chunk chunk
	if err := json.Unmarshal(event, &chunk); err != nil {
		return fmt.Errorf("read the stream: %w", err)
	} else if chunk.Error != nil {
		return chunk.Error
	}
	for _, choice := range chunk.Choices {
		d.finish = cmp.Or(choice.Finish, d.finish)
		d.write(&d.content, choice.Delta.Content+choice.Delta.Refusal)
		d.write(&d.reasoning, choice.Delta.Reasoning)
		for _, delta := range choice.Delta.Calls {
			call := d.callFor(delta)
			call.Function.Name = cmp.Or(call.Function.Name, delta.Function.Name)
			if len(delta.Extra) > 0 {
				call.Extra = delta.Extra
			}
			d.write(&call.arguments, delta.Function.Arguments)
			if len(d.calls) > maxCalls {
				return errTooLarge
			}
		}
	}
	if d.size > maxReplyBytes {
		return errTooLarge
	}
	return nil
}

func (d *draft) write(to *strings.Builder, text string) {
	to.WriteString(text)
	d.size += len(text)
}

// callFor finds the call that a delta continues: the latest one that its id and index, where it
// has them, do not contradict. Servers differ in which they send; with neither, a name starts a call.
func (d *draft) callFor(delta callDelta) *draftCall {
	starts := delta.Index == nil && delta.ID == "" && delta.Function.Name != ""
	for _, call := range slices.Backward(d.calls) {
		sameIndex := delta.Index == nil || call.Index == nil || *delta.Index == *call.Index
		if !starts && sameIndex && (delta.ID == "" || delta.ID == call.ID) {
			return call
		}
	}
	d.calls = append(d.calls, &draftCall{callDelta: delta})
	return d.calls[len(d.calls)-1]
}

func (d *draft) message() (Message, error) {
	reply := Message{Role: Assistant, Content: d.content.String(), Reasoning: d.reasoning.String()}
	for _, draft := range d.calls {
		call := draft.Call
		if call.ID == "" || slices.ContainsFunc(reply.Calls, func(c Call) bool { return c.ID == call.ID }) {
			call.ID = "call_" + rand.Text()
		}
		call.Type = "function"
		call.Function.Name = cmp.Or(call.Function.Name, "unnamed")
		call.Function.Arguments = cmp.Or(strings.TrimSpace(draft.arguments.String()), "{}")
		if arguments := call.Function.Arguments; arguments[0] != '{' || !json.Valid([]byte(arguments)) {
			call.Malformed, call.Function.Arguments = arguments, "{}"
		}
		reply.Calls = append(reply.Calls, call)
	}
	switch {
	case d.finish == "" || d.finish == "error":
		return Message{}, errCut
	case len(reply.Calls) > 0:
	case strings.TrimSpace(reply.Content) == "":
		return Message{}, errEmpty
	case d.finish == "length":
		reply.Content += "\n\n(Cut off at the model's output limit.)"
	case d.finish == "content_filter":
		reply.Content += "\n\n(Cut off by the provider's content filter.)"
	}
	return reply, nil
}
