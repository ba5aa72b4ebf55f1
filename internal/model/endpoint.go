package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"log/slog"
	"math"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sashabaranov/go-openai"

	"github.com/chela-assistant/chela/internal/config"
)

// Ollama cuts a prompt without a word, but none of fewer bytes than this.
const ollamaLeast = 16 << 10

// apis are the ways to talk to a model.
var apis = map[string]struct {
	path   string
	body   func(Request, style) []byte
	reader func() reader
}{
	config.Chat:      {"/chat/completions", chatBody, newChatReader},
	config.Responses: {"/responses", responsesBody, func() reader { return &responsesReader{} }},
	config.Messages:  {"/messages", anthropicBody, func() reader { return &anthropicReader{} }},
}

// style is how a server wants its requests. What its name and address do not tell, its refusals do.
type style struct {
	config.Model
	origin              string // whose reasoning it gets back; nobody's if empty
	needsReasoning      bool   // on every reply, as DeepSeek does
	needsSignatures     bool   // on every step, as Gemini does
	noUsage, noParallel bool   // it refuses that optional field
	noEffort            bool
	effort              effort // for the request at hand
	thinksFirst         bool
	stalls              int
}

// endpoint is one model on one server.
type endpoint struct {
	config.Model
	table  string // in config.toml
	openai *openai.Client

	mu       sync.Mutex
	style    style
	failures int // in a row
	problem  error
	resting  time.Time // until then, problem is the answer
}

// Attempt is one request to a server.
type Attempt struct {
	Model string
	Took  time.Duration
	Usage Usage // zero if the server did no work
	Err   error
	// Suspect is set on an Outage that may be the request's own doing: the answer broke off, or the
	// server failed within although it had just answered another.
	Suspect bool
}

func newEndpoint(settings config.Model, table string, client openai.HTTPDoer) *endpoint {
	options := openai.DefaultConfig(settings.APIKey)
	options.BaseURL, options.HTTPClient = settings.BaseURL, client
	options.EmptyMessagesLimit = math.MaxUint32 // keep-alive comments are not a fault
	if settings.Price == nil {
		settings.Price = listPrice(settings.Name)
	}
	s := style{Model: settings, needsReasoning: mentions(settings.BaseURL, "deepseek") || strings.HasPrefix(settings.Name, "deepseek-")}
	s.needsSignatures = strings.HasPrefix(strings.TrimPrefix(settings.Name, "models/"), "gemini-")
	if s.API == config.Auto {
		if s.API = config.Chat; mentions(s.BaseURL, "//api.anthropic.com") || strings.HasPrefix(s.APIKey, "sk-ant-") {
			s.API = config.Messages
		}
	}
	return &endpoint{Model: settings, table: table, openai: openai.NewClientWithConfig(options), style: s}
}

// try makes one attempt, and more only while the server says how to put the request.
func (e *endpoint) try(ctx context.Context, request Request) (reply Reply, retryAfter time.Duration, err error) {
	if e.ContextWindow > 0 && request.Weight() > 3*e.ContextWindow { // as for a smaller fallback; not all servers would say so
		return reply, 0, e.diagnose(nil, &exchange{status: http.StatusRequestEntityTooLarge}, false)
	}
	for forgetful := false; ; {
		e.mu.Lock()
		s, wasWell := e.style, e.problem == nil
		e.mu.Unlock()
		origin := fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(s.BaseURL+" "+s.API+" "+s.Name)))
		if !forgetful {
			s.origin = origin
		}
		s.effort = s.effortFor(request)
		started, d, r := time.Now(), &draft{thinksFirst: s.thinksFirst}, apis[s.API].reader()
		x := &exchange{url: s.BaseURL + apis[s.API].path, body: apis[s.API].body(request, s), stalls: s.stalls}
		if s.API == config.Messages {
			x.header = http.Header{"X-Api-Key": {s.APIKey}, "Anthropic-Version": {"2023-06-01"}, "Authorization": nil}
			if s.effort.inline() {
				x.header.Set("Anthropic-Beta", inlineEffortBeta)
			}
		}
		if err = e.stream(ctx, x, d, r, request.Progress); err == nil {
			reply.Message, err = d.message(origin, r)
		}
		if err == nil && s.effort.inline() && request.Effort != "" {
			reply.Origin, reply.Effort = origin, request.Effort
		}
		e.account(request, d, &reply)
		if err != nil && ctx.Err() == nil {
			slog.Warn("a model call failed", "model", e.Name, "status", x.status, "error", fmt.Sprintf("%.500v", cmp.Or(x.quiet(), err)))
		}
		cause := err
		if ctx.Err() != nil && err != nil {
			err = context.Cause(ctx)
		} else if err != nil {
			err = e.diagnose(err, x, slices.ContainsFunc(request.Messages, HasPictures))
		}
		if request.Observe != nil {
			request.Observe(Attempt{e.Name, time.Since(started), reply.Usage, err, Is(err, Outage) && (d.size > 0 || wasWell && x.meant() == http.StatusInternalServerError)})
		}
		if err == nil || ctx.Err() != nil {
			e.mu.Lock()
			e.style.thinksFirst = d.thinksFirst && strings.Contains(d.content.String(), thoughtEnd)
			e.mu.Unlock()
			reply.Forgetful = forgetful
			return reply, 0, err
		} else if e.adapt(s, cause, x) {
			continue
		}
		// A signature may be bound to a history that compaction has changed. All servers do without.
		if forgetful || x.status != http.StatusBadRequest || !mentions(string(x.complaint), "signature", "encrypted", "reasoning", "thinking") {
			return reply, x.retryAfter, err
		}
		forgetful = true
	}
}

