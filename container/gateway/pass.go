package gateway

import (
	"context"
	"crypto/rand"
	"slices"
	"sync"

	"github.com/chela-assistant/chela/internal/hosts"
	"github.com/chela-assistant/chela/internal/message"
)

const maxNoted = 5

// Pass is what one run may do beyond its workspace's standing rules. It ends with the run.
type Pass struct {
	workspace, person string
	run               message.ID
	standIns          map[string]string // by variable
	ended             context.Context
	// Close ends the stand-ins, and the connections that only this pass allowed.
	Close func()

	mu        sync.Mutex
	hosts     []string
	writing   bool
	refusals  []*Refusal
	connected bool
}

// NewPass starts a run's use of the gateway.
func (g *Gateway) NewPass(workspace, person string, run message.ID) *Pass {
	ended, end := context.WithCancel(context.Background())
	p := &Pass{workspace: workspace, person: person, run: run, standIns: map[string]string{}, ended: ended}
	for _, s := range g.secrets {
		if workspace == g.Owner {
			p.standIns[s.Env] = standInPrefix + rand.Text()
		}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.passes[workspace] = append(slices.Clip(g.passes[workspace]), p)
	p.Close = func() {
		defer end() // last, so that what wakes no longer finds the pass
		g.mu.Lock()
		defer g.mu.Unlock()
		if g.passes[workspace] = slices.DeleteFunc(slices.Clone(g.passes[workspace]), func(other *Pass) bool { return other == p }); len(g.passes[workspace]) == 0 {
			delete(g.passes, workspace)
		}
	}
	return p
}

func (g *Gateway) passesOf(workspace string) []*Pass {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.passes[workspace]
}

// whileApproved returns a context that ends once no run's pass allows a host.
func (g *Gateway) whileApproved(ctx context.Context, workspace string, h hosts.Host) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		for ctx.Err() == nil {
			passes := g.passesOf(workspace)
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
	p.hosts = append(p.hosts, h.String())
}

func (p *Pass) allows(h hosts.Host) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Contains(p.hosts, h.String())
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
