// Package web reads pages and searches for a run. It knows which addresses came from a person or
// stood in a page: those cannot carry data out, as one that the model composed can.
package web

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/chela-assistant/chela/internal/hosts"
	"github.com/chela-assistant/chela/workspace/page"
)

const (
	maxBytes     = 20 << 20
	maxURLBytes  = 8000
	maxRedirects = 10
	timeout      = 90 * time.Second
	userAgent    = "Mozilla/5.0 (compatible; Chela)"
)

// Parse reads an address as the model or a person gives it.
func Parse(text string) (*url.URL, hosts.Host, error) {
	text = strings.TrimSpace(text)
	if scheme, _, found := strings.Cut(text, "://"); !found || strings.ContainsAny(scheme, "/?#") {
		text = "https://" + text
	}
	address, err := url.Parse(text)
	if err != nil || len(text) > maxURLBytes || !utf8.ValidString(text) || address.Scheme != "http" && address.Scheme != "https" {
		return nil, hosts.Host{}, fmt.Errorf("%.100q is no web address: give one that starts with https:// or http://", text)
	}
	host, err := hosts.Of(address)
	address.Host = host.Authority(address.Scheme)
	address.RawQuery = escape(address.RawQuery)
	return address, host, err
}

// escape does for a query what a browser does, and net/url only for a path.
func escape(query string) string {
	var escaped []byte
	for _, b := range []byte(query) {
		if b == ' ' || b >= utf8.RuneSelf {
			escaped = fmt.Appendf(escaped, "%%%02X", b)
		} else {
			escaped = append(escaped, b)
		}
	}
	return string(escaped)
}

// Connector opens a connection to a host, as the gateway does for a run.
type Connector func(context.Context, hosts.Host) (net.Conn, error)

// Dial is an http.Transport's DialContext.
func (connect Connector) Dial(ctx context.Context, _, address string) (net.Conn, error) {
	host, err := hosts.Parse(address)
	if err != nil {
		return nil, err
	}
	return connect(ctx, host)
}

// Fetch downloads a page. Every connection, also after a redirect, is made by connect.
func Fetch(ctx context.Context, address *url.URL, connect Connector) (page.Page, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	client := &http.Client{
		Transport: &http.Transport{DisableKeepAlives: true, ForceAttemptHTTP2: true, MaxResponseHeaderBytes: 256 << 10, DialContext: connect.Dial},
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			if next.Header.Del("Referer"); len(via) > maxRedirects {
				return errors.New("it redirects in circles")
			}
			return nil
		},
	}
	content, response, err := get(ctx, client, address.String(), http.Header{"Accept": {"text/html, text/markdown, */*;q=0.8"}}) //nolint:bodyclose // get has
	if err != nil {
		return page.Page{}, err
	}
	return page.Page{Content: content, Type: response.Header.Get("Content-Type"), URL: response.Request.URL.String()}, nil
}

func get(ctx context.Context, client *http.Client, address string, header http.Header) ([]byte, *http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, nil, err
	}
	request.Header = header
	header.Set("User-Agent", userAgent)
	response, err := client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return nil, nil, failure.Err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(io.LimitReader(response.Body, maxBytes+1))
	switch {
	case response.StatusCode >= http.StatusMultipleChoices:
		err = fmt.Errorf("the server answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	case len(content) > maxBytes:
		err = fmt.Errorf("it is over %d MiB; download it with curl in the shell", maxBytes>>20)
	}
	return content, response, err
}
