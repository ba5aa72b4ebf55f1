// Package config reads config.toml. What Load returns is complete and valid; what it refuses, it
// refuses with the place, the cause and the next step.
package config

import (
	"net/url"
	"os"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // small systems have no zone files

	"github.com/chela-assistant/chela/internal/people"
)

// Config is config.toml. docs/configuration.md describes each key.
type Config struct {
	Timezone     string          `toml:"timezone"`
	Model        MainModel       `toml:"model"`
	Models       []OtherModel    `toml:"models"`
	Voice        Voice           `toml:"voice"`
	Embeddings   Embeddings      `toml:"embeddings"`
	Memory       Memory          `toml:"memory"`
	Telegram     Telegram        `toml:"telegram"`
	Slack        Slack           `toml:"slack"`
	Discord      Discord         `toml:"discord"`
	Web          Web             `toml:"web"`
	People       []people.Person `toml:"people"`
	Sandbox      Sandbox         `toml:"sandbox"`
	Mounts       []Mount         `toml:"mounts"`
	Permissions  Permissions     `toml:"permissions"`
	Network      Network         `toml:"network"`
	Secrets      []Secret        `toml:"secrets"`
	Search       Search          `toml:"search"`
	Limits       Limits          `toml:"limits"`
	Metrics      Metrics         `toml:"metrics"`
	Backup       Backup          `toml:"backup"`
	Hooks        []Hook          `toml:"hooks"`
	DisableHooks bool            `toml:"disable_hooks"`

	MCP map[string]MCPServer      `toml:"mcp"`
	LSP map[string]LanguageServer `toml:"lsp"`

	Location  *time.Location    `toml:"-"`
	Variables map[string]string `toml:"-"` // of .env
}

// Voice names the model that transcribes voice notes. With no address it is on Model's server.
type Voice struct {
	BaseURL string `toml:"base_url"`
	APIKey  string `toml:"api_key"`
	Name    string `toml:"name"`
}

// Embeddings names the model that lets recall search by meaning. It is off while it has no name,
// and with no address it is on Model's server.
type Embeddings struct {
	Name    string `toml:"name"`
	BaseURL string `toml:"base_url"`
	APIKey  string `toml:"api_key"`
}

// Memory says when Chela learns from a conversation.
type Memory struct {
	RestSeconds int `toml:"rest_seconds"` // of quiet before a reflection; 0 for never
}

// Metrics is off while it has no address.
type Metrics struct {
	Listen string `toml:"listen"`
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

// Web is the page that `chela web` opens. It listens on 127.0.0.1 only.
type Web struct {
	Port int    `toml:"port"` // 0 for any that is free
	URL  string `toml:"url"`  // of a reverse proxy to that port, such as "https://chela.example.org"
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

	// Work stops at whichever cap it reaches first. A day's are over all people.
	RunDollars float64 `toml:"run_dollars"`
	DayDollars float64 `toml:"day_dollars"`
	RunTokens  int     `toml:"run_tokens"`
	DayTokens  int     `toml:"day_tokens"`

	// Each collaborator has so many answers an hour, and so much in a day.
	GuestMessages int     `toml:"collaborator_answers"`
	GuestDollars  float64 `toml:"collaborator_dollars"`
	GuestTokens   int     `toml:"collaborator_tokens"`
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
		Model:       MainModel{Model: Model{BaseURL: "https://api.openai.com/v1", API: Auto, Effort: Auto, ContextWindow: 128_000, MaxOutput: 16_384}},
		Telegram:    Telegram{APIURL: "https://api.telegram.org"},
		Voice:       Voice{Name: "whisper-1"},
		Memory:      Memory{RestSeconds: 600},
		Slack:       Slack{APIURL: "https://slack.com"},
		Discord:     Discord{APIURL: "https://discord.com"},
		Permissions: Permissions{Mode: WorkspaceWrite, ApprovalSeconds: 24 * 60 * 60},
		Sandbox:     sandbox,
		Backup:      Backup{Keep: 7, MaxMB: 4096, Workspaces: true},
		Limits:      Limits{Runs: 32, Steps: 100, Minutes: 60, RunDollars: 5, DayDollars: 25, RunTokens: 5_000_000, DayTokens: 50_000_000, GuestMessages: 60, GuestDollars: 1, GuestTokens: 500_000},
		Location:    time.Local,
	}
}

// ForPlugins returns a variable of .env, unless it is a key of Chela's own.
func (c Config) ForPlugins(name string) string {
	c.Secrets, c.MCP = nil, nil
	if value := c.Variables[name]; !slices.ContainsFunc(c.Keys(), func(key string) bool { return key != "" && strings.Contains(value, key) }) {
		return value
	}
	return ""
}

// Keys lists the values that no log and no prompt may hold.
func (c Config) Keys() []string {
	_, botSecret, _ := strings.Cut(c.Telegram.Token, ":")
	secrets := []string{c.Model.APIKey, c.Voice.APIKey, c.Embeddings.APIKey, botSecret, c.Slack.BotToken, c.Slack.AppToken, c.Discord.Token, c.Search.APIKey}
	for _, s := range c.Secrets {
		secrets = append(secrets, s.Value)
	}
	for _, s := range c.MCP {
		secrets = append(secrets, s.Keys()...)
	}
	addresses := []string{c.Model.BaseURL, c.Voice.BaseURL, c.Embeddings.BaseURL, c.Telegram.APIURL, c.Slack.APIURL, c.Discord.APIURL, c.Search.URL}
	for _, h := range c.Hooks {
		if addresses = append(addresses, h.URL); h.Headers["Authorization"] != "" {
			secrets = append(secrets, strings.TrimPrefix(h.Headers["Authorization"], "Bearer "))
		}
	}
	for _, other := range c.Models {
		secrets, addresses = append(secrets, other.APIKey), append(addresses, other.BaseURL)
	}
	for _, address := range addresses {
		if parsed, err := url.Parse(address); err == nil {
			password, _ := parsed.User.Password()
			secrets = append(secrets, password)
		}
	}
	return secrets
}
