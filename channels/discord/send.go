package discord

import (
	"context"
	"net/http"

	"github.com/bwmarrin/discordgo"

	"github.com/chela-assistant/chela/channels"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/router"
	"github.com/chela-assistant/chela/router/markdown"
)

// outgoing is the library's MessageSend with a nonce.
type outgoing struct {
	Content    string                       `json:"content"`
	Flags      discordgo.MessageFlags       `json:"flags"`
	Mentions   nobody                       `json:"allowed_mentions"`
	Nonce      string                       `json:"nonce,omitempty"`
	Enforce    bool                         `json:"enforce_nonce,omitempty"`
	Reference  map[string]any               `json:"message_reference,omitempty"`
	Components []discordgo.MessageComponent `json:"components,omitempty"`
}

// nobody is whom a message may ping.
type nobody struct{}

func (nobody) MarshalJSON() ([]byte, error) { return []byte(`{"parse":[]}`), nil }

// Limits are Discord's, for a server without boosts.
func (g *Gateway) Limits() router.Limits {
	return router.Limits{
		Length: 2000, Spans: 100, FileBytes: 10 << 20,
		Measure: func(text markdown.Text) int { return markdown.Units(render(text)) },
		PerChat: router.Pace{PerSecond: 1, Burst: 5},
		Overall: router.Pace{PerSecond: 40, Burst: 40},
	}
}

// Send posts a part. For some minutes Discord drops a second one with the same nonce.
func (g *Gateway) Send(ctx context.Context, part router.Part) (ref string, err error) {
	ctx, cancel := channels.Timeout(ctx, part)
	defer cancel()
	id, err := g.channel(ctx, part.Reply.Chat.ID)
	if err != nil {
		return "", err
	}
	body := compose(part)
	if body.Nonce, body.Enforce = part.Token, true; part.Interim {
		body.Flags |= discordgo.MessageFlagsSuppressNotifications
	} else if part.Reply.Quotes != "" {
		body.Reference = map[string]any{"message_id": part.Reply.Quotes, "fail_if_not_exists": false}
	}
	var row discordgo.ActionsRow
	for _, button := range part.Reply.Buttons {
		row.Components = append(row.Components, discordgo.Button{Label: button.Label, CustomID: button.Command, Style: discordgo.SecondaryButton})
		body.Components = []discordgo.MessageComponent{row}
	}
	var sent struct{ ID string }
	if part.File == nil {
		err = g.call(ctx, http.MethodPost, "channels/"+id+"/messages", body, &sent)
		return sent.ID, err
	}
	content, err := part.File.Open()
	if err != nil {
		return "", err
	}
	defer content.Close()
	contentType, encoded, err := discordgo.MultipartBodyWithJSON(body, []*discordgo.File{{Name: part.File.Name, Reader: content}})
	if err == nil {
		err = g.exchange(ctx, http.MethodPost, "channels/"+id+"/messages", contentType, encoded, &sent)
	}
	return sent.ID, err
}

// compose turns previews off: one would fetch an address that the model wrote.
func compose(part router.Part) outgoing {
	return outgoing{Content: render(part.Body), Flags: discordgo.MessageFlagsSuppressEmbeds}
}

// Edit replaces a message's text.
func (g *Gateway) Edit(ctx context.Context, ref string, part router.Part) error {
	return g.inChat(ctx, http.MethodPatch, part.Reply.Chat, "/messages/"+ref, compose(part))
}

// Delete removes a message.
func (g *Gateway) Delete(ctx context.Context, ref string, chat message.Chat) error {
	return g.inChat(ctx, http.MethodDelete, chat, "/messages/"+ref, nil)
}

// Typing shows "typing…" for ten seconds.
func (g *Gateway) Typing(ctx context.Context, chat message.Chat) error {
	return g.inChat(ctx, http.MethodPost, chat, "/typing", nil)
}

func (g *Gateway) inChat(ctx context.Context, method string, chat message.Chat, path string, body any) error {
	id, err := g.channel(ctx, chat.ID)
	if err != nil {
		return err
	}
	return g.call(ctx, method, "channels/"+id+path, body, nil)
}
