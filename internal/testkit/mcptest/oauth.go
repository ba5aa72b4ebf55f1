package mcptest

import (
	"crypto/rand"
	"encoding/json"
	"net/http"
	"net/url"
	"sync"

	"golang.org/x/oauth2"
)

// TokenPrefix starts every token that a Provider gives.
const TokenPrefix = "oauth-secret-"

// Provider guards an MCP server at /mcp with OAuth. It registers any client, checks PKCE, and takes each refresh token once.
type Provider struct {
	Guarded http.Handler

	mu                         sync.Mutex
	challenge, access, refresh string
}

// Expire ends the access token and, if forGood, the refresh token.
func (p *Provider) Expire(forGood bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.access = ""; forGood {
		p.refresh = ""
	}
}

// Access returns the token that holds now.
func (p *Provider) Access() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.access
}

func (p *Provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if access := p.Access(); r.URL.Path == "/mcp" && access != "" && r.Header.Get("Authorization") == "Bearer "+access {
		p.Guarded.ServeHTTP(w, r)
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	base := "http://" + r.Host
	answer := func(status int, fields map[string]any) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(fields)
	}
	switch r.URL.Path {
	case "/mcp":
		w.Header().Set("WWW-Authenticate", `Bearer resource_metadata="`+base+`/resource"`)
		w.WriteHeader(http.StatusUnauthorized)
	case "/resource":
		answer(http.StatusOK, map[string]any{"resource": base + "/mcp", "authorization_servers": []string{base}})
	case "/.well-known/oauth-authorization-server":
		answer(http.StatusOK, map[string]any{"issuer": base, "authorization_endpoint": base + "/authorize", "token_endpoint": base + "/token",
			"registration_endpoint": base + "/register", "code_challenge_methods_supported": []string{"S256"}, "response_types_supported": []string{"code"}})
	case "/register":
		answer(http.StatusCreated, map[string]any{"client_id": "registered", "token_endpoint_auth_method": "none"})
	case "/authorize":
		p.challenge = r.FormValue("code_challenge")
		http.Redirect(w, r, r.FormValue("redirect_uri")+"?"+url.Values{"code": {"granted"}, "state": {r.FormValue("state")}}.Encode(), http.StatusFound)
	case "/token":
		proven := r.FormValue("code") == "granted" && oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) == p.challenge
		if !proven && (p.refresh == "" || r.FormValue("refresh_token") != p.refresh) {
			answer(http.StatusBadRequest, map[string]any{"error": "invalid_grant"})
			return
		}
		p.access, p.refresh = TokenPrefix+rand.Text(), TokenPrefix+rand.Text()
		answer(http.StatusOK, map[string]any{"access_token": p.access, "refresh_token": p.refresh, "token_type": "Bearer", "expires_in": 3600})
	default:
		http.NotFound(w, r)
	}
}
