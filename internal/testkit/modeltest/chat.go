package modeltest

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
)

// Dialect is a provider's way of speaking.
type Dialect string

// The dialects. All but the first think before each reply.
const (
	OpenAI     Dialect = ""
	Reasoning  Dialect = "responses" // an OpenAI model that takes tools only over the Responses API
	Anthropic  Dialect = "anthropic"
	Gemini     Dialect = "gemini"
	DeepSeek   Dialect = "deepseek"
	OpenRouter Dialect = "openrouter"
	Ollama     Dialect = "ollama"
	LlamaCPP   Dialect = "llama.cpp"
)

// Thought is what a model thinks, and Signature how a server seals that.
const (
	Thought   = "let me ponder"
	Signature = "sealed by "
)

const (
	chatPath      = "/v1/chat/completions"
	responsesPath = "/v1/responses"
	messagesPath  = "/v1/messages"
)

var tooLong = map[Dialect]string{
	OpenAI:    "This model's maximum context length is 8192 tokens. However, your messages resulted in 9000 tokens.",
	Reasoning: "Your input exceeds the context window of this model.",
	Anthropic: "prompt is too long: 9000 tokens > 8192 maximum",
	Gemini:    "The input token count (9000) exceeds the maximum number of tokens allowed (8192).",
	LlamaCPP:  "request (9000 tokens) exceeds the available context size (8192 tokens), try increasing it",
}

func (d Dialect) seal() string { return Signature + string(d) }

func (r *Request) readChat(d Dialect) error {
	var limits struct {
		MaxTokens   any `json:"max_tokens"`
		Temperature any
	}
	if err := errors.Join(json.Unmarshal(r.Body, r), json.Unmarshal(r.Body, &limits)); err != nil {
		return err
	} else if d == Reasoning && (len(r.Tools) > 0 || limits.MaxTokens != nil || limits.Temperature != nil) {
		return errors.New("function tools with reasoning_effort are not supported for this model in /v1/chat/completions. To use function tools, use /v1/responses")
	}
	for i, m := range r.Messages {
		if err := m.check(d); err != nil {
			return fmt.Errorf("messages[%d]: %w", i, err)
		}
	}
	return nil
}

// check refuses what another server sent, and the lack of what this one wants back.
func (m Message) check(d Dialect) error {
	signature := ""
	if len(m.Calls) > 0 && m.Calls[0].Extra != nil {
		signature = m.Calls[0].Extra.Google.Signature
	}
	switch {
	case m.Origin != nil || m.Native != nil || m.Effort != nil || signature != "" && d != Gemini || m.Details != nil && d != OpenRouter,
		m.Reasoning != nil && d != OpenRouter && d != Ollama, m.ReasoningContent != nil && d != DeepSeek && d != LlamaCPP:
		return errors.New("extra inputs are not permitted")
	case d == OpenAI && len(m.CallID) > 40:
		return errors.New("tool_call_id: string too long")
	case d == DeepSeek && len(m.Calls) > 0 && m.ReasoningContent == nil:
		return errors.New("the `reasoning_content` in the thinking mode must be passed back to the API")
	case d == Gemini && len(m.Calls) > 0 && signature != d.seal() && signature != "skip_thought_signature_validator":
		return errors.New("function call is missing a thought_signature in functionCall parts")
	case m.Details != nil && (len(m.Details) != 2 || m.Details[0].Text != Thought || m.Details[0].Signature != d.seal()):
		return errors.New("invalid `signature` in `thinking` block")
	}
	return nil
}

func (d Dialect) thinking() (deltas []object) {
	for _, piece := range halves(Thought) {
		switch d {
		case DeepSeek, LlamaCPP:
			deltas = append(deltas, object{"reasoning_content": piece, "content": nil})
		case Ollama:
			deltas = append(deltas, object{"reasoning": piece})
		case OpenRouter:
			deltas = append(deltas, object{"reasoning": piece, "reasoning_details": []object{{"type": "reasoning.text", "index": 0, "text": piece, "signature": ""}}})
		default:
		}
	}
	switch d {
	case OpenRouter:
		return append(deltas, object{"reasoning_details": []object{{"type": "reasoning.text", "index": 0, "signature": d.seal()}, {"type": "reasoning.encrypted", "index": 1, "data": "x"}}})
	case LlamaCPP: // as with a template that it does not know
		return append(deltas, object{"content": "<thi"}, object{"content": "nk>\n" + Thought + "</think>\n\n"})
	default:
		return deltas
	}
}

func (s *Server) writeChat(w io.Writer, request Request, reply Reply) {
	d, finish, calls := s.Dialect, "stop", []object(nil)
	deltas := append([]object{{"role": "assistant"}}, d.thinking()...)
	for _, piece := range halves(reply.Text) {
		deltas = append(deltas, object{"content": piece})
	}
	for i, call := range reply.Calls {
		whole := object{"id": "call_" + rand.Text(), "type": "function", "function": object{"name": call.Name, "arguments": call.arguments()}}
		if calls = append(calls, whole); d == Gemini { // it numbers nothing, signs the first call, and just stops
			if deltas = append(deltas, object{"tool_calls": []object{whole}}); i == 0 {
				whole["extra_content"] = object{"google": object{"thought_signature": d.seal()}}
			}
			continue
		} else if d == Ollama { // the same ids in each reply, with odd signs
			whole["id"] = fmt.Sprintf("functions.%s:%d", call.Name, i)
		}
		pieces := halves(call.arguments())
		finish, deltas = "tool_calls", append(deltas,
			object{"tool_calls": []object{{"index": i, "id": whole["id"], "type": "function", "function": object{"name": call.Name, "arguments": pieces[0]}}}},
			object{"tool_calls": []object{{"index": i, "function": object{"arguments": pieces[1]}}}})
	}
	usage := object{"prompt_tokens": reply.Tokens, "completion_tokens": 10, "total_tokens": reply.Tokens + 10, "prompt_tokens_details": object{"cached_tokens": reply.Tokens / 2}}
	switch d {
	case DeepSeek:
		usage["prompt_tokens_details"], usage["prompt_cache_hit_tokens"] = nil, reply.Tokens/2
	case OpenRouter:
		usage["cost"] = 0.25
		fmt.Fprint(w, strings.Repeat(": OPENROUTER PROCESSING\n\n", 200))
	default:
	}
	envelope := func(kind string, usage any, choices ...object) object {
		return object{"id": "chatcmpl-1", "object": kind, "model": "scripted", "choices": append([]object{}, choices...), "usage": usage, "system_fingerprint": "fp_" + d}
	}
	if !request.Stream {
		_ = json.NewEncoder(w).Encode(envelope("chat.completion", usage, object{"index": 0, "finish_reason": finish, "message": object{"role": "assistant", "content": reply.Text, "tool_calls": calls}}))
		return
	}
	const kind = "chat.completion.chunk"
	for _, delta := range deltas {
		send(w, envelope(kind, nil, object{"index": 0, "delta": delta}))
	}
	send(w, envelope(kind, nil, object{"index": 0, "delta": object{}, "finish_reason": finish}))
	send(w, envelope(kind, usage))
	fmt.Fprint(w, "data: [DONE]\n\n")
}
