package setup

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"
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
	switch b.Gateway {
	case "telegram":
		err = ask(http.MethodGet, settings.Telegram.APIURL+"/bot"+settings.Telegram.Token+"/getMe", http.Header{})
	case "slack":
		api := below(settings.Slack.APIURL, "/api")
		err = cmp.Or(ask(http.MethodPost, api+"/auth.test", bearer(settings.Slack.BotToken)), ask(http.MethodPost, api+"/apps.connections.open", bearer(settings.Slack.AppToken)))
	case "discord":
		root, _, _ := strings.Cut(settings.Discord.APIURL, "/api/v")
		err = ask(http.MethodGet, below(root, "/api")+"/v9/users/@me", http.Header{"Authorization": {"Bot " + settings.Discord.Token}})
	}
	if err != nil {
		return fmt.Errorf("the token for %s failed the test: %w", b.Gateway, err)
	}
	return nil
}
