package web

import (
	"crypto/rand"
	"crypto/subtle"
	"slices"
	"sync"
	"time"
)

const (
	linkLasts    = 5 * time.Minute
	sessionLasts = 7 * 24 * time.Hour
	maxTokens    = 16 // of each kind; then the oldest ends
)

// tokens are secrets of 128 bits. They are kept in memory only, so that one which a browser later
// shows to another program on this port is worth nothing.
type tokens struct {
	mu  sync.Mutex
	all []token
}

type token struct {
	secret  string
	expires time.Time
}

func (t *tokens) issue(lasts time.Duration) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	secret := rand.Text()
	expires := time.Now().Add(lasts).Round(0) // by the wall clock, which goes on while a laptop sleeps
	t.all = append(t.all[max(len(t.all)+1-maxTokens, 0):], token{secret, expires})
	return secret
}

func (t *tokens) holds(secret string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.index(secret) >= 0
}

// take ends a token, and reports whether it held.
func (t *tokens) take(secret string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	i := t.index(secret)
	if i >= 0 {
		t.all = slices.Delete(t.all, i, i+1)
	}
	return i >= 0
}

func (t *tokens) index(secret string) int {
	return slices.IndexFunc(t.all, func(known token) bool {
		return subtle.ConstantTimeCompare([]byte(known.secret), []byte(secret)) == 1 && time.Now().Before(known.expires)
	})
}
