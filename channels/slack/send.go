package slack

import (
	"context"
	"slices"
	"time"

	"github.com/slack-go/slack"

	"github.com/chela-assistant/chela/channels"
	"github.com/chela-assistant/chela/internal/backoff"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/router"
)

const (
	tokenEvent = "chela_reply"
	tokenField = "token"
	shareWait  = 10 * time.Second
)

// Limits keep a message, also as the text of its notification, under what Slack would split.
func (g *Gateway) Limits() router.Limits {
	return router.Limits{Length: 3500, Spans: 50, FileBytes: 100 << 20, PerChat: router.Pace{PerSecond: 1, Burst: 10}}
}

// Send posts a part with its token, by which Find knows it.
func (g *Gateway) Send(ctx context.Context, part router.Part) (ref string, err error) {
	ctx, cancel := channels.Timeout(ctx, part)
	defer cancel()
	id, err := g.channel(ctx, part.Reply.Chat.ID)
	if err != nil {
		return "", err
	} else if part.File != nil {
		return g.upload(ctx, id, part)
	}
	options := append(content(part.Body, part.Body.Plain().Content, part.Reply.Buttons...), slack.MsgOptionDisableLinkUnfurl(), slack.MsgOptionDisableMediaUnfurl(),
		slack.MsgOptionMetadata(slack.SlackMetadata{EventType: tokenEvent, EventPayload: map[string]any{tokenField: part.Token}}))
	if thread := part.Reply.Chat.Thread; thread != "" {
		options = append(options, slack.MsgOptionTS(thread))
	}
	_, ref, err = g.api.PostMessageContext(ctx, id, options...)
	return ref, explain(err)
}

// upload waits until the file shows in the chat, which takes Slack a moment, so that what follows it does.
func (g *Gateway) upload(ctx context.Context, channel string, part router.Part) (ref string, err error) {
	file, err := part.File.Open()
	if err != nil {
		return "", err
	}
	defer file.Close()
	shared, err := g.api.UploadFileContext(ctx, slack.UploadFileParameters{
		Reader: file, FileSize: int(part.File.Size), Filename: part.File.Name, Title: part.File.Name,
		InitialComment: part.Body.Content, Channel: channel, ThreadTimestamp: part.Reply.Chat.Thread,
	})
	if err != nil {
		return "", explain(err)
	}
	ctx, cancel := context.WithTimeout(ctx, shareWait)
	defer cancel()
	for tries := 0; ref == "" && err == nil && backoff.Sleep(ctx, backoff.Delay(tries)) == nil; tries++ {
		ref, err = g.search(ctx, part, func(m posted) bool {
			return slices.ContainsFunc(m.Files, func(f slack.File) bool { return f.ID == shared.ID })
		})
	}
	return ref, nil
}

// Edit replaces a message. Slack takes less text here than in a post, but as many blocks.
func (g *Gateway) Edit(ctx context.Context, ref string, part router.Part) error {
	ctx, cancel := channels.Timeout(ctx, part)
	defer cancel()
	id, err := g.channel(ctx, part.Reply.Chat.ID)
	if err == nil {
		_, _, _, err = g.api.UpdateMessageContext(ctx, id, ref, content(part.Body, message.Clip(part.Body.Content, 700))...)
	}
	return explain(err)
}

// Delete removes a message.
func (g *Gateway) Delete(ctx context.Context, ref string, chat message.Chat) error {
	ctx, cancel := context.WithTimeout(ctx, channels.RequestTimeout)
	defer cancel()
	id, err := g.channel(ctx, chat.ID)
	if err == nil {
		_, _, err = g.api.DeleteMessageContext(ctx, id, ref)
	}
	return explain(err)
}

// channel returns Slack's id for a chat.
func (g *Gateway) channel(ctx context.Context, chat string) (string, error) {
	return g.directs.Resolve(chat, func(user string) (string, error) {
		ctx, cancel := context.WithTimeout(ctx, channels.RequestTimeout)
		defer cancel()
		opened, _, _, err := g.api.OpenConversationContext(ctx, &slack.OpenConversationParameters{Users: []string{user}})
		if err != nil {
			return "", explain(err)
		}
		return opened.ID, nil
	})
}
