package gateway

import (
	"context"
	"crypto/rand"
	"net/http"
	"slices"
	"sync"

	"github.com/chela-assistant/chela/internal/hosts"
	"github.com/chela-assistant/chela/internal/message"
)

const maxNoted = 5

// Pass is what one run may do beyond its workspace's standing rules. It ends with the run.
type Pass struct {
	sandbox, person string
	run             message.ID
	standIns        map[string]string // by variable
	ended           context.Context
	// Close ends the stand-ins, and the connections that only this pass allowed.
	Close func()

	mu        sync.Mutex
	hosts     []hosts.Host
	writing   bool
	refusals  []*Refusal
	connected bool
	prefix    string // of the paths that offered answers
	offered   http.Handler
}

// NewPass starts a run's use of the gateway.
func (g *Gateway) NewPass(sandbox, person string, run message.ID) *Pass {
	ended, end := context.WithCancel(context.Background())
	p := &Pass{sandbox: sandbox, person: person, run: run, standIns: map[string]string{}, ended: ended}
	for _, s := range g.secrets {
		if g.HasKeys(sandbox) {
			p.standIns[s.Env] = standInPrefix + rand.Text()
		}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.passes[sandbox] = append(slices.Clip(g.passes[sandbox]), p)
	p.Close = func() {
		defer end() // last, so that what wakes no longer finds the pass
		g.mu.Lock()
		defer g.mu.Unlock()
		if g.passes[sandbox] = slices.DeleteFunc(slices.Clone(g.passes[sandbox]), func(other *Pass) bool { return other == p }); len(g.passes[sandbox]) == 0 {
			delete(g.passes, sandbox)
		}
	}
	return p
}

func (g *Gateway) passesOf(sandbox string) []*Pass {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.passes[sandbox]
}

// whileApproved returns a context that ends once no run's pass allows a host.
func (g *Gateway) whileApproved(ctx context.Context, sandbox string, h hosts.Host) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		for ctx.Err() == nil {
			passes := g.passesOf(sandbox)
			i := slices.IndexFunc(passes, func(p *Pass) bool { return p.allows(h) })
			if i < 0 {
				return
			}
			select {
			case <-passes[i].ended.Done():
			case <-ctx.Done():
			}
		}
	}()
	return ctx
}

// StandIns returns the variables that the run's commands get.
func (p *Pass) StandIns() map[string]string { return p.standIns }

// Allow lets the run reach a host.
func (p *Pass) Allow(h hosts.Host) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.hosts = append(p.hosts, h)
}

func (p *Pass) allows(h hosts.Host) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.ContainsFunc(p.hosts, func(allowed hosts.Host) bool { return allowed.String() == h.String() })
}

// Allowed returns the hosts that Allow was given.
func (p *Pass) Allowed() []hosts.Host {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.hosts)
}

// AllowWrites lets the run's secrets write, or no longer.
func (p *Pass) AllowWrites(allowed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.writing = allowed
}

func (p *Pass) writes() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.writing
}

// note takes a refusal, or nil for a connection that was made.
func (p *Pass) note(refusal *Refusal) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if refusal == nil {
		p.connected = true
	} else if len(p.refusals) < maxNoted && !slices.ContainsFunc(p.refusals, func(r *Refusal) bool { return r.Host.String() == refusal.Host.String() && r.rule == refusal.rule }) {
		p.refusals = append(p.refusals, refusal)
	}
}

// Connected reports whether the run has reached any host.
func (p *Pass) Connected() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.connected
}

// Refusals returns those since it was last called, which most programs do not print.
func (p *Pass) Refusals() (refusals []*Refusal) {
	p.mu.Lock()
	defer p.mu.Unlock()
	refusals, p.refusals = p.refusals, nil
	return refusals
}
