// Package config reads config.toml. What Load returns is complete and valid; what it refuses, it
// refuses with the place, the cause and the next step.
package config

import (
	"net/url"
	"os"
	"strings"
	"time"
	_ "time/tzdata" // small systems have no zone files

	"github.com/chela-assistant/chela/internal/people"
)

// Config is config.toml. docs/configuration.md describes each key.
type Config struct {
	Timezone string          `toml:"timezone"`
	Model    Model           `toml:"model"`
	Voice    Voice           `toml:"voice"`
	Telegram Telegram        `toml:"telegram"`
	Slack    Slack           `toml:"slack"`
	Discord  Discord         `toml:"discord"`
	People   []people.Person `toml:"people"`
	Sandbox  Sandbox         `toml:"sandbox"`
	Limits   Limits          `toml:"limits"`

	Location *time.Location `toml:"-"`
}

// Model names an OpenAI-compatible server and a model on it.
type Model struct {
	BaseURL       string `toml:"base_url"`
	APIKey        string `toml:"api_key"`
	Name          string `toml:"name"`
	Light         string `toml:"light"`
	ContextWindow int    `toml:"context_window"` // tokens
}

// Voice names the model that transcribes voice notes. With no address it is on Model's server.
type Voice struct {
	BaseURL string `toml:"base_url"`
	APIKey  string `toml:"api_key"`
	Name    string `toml:"name"`
}

// Telegram is off while it has no token.
type Telegram struct {
	Token  string `toml:"token"`
	APIURL string `toml:"api_url"`
}

// Slack is off while it has no tokens.
type Slack struct {
	BotToken string `toml:"bot_token"`
	AppToken string `toml:"app_token"`
	APIURL   string `toml:"api_url"`
}

// Discord is off while it has no token.
type Discord struct {
	Token  string `toml:"token"`
	APIURL string `toml:"api_url"`
}

// Sandbox says where commands run, and what each sandbox may use.
type Sandbox struct {
	Backend     string  `toml:"backend"`
	Address     string  `toml:"address"`
	Image       string  `toml:"image"`
	MemoryMB    int     `toml:"memory_mb"`
	Pids        int     `toml:"pids"`
	CPUs        float64 `toml:"cpus"`
	IdleSeconds int     `toml:"idle_seconds"`
}

// Limits bounds agent runs.
type Limits struct {
	Runs    int `toml:"runs"`    // at once, over all people
	Steps   int `toml:"steps"`   // model calls in one run
	Minutes int `toml:"minutes"` // length of one run
}

// The values of sandbox.backend.
const (
	Auto       = "auto"
	Containerd = "containerd"
	Builtin    = "builtin"
)

// Default returns the configuration before config.toml is read.
func Default() Config {
	sandbox := Sandbox{Backend: Auto, Address: "/run/containerd/containerd.sock", MemoryMB: 2048, Pids: 512, CPUs: 2, IdleSeconds: 600}
	if address := os.Getenv("CONTAINERD_ADDRESS"); address != "" {
		sandbox.Address = address
	}
	return Config{
		Model:    Model{BaseURL: "https://api.openai.com/v1", ContextWindow: 128_000},
		Telegram: Telegram{APIURL: "https://api.telegram.org"},
		Voice:    Voice{Name: "whisper-1"},
		Slack:    Slack{APIURL: "https://slack.com"},
		Discord:  Discord{APIURL: "https://discord.com"},
		Sandbox:  sandbox,
		Limits:   Limits{Runs: 32, Steps: 100, Minutes: 60},
		Location: time.Local,
	}
}

// Secrets lists the values that no log may hold.
func (c Config) Secrets() []string {
	_, botSecret, _ := strings.Cut(c.Telegram.Token, ":")
	secrets := []string{c.Model.APIKey, c.Voice.APIKey, botSecret, c.Slack.BotToken, c.Slack.AppToken, c.Discord.Token}
	for _, address := range []string{c.Model.BaseURL, c.Voice.BaseURL, c.Telegram.APIURL, c.Slack.APIURL, c.Discord.APIURL} {
		if parsed, err := url.Parse(address); err == nil {
			password, _ := parsed.User.Password()
			secrets = append(secrets, password)
		}
	}
	return secrets
}
