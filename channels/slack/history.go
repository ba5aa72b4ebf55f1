package slack

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/slack-go/slack"

	"github.com/chela-assistant/chela/channels"
	"github.com/chela-assistant/chela/inbox"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/router"
)

const pageSize = 200

// Rooms lists the conversations that the app is in.
func (g *Gateway) Rooms(ctx context.Context, _ time.Time) (rooms []channels.Room, err error) {
	for _, types := range [][]string{{"im"}, {"public_channel", "private_channel", "mpim"}} {
		for cursor, more := "", true; more && err == nil; more = cursor != "" {
			var page []slack.Channel
			err = request(ctx, func(ctx context.Context) (err error) {
				var next string
				page, next, err = g.api.GetConversationsForUserContext(ctx, &slack.GetConversationsForUserParameters{
					Types: types, Cursor: cursor, Limit: pageSize, ExcludeArchived: true,
				})
				if err == nil {
					cursor = next
				}
				return err
			})
			for _, channel := range page {
				rooms = append(rooms, channels.Room{ID: channel.ID, Group: !channel.IsIM})
			}
		}
	}
	return rooms, err
}

// Read leaves out no thread that hangs from a new message or from one of the latest page: history
// omits replies, but says of each message when it got its last.
func (g *Gateway) Read(ctx context.Context, room channels.Room, since time.Time) (said []inbox.Arrival, answered time.Time, err error) {
	id, err := g.channel(ctx, room.ID)
	if err != nil {
		return nil, answered, err
	}
	all, err := g.messages(ctx, message.Chat{ID: id}, since)
	for _, root := range slices.Clone(all) {
		if err == nil && timeOf(root.LatestReply).After(since) {
			var replies []slack.Message
			replies, err = g.messages(ctx, message.Chat{ID: id, Thread: root.Timestamp}, since)
			all = append(all, replies...)
		}
	}
	slices.SortFunc(all, func(a, b slack.Message) int { return cmp.Compare(a.Timestamp, b.Timestamp) })
	roots := map[string]string{}
	for _, m := range all {
		a, ok := g.read(id, m.Msg)
		if g.wrote(m.Msg) {
			answered = timeOf(m.Timestamp)
		} else if ok && a.Time.After(since) {
			if m.ThreadTimestamp != m.Timestamp && (a.Addressed || !a.InGroup) {
				a.Quoted = plain(roots[m.ThreadTimestamp])
			}
			said = append(said, a)
		}
		roots[m.Timestamp] = m.Text
	}
	return said, answered, err
}

// messages returns a chat's or a thread's messages since a time, and perhaps some before it.
func (g *Gateway) messages(ctx context.Context, chat message.Chat, since time.Time) (all []slack.Message, err error) {
	for cursor, more := "", true; more && err == nil; more = cursor != "" {
		err = request(ctx, func(ctx context.Context) error {
			page, next, err := g.page(ctx, chat, since, cursor)
			if err == nil {
				all, cursor = append(all, page...), next
			}
			return err
		})
	}
	return all, err
}

func (g *Gateway) page(ctx context.Context, chat message.Chat, since time.Time, cursor string) (page []slack.Message, next string, err error) {
	if chat.Thread != "" {
		page, _, next, err = g.api.GetConversationRepliesContext(ctx, &slack.GetConversationRepliesParameters{
			ChannelID: chat.ID, Timestamp: chat.Thread, Oldest: fmt.Sprintf("%d.000000", since.Unix()), Cursor: cursor, Limit: pageSize, IncludeAllMetadata: true,
		})
		return page, next, err
	}
	found, err := g.api.GetConversationHistoryContext(ctx, &slack.GetConversationHistoryParameters{
		ChannelID: chat.ID, Cursor: cursor, Limit: pageSize, IncludeAllMetadata: true,
	})
	if err != nil {
		return nil, "", err
	}
	if page = found.Messages; len(page) > 0 && timeOf(page[len(page)-1].Timestamp).After(since) { // newest first
		next = found.ResponseMetaData.NextCursor
	}
	return page, next, nil
}

// request waits out a rate limit where it stands, so that a long history is not read from its start again.
func request(ctx context.Context, call func(context.Context) error) error {
	return channels.Insist(ctx, func() error {
		ctx, cancel := context.WithTimeout(ctx, channels.RequestTimeout)
		defer cancel()
		return explain(call(ctx))
	})
}

// Find looks for a part's token, or for a file, which can carry none, by its name and size.
func (g *Gateway) Find(ctx context.Context, part router.Part) (ref string, err error) {
	return g.search(ctx, part, func(m slack.Message) bool {
		if part.File == nil {
			return m.Metadata.EventPayload[tokenField] == part.Token
		}
		return slices.ContainsFunc(m.Files, func(f slack.File) bool { return f.Title == part.File.Name && int64(f.Size) == part.File.Size })
	})
}

func (g *Gateway) search(ctx context.Context, part router.Part, matches func(slack.Message) bool) (ref string, err error) {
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
