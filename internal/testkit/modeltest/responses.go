package modeltest

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
)

type effort struct{ Effort string }

func (r *Request) readResponses() error {
	var body struct {
		Model     string
		Store     *bool
		Reasoning effort
		Tools     []Function
		Input     []struct {
			Type, Role, Name, Arguments, Output string
			Reasoning                           effort
			Content                             json.RawMessage
			CallID                              string `json:"call_id"`
			Encrypted                           string `json:"encrypted_content"`
		}
	}
	if err := json.Unmarshal(r.Body, &body); err != nil {
		return err
	} else if body.Store == nil || *body.Store {
		return errors.New("this account may not store responses")
	}
	for _, tool := range body.Tools {
		if r.Tools = append(r.Tools, struct{ Function Function }{tool}); tool.Name == "" {
			return errors.New("missing required parameter: tools[0].name")
		}
	}
	r.Effort = body.Reasoning.Effort
	for i, item := range body.Input {
		switch item.Type {
		case "configuration_update":
			r.Effort = item.Reasoning.Effort
		case "reasoning":
			if item.Encrypted != Reasoning.seal() || i+1 == len(body.Input) || body.Input[i+1].Type == "" {
				return fmt.Errorf("input[%d]: the encrypted content could not be verified, or lacks its following item", i)
			}
		case "function_call":
			if r.Last().Role != "assistant" {
				r.Messages = append(r.Messages, Message{Role: "assistant"})
			}
			last := &r.Messages[len(r.Messages)-1]
			last.Calls = append(last.Calls, newCall(item.CallID, item.Name, item.Arguments))
		case "function_call_output":
			r.Messages = append(r.Messages, Message{Role: "tool", CallID: item.CallID, Content: raw(item.Output)})
		default:
			var parts []object
			if json.Unmarshal(item.Content, &parts) == nil {
				for _, part := range parts {
					part["image_url"] = object{"url": part["image_url"]}
				}
				item.Content = raw(parts)
			}
			r.Messages = append(r.Messages, Message{Role: item.Role, Content: item.Content})
		}
	}
	r.Model = body.Model
	return nil
}

// writeResponses seals its reasoning only if the request asked for that.
func writeResponses(w io.Writer, request Request, reply Reply) {
	done := func(item object) { send(w, object{"type": "response.output_item.done", "item": item}) }
	send(w, object{"type": "response.created", "response": object{"usage": nil}})
	send(w, object{"type": "response.reasoning_summary_text.delta", "delta": Thought})
	reasoning := object{"type": "reasoning", "id": "rs_" + rand.Text(), "summary": []object{}}
	if strings.Contains(string(request.Body), "reasoning.encrypted_content") {
		reasoning["encrypted_content"] = Reasoning.seal()
	}
	if done(reasoning); reply.Text != "" {
		for _, piece := range halves(reply.Text) {
			send(w, object{"type": "response.output_text.delta", "delta": piece})
		}
		done(object{"type": "message", "id": "msg_" + rand.Text(), "role": "assistant", "content": []object{{"type": "output_text", "text": reply.Text}}})
	}
	for _, call := range reply.Calls {
		send(w, object{"type": "response.function_call_arguments.delta", "delta": call.arguments()})
		done(object{"type": "function_call", "id": "fc_" + rand.Text(), "call_id": "call_" + rand.Text(), "name": call.Name, "arguments": call.arguments()})
	}
	usage := object{"input_tokens": reply.Tokens, "output_tokens": 10, "input_tokens_details": object{"cached_tokens": reply.Tokens / 2}}
	send(w, object{"type": "response.completed", "response": object{"usage": usage}})
}
