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
	Mode            string   `toml:"mode"`
	Allow           []string `toml:"allow"`
	Ask             []string `toml:"ask"`
	Deny            []string `toml:"deny"`
	ApprovalSeconds int      `toml:"approval_seconds"`
}

// Network lists the hosts that need no approval.
type Network struct {
	Allow []string `toml:"allow"`
}

// Secret is a key that the owner's commands can use with some hosts, without having it.
type Secret struct {
	Env   string   `toml:"env"`
	Value string   `toml:"value"`
	Hosts []string `toml:"hosts"`
}

// Search is off while it has no provider.
type Search struct {
	Provider string `toml:"provider"`
	URL      string `toml:"url"`
	APIKey   string `toml:"api_key"`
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
