package slack

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/slack-go/slack"

	"github.com/chela-assistant/chela/channels"
	"github.com/chela-assistant/chela/inbox"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/router"
)

const (
	pageSize     = "200"
	maxPageBytes = 64 << 20
)

// page is part of a list, in types that one odd message cannot keep from decoding.
type page struct {
	Error    string
	Messages []posted
	Channels []struct{ ID, User string }
	More     struct {
		Cursor string `json:"next_cursor"`
	} `json:"response_metadata"`
}

// Rooms lists the conversations that the app is in.
func (g *Gateway) Rooms(ctx context.Context, _ time.Time) (rooms []channels.Room, err error) {
	for _, types := range []string{"im", "public_channel,private_channel,mpim"} {
		err = cmp.Or(err, g.pages(ctx, "users.conversations", url.Values{"types": {types}, "exclude_archived": {"true"}}, func(p page) bool {
			for _, channel := range p.Channels {
				if types == "im" {
					channel.ID = g.directs.Learn(channel.User, channel.ID)
				}
				rooms = append(rooms, channels.Room{ID: channel.ID, Group: types != "im"})
			}
			return true
		}))
	}
	return rooms, err
}

// Read leaves out no thread that hangs from a new message or from one of the latest page: history
// omits replies, but says of each message when it got its last.
func (g *Gateway) Read(ctx context.Context, room channels.Room, since time.Time) (said []inbox.Arrival, answered time.Time, err error) {
	id, err := g.channel(ctx, room.ID) // known from the list, or from the message that is waiting
	if err != nil {
		return nil, answered, err
	}
	all, err := g.messages(ctx, message.Chat{ID: id}, since)
	for _, root := range slices.Clone(all) {
		if timeOf(root.LatestReply).After(since) {
			replies, failure := g.messages(ctx, message.Chat{ID: id, Thread: root.Timestamp}, since)
			all, err = append(all, replies...), cmp.Or(err, failure)
		}
	}
	slices.SortFunc(all, func(a, b posted) int { return cmp.Compare(a.Timestamp, b.Timestamp) })
	roots := map[string]string{}
	for _, m := range all {
		a, ok := g.read(id, m.Msg)
		if g.wrote(m.Msg) {
			answered = timeOf(m.Timestamp)
		} else if ok && a.Time.After(since) {
			if needsParent(a) {
				a.Quoted = plain(roots[m.ThreadTimestamp])
			}
			said = append(said, a)
		}
		roots[m.Timestamp] = m.Text
	}
	return said, answered, err
}

// messages returns a chat's or a thread's messages since a time, and perhaps some before it.
func (g *Gateway) messages(ctx context.Context, chat message.Chat, since time.Time) (all []posted, err error) {
	method, query := "conversations.history", url.Values{"channel": {chat.ID}, "include_all_metadata": {"1"}}
	if chat.Thread != "" {
		method, query["ts"], query["oldest"] = "conversations.replies", []string{chat.Thread}, []string{fmt.Sprintf("%d.000000", since.Unix())}
	}
	err = g.pages(ctx, method, query, func(p page) bool {
		all = append(all, p.Messages...)
		return chat.Thread != "" || len(all) > 0 && timeOf(all[len(all)-1].Timestamp).After(since) // a chat comes newest first
	})
	return all, err
}

// pages waits out a rate limit where it stands, so that a long list is not read from its start again.
func (g *Gateway) pages(ctx context.Context, method string, query url.Values, wantsMore func(page) bool) error {
	for query.Set("limit", pageSize); ; {
		var p page
		if err := channels.Insist(ctx, func() error { p = page{}; return explain(g.get(ctx, method, query, &p)) }); err != nil {
			return err
		} else if !wantsMore(p) || p.More.Cursor == "" {
			return nil
		}
		query.Set("cursor", p.More.Cursor)
	}
}

// get fails as the library would.
func (g *Gateway) get(ctx context.Context, method string, query url.Values, into *page) error {
	ctx, cancel := context.WithTimeout(ctx, channels.RequestTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, g.url+method, bytes.NewBufferString(query.Encode()))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + g.token}, "Content-Type": {"application/x-www-form-urlencoded"}}
	response, err := g.http.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxPageBytes))
	if seconds, _ := strconv.Atoi(response.Header.Get("Retry-After")); response.StatusCode == http.StatusTooManyRequests {
		return &slack.RateLimitedError{RetryAfter: time.Duration(seconds) * time.Second}
	} else if response.StatusCode != http.StatusOK || !json.Valid(body) {
		return cmp.Or[error](err, slack.StatusCodeError{Code: response.StatusCode, Status: response.Status})
	}
	if _ = json.Unmarshal(body, into); into.Error != "" {
		return slack.SlackErrorResponse{Err: into.Error}
	}
	return nil
}

// Find looks for a part's token, or for a file, which can carry none, by its name and size.
func (g *Gateway) Find(ctx context.Context, part router.Part) (ref string, err error) {
	return g.search(ctx, part, func(m posted) bool {
		if part.File == nil {
			return m.Metadata.EventPayload[tokenField] == part.Token
		}
		return m.Timestamp > part.After && slices.ContainsFunc(m.Files, func(f slack.File) bool { return f.Title == part.File.Name && int64(f.Size) == part.File.Size })
	})
}

func (g *Gateway) search(ctx context.Context, part router.Part, matches func(posted) bool) (ref string, err error) {
	if err := g.identify(ctx); err != nil {
		return "", explain(err)
	}
	chat := part.Reply.Chat
	if chat.ID, err = g.channel(ctx, chat.ID); err != nil {
		return "", err
	}
	all, err := g.messages(ctx, chat, part.Since)
	for _, m := range all {
		if g.wrote(m.Msg) && timeOf(m.Timestamp).After(part.Since) && matches(m) {
			return m.Timestamp, nil
		}
	}
	return "", err
}
