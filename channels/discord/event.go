package discord

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/bwmarrin/discordgo"

	"github.com/chela-assistant/chela/channels"
	"github.com/chela-assistant/chela/inbox"
	"github.com/chela-assistant/chela/internal/command"
	"github.com/chela-assistant/chela/internal/message"
)

type user struct {
	ID, Username string
	Name         string `json:"global_name"`
	Bot          bool
}

// posted has only the fields that Chela reads.
type posted struct {
	ID          string
	Type        discordgo.MessageType
	Channel     string `json:"channel_id"`
	Guild       string `json:"guild_id"` // absent in history
	Author      user
	Content     string
	Edited      time.Time `json:"edited_timestamp"`
	Mentions    []user
	Roles       []string                   `json:"mention_roles"`
	RepliesTo   *posted                    `json:"referenced_message"`
	Forwards    []struct{ Message posted } `json:"message_snapshots"`
	Attachments []struct {
		Filename, URL string
		Type          string `json:"content_type"`
		Size          int64
	}
}

type interaction struct {
	ID, Token string
	Type      discordgo.InteractionType
	Channel   string `json:"channel_id"`
	Guild     string `json:"guild_id"`
	User      user
	Member    struct{ User user }
	Data      struct {
		Name    string
		Options []struct{ Value string }
		Button  string `json:"custom_id"`
	}
}

// handle decodes leniently: a field of the wrong type stays empty, and the rest still counts.
func (g *Gateway) handle(ctx context.Context, feed *channels.Feed, event *discordgo.Event) error {
	switch event.Type {
	case "MESSAGE_CREATE", "MESSAGE_UPDATE":
		var m posted
		_ = json.Unmarshal(event.RawData, &m)
		a, ok := g.read(m, m.Guild != "")
		if event.Type == "MESSAGE_UPDATE" { // which a pin or a preview causes too
			a.Time, a.Edited, ok = m.Edited, true, ok && !m.Edited.IsZero()
		}
		if ok {
			return feed.Put(a, nil)
		}
	case "INTERACTION_CREATE":
		var i interaction
		if _ = json.Unmarshal(event.RawData, &i); i.Type == discordgo.InteractionApplicationCommand || i.Type == discordgo.InteractionMessageComponent {
			return g.command(ctx, feed, i)
		}
	case "GUILD_CREATE":
		var guild struct{ Roles []role }
		_ = json.Unmarshal(event.RawData, &guild)
		g.noteRoles(guild.Roles)
	}
	return nil
}

type role struct {
	ID   string
	Tags struct {
		Bot string `json:"bot_id"`
	}
}

// noteRoles finds the role that has the bot's name, which people pick as often as the bot itself.
func (g *Gateway) noteRoles(roles []role) {
	for _, role := range roles {
		if role.Tags.Bot == g.self.Load().User.ID {
			g.roles.Store(role.ID, true)
		}
	}
}

func from(sender user, channel string, inGroup bool) inbox.Arrival {
	a := inbox.Arrival{
		Message:    message.Message{Chat: message.Chat{Gateway: Name, ID: channel}},
		SenderName: cmp.Or(sender.Name, sender.Username), Direct: "@" + sender.ID, InGroup: inGroup,
	}
	if !inGroup {
		a.Chat.ID = a.Direct
	}
	if !sender.Bot {
		a.Sender = Name + ":" + sender.ID
	}
	return a
}

// read translates a message, unless it is Chela's own or an event that nobody said.
func (g *Gateway) read(m posted, inGroup bool) (inbox.Arrival, bool) {
	self := g.self.Load().User.ID
	if m.Author.ID == self || m.Author.ID == "" || m.Type != discordgo.MessageTypeDefault && m.Type != discordgo.MessageTypeReply {
		return inbox.Arrival{}, false
	}
	a := from(m.Author, m.Channel, inGroup)
	if !inGroup {
		g.directs.Learn(m.Author.ID, m.Channel)
	}
	a.Key, a.Ref, a.Time, a.Text, a.Files = Name+":"+m.ID, m.ID, timeOf(m.ID), strings.TrimSpace(m.Content), m.files()

	own := []string{"<@" + self + ">", "<@!" + self + ">"}
	for _, id := range m.Roles {
		if _, ours := g.roles.Load(id); ours {
			own = append(own, "<@&"+id+">")
		}
	}
	for _, mention := range own {
		a.Addressed = a.Addressed || strings.Contains(m.Content, mention)
		if rest, ok := strings.CutPrefix(a.Text, mention); ok {
			a.Text = cmp.Or(strings.TrimLeft(rest, " ,:，：\n"), a.Text)
		}
		a.Text = strings.ReplaceAll(a.Text, mention, "@Chela")
	}
	for _, other := range m.Mentions {
		a.Text = strings.ReplaceAll(a.Text, "<@"+other.ID+">", "@"+cmp.Or(other.Name, other.Username))
	}

	for _, forward := range m.Forwards {
		a.Forwarded, a.Files = cmp.Or(forward.Message.Content, "(a file)"), slices.Concat(a.Files, forward.Message.files())
	}
	if a.Text == "" && a.Forwarded == "" && a.Files == nil {
		a.Notice = channels.Unsupported
	}
	if quoted := m.RepliesTo; quoted != nil {
		a.Quoted, a.Addressed = quoted.Content, a.Addressed || quoted.Author.ID == self
		if inGroup && quoted.Author.ID != self { // Chela has not seen those
			a.Files = append(a.Files, quoted.files()...)
		}
	}
	return a, true
}

func (m posted) files() (all []message.Attachment) {
	for _, file := range m.Attachments {
		all = append(all, message.Attachment{Name: file.Filename, Type: file.Type, Size: file.Size, Source: file.URL})
	}
	return all
}

// command stores an application command or a tap, and then shows its sender that it was taken. The answer
// is an ordinary message, since an interaction's token would not outlast a long run or an outage.
func (g *Gateway) command(ctx context.Context, feed *channels.Feed, i interaction) error {
	a := from(cmp.Or(i.Member.User, i.User), i.Channel, i.Guild != "")
	a.Key, a.Time, a.Text, a.Addressed = Name+":"+i.ID, timeOf(i.ID), cmp.Or(i.Data.Button, "/"+i.Data.Name), true
	for _, option := range i.Data.Options {
		a.Text += " " + option.Value
	}
	if err := feed.Put(a, nil); err != nil {
		return err
	}
	go func() {
		receipt := outgoing{Content: "`/" + i.Data.Name + "` received", Flags: discordgo.MessageFlagsEphemeral}
		response := map[string]any{"type": discordgo.InteractionResponseChannelMessageWithSource, "data": receipt}
		if i.Data.Button != "" {
			response = map[string]any{"type": discordgo.InteractionResponseDeferredMessageUpdate}
		}
		_ = g.call(ctx, http.MethodPost, "interactions/"+i.ID+"/"+i.Token+"/callback", response, nil) // the answer comes all the same
	}()
	return nil
}

func (g *Gateway) registerCommands(ctx context.Context, application string) {
	var all []discordgo.ApplicationCommand
	for _, spec := range command.Table {
		all = append(all, discordgo.ApplicationCommand{Name: spec.Name, Description: spec.Summary, Options: []*discordgo.ApplicationCommandOption{
			{Type: discordgo.ApplicationCommandOptionString, Name: "text", Description: "What follows the command, if anything"},
		}})
	}
	if err := channels.Insist(ctx, func() error { return g.call(ctx, http.MethodPut, "applications/"+application+"/commands", all, nil) }); err != nil {
		slog.Warn("Discord's application commands are not set; commands work as plain text", "error", err)
	}
}
