package gateway

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"net/netip"
	"net/textproto"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chela-assistant/chela/internal/audit"
	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/hosts"
)

const (
	owner = "ada"
	key   = "real/key+0123456789"
)

// internet vouches for the servers of these tests.
var internet = newAuthority()

func TestMain(m *testing.M) {
	folder, err := os.MkdirTemp("", "roots")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(folder)
	file := filepath.Join(folder, "roots.pem")
	if err := errors.Join(os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: internet.certificate.Raw}), 0o600), os.Setenv("SSL_CERT_FILE", file)); err != nil {
		panic(err)
	}
	m.Run()
}

// world is a gateway for which every name and address leads to one handler on loopback.
type world struct {
	*Gateway
	t    *testing.T
	pass *Pass // the owner's

	mu              sync.Mutex
	lookups, dialed []string
	received        []*http.Request
	entries         []audit.Entry
}

func newWorld(t *testing.T, options Options, handler http.HandlerFunc) *world {
	w := &world{t: t}
	serve := http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if keep(w, &w.received, r.Clone(context.Background())); handler != nil {
			handler(out, r)
		}
	})
	plain, secure := httptest.NewServer(serve), httptest.NewUnstartedServer(serve)
	secure.Config.ErrorLog, secure.TLS = quiet, &tls.Config{GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		certificate, err := internet.issue(strings.TrimPrefix(hello.ServerName, "misnamed."))
		return &certificate, err
	}}
	secure.StartTLS()
	t.Cleanup(plain.Close)
	t.Cleanup(secure.Close)

	options.Owner = owner
	options.Secrets = []config.Secret{{Env: "TOKEN", Value: key, Hosts: []string{"api.test", "misnamed.api.test", "10.9.9.9:81"}}}
	options.Lookup = func(_ context.Context, _, name string) (addresses []netip.Addr, _ error) {
		keep(w, &w.lookups, name)
		inner := map[string]string{"lan.test": "10.0.0.1", "loop.test": "127.0.0.1", "link.test": "169.254.1.1", "mapped.test": "::ffff:10.0.0.1", "both.test": "203.0.113.7 ::1"}[name]
		for text := range strings.FieldsSeq(inner) {
			addresses = append(addresses, netip.MustParseAddr(text))
		}
		if addresses == nil {
			addresses = []netip.Addr{netip.MustParseAddr("203.0.113.7")}
		}
		return addresses, nil
	}
	options.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		server := plain
		if keep(w, &w.dialed, address); strings.HasSuffix(address, ":443") {
			server = secure
		}
		return new(net.Dialer).DialContext(ctx, network, server.Listener.Addr().String())
	}
	if options.Granted == nil {
		options.Granted = func(string, string) bool { return false }
	}
	if options.Record == nil {
		options.Record = func(e audit.Entry) error { keep(w, &w.entries, e); return nil }
	}
	w.Gateway = New(options)
	w.pass = w.NewPass(owner, owner, 7)
	return w
}

func keep[T any](w *world, list *[]T, item T) {
	w.mu.Lock()
	defer w.mu.Unlock()
	*list = append(*list, item)
}

// take empties a list.
func take[T any](w *world, list *[]T) (all []T) {
	w.mu.Lock()
	defer w.mu.Unlock()
	all, *list = slices.Clone(*list), nil
	return all
}

func host(text string) hosts.Host {
	h, _ := hosts.Parse(text)
	return h
}

// client is one in a workspace's sandbox.
func (w *world) client(workspace string) *http.Client {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		w.t.Fatal(err)
	}
	go w.Serve(w.t.Context(), workspace, listener)
	roots := x509.NewCertPool()
	roots.AddCert(internet.certificate)
	roots.AppendCertsFromPEM([]byte(w.Certificate(workspace)))
	return &http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: listener.Addr().String()}), TLSClientConfig: &tls.Config{RootCAs: roots}}}
}

type answer struct {
	status       int // 0 if there was none
	text, issuer string
}

// ask makes a request like "GET http://a.test", with headers like "Name: value". $T is the owner's stand-in.
func (w *world) ask(client *http.Client, line string, headers ...string) (a answer) {
	fill := strings.NewReplacer("$T", w.pass.StandIns()["TOKEN"]).Replace
	method, address, _ := strings.Cut(fill(line), " ")
	r, err := http.NewRequestWithContext(w.traced(&a), method, address, nil)
	if err != nil {
		w.t.Fatal(err)
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(fill(header), ": ")
		r.Header.Set(name, value)
	}
	r.Host = r.Header.Get("Host")
	response, err := client.Do(r)
	if err != nil {
		return answer{text: err.Error()}
	}
	defer response.Body.Close()
	var text strings.Builder
	_, _ = io.Copy(&text, response.Body)
	_, _ = response.Header.Write(&text), response.Trailer.Write(&text)
	if a.status, a.text = response.StatusCode, a.text+text.String(); response.TLS != nil {
		a.issuer = map[bool]string{true: "internet", false: "gateway"}[response.TLS.PeerCertificates[0].CheckSignatureFrom(internet.certificate) == nil]
	}
	return a
}

// traced adds the headers of interim responses to an answer.
func (w *world) traced(a *answer) context.Context {
	return httptrace.WithClientTrace(w.t.Context(), &httptrace.ClientTrace{Got1xxResponse: func(_ int, header textproto.MIMEHeader) error {
		a.text += fmt.Sprint(header)
		return nil
	}})
}