func (e *endpoint) stream(ctx context.Context, x *exchange, d *draft, r reader, progress func(func() string)) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	idle := time.AfterFunc(maxIdle, func() { cancel(errStalled) })
	defer idle.Stop()
	stream, err := e.openai.CreateChatCompletionStream(x.attach(ctx), openai.ChatCompletionRequest{})
	if err != nil {
		return err
	}
	defer stream.Close()
	for {
		event, err := stream.RecvRaw()
		shown, size := d.content.Len(), d.size
		if err == nil {
			err = r.add(d, event)
		}
		if d.size > size {
			idle.Reset(maxIdle)
		}
		refusal, refused := errors.AsType[*openai.APIError](err)
		said, complained := errors.AsType[complaint](err)
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case refused:
			x.complaint = encode(object{"error": refusal})
		case complained:
			x.complaint = said
		case d.size > maxReplyBytes || len(d.calls) > maxCalls:
			return errTooLarge
		case d.content.Len() > shown:
			if written, thinksFirst := d.content.String(), d.thinksFirst; progress != nil {
				progress(func() string { return sofar(written, thinksFirst) })
			}
			x.flowing = true
		}
		if err != nil {
			return err
		}
	}
}

// account estimates what a server that did some work did not report.
func (e *endpoint) account(request Request, d *draft, reply *Reply) {
	weight := int64(request.Weight())
	switch {
	case d.usage.Input == 0 && d.size == 0 && d.finish == "" && !d.begun:
		reply.Usage = Usage{}
		return
	case d.usage.Input == 0:
		d.usage.Input, d.usage.Output = weight/4, int64(d.size/4)
	case d.finish == "":
		d.usage.Output = max(d.usage.Output, int64(d.size/4))
	case d.ollama && d.usage.Input < weight/8 && weight > ollamaLeast:
		reply.Caveat = fmt.Sprintf("Ollama read only %d tokens of this conversation: raise OLLAMA_CONTEXT_LENGTH to %s.context_window, or lower that.", d.usage.Input, e.table)
	}
	reply.Usage = d.usage.settled(e.Price)
}

// adapt learns from a failed request in one style, and reports whether the next will differ.
func (e *endpoint) adapt(tried style, err error, x *exchange) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	s, said := &e.style, string(x.complaint)
	switch {
	case errors.Is(err, errStalled):
		s.stalls = tried.stalls + 1
	case x.status != http.StatusBadRequest && x.status != http.StatusNotFound && x.status != http.StatusUnprocessableEntity:
	case mentions(said, "v1/responses", "responses api") && e.API == config.Auto && s.API == config.Chat:
		s.API = config.Responses
	case tried.effort != effort{} && refusesEffort(said):
		s.noEffort = true
	case mentions(said, "thought_signature", "thought signature"):
		s.needsSignatures = true
	case mentions(said, "reasoning_content"):
		s.needsReasoning = s.needsReasoning && !mentions(said, "unsupported", "unknown", "extra") || !tried.needsReasoning && mentions(said, "missing", "must", "required")
	case mentions(said, "stream_options", "parallel_tool_calls"):
		s.noUsage, s.noParallel = s.noUsage || mentions(said, "stream_options"), s.noParallel || mentions(said, "parallel_tool_calls")
	}
	return s.API != tried.API || s.needsSignatures != tried.needsSignatures || s.needsReasoning && !tried.needsReasoning || s.noUsage != tried.noUsage || s.noParallel != tried.noParallel || s.noEffort != tried.noEffort
}
