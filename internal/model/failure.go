package model

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/chela-assistant/chela/internal/redact"
)

// Kind says what can be done about a Failure.
type Kind int

// The kinds.
const (
	Refused  Kind = iota // nothing, but what its sentence says
	Outage               // wait
	TooLong              // send less
	Pictures             // perhaps leave them out
)

// Failure is why a model gave no answer, as a sentence with the remedy.
type Failure struct {
	Kind     Kind
	Sentence string
	quote    string // the part of it that is the server's, and may repeat the conversation
}

func (f *Failure) Error() string { return f.Sentence }

// public returns a Failure as other people's runs may show it.
func public(err error) error {
	if f, ok := errors.AsType[*Failure](err); ok {
		return &Failure{Kind: f.Kind, Sentence: strings.Replace(f.Sentence, f.quote, "", 1)}
	}
	return err
}

// Is reports whether err is a Failure of a kind.
func Is(err error, kind Kind) bool {
	failure, ok := errors.AsType[*Failure](err)
	return ok && failure.Kind == kind
}

// complaint is an error that a server sent inside a stream.
type complaint []byte

func (c complaint) Error() string { return string(c) }

func mentions(text string, words ...string) bool {
	text = strings.ToLower(text)
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) })
}

// diagnose goes by a server's words as well as by its status, on which servers do not agree.
func (e *endpoint) diagnose(err error, x *exchange, hasPictures bool) *Failure {
	status, said := x.meant(), string(x.complaint)
	busy := status == http.StatusTooManyRequests || status == http.StatusRequestTimeout || status >= http.StatusInternalServerError
	fails := func(kind Kind, format string, args ...any) *Failure {
		return &Failure{kind, fmt.Sprintf(format, args...), e.quote(x)}
	}
	switch {
	case errors.Is(err, errEmpty):
		return fails(Refused, "The model gave an empty answer: ask again, perhaps in other words.")
	case errors.Is(err, errTooLarge):
		return fails(Refused, "The model's answer was too large to take: ask for it in parts.")
	case errors.Is(err, errStalled):
		return fails(Outage, "The model's server has stopped answering.")
	case status == 0:
		return fails(Outage, "I cannot reach the model's server; if it is up, check %s.base_url in config.toml.", e.table)
	case status == http.StatusPaymentRequired || mentions(said, "insufficient_quota", "credit balance", "insufficient balance", "insufficient credits", "usage limit", "limit: 0,"):
		return fails(Refused, "The model's account has no credit: add some, then ask again.")
	case status == http.StatusUnauthorized || mentions(said, "api_key_invalid", "api key not valid", "valid api key"):
		return fails(Refused, "The model's server refused the key: check %s.api_key in config.toml.", e.table)
	case status == http.StatusForbidden:
		return fails(Refused, "The model's server denies access%s: check what %s.api_key in config.toml may use.", e.quote(x), e.table)
	case status == http.StatusRequestEntityTooLarge && !hasPictures, mentions(said, "request too large for"), status != http.StatusTooManyRequests && mentions(said,
		"context_length", "context length", "context size", "context window", "context limit", "prompt is too long", "input is too long", "maximum number of tokens", "too many tokens"):
		return fails(TooLong, "This does not fit the model's window: set %s.context_window in config.toml to its real size, or send /new.", e.table)
	case hasPictures && (status == http.StatusBadRequest || status == http.StatusRequestEntityTooLarge || status == http.StatusUnprocessableEntity ||
		(status == http.StatusInternalServerError || status == http.StatusNotFound) && mentions(said, "image")):
		return fails(Pictures, "The model refused the pictures.")
	case status == http.StatusNotFound || x.webPage && status == http.StatusOK || !busy && mentions(said, "model_not_found", "model not exist", "not a valid model"):
		return fails(Refused, "The server does not know the model %q at this address: check %s.name and %[2]s.base_url (most end in /v1) in config.toml, or choose another with /model.", e.Name, e.table)
	case mentions(said, "--jinja", "does not support tools"):
		return fails(Refused, "This model takes no tools%s: choose one that does, or start llama.cpp with --jinja.", e.quote(x))
	case status == http.StatusOK:
		return fails(Outage, "The model's answer keeps breaking off%s.", e.quote(x))
	case busy:
		return fails(Outage, "The model's server is busy or failing%s.", e.quote(x))
	}
	return fails(Refused, "The model's server refused the request%s: /new starts afresh, and /model chooses another model.", e.quote(x))
}

// meant returns the status that an error inside a stream stands for.
func (x *exchange) meant() int {
	var body struct{ Error struct{ Code int } }
	_ = json.Unmarshal(x.complaint, &body) // the code may be a word
	switch {
	case x.status != http.StatusOK:
	case body.Error.Code >= http.StatusBadRequest:
		return body.Error.Code
	case mentions(string(x.complaint), `"invalid_`):
		return http.StatusBadRequest
	}
	return x.status
}

// quote returns the server's own words, in brackets.
func (e *endpoint) quote(x *exchange) string {
	type failure struct{ Message string }
	var body struct {
		Error    failure
		Response struct{ Error failure }
		failure
	}
	said := strings.Trim(string(x.complaint), "[] \n") // Gemini sends a list of one
	_ = json.Unmarshal([]byte(said), &body)
	if words := body.Error.Message + body.Response.Error.Message + body.Message; words != "" {
		said = words
	}
	if said == "" || x.webPage {
		return ""
	}
	return fmt.Sprintf(" (%.300s)", strings.Join(strings.Fields(redact.String(said, e.APIKey)), " "))
}
