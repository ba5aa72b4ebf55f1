package mcp

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/redact"
)

const loginTimeout = 10 * time.Minute

// Login has the person at a terminal authorize Chela with a server, and keeps the grant in the home.
func Login(ctx context.Context, home config.Home, name string, s config.MCPServer, typed io.Reader, shown io.Writer) error {
	if s.URL == "" {
		return fmt.Errorf("config.toml has no [mcp.%s] with a url: add one. A server with a command gets its key from secrets or env", name)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, loginTimeout, fmt.Errorf("no answer came within %v: run it again", loginTimeout))
	defer cancel()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", fmt.Sprint("127.0.0.1:", s.CallbackPort))
	if err != nil {
		return fmt.Errorf("%w: set another mcp.%s.callback_port", err, name)
	}
	defer listener.Close()
	answers, back, granted := awaitBrowser(listener, typed), "http://"+listener.Addr().String()+"/callback", false
	settings := &auth.AuthorizationCodeHandlerConfig{
		RedirectURL: back, RequestRefreshToken: true, AcceptUnadvertisedIss: true,
		DynamicClientRegistrationConfig: &auth.DynamicClientRegistrationConfig{Metadata: &oauthex.ClientRegistrationMetadata{
			ClientName: "Chela", RedirectURIs: []string{back}, GrantTypes: []string{"authorization_code", "refresh_token"}, TokenEndpointAuthMethod: "none",
		}},
		AuthorizationCodeFetcher: func(ctx context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
			return askPerson(ctx, args.URL, answers, shown)
		},
		NewTokenSource: func(_ context.Context, client *oauth2.Config, token *oauth2.Token) (oauth2.TokenSource, error) {
			granted = true
			return oauth2.StaticTokenSource(token), save(loginFile(home, name), grant{s.URL, *client, token})
		},
	}
	if s.ClientID != "" {
		settings.PreregisteredClient = &oauthex.ClientCredentials{ClientID: s.ClientID}
		if s.ClientSecret != "" {
			settings.PreregisteredClient.ClientSecretAuth = &oauthex.ClientSecretAuth{ClientSecret: s.ClientSecret}
		}
	}
	handler, err := auth.NewAuthorizationCodeHandler(settings)
	if err != nil {
		return err
	}
	transport := &sdk.StreamableClientTransport{Endpoint: s.URL, HTTPClient: &http.Client{Transport: headed(s.Headers)}, OAuthHandler: &once{OAuthHandler: handler}, DisableStandaloneSSE: true}
	session, err := newClient(nil).Connect(ctx, transport, nil)
	if err == nil {
		defer session.Close()
		if !granted { // it lets anyone connect, and guards only its calls
			err = handler.Authorize(ctx, &http.Request{URL: addressOf(s.URL)}, &http.Response{StatusCode: http.StatusUnauthorized, Body: http.NoBody})
		}
	}
	if err != nil {
		return fmt.Errorf("the login to %s failed: %s. If the server registers no clients, set client_id; if it takes a key, set headers", name, redact.String(err.Error(), s.Keys()...))
	}
	_, err = fmt.Fprintf(shown, "Logged in to %s.\n", name)
	return err
}

// once keeps the SDK, which tries several greetings, from asking the person again for each.
type once struct {
	auth.OAuthHandler
	tried bool
	err   error
}

func (o *once) Authorize(ctx context.Context, request *http.Request, response *http.Response) error {
	if !o.tried {
		o.tried, o.err = true, o.OAuthHandler.Authorize(ctx, request, response)
	}
	_ = response.Body.Close()
	return o.err
}

func addressOf(text string) *url.URL {
	address, _ := url.Parse(strings.TrimSpace(text))
	return cmp.Or(address, &url.URL{})
}

// awaitBrowser gives the queries of the addresses that a browser comes back to, or that are pasted from one elsewhere.
func awaitBrowser(listener net.Listener, typed io.Reader) <-chan url.Values {
	answers := make(chan url.Values)
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		const page = "You can close this page, and go back to the terminal."
		w.Header().Set("Content-Length", fmt.Sprint(len(page)))
		_, _ = io.WriteString(w, page)
		_ = http.NewResponseController(w).Flush() // before the program ends
		go func(query url.Values) { answers <- query }(r.URL.Query())
	})}
	go func() { _ = server.Serve(listener) }()
	go func() {
		for lines := bufio.NewScanner(typed); lines.Scan(); {
			answers <- addressOf(lines.Text()).Query()
		}
	}()
	return answers
}

func askPerson(ctx context.Context, address string, answers <-chan url.Values, shown io.Writer) (*auth.AuthorizationResult, error) {
	if addressOf(address).Host == "accounts.google.com" { // which else gives no refresh token
		address += "&access_type=offline&prompt=consent"
	}
	fmt.Fprintf(shown, "Open this in a browser:\n\n%s\n\nIf the browser is on another machine, its last page will not load: paste that page's address here.\n", address)
	for {
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case answer := <-answers:
			if answer.Get("state") != addressOf(address).Query().Get("state") {
				continue
			} else if answer.Has("error") {
				return nil, errors.New("it was turned down: " + url.QueryEscape(answer.Get("error")))
			}
			return &auth.AuthorizationResult{Code: answer.Get("code"), State: answer.Get("state"), Iss: answer.Get("iss")}, nil
		}
	}
}
