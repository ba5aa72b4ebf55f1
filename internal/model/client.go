// Package model talks to models, over Chat Completions, OpenAI's Responses or Anthropic's Messages.
// A reply that Complete returns is whole, and can go back into a history that any of them gets
// next. An error that it returns is a *Failure, or the cause of its context's end.
package model

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/chela-assistant/chela/internal/backoff"
	"github.com/chela-assistant/chela/internal/config"
)

const (
	quickAttempts = 3
	quickFor      = 5 * time.Second // then the person should hear of it
	refusalRest   = time.Minute
	maxRest       = time.Hour
)

// Client calls the models of config.toml, and any other on the main server.
type Client struct {
	config    config.Config
	transport transport
	endpoints sync.Map // by name
}

// Reply is a model's answer.
type Reply struct {
	Message
	Usage Usage
	// Forgetful is set if the server took the request only without the earlier reasoning.
	Forgetful bool
	Caveat    string // something that the person should know of how it came about
}

// New returns a client. It connects on first use.
func New(settings config.Config) *Client { return &Client{config: settings, transport: newTransport()} }

// Close ends the connections that are kept for later calls.
func (c *Client) Close() { c.transport.client.CloseIdleConnections() }

func (c *Client) endpoint(name string) *endpoint {
	if known, ok := c.endpoints.Load(name); ok {
		return known.(*endpoint)
	}
	settings, table := c.config.ModelNamed(name)
	e, _ := c.endpoints.LoadOrStore(name, newEndpoint(settings, table, c.transport))
	return e.(*endpoint)
}

// Complete asks each model in turn, and then the fallbacks. It fails with an Outage, within a few
// seconds unless a server is silent, if waiting may bring one of them back.
func (c *Client) Complete(ctx context.Context, request Request, names ...string) (Reply, error) {
	var chain []string
	for _, name := range slices.Concat(names, c.config.Model.Fallbacks) {
		if !slices.Contains(chain, name) {
			chain = append(chain, name)
		}
	}
	var refusal, outage error
	var refusers []string
	deadline := time.Now().Add(quickFor)
	for i, name := range chain {
		reply, err := c.endpoint(name).complete(ctx, request, deadline, i+1 < len(chain))
		switch {
		case err == nil && refusal != nil:
			reply.Caveat = refusal.Error() + " For now " + name + " answers."
			return reply, nil
		case Is(err, Outage):
			outage = cmp.Or(outage, err)
		case Is(err, Refused):
			refusal, refusers = cmp.Or(refusal, err), append(refusers, name)
		default:
			return reply, err
		}
	}
	if outage == nil || refusal == nil || request.Side {
		return Reply{}, cmp.Or(outage, refusal)
	}
	both := &Failure{Kind: Outage, Sentence: public(refusal).Error() + " " + public(outage).Error()}
	for _, name := range refusers { // or each look at the outage would ask them, and perhaps pay, again
		c.endpoint(name).rest(both, refusalRest)
	}
	return Reply{}, both
}

// complete tries a few times, and then lets the server rest: for all runs, so that they do not
// hammer it, and go straight to a fallback.
func (e *endpoint) complete(ctx context.Context, request Request, deadline time.Time, replaceable bool) (Reply, error) {
	resting, problem := e.state()
	if resting {
		return Reply{}, problem
	}
	for attempt := 1; ; attempt++ {
		started := time.Now()
		reply, retryAfter, err := e.try(ctx, request)
		if ctx.Err() != nil {
			return reply, err
		} else if !Is(err, Outage) {
			e.rest(nil, 0)
			return reply, err
		}
		pause := cmp.Or(retryAfter, backoff.Delay(attempt))
		if problem != nil || attempt == quickAttempts || time.Now().Add(pause).After(deadline) {
			if request.Side {
				return reply, err
			} else if replaceable { // a server that wastes minutes is not tried at every step
				retryAfter = max(retryAfter, 5*time.Since(started))
			}
			e.rest(public(err), retryAfter)
			return reply, err
		} else if err := backoff.Sleep(ctx, pause); err != nil {
			return reply, err
		}
	}
}

func (e *endpoint) rest(problem error, least time.Duration) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.problem = problem; problem == nil {
		e.failures, e.resting = 0, time.Time{}
	} else if now := time.Now(); now.After(e.resting) || now.Add(least).After(e.resting) {
		e.resting = now.Add(min(max(least, backoff.Delay(e.failures+quickAttempts)), maxRest))
		e.failures++
	}
}

// Resting returns the Outage that Complete would, without asking any server, or nil.
func (c *Client) Resting(name string) (outage error) {
	for _, name := range append([]string{name}, c.config.Model.Fallbacks...) {
		resting, problem := c.endpoint(name).state()
		if !resting {
			return nil
		}
		outage = cmp.Or(outage, problem)
	}
	return outage
}

// Problem says why a model is not answering, if it is not.
func (c *Client) Problem(name string) error {
	_, problem := c.endpoint(name).state()
	return problem
}

func (e *endpoint) state() (resting bool, problem error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return time.Now().Before(e.resting), e.problem
}
