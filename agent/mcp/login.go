package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/oauth2"

	"github.com/chela-assistant/chela/internal/config"
)

const (
	renewTimeout = 30 * time.Second
	keptKeys     = 12
)

var errLogin = errors.New("it wants a login")

// grant is what a login leaves in the home.
type grant struct {
	Address string        `json:"address"` // the only one that gets the token
	Client  oauth2.Config `json:"client"`
	Token   *oauth2.Token `json:"token"`
}

func loginFile(home config.Home, name string) string {
	return filepath.Join(home.MCP(), name, "login.json")
}

// login is the daemon's side of OAuth: it uses and renews a grant, and never asks for one. The file
// is read each time, so that a new login holds at once.
type login struct {
	name, address, file string

	renewing sync.Mutex
	mu       sync.Mutex
	seen     []string
}

func (l *login) keys() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.seen)
}

func (l *login) note(g grant) {
	l.mu.Lock()
	defer l.mu.Unlock()
	keys := []string{g.Token.AccessToken, g.Token.RefreshToken, g.Client.ClientSecret}
	l.seen = append(slices.DeleteFunc(l.seen, func(key string) bool { return slices.Contains(keys, key) }), keys...)
	l.seen = l.seen[max(len(l.seen)-keptKeys, 0):]
}

// token returns a live one, or nil with no login. One that a server has rejected is renewed.
func (l *login) token(rejected string) (*oauth2.Token, error) {
	l.renewing.Lock()
	defer l.renewing.Unlock()
	var g grant
	if content, _ := os.ReadFile(l.file); json.Unmarshal(content, &g) != nil || g.Address != l.address || g.Token == nil {
		return nil, nil
	}
	if l.note(g); g.Token.Valid() && rejected != "Bearer "+g.Token.AccessToken {
		return g.Token, nil
	} else if g.Token.RefreshToken == "" {
		return nil, l.needed()
	}
	// Not a call's context: an answer that is cut off would lose the next refresh token.
	ctx, cancel := context.WithTimeout(context.Background(), renewTimeout)
	defer cancel()
	renewed, err := g.Client.TokenSource(ctx, &oauth2.Token{RefreshToken: g.Token.RefreshToken}).Token()
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok && refusal.Response.StatusCode < http.StatusInternalServerError {
		return nil, l.needed()
	} else if err != nil {
		return nil, fmt.Errorf("%w, which could not be renewed just now: %w", errLogin, err)
	}
	g.Token = renewed
	l.note(g)
	return renewed, save(l.file, g)
}

func (l *login) needed() error {
	return fmt.Errorf("%w: the owner must run `chela mcp login %s` in a terminal, or mend the key in mcp.%[2]s.headers", errLogin, l.name)
}

// TokenSource is called by the SDK before each request.
func (l *login) TokenSource(context.Context) (oauth2.TokenSource, error) {
	token, err := l.token("")
	if token == nil || err != nil {
		return nil, err
	}
	return oauth2.StaticTokenSource(token), nil
}

// Authorize is called by the SDK when a request was turned away. After nil it is sent once more.
func (l *login) Authorize(_ context.Context, request *http.Request, response *http.Response) error {
	_ = response.Body.Close()
	if response.StatusCode == http.StatusUnauthorized {
		if token, err := l.token(request.Header.Get("Authorization")); token != nil || err != nil {
			return err
		}
	}
	return l.needed()
}
