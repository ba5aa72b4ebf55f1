package mcp

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/memory/index"
)

const (
	maxFound         = 6
	maxFoundBytes    = 8 << 10 // which the best match may exceed
	maxOverviewBytes = 4 << 10
	maxAsked         = 4 // servers that start at once for a search
	listPatience     = time.Minute
)

// Listing is what some servers offer.
type Listing []offer

type offer struct {
	server  *Server
	tools   []Tool
	problem error
}

// List gathers the tools of some servers.
func List(ctx context.Context, servers []*Server) Listing {
	ctx, cancel := context.WithTimeout(ctx, listPatience)
	defer cancel()
	all, slots := make(Listing, len(servers)), make(chan struct{}, maxAsked)
	var asking sync.WaitGroup
	for i, s := range servers {
		slots <- struct{}{}
		asking.Go(func() {
			defer func() { <-slots }()
			all[i].server = s
			all[i].tools, all[i].problem = s.Tools(ctx)
		})
	}
	asking.Wait()
	return all
}

// Find returns the tools that match a query best. A rare word counts more, and one in a name double.
func (l Listing) Find(query string) (found []Tool) {
	type match struct {
		Tool
		name, about []string
		score       float64
	}
	var all []match
	for _, o := range l {
		for _, tool := range o.tools {
			if strings.TrimSpace(query) == tool.Name {
				return []Tool{tool}
			}
			all = append(all, match{Tool: tool, name: index.Terms(strings.TrimPrefix(tool.Name, Prefix)), about: index.Terms(tool.Description + "\n" + o.server.Description)})
		}
	}
	for _, term := range slices.Compact(slices.Sorted(slices.Values(index.Terms(message.Clip(query, 1000))))) {
		weights, holders := make([]float64, len(all)), 0
		for i, m := range all {
			if slices.Contains(m.name, term) {
				weights[i], holders = 2, holders+1
			} else if slices.Contains(m.about, term) {
				weights[i], holders = 1, holders+1
			}
		}
		for i, weight := range weights {
			all[i].score += weight * math.Log(1+float64(len(all))/float64(max(holders, 1)))
		}
	}
	slices.SortStableFunc(all, func(a, b match) int { return cmp.Or(cmp.Compare(b.score, a.score), len(a.name)-len(b.name)) })
	room := maxFoundBytes
	for _, m := range all[:min(len(all), maxFound)] {
		if room -= len(m.Description) + len(m.Parameters); m.score > all[0].score/2 && (found == nil || room >= 0) {
			found = append(found, m.Tool)
		}
	}
	return found
}

// Problems says which servers could not be asked, a line each.
func (l Listing) Problems() string {
	var lines []string
	for _, o := range l {
		if o.problem != nil {
			lines = append(lines, "["+message.Ends(o.problem.Error(), 1000)+"]")
		}
	}
	return message.Clip(strings.Join(lines, "\n"), maxOverviewBytes)
}

// Overview names each server and its tools, as far as its share of some bytes goes.
func (l Listing) Overview(bytes int) string {
	var lines []string
	for _, o := range l {
		var names []string
		for _, tool := range o.tools {
			names = append(names, strings.TrimPrefix(tool.Name, Prefix+o.server.Name+"__"))
		}
		about := strings.TrimSpace(fmt.Sprintf("%s%s__* (%d tools) %s", Prefix, o.server.Name, len(names), o.server.Description))
		lines = append(lines, message.Clip(about+": "+strings.Join(names, " "), max(bytes/len(l), 100)))
	}
	return strings.Join(lines, "\n")
}
