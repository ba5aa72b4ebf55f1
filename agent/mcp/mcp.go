// Package mcp is the client for MCP servers. A server starts when one of its tools is first needed,
// stops when idle, and starts again after it has died. A call whose outcome is unknown is never repeated.
package mcp

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/chela-assistant/chela/container"
	"github.com/chela-assistant/chela/container/gateway"
	"github.com/chela-assistant/chela/internal/config"
)

// Prefix starts the name of every tool: mcp__SERVER__TOOL.
const Prefix = "mcp__"

// Servers are a home's.
type Servers struct {
	Life       context.Context
	Home       config.Home
	Configured map[string]config.MCPServer
	// More gives further servers, such as those of plugins. It is asked at each use, so it must be
	// cheap. Configured ones win over them.
	More      func() map[string]config.MCPServer
	Sandboxes *container.Pool
	Network   gateway.Options // the owner's, from which each server's gateway is derived
	Idle      time.Duration

	mu    sync.Mutex
	known map[string]*Server
}

// For returns the servers that a person may use, in the order of their names.
func (all *Servers) For(person string) (theirs []*Server) {
	settings := map[string]config.MCPServer{}
	if all.More != nil {
		maps.Copy(settings, all.More())
	}
	maps.Copy(settings, all.Configured)

	all.mu.Lock()
	defer all.mu.Unlock()
	for name, s := range all.known {
		if !reflect.DeepEqual(s.given, settings[name]) {
			s.retire()
			delete(all.known, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		if all.known == nil {
			all.known = map[string]*Server{}
		}
		if all.known[name] == nil {
			all.known[name] = all.newServer(name, settings[name])
		}
		if s := all.known[name]; s.unfit == nil && (person == all.Network.Owner || slices.Contains(s.People, person)) {
			theirs = append(theirs, s)
		}
	}
	return theirs
}

func (all *Servers) newServer(name string, given config.MCPServer) *Server {
	s := &Server{Name: name, MCPServer: given, given: given, all: all, folder: filepath.Join(all.Home.MCP(), name)}
	s.Mounts, s.Secrets = slices.Clone(s.Mounts), slices.Clone(s.Secrets) // Check settles them
	if s.unfit = s.Check(name); s.unfit != nil {
		slog.Error("an MCP server is left out", "error", s.unfit)
	}
	s.login = &login{name: name, address: s.URL, file: loginFile(all.Home, name)}
	s.life, s.retire = context.WithCancel(all.Life)
	return s
}

// Call calls a tool by its whole name, as the owner and with no judgment. The error says whether it may have had effect.
func (all *Servers) Call(ctx context.Context, name string, arguments map[string]any) (Result, error) {
	s, tool, err := Resolve(all.For(all.Network.Owner), name)
	if err != nil {
		return Result{}, err
	}
	return s.Call(ctx, tool, arguments)
}

// Resolve returns the server that a tool's whole name belongs to, and the tool's name there.
func Resolve(servers []*Server, name string) (s *Server, tool string, err error) {
	server, tool, _ := strings.Cut(strings.TrimPrefix(name, Prefix), "__")
	if i := slices.IndexFunc(servers, func(s *Server) bool { return s.Name == server }); i >= 0 && tool != "" {
		return servers[i], tool, nil
	}
	return nil, "", fmt.Errorf("this conversation has no tool %.100q; find_tools gives those that it has", name)
}

// Contained reports whether the server can do no more than a shell command can unasked: it has no
// key, no host and no writable folder but its own.
func (s *Server) Contained() bool {
	return s.URL == "" && len(s.Env)+len(s.Secrets)+len(s.Network)+len(s.Filled) == 0 && !s.ChangesFiles()
}

// ChangesFiles reports whether the server can write any of the owner's folders.
func (s *Server) ChangesFiles() bool {
	return s.Workspace == config.ReadWrite || slices.ContainsFunc(s.Mounts, func(m config.Mount) bool { return m.Mode == config.ReadWrite })
}

// Roams reports whether the server can reach any public host.
func (s *Server) Roams() bool { return slices.Contains(s.Network, config.AnyHost) }
