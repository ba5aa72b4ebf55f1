package gateway

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/text/transform"

	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/hosts"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/redact"
)

const (
	standInPrefix = "chela-stand-in-"
	forSecret     = "a secret's host"
	approved      = "approved"
)

type secret struct {
	config.Secret
	hosts []hosts.Pattern
}

func (g *Gateway) secretsFor(sandbox string, h hosts.Host) (found []secret) {
	for _, s := range g.secrets {
		if g.HasKeys(sandbox) && hosts.Match(s.hosts, h) {
			found = append(found, s)
		}
	}
	return found
}

// HasSecrets reports whether a sandbox has any for a host.
func (g *Gateway) HasSecrets(sandbox string, h hosts.Host) bool {
	return g.secretsFor(sandbox, h) != nil
}

// swap puts real values in place of live stand-ins, in headers and the query. A body is left alone:
// what is in it gets published. It returns what to take out of the response, if the host has secrets.
func (g *Gateway) swap(sandbox string, r *http.Request, h hosts.Host, private bool) (forms []string, err error) {
	secrets := g.secretsFor(sandbox, h)
	if secrets == nil {
		return nil, nil
	}
	var used, values []string
	var users []*Pass
	passes := g.passesOf(sandbox)
	for _, s := range secrets {
		values = append(values, s.Value)
		for _, pass := range passes {
			if replace(r, pass.standIns[s.Env], s.Value) {
				used, users = append(used, s.Env), append(users, pass)
			}
		}
	}
	allowed := slices.ContainsFunc(passes, (*Pass).writes)
	if users != nil { // one run's approval is not another's
		passes, allowed = users, !slices.ContainsFunc(users, func(p *Pass) bool { return !p.writes() })
	}
	mayWrite, forms := allowed || g.Open || g.Granted(message.WorkspaceOf(sandbox), WriteGrant(h)), redact.Forms(values...)
	switch {
	case used != nil && r.URL.Scheme != "https" && !private:
		err = &Refusal{Host: h, rule: "a secret in plain HTTP", Reason: "a secret is not sent over plain HTTP; use https://."}
	case writes(r) && !mayWrite && (used != nil || g.Listing(sandbox, h) == ""): // with somebody else's key it could leak too
		err = &Refusal{Host: h, rule: "a write with a secret", Write: WriteGrant(h), Reason: r.Method + " " + r.URL.Path + " would write there, which needs the person's approval."}
	case used == nil && r.URL.Scheme != "https":
		return forms, nil // it was recorded as it came
	}
	err = errors.Join(err, g.record(sandbox, passes, h, r.Method+" "+r.URL.Path, strings.Join(append([]string{forSecret}, used...), " "), err))
	return forms, err
}

// writes takes git's fetch, which is a POST, for the read that it is.
func writes(r *http.Request) bool {
	method := cmp.Or(r.Header.Get("X-HTTP-Method-Override"), r.Header.Get("X-HTTP-Method"), r.Header.Get("X-Method-Override"), r.URL.Query().Get("_method"))
	fetches := r.Method == http.MethodPost && strings.HasSuffix(r.URL.EscapedPath(), "/git-upload-pack") && r.Header.Get("Content-Type") == "application/x-git-upload-pack-request"
	return method != "" || !fetches && !slices.Contains([]string{http.MethodGet, http.MethodHead, http.MethodOptions}, r.Method)
}

func replace(r *http.Request, standIn, value string) (found bool) {
	swapped := func(text, value string) string {
		found = found || strings.Contains(text, standIn)
		return strings.ReplaceAll(text, standIn, value)
	}
	if user, password, basic := r.BasicAuth(); basic {
		r.SetBasicAuth(swapped(user, value), swapped(password, value))
	}
	for _, values := range r.Header {
		for i := range values {
			values[i] = swapped(values[i], value)
		}
	}
	r.URL.RawQuery = swapped(r.URL.RawQuery, url.QueryEscape(value))
	return found
}

// finalOnly drops interim responses, whose headers are not searched for secrets.
type finalOnly struct{ http.ResponseWriter }

func (w finalOnly) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w finalOnly) WriteHeader(status int) {
	if status >= http.StatusOK {
		w.ResponseWriter.WriteHeader(status)
	}
}

// hider makes a request's response one that can be read, and returns what takes secrets out of it.
func hider(r *http.Request, forms []string) func(*http.Response) error {
	for _, name := range []string{"Accept-Encoding", "Range", "Upgrade"} {
		r.Header.Del(name)
	}
	return func(response *http.Response) error {
		if encoding := response.Header.Get("Content-Encoding"); encoding != "" && encoding != "identity" {
			return errors.New("the answer is compressed in a way that cannot be searched for secrets")
		}
		for _, values := range response.Header {
			for i := range values {
				values[i] = redact.String(values[i], forms...)
			}
		}
		if r.Method != http.MethodHead {
			response.Header.Del("Content-Length")
			response.ContentLength, response.Trailer = -1, nil
			response.Body = struct {
				io.Reader
				io.Closer
			}{transform.NewReader(response.Body, redact.Stream(forms)), response.Body}
		}
		return nil
	}
}
