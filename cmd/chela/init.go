package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/chela-assistant/chela/channels/terminal"
	"github.com/chela-assistant/chela/channels/terminal/screen"
	"github.com/chela-assistant/chela/internal/backoff"
	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/setup"
)

const (
	pairAttempts = 10
	pairPause    = 500 * time.Millisecond
)

func initCommand() *cobra.Command {
	c := &cobra.Command{
		Use: "init", Short: "Set up from flags, with no questions", Args: cobra.NoArgs,
		Long: "Test a model and any bots, and write config.toml and .env.\nGive a key or token as env:NAME to take it from that variable, out of the process list's sight.",
	}
	var f setup.Flags
	flags := c.Flags()
	flags.StringVar(&f.Provider, "provider", "", "openai, anthropic, gemini, deepseek, openrouter, ollama or llama.cpp (default: the only one found)")
	flags.StringVar(&f.Model.BaseURL, "base-url", "", "the server, if not the provider's")
	flags.StringVar(&f.Model.APIKey, "api-key", "", "its key (default: the provider's, from the environment)")
	flags.StringVar(&f.Model.Name, "model", "", "the model (default: the server's only one)")
	flags.IntVar(&f.Model.ContextWindow, "context-window", 0, "its tokens (default: what the server says)")
	flags.BoolVar(&f.Force, "force", false, "replace the configuration, and keep the old one as .bak")
	flags.BoolVar(&f.NoCheck, "no-check", false, "test neither the model nor the bots")
	pairing := flags.Bool("pair", false, "start the daemon, and print a code that pairs the owner with a bot")
	secrets, bots := []*string{&f.Model.APIKey}, setup.Bots()
	for _, bot := range bots {
		for i, token := range bot.Tokens {
			flags.StringVar(&bot.Tokens[i].Value, bot.Gateway+"-"+strings.ReplaceAll(token.Key, "_", "-"), "", token.Where)
			secrets = append(secrets, &bot.Tokens[i].Value)
		}
	}
	c.RunE = func(c *cobra.Command, _ []string) error {
		for _, secret := range secrets {
			if name, named := strings.CutPrefix(*secret, "env:"); named {
				if *secret = strings.TrimSpace(os.Getenv(name)); *secret == "" {
					return message.Unfit(name + " is not set: export it, and try again")
				}
			}
		}
		f.Bots = slices.DeleteFunc(bots, func(b setup.Bot) bool {
			return !slices.ContainsFunc(b.Tokens, func(t setup.Token) bool { return t.Value != "" })
		})
		if *pairing && len(f.Bots) == 0 {
			return message.Unfit("--pair needs a bot: add its token, as with --telegram-token")
		}
		home, err := config.FindHome()
		if err != nil {
			return err
		}
		slog.SetDefault(slog.New(slog.DiscardHandler)) // a failure is told once, in words
		plan, err := setup.Init(c.Context(), home, f)
		if err != nil {
			return err
		}
		fmt.Printf("Wrote %s for %s, with secrets in .env. `chela` opens the chat.\n", home.Config(), plan.Model.Name)
		if *pairing {
			return pair(c.Context(), home)
		} else if len(f.Bots) > 0 {
			fmt.Println("`chela ask /pair` then joins your account on the bot.")
		}
		return nil
	}
	return c
}

func firstUse(ctx context.Context, home config.Home) error {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	plan, err := setup.Dialog{Out: os.Stdout, Ask: screen.Ask}.Run(ctx, home)
	if err != nil {
		return err
	}
	fmt.Printf("\nWrote %s, with secrets in .env.\n", home.Config())
	if len(plan.Bots) == 0 {
		return nil
	}
	return pair(ctx, home)
}

// pair prints a code, with the bot's link if that comes up soon.
func pair(ctx context.Context, home config.Home) error {
	if err := startDaemon(ctx, home); err != nil {
		return err
	}
	for attempt := 1; ; attempt++ {
		answer, err := terminal.Call(ctx, home.Socket(), "/pair")
		switch {
		case err != nil:
			return err
		case answer.Failed:
			return errors.New(answer.Text)
		case attempt == pairAttempts || !strings.Contains(answer.Text, "not connected yet") || backoff.Sleep(ctx, pairPause) != nil:
			fmt.Printf("\n%s\n\n", printable(answer.Text))
			return nil
		}
	}
}
