// Package discord is the gateway for Discord. Discord takes no acknowledgement and keeps no events,
// so each new connection first reads what history holds beyond the inbox.
package discord

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bwmarrin/discordgo"
	"github.com/gorilla/websocket"
	"golang.org/x/time/rate"

	"github.com/chela-assistant/chela/channels"
	"github.com/chela-assistant/chela/inbox"
	"github.com/chela-assistant/chela/internal/backoff"
	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/message"
)

// Name is the gateway's name in chats and in people's ids.
const Name = "discord"

const (
	closeBadToken  = 4004
	closeBadIntent = 4014

	intents     = discordgo.IntentGuilds | discordgo.IntentGuildMessages | discordgo.IntentDirectMessages
	permissions = discordgo.PermissionViewChannel | discordgo.PermissionSendMessages | discordgo.PermissionSendMessagesInThreads |
		discordgo.PermissionReadMessageHistory | discordgo.PermissionAttachFiles
)

// Gateway is one bot.
type Gateway struct {
	channels.Link
	token   string
	api     string // ends in a slash
	http    *http.Client
	inbox   *inbox.Inbox
	self    atomic.Pointer[ready]
	directs channels.Directs
	roles   sync.Map // the IDs of the bot's own roles

	// Discord allows a login every five seconds, and resets the token after 1,000 in a day.
	logins, dailyLogins *rate.Limiter
	dialled             atomic.Bool // the last attempt may have logged in
	deaf                atomic.Bool // the bot may read only what mentions it
	introduced          sync.Once
}

type ready struct {
	User        struct{ ID string }
	Application struct{ ID string }
	Guilds      []struct{ ID string }
}

// New returns a gateway. It makes no request, so a dead network delays nothing else.
func New(settings config.Discord, in *inbox.Inbox) *Gateway {
	root, _, _ := strings.Cut(settings.APIURL, "/api/v")
	return &Gateway{
		Link:  channels.Link{Name: Name, Secrets: []string{settings.Token}},
		token: "Bot " + settings.Token, api: strings.TrimSuffix(root, "/api") + "/api/v" + discordgo.APIVersion + "/",
		http: channels.NewHTTPClient(), inbox: in,
		logins: rate.NewLimiter(rate.Every(5*time.Second), 1), dailyLogins: rate.NewLimiter(rate.Every(2*time.Minute), 100),
	}
}

// Receive stays connected until ctx ends.
func (g *Gateway) Receive(ctx context.Context) {
	defer g.http.CloseIdleConnections()
	g.dialled.Store(true)
	g.Supervise(ctx, g.connect)
}

// connect is one login. The library's own reconnecting can deadlock, ignores fatal errors and
// cannot resume, so a session is never used twice.
func (g *Gateway) connect(ctx context.Context) error {
	if g.dialled.Swap(false) {
		if err := backoff.Sleep(ctx, max(g.logins.Reserve().Delay(), g.dailyLogins.Reserve().Delay())); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(channels.RequestTimeout, func() { cancel(errors.New("the login did not finish")) })
	defer watchdog.Stop()
	events := g.listen(ctx, cancel)

	var feed *channels.Feed
	for {
		var event *discordgo.Event
		select {
		case event = <-events:
		case <-ctx.Done():
			return g.diagnose(context.Cause(ctx))
		}
		var err error
		switch {
		case event == nil:
			return channels.ErrClosed
		case event.Type == "READY": // again after Discord dropped the session and the library logged in anew
			watchdog.Stop()
			feed.Close()
			feed, err = g.begin(ctx, event.RawData)
		case feed != nil:
			err = g.handle(ctx, feed, event)
		}
		if err != nil {
			return err
		}
	}
}

// listen yields a new session's events in order, and nil at its end.
func (g *Gateway) listen(ctx context.Context, fail context.CancelCauseFunc) <-chan *discordgo.Event {
	session := g.session()
	session.SyncEvents, session.StateEnabled, session.ShouldReconnectOnError = true, false, false
	if session.Identify.Intents = intents; !g.deaf.Load() {
		session.Identify.Intents |= discordgo.IntentMessageContent
	}
	session.Dialer = &websocket.Dialer{Proxy: http.ProxyFromEnvironment, NetDial: func(network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err == nil {
			g.dialled.Store(true)
			context.AfterFunc(ctx, func() { _ = conn.Close() }) // Session.Close can block for good
		}
		return conn, err
	}}
	events := make(chan *discordgo.Event, 1000)
	pass := func(event *discordgo.Event) {
		select {
		case events <- event:
		case <-ctx.Done():
		}
	}
	session.AddHandler(func(_ *discordgo.Session, event *discordgo.Event) { pass(event) })
	session.AddHandler(func(*discordgo.Session, *discordgo.Disconnect) { pass(nil) })
	go func() {
		if err := session.Open(); err != nil {
			fail(err)
		}
	}()
	return events
}

func (g *Gateway) begin(ctx context.Context, data json.RawMessage) (*channels.Feed, error) {
	self := &ready{}
	if err := json.Unmarshal(data, self); err != nil {
		return nil, fmt.Errorf("read the answer to the login: %w", err)
	}
	g.self.Store(self)
	g.introduced.Do(func() {
		slog.Info("to add the bot to a Discord server, open this link", "link", g.invite())
		go g.registerCommands(context.WithoutCancel(ctx), self.Application.ID)
	})
	g.Up()
	return channels.NewFeed(ctx, Name, g.inbox, g)
}

func (g *Gateway) diagnose(err error) error {
	closed, ok := errors.AsType[*websocket.CloseError](err)
	refusal, isRefusal := errors.AsType[*discordgo.RESTError](err)
	switch {
	case ok && closed.Code == closeBadIntent && !g.deaf.Swap(true):
		return channels.ErrClosed
	case ok && closed.Code == closeBadToken, isRefusal && refusal.Response.StatusCode == http.StatusUnauthorized:
		return &channels.Fault{Err: err, Remedy: "the bot token is wrong or revoked: reset it in the Developer Portal, and set discord.token in config.toml"}
	}
	return err
}

// Health also says when the bot cannot follow the talk in a server.
func (g *Gateway) Health() (state string, problem error) {
	if state, problem = g.Link.Health(); problem == nil && g.deaf.Load() {
		problem = errors.New("in servers Chela reads only what mentions it; to give it the talk around that, " +
			"turn on Message Content Intent in the Developer Portal, and restart Chela")
	}
	return state, problem
}

// Way gives the invite link: a person can write to a bot only if they share a server with it.
func (g *Gateway) Way(string) string {
	if g.self.Load() == nil {
		return "Discord: write to the bot, which is not connected yet"
	}
	return "Discord: write to the bot, once it is in a server of yours. To add it: " + g.invite()
}

func (g *Gateway) invite() string {
	return fmt.Sprintf("https://discord.com/oauth2/authorize?client_id=%s&scope=bot+applications.commands&permissions=%d", g.self.Load().Application.ID, permissions)
}

// Download copies a file from its signed address, which lasts a day.
func (g *Gateway) Download(ctx context.Context, file message.Attachment, to io.Writer) error {
	return channels.Fetch(ctx, g.http, file.Source, to)
}
