// Package model talks to an OpenAI-compatible server. A reply that Complete returns is whole and
// can go back into a history as it is; an error that it returns is fit to show in a chat.
package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/sashabaranov/go-openai"

	"github.com/chela-assistant/chela/internal/backoff"
	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/redact"
)

const (
	attempts      = 6 // with backoff, about six seconds
	maxRetryAfter = time.Minute
)

// Client calls one model.
type Client struct {
	config config.Model
	openai *openai.Client
}

// New returns a client. It connects on first use.
func New(settings config.Model) *Client {
	options := openai.DefaultConfig(settings.APIKey)
	options.BaseURL = settings.BaseURL
	options.HTTPClient = newTransport()
	options.EmptyMessagesLimit = math.MaxUint32 // keep-alive comments are not a fault
	return &Client{settings, openai.NewClientWithConfig(options)}
}

// Complete returns the assistant's next message, retrying failures that may pass.
func (c *Client) Complete(ctx context.Context, request Request) (Message, error) {
	body := request.body(c.config.Name)
	for attempt := 1; ; attempt++ {
		exchange := &exchange{body: body}
		reply, err := c.stream(ctx, exchange, request.Progress)
		if err == nil {
			return reply, nil
		} else if ctx.Err() != nil {
			return Message{}, context.Cause(ctx)
		}
		slog.Warn("model call failed", "attempt", attempt, "error", err)
		if exchange.mayRefusePictures() && slices.ContainsFunc(request.Messages, HasPictures) {
			return Message{}, ErrPictures
		}
		remedy, passing := diagnose(err, exchange)
		if !passing || attempt == attempts || exchange.retryAfter > maxRetryAfter {
			return Message{}, errors.New(remedy + c.detail(err, exchange))
		}
		pause := backoff.Delay(attempt)
		if exchange.status == http.StatusTooManyRequests {
			pause = backoff.Delay(attempt + 4) // such limits count by the minute
		}
		if err := backoff.Sleep(ctx, cmp.Or(exchange.retryAfter, pause)); err != nil {
			return Message{}, err
		}
	}
}

func (c *Client) stream(ctx context.Context, exchange *exchange, progress func(string, bool)) (Message, error) {
	stream, err := c.openai.CreateChatCompletionStream(exchange.attach(ctx), openai.ChatCompletionRequest{})
	if err != nil {
		return Message{}, err
	}
	defer stream.Close()
	return assemble(stream.RecvRaw, progress)
}

// diagnose says what to do about a failure, and whether trying again may help.
func diagnose(err error, exchange *exchange) (remedy string, passing bool) {
	status := exchange.status
	refusal, _ := errors.AsType[*openai.APIError](err)
	switch {
	case errors.Is(err, errEmpty):
		return "The model gave an empty answer. Ask again, perhaps in other words.", false
	case errors.Is(err, errTooLarge):
		return "The model's answer was too large to take. Ask for it in parts.", false
	case errors.Is(err, errStalled):
		return "The model's server stopped answering. Ask again later.", false
	case status == 0:
		return "I cannot reach the model's server. Check that it is up and that model.base_url in config.toml is right, then ask again.", true
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return "The model's server refused the key. Check model.api_key in config.toml and restart Chela.", false
	case status == http.StatusPaymentRequired || refusal != nil && refusal.Code == "insufficient_quota":
		return "The model's account has no credit. Add some, then ask again.", false
	case status == http.StatusNotFound || status == http.StatusOK && exchange.webPage:
		return "The model's server does not know this model or address. Check model.name and model.base_url (most end in /v1) in config.toml and restart Chela.", false
	case status == http.StatusOK:
		return "The model's answer kept breaking off. Ask again later.", true
	case status == http.StatusTooManyRequests || status == http.StatusRequestTimeout || status >= 500:
		return "The model's server is busy or failing. Ask again later.", true
	}
	return "The model's server refused the request. Check that the model takes tools, and that model.context_window in config.toml is not above its own; /new starts afresh.", false
}

// detail quotes the server, except on a refused key: those messages repeat part of it.
func (c *Client) detail(err error, exchange *exchange) string {
	said := string(exchange.complaint)
	if refusal, ok := errors.AsType[*openai.APIError](err); ok && refusal.Message != "" {
		said = refusal.Message
	}
	if said == "" || exchange.webPage || exchange.status == http.StatusUnauthorized {
		return ""
	}
	return fmt.Sprintf(" It said: %.300s", strings.Join(strings.Fields(redact.String(said, c.config.APIKey)), " "))
}
