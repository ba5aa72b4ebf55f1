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

//go:generate go test -run TestTheManual -update

// Config is config.toml. The comments on its fields, and on theirs, are the reference in docs/configuration.md.
type Config struct {
	Timezone     string          `toml:"timezone"`      // An IANA name, such as `Asia/Shanghai`. By default the machine's.
	Model        MainModel       `toml:"model"`         // The main model. This table alone is required; see [Models](models.md).
	Models       []OtherModel    `toml:"models"`        // Further models. Each also takes the keys of `[model]` from `base_url` to `price`.
	Voice        Voice           `toml:"voice"`         // The model that transcribes voice notes.
	Embeddings   Embeddings      `toml:"embeddings"`    // A model that lets recall search by meaning too. Its server is sent all that is indexed.
	Memory       Memory          `toml:"memory"`        // See [Memory](memory.md).
	Telegram     Telegram        `toml:"telegram"`      // Off without a token; see [Gateways](gateways.md).
	Slack        Slack           `toml:"slack"`         // Off without its tokens.
	Discord      Discord         `toml:"discord"`       // Off without a token.
	Web          Web             `toml:"web"`           // See [The web page](web.md).
	People       []people.Person `toml:"people"`        // Who may talk to Chela, beside those who have paired.
	Sandbox      Sandbox         `toml:"sandbox"`       // See [Sandboxes](sandbox.md).
	Mounts       []Mount         `toml:"mounts"`        // The owner's folders, for their sandbox.
	Permissions  Permissions     `toml:"permissions"`   // See [Security](security.md).
	Network      Network         `toml:"network"`       // What commands may reach.
	Secrets      []Secret        `toml:"secrets"`       // Keys that the owner's commands use without having them.
	Search       Search          `toml:"search"`        // Web search, which is off without a provider.
	Limits       Limits          `toml:"limits"`        // Work stops at whichever cap it reaches first.
	Metrics      Metrics         `toml:"metrics"`       // See [Running Chela](operating.md).
	Backup       Backup          `toml:"backup"`        // The [daily backups](backup.md).
	Hooks        []Hook          `toml:"hooks"`         // See [Hooks](extending.md#hooks).
	DisableHooks bool            `toml:"disable_hooks"` // Turns off every hook, those of plugins too.

	MCP map[string]MCPServer      `toml:"mcp"` // An [MCP server](mcp.md), with either `command` or `url`.
	LSP map[string]LanguageServer `toml:"lsp"` // A [language server](language-servers.md).

	Location  *time.Location    `toml:"-"`
	Variables map[string]string `toml:"-"` // of .env
}

// Voice names the model that transcribes voice notes. With no address it is on Model's server.
type Voice struct {
	BaseURL string `toml:"base_url"` // Any server with `/audio/transcriptions`; by default the main model's
	APIKey  string `toml:"api_key"`  // By default the main model's, unless `base_url` is set
	Name    string `toml:"name"`     // The model
}

// Embeddings names the model that lets recall search by meaning. It is off while it has no name,
// and with no address it is on Model's server.
type Embeddings struct {
	Name    string `toml:"name"`     // With none, recall goes by words alone
	BaseURL string `toml:"base_url"` // Any server with `/embeddings`; by default the main model's
	APIKey  string `toml:"api_key"`  // By default the main model's, unless `base_url` is set
}

// Memory says when Chela learns from a conversation.
type Memory struct {
	RestSeconds int `toml:"rest_seconds"` // The quiet before a reflection; at most 86400, and 0 turns reflection off
}

// Metrics is off while it has no address.
type Metrics struct {
	Listen string `toml:"listen"` // An address for `/healthz` and `/metrics`, such as `127.0.0.1:9464`
}

// Telegram is off while it has no token.
type Telegram struct {
	Token  string `toml:"token"`   // The bot's, from BotFather
	APIURL string `toml:"api_url"` // A proxy or a local Bot API server
}

// Slack is off while it has no tokens.
type Slack struct {
	BotToken string `toml:"bot_token"` // It starts with `xoxb-`
	AppToken string `toml:"app_token"` // It starts with `xapp-`
	APIURL   string `toml:"api_url"`   // A proxy or a local server
}

// Discord is off while it has no token.
type Discord struct {
	Token  string `toml:"token"`   // The bot's
	APIURL string `toml:"api_url"` // A proxy or a local server
}

// Web is the page that `chela web` opens. It listens on 127.0.0.1 only.
type Web struct {
	Port int    `toml:"port"` // On 127.0.0.1; by default any that is free
	URL  string `toml:"url"`  // Of a reverse proxy to that port, such as `https://chela.example.org`
}

// Sandbox says where commands run, and what each sandbox may use.
type Sandbox struct {
	Backend     string  `toml:"backend"`      // Or `containerd` or `builtin`
	Address     string  `toml:"address"`      // containerd's socket; `$CONTAINERD_ADDRESS` replaces the default
	Image       string  `toml:"image"`        // An OCI image with `/bin/sh`, for containerd; by default the host's `/usr`
	MemoryMB    int     `toml:"memory_mb"`    // Memory of one sandbox, in MiB
	Pids        int     `toml:"pids"`         // Processes and threads in one sandbox
	CPUs        float64 `toml:"cpus"`         // CPUs of one sandbox
	IdleSeconds int     `toml:"idle_seconds"` // An unused sandbox with no process left stops after this
}

// Limits bounds agent runs.
type Limits struct {
	Runs    int `toml:"runs"`    // Runs at once, over all people; goals and jobs leave a quarter free
	Steps   int `toml:"steps"`   // Model calls in one run
	Minutes int `toml:"minutes"` // Length of one run, since any outage

	RunDollars float64 `toml:"run_dollars"` // What one run may spend
	DayDollars float64 `toml:"day_dollars"` // What everyone together may spend in a day
	RunTokens  int     `toml:"run_tokens"`  // Tokens of one run
	DayTokens  int     `toml:"day_tokens"`  // Tokens of everyone in a day

	GuestMessages int     `toml:"collaborator_answers"` // Answers to one collaborator in an hour
	GuestDollars  float64 `toml:"collaborator_dollars"` // What one collaborator may spend in a day
	GuestTokens   int     `toml:"collaborator_tokens"`  // Tokens of one collaborator in a day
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
