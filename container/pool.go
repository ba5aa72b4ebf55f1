// Package container keeps the sandboxes: one for a workspace's conversations, and one for each goal or
// job in it. A sandbox starts on first need and stops when
// idle. With no backend that works, a request is refused with the remedy: nothing ever runs bare.
package container

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/chela-assistant/chela/container/executor"
	"github.com/chela-assistant/chela/container/gateway"
	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/message"
)

// Options describe a pool.
type Options struct {
	Home     config.Home
	Binary   string
	Backends []Backend // the first that works is used
	Limits   Limits
	Idle     time.Duration
	Env      []string       // added to each sandbox's
	Folders  []config.Mount // for the workspace of Owner alone
	Owner    string
	ReadOnly bool // no sandbox may write its workspace or a mount
	Gateway  *gateway.Gateway
	Guest    func(workspace string) bool // a collaborator's, which gets no skills or plugins
	Ended    func(sandbox string)        // called when a sandbox is gone, with all its processes
}

// Pool is the sandboxes of one home.
type Pool struct {
	launcher *launcher
	backends []Backend // also those that the launcher has given up
	ctx      context.Context
	cancel   context.CancelFunc
	wg       sync.WaitGroup

	mounts func() []Mount

	mu     sync.Mutex
	live   map[string]*sandbox
	ending map[string][]*sandbox // all that are not gone yet, the live ones too
}

type sandbox struct {
	stop    context.CancelFunc
	started chan struct{}
	gone    chan struct{}
	client  *executor.Client // set, like err, before started is closed
	err     error

	// Guarded by the pool's lock.
	users   int
	used    time.Time
	expired bool
}

// NewPool removes the sandboxes that a crash left, and looks for a backend in the background.
// Only the process that holds the home's database may call it.
func NewPool(options Options) (*Pool, error) {
	if err := CheckMounts(options.Home, options.Folders); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	launcher, err := newLauncher(ctx, options)
	if err != nil {
		cancel()
		return nil, fmt.Errorf("prepare for sandboxes: %w", err)
	}
	p := &Pool{launcher: launcher, backends: options.Backends, ctx: ctx, cancel: cancel, live: map[string]*sandbox{}, ending: map[string][]*sandbox{}}
	p.mounts = sync.OnceValue(func() []Mount {
		var backend Backend
		if slices.ContainsFunc(options.Backends, hasRealPaths) { // else the choice, which may pull an image, does not matter
			backend, _ = launcher.backend()
		}
		return launcher.mounts(backend, options.Folders)
	})
	p.wg.Go(func() { _, _ = launcher.backend() })
	return p, nil
}

// Close destroys every sandbox. No request may be under way.
func (p *Pool) Close() {
	p.mu.Lock() // so that no program starts from now on
	p.cancel()
	p.mu.Unlock()
	p.wg.Wait()
	for _, backend := range p.backends {
		if connection, ok := backend.(io.Closer); ok {
			_ = connection.Close()
		}
	}
	_ = p.launcher.processes.Close()
	RemoveAll(p.launcher.Home.Scratch())
}

// Status says which backend is in use, or why none is, and how many sandboxes are up.
func (p *Pool) Status() (backend string, live int, problem error) {
	backend, problem = p.launcher.status()
	p.mu.Lock()
	defer p.mu.Unlock()
	return backend, len(p.live), problem
}

// Mounts says which folders a workspace's sandbox has, and where.
func (p *Pool) Mounts(workspace string) []Mount {
	if workspace != p.launcher.Owner || len(p.launcher.Folders) == 0 {
		return nil
	}
	return slices.Clip(p.mounts())
}

// Do carries out a request in a sandbox, which message.Sandbox names.
func (p *Pool) Do(ctx context.Context, name string, request executor.Request) (executor.Result, error) {
	s := p.acquire(name)
	defer p.release(s)
	select {
	case <-s.started:
	case <-ctx.Done():
	case <-time.After(max(request.Timeout, startTimeout)):
		backend, _ := p.launcher.status()
		return executor.Result{}, fmt.Errorf("not run, because the sandbox is not ready yet: %s", backend)
	}
	if ctx.Err() != nil {
		return executor.Result{}, fmt.Errorf("not run: %w", context.Cause(ctx))
	} else if s.err != nil {
		return executor.Result{}, fmt.Errorf("not run, because there is no sandbox; tell the person this remedy. %w", s.err)
	}
	return s.client.Do(ctx, request)
}

