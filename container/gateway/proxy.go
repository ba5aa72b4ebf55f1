package gateway

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"slices"
	"sync"
	"time"

	"golang.org/x/net/netutil"
	"golang.org/x/time/rate"

	"github.com/chela-assistant/chela/internal/hosts"
	"github.com/chela-assistant/chela/internal/redact"
)

const (
	maxConnections = 128 // of one sandbox; further ones wait
	perSecond      = 100 // after a burst of ten times as many
	headerTimeout  = time.Minute
)

var quiet = log.New(io.Discard, "", 0)

// proxy serves one sandbox.
type proxy struct {
	*Gateway
	sandbox string
	pace    *rate.Limiter
	ctx     context.Context
}

// Serve is an HTTP and CONNECT proxy on a sandbox's listener, until ctx ends.
func (g *Gateway) Serve(ctx context.Context, sandbox string, listener net.Listener) {
	p := &proxy{g, sandbox, rate.NewLimiter(perSecond, 10*perSecond), ctx}
	p.serve(netutil.LimitListener(listener, maxConnections), p)
}

func (p *proxy) serve(listener net.Listener, handler http.Handler) {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: headerTimeout, IdleTimeout: headerTimeout, MaxHeaderBytes: 64 << 10, ErrorLog: quiet}
	defer context.AfterFunc(p.ctx, func() { _ = server.Close() })()
	_ = server.Serve(listener)
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h, err := hosts.Of(r.URL)
	if err != nil || h.Port == 0 || r.Method != http.MethodConnect && r.URL.Scheme != "http" {
		http.Error(w, "This is Chela's gateway, a proxy for http:// addresses and CONNECT.", http.StatusBadRequest)
		return
	} else if p.pace.Wait(r.Context()) != nil {
		return
	}
	if h.Name == toolsHost {
		p.serveOffered(w, r)
		return
	}
	because := ""
	if p.secretsFor(p.sandbox, h) != nil {
		because = forSecret
	}
	addresses, rule, err := p.admit(r.Context(), p.sandbox, p.passesOf(p.sandbox), h, because, r.Method+" "+r.URL.Path)
	ctx := r.Context()
	if r.Method == http.MethodConnect { // a request's own ends when its client only stops writing
		ctx = context.WithoutCancel(ctx)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(p.ctx, cancel)()
	if rule == approved {
		ctx = p.whileApproved(ctx, p.sandbox, h)
	}
	switch {
	case err != nil:
		refuse(w, err)
	case r.Method != http.MethodConnect:
		p.forward(w, r.WithContext(ctx), h, addresses)
	case because == forSecret:
		p.intercept(w, h, addresses)
	default:
		p.tunnel(ctx, w, h, addresses)
	}
}

func refuse(w http.ResponseWriter, err error) {
	if refusal, refused := errors.AsType[*Refusal](err); refused {
		http.Error(w, refusal.Error()+" For a server in this sandbox, use no proxy, as with curl --noproxy '*'.", http.StatusForbidden)
	} else {
		http.Error(w, "Chela's gateway could not connect: "+err.Error(), http.StatusBadGateway)
	}
}

// forward follows no redirect: the client does, and so through the gateway again.
func (p *proxy) forward(w http.ResponseWriter, r *http.Request, h hosts.Host, addresses []netip.Addr) {
	private := !slices.ContainsFunc(addresses, func(a netip.Addr) bool { return !hosts.Private(a) })
	r.Host, r.URL.Opaque = r.URL.Host, "" // or a front end could pass it to another site
	forms, err := p.swap(p.sandbox, r, h, private)
	if err != nil {
		refuse(w, err)
		return
	}
	reverse := &httputil.ReverseProxy{
		FlushInterval: -1, ErrorLog: quiet,
		Rewrite: func(out *httputil.ProxyRequest) {
			if forms == nil { // with a secret, only the parameters that Go can read have been judged
				out.Out.URL.RawQuery = r.URL.RawQuery
			}
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			refuse(w, errors.New(redact.String(err.Error(), forms...))) // it may quote a malformed answer
		},
		Transport: &http.Transport{
			DisableKeepAlives: true, DisableCompression: forms == nil, TLSHandshakeTimeout: dialTimeout,
			DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return p.dial(ctx, addresses, h.Port) },
		},
	}
	if forms != nil {
		reverse.ModifyResponse, w = hider(r, forms), finalOnly{w} //nolint:bodyclose // the reverse proxy closes it
		defer clear(w.Header())                                   // trailers come after the search for secrets
	}
	reverse.ServeHTTP(w, r)
}

func accept(w http.ResponseWriter) (net.Conn, error) {
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return nil, err
	}
	_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n") // a failure shows at the next read
	return bufferedConn{conn, buffered}, nil
}

type bufferedConn struct {
	net.Conn
	buffered io.Reader
}

func (c bufferedConn) Read(p []byte) (int, error) { return c.buffered.Read(p) }

func (p *proxy) tunnel(ctx context.Context, w http.ResponseWriter, h hosts.Host, addresses []netip.Addr) {
	outer, err := p.dial(ctx, addresses, h.Port)
	if err != nil {
		refuse(w, err)
		return
	}
	defer outer.Close()
	inner, err := accept(w)
	if err != nil {
		return
	}
	defer inner.Close()
	defer context.AfterFunc(ctx, func() { _, _ = outer.Close(), inner.Close() })()
	go func() {
		if _, _ = io.Copy(outer, inner); ctx.Err() == nil {
			_ = outer.SetReadDeadline(time.Now().Add(headerTimeout)) // for the answer to a client that has only stopped writing
			if half, ok := outer.(interface{ CloseWrite() error }); ok {
				_ = half.CloseWrite()
			}
		}
	}()
	_, _ = io.Copy(inner, outer)
}

// intercept ends the sandbox's TLS here, to swap secrets. Each request goes to the host that was checked.
func (p *proxy) intercept(w http.ResponseWriter, h hosts.Host, addresses []netip.Addr) {
	certificate, err := p.authority().issue(h.Name)
	if err != nil {
		refuse(w, err)
		return
	}
	inner, err := accept(w)
	if err != nil {
		return
	}
	one := &oneConn{closed: make(chan struct{})}
	one.conn = tls.Server(closingConn{inner, one}, &tls.Config{Certificates: []tls.Certificate{certificate}, NextProtos: []string{"http/1.1"}})
	p.serve(one, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.URL.Scheme, r.URL.Host = "https", h.Authority("https")
		if p.pace.Wait(r.Context()) == nil {
			p.forward(w, r, h, addresses)
		}
	}))
}

// oneConn is a listener that ends with its only connection.
type oneConn struct {
	conn   net.Conn
	once   sync.Once
	closed chan struct{}
}

func (l *oneConn) Accept() (conn net.Conn, err error) {
	if conn, l.conn = l.conn, nil; conn == nil {
		<-l.closed
		err = net.ErrClosed
	}
	return conn, err
}

func (l *oneConn) Addr() net.Addr { return &net.TCPAddr{} }

func (l *oneConn) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

type closingConn struct {
	net.Conn
	listener io.Closer
}

func (c closingConn) Close() error { return errors.Join(c.Conn.Close(), c.listener.Close()) }
