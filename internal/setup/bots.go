package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/chela-assistant/chela/internal/config"
)

// Bot is a gateway's part of a Plan.
type Bot struct {
	Gateway string
	Tokens  []Token
}

// Token is one of a bot's secrets.
type Token struct {
	Key   string // in config.toml
	Where string // it is to be had
	Value string
}

// Bots returns each gateway, with no values.
func Bots() []Bot {
	return []Bot{
		{"telegram", []Token{{Key: "token", Where: "The bot's token, from @BotFather"}}},
		{"slack", []Token{{Key: "bot_token", Where: "The Bot User OAuth Token (xoxb-)"}, {Key: "app_token", Where: "The App-Level Token (xapp-)"}}},
		{"discord", []Token{{Key: "token", Where: "The bot's token, from the Developer Portal"}}},
	}
}

func (b Bot) apiURL() string { return os.Getenv(strings.ToUpper(b.Gateway) + "_API_URL") }

// checkBot asks a bot's platform whether its tokens are good.
func checkBot(ctx context.Context, plan Plan, b Bot) error {
	plan.Bots = []Bot{b}
	settings, err := plan.settings()
	if err != nil {
		return err
	}
	if err := tryBot(ctx, settings, b.Gateway); err != nil {
		return fmt.Errorf("the token for %s failed the test: %w", b.Gateway, err)
	}
	return nil
}

// TryBot tests a gateway's tokens, and names the remedy.
func TryBot(ctx context.Context, settings config.Config, gateway string) error {
	err := tryBot(ctx, settings, gateway)
	if errors.Is(err, errRefused) {
		return fmt.Errorf("%w: copy its token again, and set %s's in config.toml or .env", err, gateway)
	} else if err != nil {
		return fmt.Errorf("%w: check the network, the token and %s.api_url", err, gateway)
	}
	return nil
}

func tryBot(ctx context.Context, settings config.Config, gateway string) (err error) {
	ask := func(method, address string, header http.Header) error {
		var answer struct {
			OK bool
			ID string // Discord's
		}
		if err := fetch(ctx, method, address, header, &answer); err != nil || answer.OK || answer.ID != "" {
			return err
		}
		return fmt.Errorf("%w by %s", errRefused, hostOf(address))
	}
	switch gateway {
	case "telegram":
		err = ask(http.MethodGet, settings.Telegram.APIURL+"/bot"+settings.Telegram.Token+"/getMe", http.Header{})
	case "slack":
		api := below(settings.Slack.APIURL, "/api")
		err = cmp.Or(ask(http.MethodPost, api+"/auth.test", bearer(settings.Slack.BotToken)), ask(http.MethodPost, api+"/apps.connections.open", bearer(settings.Slack.AppToken)))
	case "discord":
		root, _, _ := strings.Cut(settings.Discord.APIURL, "/api/v")
		err = ask(http.MethodGet, below(root, "/api")+"/v9/users/@me", http.Header{"Authorization": {"Bot " + settings.Discord.Token}})
	}
	return err
}
