package discord

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/bwmarrin/discordgo"

	"github.com/chela-assistant/chela/channels"
	"github.com/chela-assistant/chela/router"
)

var noChat = []int{
	discordgo.ErrCodeUnknownChannel, discordgo.ErrCodeMissingAccess, discordgo.ErrCodeCannotSendMessagesToThisUser, discordgo.ErrCodeThreadIsLocked,
}

// session returns the library's client, with no retrying or sleeping of its own: that repeats
// messages and ignores contexts.
func (g *Gateway) session() *discordgo.Session {
	session, _ := discordgo.New(g.token) // it cannot fail
	session.ShouldRetryOnRateLimit, session.MaxRestRetries, session.LogLevel = false, 0, -1
	session.Client = &http.Client{Transport: redirect{g}}
	return session
}

// redirect takes the library's fixed addresses to discord.api_url.
type redirect struct{ *Gateway }

func (r redirect) RoundTrip(request *http.Request) (*http.Response, error) {
	if path, fixed := strings.CutPrefix(request.URL.String(), discordgo.EndpointAPI); fixed {
		address, err := url.Parse(r.api + path)
		if err != nil {
			return nil, err
		}
		request = request.Clone(request.Context())
		request.URL, request.Host = address, ""
	}
	return r.http.Transport.RoundTrip(request)
}

// call sends and receives JSON of Chela's own types, which a new kind of content cannot break.
func (g *Gateway) call(ctx context.Context, method, path string, body, result any) error {
	ctx, cancel := context.WithTimeout(ctx, channels.RequestTimeout)
	defer cancel()
	var encoded []byte
	if body != nil {
		encoded, _ = json.Marshal(body) // plain data
	}
	return g.exchange(ctx, method, path, "application/json", encoded, result)
}

func (g *Gateway) exchange(ctx context.Context, method, path, contentType string, body []byte, result any) error {
	session := g.session()
	response, err := session.RequestWithLockedBucket(method, discordgo.EndpointAPI+path, contentType, body,
		session.Ratelimiter.LockBucket(path), 0, discordgo.WithContext(ctx))
	if err == nil && result != nil {
		err = json.Unmarshal(response, result)
	}
	if _, partly := errors.AsType[*json.UnmarshalTypeError](err); partly || err == nil {
		return nil
	}
	return explain(err)
}

// explain says what to do about an error of the library's. A doubt costs only a look at history.
func explain(err error) error {
	failure := &router.SendError{Outcome: router.Unknown, Err: fmt.Errorf("discord: %.300w", channels.WithoutAddress(err))}
	limited, isLimited := errors.AsType[*discordgo.RateLimitError](err)
	refusal, isRefusal := errors.AsType[*discordgo.RESTError](err)
	switch {
	case isLimited:
		failure.Outcome, failure.RetryAfter, failure.Err = router.NotSent, limited.RetryAfter, errors.New("discord: too many requests")
	case !isRefusal || refusal.Response.StatusCode >= http.StatusInternalServerError || refusal.Message == nil && refusal.Response.StatusCode != http.StatusRequestEntityTooLarge:
	case refusal.Response.StatusCode == http.StatusUnauthorized:
		failure.Outcome = router.NotSent // replies wait for a new token
	case refusal.Message != nil && refusal.Message.Code == discordgo.ErrCodeOpeningDirectMessagesTooFast:
		failure.Outcome = router.NotSent
	case refusal.Message != nil && slices.Contains(noChat, refusal.Message.Code):
		failure.Outcome = router.Gone
	default:
		failure.Outcome = router.Refused
	}
	return failure
}

// channel returns Discord's id for a chat.
func (g *Gateway) channel(ctx context.Context, chat string) (string, error) {
	return g.directs.Resolve(chat, func(user string) (string, error) {
		var opened struct{ ID string }
		err := g.call(ctx, http.MethodPost, "users/@me/channels", map[string]string{"recipient_id": user}, &opened)
		return opened.ID, err
	})
}
