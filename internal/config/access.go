package config

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/text/width"

	"github.com/chela-assistant/chela/internal/hosts"
)

// The values of permissions.mode, beside ReadOnly.
const (
	WorkspaceWrite = "workspace-write"
	Full           = "full"
)

// The values of search.provider.
const (
	SearXNG = "searxng"
	Brave   = "brave"
)

// Permissions say what runs may do. A rule is a tool's name, or "tool(pattern)".
type Permissions struct {
	Mode            string   `toml:"mode"`             // Or `read-only` or `full`
	Allow           []string `toml:"allow"`            // Rules for what needs no approval
	Ask             []string `toml:"ask"`              // For what does, such as `["shell(git push *)"]`
	Deny            []string `toml:"deny"`             // For what is refused; these win
	ApprovalSeconds int      `toml:"approval_seconds"` // How long an approval waits
}

// Network lists the hosts that need no approval.
type Network struct {
	Allow []string `toml:"allow"` // Hosts that need no approval: `example.org`, `*.example.org`, `127.0.0.1:8080`, `192.168.1.0/24`
}

// Secret is a key that the owner's commands can use with some hosts, without having it.
type Secret struct {
	Env   string   `toml:"env"`   // The variable that holds its stand-in
	Value string   `toml:"value"` // The real key
	Hosts []string `toml:"hosts"` // Where it may go
}

// Search is off while it has no provider.
type Search struct {
	Provider string `toml:"provider"` // `searxng` or `brave`
	URL      string `toml:"url"`      // The server; by default Brave's. SearXNG must have `json` among its formats.
	APIKey   string `toml:"api_key"`  // Brave's key
}

func (c *Config) checkAccess() error {
	err := errors.Join(
		oneOf("permissions.mode", &c.Permissions.Mode, ReadOnly, WorkspaceWrite, Full),
		between("permissions.approval_seconds", c.Permissions.ApprovalSeconds, 1, 30*24*60*60),
		checkHosts("network.allow", c.Network.Allow), c.Search.check())
	names := map[string]bool{}
	for i, s := range c.Secrets {
		switch { // an env that was written as ${NAME} holds the key, so it is not quoted until it is known to be a name
		case !regexp.MustCompile(`^[A-Za-z_]\w*$`).MatchString(s.Env) || s.Env == s.Value:
			return fmt.Errorf(`secrets.env of secret %d is no variable's name: write it like "GITHUB_TOKEN", without ${}`, i+1)
		case len(s.Value) < 6 || len(s.Value) > 1000:
			return fmt.Errorf("secrets.value of secret %d must have 6 to 1,000 characters, so that it can be found in what comes back: paste all of the key", i+1)
		case names[s.Env]:
			return fmt.Errorf("secrets.env %s stands twice: list all of its hosts in one entry", s.Env)
		case len(s.Hosts) == 0:
			return fmt.Errorf(`secrets.hosts of %s is empty: list where it may go, like ["api.github.com"]`, s.Env)
		}
		names[s.Env], err = true, errors.Join(err, checkKey("secrets.value of "+s.Env, s.Value), checkHosts("secrets.hosts of "+s.Env, s.Hosts))
	}
	return err
}

func checkHosts(key string, list []string) error {
	for i := range list {
		list[i] = width.Fold.String(list[i])
		if _, err := hosts.ParsePattern(list[i]); err != nil {
			return fmt.Errorf("in %s, %w", key, err)
		}
	}
	return nil
}

func (s *Search) check() error {
	if *s == (Search{}) {
		return nil
	} else if strings.EqualFold(s.Provider, Brave) {
		if s.URL = cmp.Or(s.URL, "https://api.search.brave.com"); s.APIKey == "" {
			return errors.New("search.api_key is missing: Brave's search needs one")
		}
	}
	s.URL = strings.TrimSuffix(strings.TrimRight(s.URL, "/"), "/search")
	return cmp.Or(oneOf("search.provider", &s.Provider, SearXNG, Brave), checkURL("search.url", &s.URL), checkKey("search.api_key", s.APIKey))
}
