package model

import (
	"regexp"
	"strings"

	"github.com/chela-assistant/chela/internal/config"
)

// Usage is what calls of a model took.
type Usage struct {
	Calls   int64   `json:"calls"`
	Input   int64   `json:"input_tokens"` // with the cached ones
	Cached  int64   `json:"cached_tokens"`
	Output  int64   `json:"output_tokens"`
	Dollars float64 `json:"dollars"`
	// Unpriced is how many of the calls Dollars leaves out.
	Unpriced int64 `json:"unpriced_calls"`

	written int64 // to Anthropic's cache, which costs a quarter more
	priced  bool  // by the server
}

// Plus returns the sum.
func (u Usage) Plus(more Usage) Usage {
	return Usage{
		Calls: u.Calls + more.Calls, Input: u.Input + more.Input, Cached: u.Cached + more.Cached, Output: u.Output + more.Output,
		Dollars: u.Dollars + more.Dollars, Unpriced: u.Unpriced + more.Unpriced,
	}
}

// Tokens is what a cap counts: a cached token as a tenth, which is about its price.
func (u Usage) Tokens() int64 { return u.Input - u.Cached + u.Cached/10 + u.Output }

// settled completes one call's usage.
func (u Usage) settled(price *config.Price) Usage {
	u.Input, u.Output = max(u.Input, 0), max(u.Output, 0)
	u.Calls, u.Cached, u.Dollars = 1, min(max(u.Cached, 0), u.Input), max(u.Dollars, 0)
	switch {
	case u.priced:
	case price == nil:
		u.Unpriced = 1
	default:
		fresh := float64(u.Input-u.Cached) + float64(u.written)/4
		u.Dollars = (fresh*price.Input + float64(u.Cached)*price.CachedOrInput() + float64(u.Output)*price.Output) / 1e6
	}
	return u
}

// listPrice returns a maker's price, in dollars for a million fresh, cached and output tokens, as
// LiteLLM 1.115.1 lists it. Surcharges for very long prompts are left out.
func listPrice(name string) *config.Price {
	name = regexp.MustCompile(`-(\d{8}|\d{4}-\d\d-\d\d)$`).ReplaceAllString(strings.TrimPrefix(name, "models/"), "")
	for _, entry := range []struct {
		names                 string
		input, cached, output float64
	}{
		{"claude-haiku-4-5", 1, 0.1, 5}, {"claude-haiku-5-5", 0.1, 0.01, 0.5},
		{"claude-sonnet-4-6", 3, 0.3, 15}, {"claude-sonnet-5", 2, 0.2, 10}, {"claude-sonnet-5-5", 2, 0.1, 10},
		{"claude-opus-4-5 claude-opus-4-6 claude-opus-4-7 claude-opus-4-8 claude-opus-5", 5, 0.5, 25}, {"claude-opus-5-5", 4, 0.2, 20},
		{"claude-fable-5", 10, 1, 50}, {"claude-fable-5-1", 10, 0.25, 50}, {"claude-fable-5-2", 8, 0.2, 40},
		{"gpt-4o", 2.5, 1.25, 10}, {"gpt-4o-mini", 0.15, 0.075, 0.6}, {"gpt-4.1", 2, 0.5, 8}, {"gpt-4.1-mini", 0.4, 0.1, 1.6},
		{"gpt-5.1", 1.25, 0.125, 10}, {"gpt-5.2 gpt-5.3-codex", 1.75, 0.175, 14},
		{"gpt-5.4", 2.5, 0.25, 15}, {"gpt-5.4-mini", 0.75, 0.075, 4.5}, {"gpt-5.4-nano", 0.2, 0.02, 1.25},
		{"gpt-5.5 gpt-5.6 gpt-5.6-sol", 5, 0.5, 30}, {"gpt-5.6-terra", 2, 0.2, 12}, {"gpt-5.6-luna", 0.2, 0.02, 1.2},
		{"gpt-6-astra", 10, 1, 50}, {"gpt-6.2-astra gpt-6.3-astra", 8, 0.4, 40}, {"gpt-6-sol", 2, 0.2, 10},
		{"gpt-6.1-sol gpt-6.2-sol", 2, 0.1, 10}, {"gpt-6.1-terra", 1, 0.05, 5}, {"gpt-6-luna", 0.1, 0.01, 0.5},
		{"gemini-3.1-pro-preview", 2, 0.2, 12}, {"gemini-3.5-flash", 1.5, 0.15, 9}, {"gemini-3.5-flash-lite", 0.3, 0.03, 2.5},
		{"gemini-3.6-flash gemini-3.7-flash gemini-3.8-flash", 0.75, 0.075, 3.75},
		{"gemini-4-carbon", 4, 0.2, 20}, {"gemini-4-neon", 3, 0.15, 15}, {"gemini-4-hydrogen", 1.5, 0.075, 7.5},
		{"deepseek-flash", 0.3, 0.006, 1.2}, {"deepseek-v4-pro", 1.32, 0.044, 3.96},
	} {
		if strings.Contains(" "+entry.names+" ", " "+name+" ") {
			return &config.Price{Input: entry.input, Cached: entry.cached, Output: entry.output}
		}
	}
	return nil
}
