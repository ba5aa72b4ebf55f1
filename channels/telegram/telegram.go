// Package telegram is the gateway for Telegram. An update is confirmed to Telegram only after its
// message is in the inbox.
package telegram

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/go-telegram/bot"
	"github.com/go-telegram/bot/models"

	"github.com/chela-assistant/chela/channels"
	"github.com/chela-assistant/chela/inbox"
	"github.com/chela-assistant/chela/internal/command"
	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/message"
)

// Name is the gateway's name in chats and in people's ids.
const Name = "telegram"

const maxDownload = 20 << 20

// Gateway is one bot.
type Gateway struct {
	channels.Link
	config   config.Telegram
	botID    string
	bot      *bot.Bot
	http     *http.Client
	inbox    *inbox.Inbox
	username atomic.Pointer[string]
}

// New returns a gateway. It makes no request, so a dead network delays nothing else.
func New(settings config.Telegram, in *inbox.Inbox) (*Gateway, error) {
	g := &Gateway{Link: channels.Link{Name: Name, Secrets: []string{settings.Token}}, config: settings, http: channels.NewHTTPClient(), inbox: in}
	g.botID, _, _ = strings.Cut(settings.Token, ":")
	var err error
	g.bot, err = bot.New(settings.Token, bot.WithSkipGetMe(), bot.WithServerURL(settings.APIURL), bot.WithHTTPClient(0, observer{g.http}))
	return g, err
}

// Receive polls until ctx ends.
func (g *Gateway) Receive(ctx context.Context) {
	defer g.http.CloseIdleConnections()
	go func() {
		if err := channels.Insist(ctx, func() error { return g.introduce(ctx) }); err != nil && ctx.Err() == nil {
			slog.Warn("Telegram's menu of commands is not set", "error", err)
		}
	}()
	g.Supervise(ctx, g.poll)
}

// introduce learns the bot's name and sets its menu.
func (g *Gateway) introduce(ctx context.Context) error {
	if _, err := g.identify(ctx); err != nil {
		return err
	}
	var menu []models.BotCommand
	for _, spec := range command.Table {
		menu = append(menu, models.BotCommand{Command: spec.Name, Description: spec.Summary})
	}
	ctx, cancel := context.WithTimeout(ctx, channels.RequestTimeout)
	defer cancel()
	_, err := g.bot.SetMyCommands(ctx, &bot.SetMyCommandsParams{Commands: menu})
	return g.explain(err, false)
}

func (g *Gateway) identify(ctx context.Context) (username string, err error) {
	if known := g.username.Load(); known != nil {
		return *known, nil
	}
	ctx, cancel := context.WithTimeout(ctx, channels.RequestTimeout)
	defer cancel()
	me, err := g.bot.GetMe(ctx)
	if err != nil {
		return "", g.explain(err, false)
	}
	g.username.Store(&me.Username)
	return me.Username, nil
}

// Way is a deep link, which sends the code at a tap.
func (g *Gateway) Way(code string) string {
	if username := g.username.Load(); username != nil {
		return "Telegram: https://t.me/" + *username + "?start=" + code
	}
	return "Telegram: write to the bot, which is not connected yet"
}

// Download copies a file by its id.
func (g *Gateway) Download(ctx context.Context, file message.Attachment, to io.Writer) error {
	found, err := g.bot.GetFile(ctx, &bot.GetFileParams{FileID: file.Source})
	if errors.Is(err, bot.ErrorBadRequest) && file.Size > maxDownload {
		return message.Unfit("it is too large: Telegram gives a bot files of up to 20 MB")
	} else if err != nil {
		return g.explain(err, false)
	}
	return channels.Fetch(ctx, g.http, g.bot.FileDownloadLink(found), to)
}
