// Package slack is the gateway for Slack, over Socket Mode. An event is acknowledged only after it
// is in the inbox, and each new connection first reads what history holds beyond that.
package slack

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/slack-go/slack"
	"github.com/slack-go/slack/socketmode"

	"github.com/chela-assistant/chela/channels"
	"github.com/chela-assistant/chela/inbox"
	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/router"
)

// Name is the gateway's name in chats and in people's ids.
const Name = "slack"

// The errors of Slack's that are not refusals of a request's content.
var (
	badToken = []string{"invalid_auth", "not_authed", "account_inactive", "token_revoked", "token_expired", "not_allowed_token_type"}
	passing  = []string{"ratelimited", "rate_limited", "service_unavailable", "internal_error", "fatal_error", "request_timeout", "team_added_to_org"}
	noChat   = []string{"channel_not_found", "not_in_channel", "is_archived", "user_not_found", "user_disabled", "cannot_dm_bot"}
)

// Gateway is one app in one workspace.
type Gateway struct {
	channels.Link
	api        *slack.Client
	http       *http.Client
	url, token string
	inbox      *inbox.Inbox
	self       atomic.Pointer[slack.AuthTestResponse]
	directs    channels.Directs
}

// New returns a gateway. It makes no request, so a dead network delays nothing else.
func New(settings config.Slack, in *inbox.Inbox) *Gateway {
	g := &Gateway{
		Link: channels.Link{Name: Name, Secrets: []string{settings.BotToken, settings.AppToken}},
		http: channels.NewHTTPClient(), url: strings.TrimSuffix(settings.APIURL, "/api") + "/api/", token: settings.BotToken, inbox: in,
	}
	g.api = slack.New(g.token, slack.OptionAppLevelToken(settings.AppToken), slack.OptionHTTPClient(g.http), slack.OptionAPIURL(g.url))
	return g
}

// Receive stays connected until ctx ends.
func (g *Gateway) Receive(ctx context.Context) {
	defer g.http.CloseIdleConnections()
	g.Supervise(ctx, g.connect)
}

func (g *Gateway) connect(ctx context.Context) error {
	if err := g.identify(ctx); err != nil {
		return blame(err, "slack.bot_token")
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(channels.RequestTimeout, func() { cancel(errors.New("the socket did not open")) })
	defer watchdog.Stop()
	socket := socketmode.New(g.api)
	go func() { cancel(blame(socket.RunContext(ctx), "slack.app_token")) }()

	var feed *channels.Feed
	for {
		var event socketmode.Event
		select {
		case event = <-socket.Events:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		var err error
		switch data := event.Data.(type) {
		case *slack.ConnectingEvent:
			if data.ConnectionCount > 0 { // the library would try again without a pause
				err = channels.ErrClosed
			}
		case *slack.ConnectionErrorEvent:
			err = blame(data.ErrorObj, "slack.app_token")
		case *socketmode.ConnectedEvent:
			watchdog.Stop()
			feed, err = channels.NewFeed(ctx, Name, g.inbox, g)
			g.Up()
		case *socketmode.ErrorBadMessage: // a kind that the library cannot parse
			event.Request = &socketmode.Request{}
			_ = json.Unmarshal(data.Message, event.Request)
		}
		if event.Request != nil && event.Request.EnvelopeID != "" {
			ack := func() error { return socket.AckCtx(ctx, event.Request.EnvelopeID, nil) }
			if a, ok := g.open(ctx, *event.Request); ok {
				err = feed.Put(a, ack)
			} else {
				err = ack()
			}
		}
		if err != nil {
			return err
		}
	}
}

func (g *Gateway) identify(ctx context.Context) error {
	if g.self.Load() != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, channels.RequestTimeout)
	defer cancel()
	self, err := g.api.AuthTestContext(ctx)
	if err == nil {
		g.self.Store(self)
	}
	return err
}

// Way links to the direct chat with the app.
func (g *Gateway) Way(string) string {
	if self := g.self.Load(); self != nil {
		return fmt.Sprintf("Slack: https://slack.com/app_redirect?team=%s&channel=%s", self.TeamID, self.UserID)
	}
	return "Slack: write to the app, which is not connected yet"
}

// Download copies a file. The library shows the token to Slack's own hosts alone.
func (g *Gateway) Download(ctx context.Context, file message.Attachment, to io.Writer) error {
	if file.Source == "" {
		return message.Unfit("Slack does not give apps files of this kind, such as links to other services")
	}
	return channels.WithoutAddress(g.api.GetFileContext(ctx, file.Source, to))
}

// blame names the key in config.toml if its token was refused.
func blame(err error, key string) error {
	if refusal, ok := errors.AsType[slack.SlackErrorResponse](err); ok && slices.Contains(badToken, refusal.Err) {
		return &channels.Fault{Err: err, Remedy: "the token is wrong or revoked: copy it from the app's settings, and set " + key + " in config.toml"}
	}
	return explain(err)
}

// explain says what to do about an error of the library's. A doubt costs only a look at history.
func explain(err error) error {
	if router.Settled(err) {
		return err
	}
	failure := &router.SendError{Outcome: router.Unknown, Err: fmt.Errorf("slack: %w", channels.WithoutAddress(err))}
	limited, isLimited := errors.AsType[*slack.RateLimitedError](err)
	refusal, isRefusal := errors.AsType[slack.SlackErrorResponse](err)
	status, _ := errors.AsType[slack.StatusCodeError](err)
	switch {
	case isLimited:
		failure.Outcome, failure.RetryAfter = router.NotSent, limited.RetryAfter
	case slices.Contains(badToken, refusal.Err):
		failure.Outcome = router.NotSent // replies wait for a new token
	case slices.Contains(noChat, refusal.Err):
		failure.Outcome = router.Gone
	case isRefusal && !slices.Contains(passing, refusal.Err), status.Code == http.StatusRequestEntityTooLarge:
		failure.Outcome = router.Refused
	}
	return failure
}
