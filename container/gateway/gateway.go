// Package gateway is the only way from a sandbox, or from web_fetch, to the network. A host is
// checked before its name is resolved, and each address after. A sandbox holds stand-ins for
// secrets; the real values exist only here.
package gateway

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/chela-assistant/chela/internal/audit"
	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/hosts"
	"github.com/chela-assistant/chela/internal/message"
)

const dialTimeout = 15 * time.Second

// Options are a gateway's rules and collaborators.
type Options struct {
	Allow   []string
	Secrets []config.Secret
	Owner   string // the workspace that has the secrets, and may reach listed private addresses
	Open    bool   // every public host is allowed, and every write with a secret

	// Granted reports whether a workspace has a standing grant.
	Granted func(workspace, grant string) bool
	// Record must have stored an entry when it returns nil.
	Record func(audit.Entry) error
	Lookup func(ctx context.Context, network, name string) ([]netip.Addr, error)
	Dial   func(ctx context.Context, network, address string) (net.Conn, error)
}

// Gateway serves all sandboxes.
type Gateway struct {
	Options
	allow     []hosts.Pattern
	secrets   []secret
	authority func() *authority

	mu     sync.Mutex
	passes map[string][]*Pass // by sandbox
}

// Refusal is a connection or a request that was not let through, in words for the model.
type Refusal struct {
	Host   hosts.Host
	Reason string
	// Write is the grant that it lacked, if it would have written with a secret.
	Write string
	rule  string
}

func (r *Refusal) Error() string {
	return "Chela's gateway refused " + r.Host.String() + ": " + r.Reason
}

// New returns a gateway.
func New(options Options) *Gateway {
	g := &Gateway{Options: options, allow: hosts.Patterns(options.Allow), passes: map[string][]*Pass{}, authority: sync.OnceValue(newAuthority)}
	for _, s := range options.Secrets {
		g.secrets = append(g.secrets, secret{s, hosts.Patterns(s.Hosts)})
	}
	return g
}

func (g *Gateway) owns(sandbox string) bool { return message.WorkspaceOf(sandbox) == g.Owner }

// HasKeys reports whether a sandbox may use the secrets.
func (g *Gateway) HasKeys(sandbox string) bool {
	return g.owns(sandbox) && !strings.HasSuffix(sandbox, message.ReadOnly)
}

// HostGrant names the standing grant for a host.
func HostGrant(h hosts.Host) string { return "host " + h.String() }

// WriteGrant names the standing grant to write to a host with its secrets.
func WriteGrant(h hosts.Host) string { return "writes with a secret to " + h.String() }

// Listing returns the rule by which a sandbox may reach a host, or nothing.
func (g *Gateway) Listing(sandbox string, h hosts.Host) string {
	_, literal := h.Address()
	switch {
	case hosts.Match(g.allow, h):
		return "network.allow"
	case g.Granted(message.WorkspaceOf(sandbox), HostGrant(h)):
		return "always allowed"
	case slices.ContainsFunc(g.passesOf(sandbox), func(p *Pass) bool { return p.allows(h) }):
		return approved
	case g.Open && !literal:
		return "full mode"
	}
	return ""
}

// Approvable says why no tap can allow a host, if none can. A tap lists a private address only for
// the owner, and never a link-local one, where clouds keep their credentials.
func (g *Gateway) Approvable(sandbox string, h hosts.Host) error {
	if address, ok := h.Address(); ok && hosts.Private(address) && (!g.owns(sandbox) || !address.IsLoopback() && !address.IsPrivate()) {
		return privateRefusal(h, address)
	}
	return nil
}

func privateRefusal(h hosts.Host, address netip.Addr) *Refusal {
	return &Refusal{Host: h, rule: "private address", Reason: fmt.Sprintf("%s is a private address, which only the owner's sandbox reaches, and only if network.allow in config.toml lists the address itself.", address)}
}

// route returns the addresses at which a sandbox may reach a host that some rule allows. listed is
// whether that rule names the host.
func (g *Gateway) route(ctx context.Context, sandbox string, h hosts.Host, listed bool) ([]netip.Addr, error) {
	address, literal := h.Address()
	addresses, err := []netip.Addr{address}, error(nil)
	if !literal {
		if addresses, err = g.Lookup(ctx, "ip", h.Name); err != nil || len(addresses) == 0 {
			return nil, fmt.Errorf("the name %s cannot be resolved", h.Name)
		}
	}
	for _, address := range addresses {
		at := hosts.Host{Name: address.Unmap().String(), Port: h.Port}
		named := literal && listed || hosts.Match(g.allow, at)
		if hosts.Private(address) && (!g.owns(sandbox) || !named) {
			return nil, privateRefusal(h, address.Unmap())
		}
	}
	return addresses, nil
}

// dial uses the addresses that were checked, so that a name cannot mean another by now.
func (g *Gateway) dial(ctx context.Context, addresses []netip.Addr, port int) (conn net.Conn, err error) {
	for _, address := range addresses {
		attempt, cancel := context.WithTimeout(ctx, max(dialTimeout/time.Duration(len(addresses)), 3*time.Second))
		conn, err = g.Dial(attempt, "tcp", netip.AddrPortFrom(address, uint16(port)).String())
		if cancel(); err == nil {
			break
		}
	}
	return conn, err
}

// Connect is a connection of the daemon's own, for a run. Unless because says why the run may have
// it, the host must be listed.
func (g *Gateway) Connect(ctx context.Context, pass *Pass, h hosts.Host, because string) (net.Conn, error) {
	addresses, _, err := g.admit(ctx, pass.sandbox, []*Pass{pass}, h, because, "")
	if err != nil {
		return nil, err
	}
	return g.dial(ctx, addresses, h.Port)
}

// admit decides on a connection, and records that for the runs that may be behind it.
func (g *Gateway) admit(ctx context.Context, sandbox string, passes []*Pass, h hosts.Host, because, detail string) (addresses []netip.Addr, rule string, err error) {
	rule, err = g.Listing(sandbox, h), g.Approvable(sandbox, h)
	listed := rule != "" && err == nil || because == forSecret
	if rule == "" {
		rule = because
	}
	if address, literal := h.Address(); rule == "" && g.Open && literal && !hosts.Private(address) {
		rule = "full mode"
	}
	if rule != "" {
		addresses, err = g.route(ctx, sandbox, h, listed)
	} else if err == nil {
		err = &Refusal{Host: h, rule: "not listed", Reason: fmt.Sprintf(`it is not on the allow-list. To ask the person, use call_tool with name allow_host and arguments {"host":%q}.`, h)}
	}
	return addresses, rule, errors.Join(err, g.record(sandbox, passes, h, detail, rule, err))
}

func (g *Gateway) record(sandbox string, passes []*Pass, h hosts.Host, detail, rule string, err error) error {
	entry := audit.Entry{Workspace: message.WorkspaceOf(sandbox), Kind: audit.Connection, What: h.String(), Detail: detail, Outcome: "allowed", Rule: rule}
	refusal, refused := errors.AsType[*Refusal](err)
	if refused {
		entry.Outcome, entry.Rule = "refused", refusal.rule
	}
	for _, pass := range passes {
		entry.Who, entry.Run = pass.person, pass.run
		pass.note(refusal)
	}
	return g.Record(entry)
}
