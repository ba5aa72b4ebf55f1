package agent

import (
	"context"
	"net"
	"slices"
	"sync"

	"github.com/chela-assistant/chela/agent/tools"
	"github.com/chela-assistant/chela/agent/web"
	"github.com/chela-assistant/chela/container/executor"
	"github.com/chela-assistant/chela/internal/hosts"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/workspace/page"
)

// The choice among a page's links can carry data too, slowly. Past so many on one host in a run, the person is asked.
const maxLinksFollowed = 20

const maxFreshLinks = 2000

// browsing is what a run knows of the web.
type browsing struct {
	mu       sync.Mutex
	fresh    []string // addresses that it has seen and that are not stored yet
	unsaved  int      // how many of those are in no commit yet
	followed map[string]int
	latest   page.Page // for its further parts
	latestAt string
}

func (b *browsing) see(links []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.fresh, b.unsaved = append(b.fresh, links...), b.unsaved+len(links)
}

// noteLinks has the addresses that the run has seen stored with its next commit.
func (r *run) noteLinks() {
	b := &r.browsing
	b.mu.Lock()
	defer b.mu.Unlock()
	if links := slices.Clone(b.fresh[len(b.fresh)-b.unsaved:]); len(links) > 0 {
		b.fresh, b.unsaved = b.fresh[max(len(b.fresh)-len(links)-maxFreshLinks, 0):], 0
		r.riding = append(r.riding, func(tx *store.Tx) error { return web.Note(tx, r.place, links) })
	}
}

func (b *browsing) seen(r *run, address string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	seen, _ := store.Read(r.DB, func(tx *store.Tx) (bool, error) { return web.Seen(tx, r.place, b.fresh, address), nil })
	return seen
}

// given reports whether an address may be followed without asking, and counts that.
func (b *browsing) given(r *run, address string, host hosts.Host) bool {
	if !b.seen(r, address) {
		return false
	} else if b.followed == nil {
		b.followed = map[string]int{}
	}
	if address != b.latestAt {
		b.followed[host.Name]++
	}
	return b.followed[host.Name] <= maxLinksFollowed
}

// Fetch reads a part of a page that the call was permitted.
func (r *run) Fetch(ctx context.Context, text string, number int) (tools.Result, error) {
	address, first, err := web.Parse(text)
	if err != nil {
		return tools.Result{}, err
	}
	// An address that the model composed for a listed host may have that host pass data on, by a
	// redirect or a link. So neither leads anywhere else.
	composed := r.Gateway.Listing(r.sandbox, first) != "" && !r.browsing.seen(r, text)
	if ip, literal := first.Address(); literal && hosts.Private(ip) { // only a listing or an approval lets it come this far
		r.pass.Allow(first)
	}
	r.browsing.mu.Lock()
	fetched, cached := r.browsing.latest, r.browsing.latestAt == text && number > 1
	r.browsing.mu.Unlock()
	if !cached {
		because := "a given or approved address"
		if composed {
			because = ""
		}
		fetched, err = web.Fetch(ctx, address, r.connector(because))
		if err != nil {
			return tools.Result{}, err
		}
		r.browsing.mu.Lock()
		r.browsing.latest, r.browsing.latestAt = fetched, text
		r.browsing.mu.Unlock()
	}
	fetched.Number = number
	result, err := r.Sandbox(ctx, executor.Request{Page: &fetched, Timeout: copyTimeout})
	if !result.Failed && !composed {
		r.browsing.see(append(web.Links(result.Text), text))
	}
	return result, err
}

// Search asks the search provider.
func (r *run) Search(ctx context.Context, query string) (string, error) {
	text, addresses, err := web.Search(ctx, r.Config.Search, query)
	r.browsing.see(addresses)
	return text, err
}

// AllowHost lets the run's commands reach a host that the call was permitted.
func (r *run) AllowHost(host hosts.Host) { r.pass.Allow(host) }

// connector reaches hosts through the gateway, with the run's pass.
func (r *run) connector(because string) web.Connector {
	return func(ctx context.Context, host hosts.Host) (net.Conn, error) {
		return r.Gateway.Connect(ctx, r.pass, host, because)
	}
}
