package mcp

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/time/rate"

	"github.com/chela-assistant/chela/container/gateway"
	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/redact"
)

const (
	startTimeout = 3 * time.Minute // it may install itself first
	startEvery   = 10 * time.Second
	startBurst   = 10
	// A server that does not even read its input is ended, this long after a call was given up.
	deafAfter = 3 * time.Second
)

// Server is one of them.
type Server struct {
	Name string
	config.MCPServer

	given  config.MCPServer
	unfit  error
	all    *Servers
	folder string
	login  *login
	life   context.Context
	retire func()

	mu      sync.Mutex
	link    *link
	starts  *rate.Limiter
	catalog catalog
}

// link is one life of a server.
type link struct {
	alive   context.Context
	end     context.CancelCauseFunc
	ready   chan struct{}
	session *sdk.ClientSession // set, like pass, before ready is closed
	pass    *gateway.Pass

	// Guarded by the server's lock.
	users int
	idle  *time.Timer
}

// use returns the link to the server, which is started if need be. The start goes on if ctx ends.
func (s *Server) use(ctx context.Context) (l *link, release func(), err error) {
	s.mu.Lock()
	if s.starts == nil {
		s.starts = rate.NewLimiter(rate.Every(startEvery), startBurst)
	}
	if l = s.link; l == nil || l.alive.Err() != nil {
		if !s.starts.Allow() {
			s.mu.Unlock()
			return nil, nil, fmt.Errorf("it keeps ending, so it rests for %v. The last time: %w", startEvery, context.Cause(l.alive))
		}
		l = s.start()
	}
	l.users++
	s.mu.Unlock()
	release = func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		l.users--
		l.idle.Reset(s.all.Idle)
	}
	select {
	case <-l.ready:
		if err = context.Cause(l.alive); err != nil {
			err = fmt.Errorf("%w%s", err, s.refusals(l))
		}
	case <-ctx.Done():
		err = fmt.Errorf("it is still starting (%w): try again soon", context.Cause(ctx))
	}
	if err != nil {
		release()
		return nil, nil, err
	}
	return l, release, nil
}

// start needs the lock.
func (s *Server) start() *link {
	l := &link{ready: make(chan struct{})}
	l.alive, l.end = context.WithCancelCause(s.life)
	l.idle = time.AfterFunc(startTimeout, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if l.users == 0 && l.session != nil {
			l.end(errors.New("it was idle"))
		} else if l.users == 0 && l.alive.Err() == nil {
			l.idle.Reset(s.all.Idle)
		}
	})
	s.link = l
	go func() {
		defer close(l.ready)
		defer time.AfterFunc(startTimeout, func() { l.end(fmt.Errorf("it did not answer within %v of its start", startTimeout)) }).Stop()
		if err := s.connect(l); err != nil {
			l.end(err)
			slog.Warn("an MCP server did not start", "name", s.Name, "error", s.failure(context.Cause(l.alive)))
		}
	}()
	return l
}

func (s *Server) connect(l *link) error {
	transport, err := s.transport(l)
	if err != nil {
		return err
	}
	session, err := newClient(func(_ context.Context, changed *sdk.ToolListChangedRequest) {
		go func() { _ = s.list(l.alive, changed.Session) }() // else the last list stands
	}).Connect(l.alive, transport, nil)
	if err != nil {
		return err
	}
	context.AfterFunc(l.alive, func() { _ = session.Close() })
	go func() { l.end(errors.Join(errors.New("the connection ended"), session.Wait())) }()
	s.mu.Lock()
	l.session = session
	s.mu.Unlock()
	return s.list(l.alive, session)
}

// newClient offers a server nothing: no roots, no model and no questions to the person.
func newClient(changed func(context.Context, *sdk.ToolListChangedRequest)) *sdk.Client {
	return sdk.NewClient(&sdk.Implementation{Name: "chela", Version: "1"}, &sdk.ClientOptions{Capabilities: &sdk.ClientCapabilities{}, ToolListChangedHandler: changed})
}

// Call calls one of the server's tools.
func (s *Server) Call(ctx context.Context, tool string, arguments map[string]any) (Result, error) {
	if arguments == nil {
		arguments = map[string]any{}
	}
	result, err := s.call(ctx, tool, arguments)
	if errors.Is(err, errForgotten) {
		result, err = s.call(ctx, tool, arguments)
	}
	return result, s.failure(err)
}

// errForgotten is a server's word that it did not take a call, since it no longer knows the session.
var errForgotten = errors.New("not run, since it answers 404 Not Found")

func (s *Server) call(ctx context.Context, tool string, arguments map[string]any) (Result, error) {
	l, release, err := s.use(ctx)
	if err != nil {
		return Result{}, fmt.Errorf("not run: %w", err)
	}
	defer release()
	var status atomic.Int32
	ctx, cancel := context.WithTimeoutCause(context.WithValue(ctx, statusKey{}, &status), time.Duration(s.Seconds)*time.Second,
		fmt.Errorf("it gave no answer within its timeout_seconds, %d", s.Seconds))
	defer cancel()
	returned := make(chan struct{})
	defer close(returned)
	defer context.AfterFunc(ctx, func() {
		defer time.AfterFunc(deafAfter, func() { l.end(errors.New("it reads nothing")) }).Stop()
		<-returned
	})()

	answer, err := l.session.CallTool(ctx, &sdk.CallToolParams{Name: tool, Arguments: arguments})
	refusal, refused := errors.AsType[*jsonrpc.Error](err)
	switch {
	case err == nil:
		result := s.resultOf(answer)
		if note := s.refusals(l); result.Failed {
			result.Text += note
		}
		return result, nil
	case refused && (refusal.Code < lastOwnCode || refusal.Code > firstOwnCode) && status.Load() != http.StatusNotFound:
		return Result{}, fmt.Errorf("%s%s", refusal.Message, s.refusals(l))
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case status.Load() == http.StatusNotFound:
		l.end(err)
		return Result{}, errForgotten
	case errors.Is(err, errLogin), status.Load()/100 == 4:
		return Result{}, fmt.Errorf("not run: %w", err)
	default:
		l.end(err)
		err = context.Cause(l.alive)
	}
	return Result{}, fmt.Errorf("%w. The call's outcome is unknown, and it was not repeated: check before you call it again", err)
}

// The SDK gives these codes to failures of the connection, as against a server's answers.
const (
	firstOwnCode = -32001
	lastOwnCode  = -32005
)

// refusals names the hosts that the server was kept from, which few servers say themselves.
func (s *Server) refusals(l *link) (note string) {
	if l.pass != nil {
		for _, refusal := range l.pass.Refusals() {
			note += fmt.Sprintf("\n[The gateway refused it %s. Only the owner can allow that, with mcp.%s.network in config.toml.]", refusal.Host, s.Name)
		}
	}
	return note
}

func (s *Server) failure(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("MCP server %s: %s", s.Name, message.Ends(s.scrub(err.Error()), 3000))
}

// scrub takes the server's own keys out of what it says.
func (s *Server) scrub(text string) string {
	return redact.String(text, redact.Forms(append(s.Keys(), s.login.keys()...)...)...)
}
