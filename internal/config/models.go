package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// The values of model.api, beside Auto.
const (
	Chat      = "chat"
	Responses = "responses"
	Messages  = "messages"
)

// Off is the value of model.effort that leaves it to the server.
const Off = "off"

// Model names a server and a model on it.
type Model struct {
	BaseURL       string `toml:"base_url"`       // Its server
	APIKey        string `toml:"api_key"`        // The key for that server
	API           string `toml:"api"`            // Or `chat` (Completions), `responses` or `messages` (Anthropic's)
	Name          string `toml:"name"`           // Required
	ContextWindow int    `toml:"context_window"` // Tokens that it takes; set this for a smaller model
	MaxOutput     int    `toml:"max_output"`     // Tokens in one reply, for the `messages` API
	Effort        string `toml:"effort"`         // How hard it reasons: by the task, `off`, or always `low`, `medium` or `high`
	Price         *Price `toml:"price"`          // By default a list price, if one is known
}

// Price is in dollars for a million tokens.
type Price struct {
	Input  float64 `toml:"input"`  // Dollars for a million tokens read
	Cached float64 `toml:"cached"` // For a million read from the cache
	Output float64 `toml:"output"` // For a million written
}

// CachedOrInput takes a cached token with no price of its own for a fresh one.
func (p Price) CachedOrInput() float64 { return cmp.Or(p.Cached, p.Input) }

// MainModel is [model].
type MainModel struct {
	Model
	Light     string   `toml:"light"`     // A cheaper model, for summaries, reflection and judging; by default the main one
	Fallbacks []string `toml:"fallbacks"` // Models to try, in order, when the one in use fails
}

// OtherModel is an entry of [[models]].
type OtherModel struct {
	Model
	Alias string `toml:"alias"` // What `light`, `fallbacks` and `/model` call it; by default its `name`
}

// ModelNamed returns the model with an alias, or else that of the name on the main server, and the table that describes it.
func (c Config) ModelNamed(name string) (m Model, table string) {
	if i := slices.IndexFunc(c.Models, func(other OtherModel) bool { return other.Alias == name }); i >= 0 {
		return c.Models[i].Model, "models"
	}
	if m = c.Model.Model; name != m.Name {
		m.Name, m.Price = name, nil
	}
	return m, "model"
}

// ModelNames lists each name that config.toml has for a model, the main one's first.
func (c Config) ModelNames() (names []string) {
	all := append([]string{c.Model.Name, c.Model.Light}, c.Model.Fallbacks...)
	for _, other := range c.Models {
		all = append(all, other.Alias)
	}
	for _, name := range all {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

func (c *Config) checkModels() error {
	main := &c.Model
	if main.Light = cmp.Or(main.Light, main.Name); main.Name == "" {
		return fmt.Errorf("model.name is missing. The file needs at least:\n\n%s", example)
	} else if err := main.check("model"); err != nil {
		return err
	}
	aliases := map[string]bool{main.Name: true}
	for i := range c.Models {
		other := &c.Models[i]
		if other.BaseURL == "" { // a key goes only to the server that it was given for
			other.BaseURL, other.APIKey, other.API = main.BaseURL, cmp.Or(other.APIKey, main.APIKey), cmp.Or(other.API, main.API)
		}
		other.Alias, other.API, other.Effort = cmp.Or(other.Alias, other.Name), cmp.Or(other.API, Auto), cmp.Or(other.Effort, Auto)
		other.ContextWindow, other.MaxOutput = cmp.Or(other.ContextWindow, main.ContextWindow), cmp.Or(other.MaxOutput, main.MaxOutput)
		if other.Name == "" {
			return errors.New("an entry of [[models]] has no name: give the model's, as its server knows it")
		} else if aliases[other.Alias] {
			return fmt.Errorf("two models are called %q: give one of them an alias", other.Alias)
		} else if err := other.check("models"); err != nil {
			return fmt.Errorf("for %s, %w", other.Alias, err)
		}
		aliases[other.Alias] = true
	}
	return nil
}

func (m *Model) check(table string) error {
	price := cmp.Or(m.Price, &Price{})
	err := errors.Join(
		checkURL(table+".base_url", &m.BaseURL), checkKey(table+".api_key", m.APIKey), oneOf(table+".api", &m.API, Auto, Chat, Responses, Messages),
		between(table+".context_window", m.ContextWindow, 2048, 100_000_000), between(table+".max_output", m.MaxOutput, 16, 10_000_000),
		oneOf(table+".effort", &m.Effort, Auto, Off, "low", "medium", "high"),
		between(table+".price", min(price.Input, price.Cached, price.Output), 0, 1e6))
	if strings.HasSuffix(m.BaseURL, "//api.anthropic.com") { // as Anthropic's own libraries have it
		m.BaseURL += "/v1"
	}
	return err
}
