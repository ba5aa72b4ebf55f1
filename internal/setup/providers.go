// Package setup makes a home's first configuration, from answers or from flags. A key goes only to
// the server that was chosen for it, and is stored only in .env. Nothing is written that does not
// load, and nothing is replaced unasked.
package setup

import (
	"cmp"
	"context"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/chela-assistant/chela/internal/config"
)

const probeTimeout = 2 * time.Second

// provider is a server as the environment describes it.
type provider struct {
	id, title string
	url       string
	api       string
	keyName   string // the variable that has, or would have, its key
	local     bool
}

func providers() []provider {
	env := os.Getenv
	gemini := "GEMINI_API_KEY"
	if env(gemini) == "" && env("GOOGLE_API_KEY") != "" {
		gemini = "GOOGLE_API_KEY"
	}
	return []provider{
		{id: "openai", title: "OpenAI", keyName: "OPENAI_API_KEY", url: cmp.Or(env("OPENAI_BASE_URL"), env("OPENAI_API_BASE"), "https://api.openai.com/v1")},
		{id: "anthropic", title: "Anthropic", keyName: "ANTHROPIC_API_KEY", api: config.Messages, url: below(cmp.Or(env("ANTHROPIC_BASE_URL"), "https://api.anthropic.com"), "/v1")},
		{id: "gemini", title: "Gemini", keyName: gemini, url: cmp.Or(env("GEMINI_BASE_URL"), below(cmp.Or(env("GOOGLE_GEMINI_BASE_URL"), "https://generativelanguage.googleapis.com"), "/v1beta/openai"))},
		{id: "deepseek", title: "DeepSeek", keyName: "DEEPSEEK_API_KEY", url: cmp.Or(env("DEEPSEEK_BASE_URL"), "https://api.deepseek.com/v1")},
		{id: "openrouter", title: "OpenRouter", keyName: "OPENROUTER_API_KEY", url: cmp.Or(env("OPENROUTER_BASE_URL"), "https://openrouter.ai/api/v1")},
		{id: "ollama", title: "Ollama", local: true, url: localURL(env("OLLAMA_HOST"), "11434")},
		{id: "llama.cpp", title: "llama.cpp", local: true, keyName: "LLAMA_API_KEY", url: localURL(env("LLAMA_ARG_HOST"), cmp.Or(env("LLAMA_ARG_PORT"), "8080"))},
	}
}

func below(root, path string) string {
	return strings.TrimSuffix(strings.TrimRight(root, "/"), path) + path
}

// localURL reads an address as OLLAMA_HOST has it: a host, a port, both, or a URL.
func localURL(address, port string) string {
	if address = strings.TrimSpace(address); strings.Contains(address, "://") {
		return below(address, "/v1")
	}
	host := strings.Trim(address, "[]/")
	if h, p, err := net.SplitHostPort(strings.TrimRight(address, "/")); err == nil {
		host, port = h, p
	}
	if host == "" || net.ParseIP(host).IsUnspecified() { // where it listens, not where it is
		host = "127.0.0.1"
	}
	return "http://" + net.JoinHostPort(host, port) + "/v1"
}

func (p provider) model() config.Model {
	return config.Model{BaseURL: p.url, API: p.api, APIKey: strings.TrimSpace(os.Getenv(p.keyName))}
}

// found returns the providers that have a key in the environment, or a local server with models.
func found(ctx context.Context) []provider {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	all := providers()
	var probes sync.WaitGroup
	for i, p := range all {
		probes.Go(func() {
			there := p.model().APIKey != ""
			if p.local && !there {
				models, _ := list(ctx, p.model())
				there = len(models) > 0
			}
			if !there {
				all[i].id = ""
			}
		})
	}
	probes.Wait()
	return slices.DeleteFunc(all, func(p provider) bool { return p.id == "" })
}

// hostOf is the part of an address that is safe to show.
func hostOf(address string) string {
	if parsed, err := url.Parse(address); err == nil && parsed.Host != "" {
		return parsed.Host
	}
	return "an address that lacks http:// or https://"
}
