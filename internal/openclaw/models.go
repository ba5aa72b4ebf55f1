package openclaw

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"strconv"
	"strings"
)

const maxFallbacks = 20

// server returns the address of a provider that OpenClaw knows by name.
func server(provider string) string {
	return map[string]string{
		"openai":     "https://api.openai.com/v1",
		"anthropic":  "https://api.anthropic.com/v1",
		"google":     "https://generativelanguage.googleapis.com/v1beta/openai",
		"openrouter": "https://openrouter.ai/api/v1",
		"deepseek":   "https://api.deepseek.com/v1",
		"groq":       "https://api.groq.com/openai/v1",
		"mistral":    "https://api.mistral.ai/v1",
		"moonshot":   "https://api.moonshot.ai/v1",
		"xai":        "https://api.x.ai/v1",
		"ollama":     "http://127.0.0.1:11434/v1",
	}[provider]
}

func (h *Home) readModels(ctx context.Context) {
	profiles := h.authProfiles(ctx)
	t, aliases := newTable("", "model"), []string{}
	var others string
	names := append([]any{cmp.Or(h.agent.text("model"), h.agent.text("model.primary"))}, h.agent.list("model.fallbacks")...)
	for _, name := range names[:min(len(names), 1+maxFallbacks)] {
		one := &Table{Secrets: t.Secrets}
		switch name, err := h.describe(one, asText(name), profiles); {
		case err != nil:
			h.Leave(strings.TrimSpace("the model "+name), err)
		case t.About == "":
			t.About, t.Text = "the model "+name, t.Text+one.Text
		default:
			aliases, others = append(aliases, name), others+"\n[[models]]\nalias = "+Literal(name)+"\n"+one.Text
		}
	}
	if others != "" {
		t.set("fallbacks", aliases)
		t.About, t.Text = t.About+", and as fallbacks "+strings.Join(aliases, ", "), t.Text+others
	}
	if t.About != "" {
		h.Tables = append(h.Tables, *t)
	}
}

// describe writes the keys of PROVIDER/MODEL, or of an alias for it, and returns the former.
func (h *Home) describe(t *Table, name string, profiles node) (string, error) {
	name, _ = h.expand(name)
	for full, entry := range h.agent.each("models") {
		if name != "" && entry.text("alias") == name {
			name = full
		}
	}
	provider, model, _ := strings.Cut(name, "/")
	p := asNode(h.config.at("models.providers")[provider])
	address, err := h.resolve(p["baseUrl"])
	written := cmp.Or(p.text("baseUrl"), server(provider))
	address = strings.TrimRight(cmp.Or(address, server(provider)), "/")
	api, spoken := map[string]string{"": "", "openai-completions": "", "ollama": "", "openai-responses": "responses", "anthropic-messages": "messages"}[p.text("api")]
	if err != nil {
		return name, err
	} else if model == "" || address == "" || !spoken {
		return name, errors.New("Chela does not know its server or API; see docs/models.md") //nolint:staticcheck // a name
	}
	if address = t.hideIfSecret(provider+"_URL", strings.TrimRight(written, "/"), address); (api == "messages" || p["api"] == "ollama") && !strings.HasSuffix(strings.TrimRight(written, "/"), "/v1") {
		address += "/v1"
	}
	key, err := h.key(provider, p["apiKey"], profiles)
	if err != nil || key == "" && strings.HasPrefix(server(provider), "https") {
		h.Leave("the key for "+name, cmp.Or(err, errors.New("none was found, and a subscription's sign-in does not move; set api_key in config.toml")))
	}
	t.set("name", model)
	t.set("base_url", address)
	t.set("api", api)
	t.set("api_key", t.hide(provider+"_API_KEY", key))
	for _, entry := range p.list("models") {
		if window, _ := strconv.Atoi(asNode(entry).text("contextWindow")); asNode(entry).text("id") == model && window > 0 {
			t.set("context_window", window)
			break
		}
	}
	if p["headers"] != nil {
		h.Leave("the headers for "+name, "Chela sends only a key")
	}
	return name, nil
}

func (h *Home) key(provider string, configured any, profiles node) (string, error) {
	if configured == nil {
		for _, profile := range profiles.each("profiles") {
			if profile["provider"] == provider && profile["type"] == "api_key" && configured == nil {
				configured = first(profile["keyRef"], profile["key"])
			}
		}
	}
	if configured == nil {
		return h.variable(strings.ToUpper(strings.NewReplacer("-", "_", "google", "gemini").Replace(provider)) + "_API_KEY"), nil
	} else if named := h.variable(asText(configured)); named != "" { // a variable's bare name
		return named, nil
	}
	return h.resolve(configured)
}

// authProfiles joins the stores in which onboarding has kept keys. The agent's own wins.
func (h *Home) authProfiles(ctx context.Context) node {
	all := asNode(h.json(h.agentDir(), "auth-profiles.json"))
	own := h.query(ctx, filepath.Join(h.agentDir(), "openclaw-agent.sqlite"))
	for _, row := range append(h.state["config_machine_state"], own["auth_profile_store"]...) {
		all = merge(all, asNode(h.decode("a store of keys", row.text("json"))))
	}
	return all
}
