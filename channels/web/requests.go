package web

import (
	"cmp"
	"embed"
	"encoding/json"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/chela-assistant/chela/inbox"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/workers"
	"github.com/chela-assistant/chela/router/markdown"
)

//go:embed page
var page embed.FS

const (
	policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
	maxBodyBytes = 8 * message.MaxBytes // JSON takes up to six bytes for one
	maxKeyBytes  = 64
)

// request is the body of every call.
type request struct {
	Text  string `json:"text"`
	Key   string `json:"key"`   // the same when a message is sent again
	After uint64 `json:"after"` // the last line of the chat that the page has
}

// ServeHTTP gives the page's files to anyone, and all else only for a token. That travels in a
// header: a cookie would also go to every other port of this host, where a sandbox may be serving.
func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	for name, value := range map[string]string{
		"Content-Security-Policy": policy, "X-Content-Type-Options": "nosniff", "Referrer-Policy": "no-referrer",
		"Cross-Origin-Opener-Policy": "same-origin", "Cross-Origin-Resource-Policy": "same-origin", "Cache-Control": "no-store",
	} {
		w.Header().Set(name, value)
	}
	host, origin := strings.ToLower(r.Host), r.Header.Get("Origin")
	switch {
	case !slices.Contains(s.origins, "http://"+host) && !slices.Contains(s.origins, "https://"+host):
		http.Error(w, "Chela does not answer to this host name. Use the link from `chela web`, or name your proxy in web.url in config.toml.", http.StatusMisdirectedRequest)
	case !slices.Contains(s.origins, origin) && (origin != "" || r.Method != http.MethodGet):
		http.Error(w, "Only Chela's own page may ask this. If it is behind a proxy, name that in web.url in config.toml.", http.StatusForbidden)
	case r.Method == http.MethodGet:
		file(w, r)
	case r.URL.Path != "/sign-in":
		s.call(w, r)
	case s.links.take(bearer(r)):
		respond(w, s.sessions.issue(sessionLasts))
	default:
		http.Error(w, "This link has been used, or is too old.", http.StatusUnauthorized)
	}
}

func bearer(r *http.Request) string {
	return strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
}

func file(w http.ResponseWriter, r *http.Request) {
	name := cmp.Or(strings.TrimPrefix(r.URL.Path, "/"), "index.html")
	content, err := page.ReadFile("page/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	kind := map[string]string{".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}[path.Ext(name)]
	w.Header().Set("Content-Type", kind+"; charset=utf-8")
	_, _ = w.Write(content)
}

func (s *site) call(w http.ResponseWriter, r *http.Request) {
	var asked request
	if !s.sessions.holds(bearer(r)) {
		http.Error(w, "This browser is not signed in.", http.StatusUnauthorized)
		return
	} else if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBodyBytes)).Decode(&asked); err != nil || len(asked.Text) > message.MaxBytes {
		http.Error(w, "Not taken: the request is not JSON, or "+message.TooLong+".", http.StatusBadRequest)
		return
	}
	switch r.URL.Path {
	case "/events":
		s.stream(w, r, asked.After)
	case "/say":
		s.say(w, asked)
	case "/view":
		s.view(w, asked.Text)
	case "/markdown":
		respond(w, format(asked.Text))
	case "/sign-out":
		respond(w, s.sessions.take(bearer(r)))
	default:
		http.NotFound(w, r)
	}
}

// say acknowledges a message once it is on disk.
func (s *site) say(w http.ResponseWriter, asked request) {
	s.saying.RLock()
	defer s.saying.RUnlock()
	server := s.server.Load()
	m := message.Message{Key: Name + ":" + asked.Key, Person: server.Owner, Chat: message.Chat{Gateway: Name, ID: "page"}, Text: asked.Text, Time: time.Now()}
	if asked.Key == "" || len(asked.Key) > maxKeyBytes || strings.TrimSpace(asked.Text) == "" {
		http.Error(w, "A message needs some text, and a key of up to 64 bytes.", http.StatusBadRequest)
	} else if err := server.Inbox.Put(inbox.Arrival{Message: m}); err != nil {
		http.Error(w, "Your message was not taken: "+err.Error(), http.StatusServiceUnavailable)
	} else {
		respond(w, true)
	}
}

func (s *site) view(w http.ResponseWriter, line string) {
	switch answer, err := s.server.Load().View(line); {
	case err != nil:
		http.Error(w, "That cannot be shown: "+err.Error(), http.StatusInternalServerError)
	case answer.Failed:
		http.Error(w, answer.Text, http.StatusUnprocessableEntity)
	default:
		respond(w, answer.Data)
	}
}

func respond(w http.ResponseWriter, data any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(data) // a page that left needs no word
}

// format leaves a text as it is if the parser fails on it.
func format(text string) *markdown.Node {
	tree := &markdown.Node{Tag: "p", Text: text}
	_ = workers.Recover(func() error { tree = markdown.Tree(text); return nil })
	return tree
}
