package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// AnyHost in an MCP server's network stands for every public host.
const AnyHost = "*"

const maxMCPServers = 100

// MCPServer is a table [mcp.NAME].
type MCPServer struct {
	Description string   `toml:"description"`     // More words for `find_tools`, in any language
	People      []string `toml:"people"`          // Members who may use it too; collaborators and groups never can
	Seconds     int      `toml:"timeout_seconds"` // For one call; by default 120, and at most 3600

	Command   []string          `toml:"command"`   // A stdio server, in a sandbox of its own; the program must be under `/usr`, in the image or in a mount
	Env       map[string]string `toml:"env"`       // Real values, for settings and for keys that go in a request's body
	Secrets   []Secret          `toml:"secrets"`   // As `[[secrets]]`: it gets stand-ins, and may write to their hosts
	Network   []string          `toml:"network"`   // Hosts beside `network.allow`; `"*"` is every public one. `npx`, `uvx`, `uv` and `pipx` also get their registry.
	Mounts    []Mount           `toml:"mounts"`    // As `[[mounts]]`
	Workspace string            `toml:"workspace"` // `read-only` or `read-write`: the owner's workspace, as `/mnt/workspace`

	URL          string            `toml:"url"`           // A streamable HTTP server, which the daemon reaches directly
	Headers      map[string]string `toml:"headers"`       // Such as `headers.Authorization = "Bearer ${TOKEN}"`
	ClientID     string            `toml:"client_id"`     // For OAuth; by default one is registered at login
	ClientSecret string            `toml:"client_secret"` // For OAuth
	CallbackPort int               `toml:"callback_port"` // The login returns to `http://127.0.0.1:PORT/callback`; by default any

	Filled []string `toml:"-"` // what variables put into it
}

// LanguageServer is a table [lsp.NAME]. With no command it turns off the default of that name.
type LanguageServer struct {
	Command    []string `toml:"command"`    // With none, the default of that name is off
	Extensions []string `toml:"extensions"` // The endings of its files
}

// MCP is the folder of what is kept for each MCP server.
func (h Home) MCP() string { return h.join("mcp") }

// loadServers fills in and checks the servers. It notes the variables' values, which may be keys under any name.
func loadServers(servers map[string]MCPServer, lookup func(string) string) (err error) {
	if len(servers) > maxMCPServers {
		return fmt.Errorf("[mcp] has over %d servers: remove some", maxMCPServers)
	}
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		s, filled := servers[name], []string(nil)
		unset := expand(reflect.ValueOf(&s).Elem(), "mcp."+name, func(variable string) string {
			filled = append(filled, lookup(variable))
			return lookup(variable)
		})
		s.Filled, err = filled, errors.Join(err, cmp.Or(unset, s.Check(name)))
		servers[name] = s
	}
	return err
}

// Check says what is wrong with a server, and settles its spelling and defaults.
func (s *MCPServer) Check(name string) error {
	key := "mcp." + name
	switch {
	case len(name) > 64 || !regexp.MustCompile(`^[A-Za-z0-9-]+(_[A-Za-z0-9-]+)*$`).MatchString(name):
		return fmt.Errorf("%q cannot name an MCP server: use up to 64 letters, digits and hyphens, with single _ between them", name)
	case (len(s.Command) == 0 || s.Command[0] == "") == (s.URL == ""):
		return fmt.Errorf(`%s needs one of command, like ["npx", "-y", "a-server"], and url`, key)
	case s.URL != "" && len(s.Env)+len(s.Secrets)+len(s.Network)+len(s.Mounts)+len(s.Workspace) > 0:
		return fmt.Errorf("%s has a url, so it has no sandbox: remove env, secrets, network, mounts and workspace, and give a key in headers", key)
	case s.URL == "" && len(s.Headers)+len(s.ClientID)+len(s.ClientSecret)+s.CallbackPort > 0:
		return fmt.Errorf("%s has a command, so it takes no headers and no login: give a key in secrets or env", key)
	}
	s.Seconds = cmp.Or(s.Seconds, 120)
	err := errors.Join(between(key+".timeout_seconds", s.Seconds, 1, 3600), between(key+".callback_port", s.CallbackPort, 0, 65535),
		checkHosts(key+".network", slices.DeleteFunc(slices.Clone(s.Network), func(host string) bool { return host == AnyHost })))
	if address := s.URL; address != "" { // a copy, since a last slash may matter
		err = errors.Join(err, checkURL(key+".url", &address))
	} else if s.Workspace != "" {
		err = errors.Join(err, oneOf(key+".workspace", &s.Workspace, ReadOnly, ReadWrite))
	}
	for header, value := range s.Headers {
		err = errors.Join(err, checkKey(key+".headers."+header, value))
	}
	own := Config{Permissions: Default().Permissions, Secrets: s.Secrets, Mounts: s.Mounts}
	if unfit := errors.Join(own.checkAccess(), own.checkMounts()); unfit != nil {
		err = errors.Join(err, fmt.Errorf("in %s, %w", key, unfit))
	}
	return err
}

// Keys lists the server's values that no log and no prompt may hold.
func (s MCPServer) Keys() []string {
	keys := append(slices.DeleteFunc(slices.Clone(s.Filled), func(value string) bool { return strings.HasPrefix(value, "/") }), s.ClientSecret)
	for _, secret := range s.Secrets {
		keys = append(keys, secret.Value)
	}
	query := map[string]string{}
	if address, err := url.Parse(s.URL); err == nil {
		for name, values := range address.Query() {
			query[name] = values[0]
		}
		query["password"], _ = address.User.Password()
	}
	for _, table := range []map[string]string{s.Env, s.Headers, query} {
		for name, value := range table {
			telling := func(word string) bool { return strings.Contains(strings.ToLower(name), word) }
			if !strings.HasPrefix(value, "/") && slices.ContainsFunc([]string{"key", "token", "secret", "passw", "authorization", "cookie"}, telling) {
				keys = append(keys, strings.TrimPrefix(value, "Bearer "))
			}
		}
	}
	return keys
}

func checkLanguageServers(servers map[string]LanguageServer) error {
	for name, s := range servers {
		if len(s.Command) > 0 && len(s.Extensions) == 0 {
			return fmt.Errorf(`lsp.%s.extensions is empty: list the endings of its files, like [".zig"]`, name)
		}
		for i, extension := range s.Extensions {
			s.Extensions[i] = "." + strings.ToLower(strings.TrimLeft(extension, "*."))
		}
	}
	return nil
}