// Live reports whether a sandbox is up or starting.
func (p *Pool) Live(name string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.live[name] != nil && !p.live[name].dead()
}

// Busy reports whether a process that a command started is alive in a sandbox.
func (p *Pool) Busy(ctx context.Context, name string) bool {
	p.mu.Lock()
	s, ending := p.live[name], len(p.ending[name]) > 0
	p.mu.Unlock()
	if s == nil || !closed(s.started) || s.err != nil {
		return s == nil && ending
	}
	result, _ := s.client.Do(ctx, executor.Request{Idle: true, Timeout: time.Minute})
	return result.Failed
}

// Halt is Stop, but returns only when nothing runs there any more.
func (p *Pool) Halt(name string) {
	p.mu.Lock()
	ending := p.ending[name]
	p.mu.Unlock()
	p.Stop(name)
	for _, s := range ending {
		<-s.gone
	}
}

// StopAll stops every sandbox of a workspace.
func (p *Pool) StopAll(workspace string) {
	p.mu.Lock()
	names := slices.Collect(maps.Keys(p.live))
	p.mu.Unlock()
	for _, name := range names {
		if message.WorkspaceOf(name) == workspace {
			p.Stop(name)
		}
	}
}

// Stop ends a sandbox, if it is up, with all that runs in it. It does not block.
func (p *Pool) Stop(name string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s := p.live[name]; s != nil {
		delete(p.live, name)
		s.stop()
	}
}

func (p *Pool) acquire(name string) *sandbox {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.live[name]
	if s == nil || s.dead() {
		ctx, stop := context.WithCancel(p.ctx)
		s = &sandbox{stop: stop, started: make(chan struct{}), gone: make(chan struct{})}
		p.live[name], p.ending[name] = s, append(slices.Clip(p.ending[name]), s)
		p.wg.Go(func() { p.keep(ctx, name, s) })
	}
	s.users++
	return s
}

func (p *Pool) release(s *sandbox) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s.users--
	s.used = time.Now()
}

// keep is a sandbox's life.
func (p *Pool) keep(ctx context.Context, name string, s *sandbox) {
	defer p.forget(name, s)
	var destroy func()
	s.client, destroy, s.err = p.launcher.launch(name)
	close(s.started)
	if s.err != nil {
		return
	}
	if p.launcher.Ended != nil {
		defer p.launcher.Ended(name)
	}
	defer destroy()
	if s.client.Proxy != nil && p.launcher.Gateway != nil {
		go p.launcher.Gateway.Serve(ctx, name, s.client.Proxy)
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.client.Done():
			slog.Warn("a sandbox ended by itself", "name", name)
			return
		case <-time.After(p.launcher.Idle / 4):
			result, _ := s.client.Do(ctx, executor.Request{Idle: true, Timeout: time.Minute})
			if p.expire(s, result.Failed) {
				return
			}
		}
	}
}

// expire ends a sandbox that has had no request and no process for the idle time.
func (p *Pool) expire(s *sandbox, busy bool) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if busy || s.users > 0 {
		s.used = time.Now()
	}
	s.expired = time.Since(s.used) >= p.launcher.Idle
	return s.expired
}

func (p *Pool) forget(name string, s *sandbox) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.live[name] == s {
		delete(p.live, name)
	}
	s.stop()
	close(s.gone)
	if p.ending[name] = slices.DeleteFunc(slices.Clone(p.ending[name]), func(other *sandbox) bool { return other == s }); len(p.ending[name]) == 0 {
		delete(p.ending, name)
	}
}

func (s *sandbox) dead() bool {
	return s.expired || closed(s.started) && (s.err != nil || closed(s.client.Done()))
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
