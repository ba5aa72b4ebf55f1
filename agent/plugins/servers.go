package plugins

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/chela-assistant/chela/internal/config"
)

const rootVariable = "CLAUDE_PLUGIN_ROOT"

var variable = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$\{(\w+)(?::-([^}]*))?\}`) })

// Server is an entry of .mcp.json.
type Server struct {
	Command string            `json:"command"`
	Args    []string          `json:"args"`
	Env     map[string]string `json:"env"`
	URL     string            `json:"url"`
	Headers map[string]string `json:"headers"`
}

// variables names those of the owner's that the server would get.
func (s Server) variables() (names []string) {
	whole, _ := json.Marshal(s) // strings
	for _, match := range variable().FindAllStringSubmatch(string(whole), -1) {
		if match[1] != rootVariable && !slices.Contains(names, match[1]) {
			names = append(names, match[1])
		}
	}
	return names
}

// Servers returns all plugins' MCP servers. inside gives the path that a sandbox has for a plugin's folder.
func (s *Shelf) Servers(settings config.Config, inside func(host string) string) map[string]config.MCPServer {
	all := map[string]config.MCPServer{}
	for _, p := range s.All() {
		for _, name := range slices.Sorted(maps.Keys(p.Servers)) {
			given, made := p.Servers[name], config.MCPServer{Description: p.Description}
			fill := func(text string) string {
				return variable().ReplaceAllStringFunc(text, func(reference string) string {
					match := variable().FindStringSubmatch(reference)
					if match[1] == rootVariable {
						return inside(p.Dir)
					}
					value := settings.ForPlugins(match[1])
					made.Filled = append(made.Filled, value)
					return cmp.Or(value, match[2])
				})
			}
			fillAll := func(table map[string]string) map[string]string {
				table = maps.Clone(table)
				for key, value := range table {
					table[key] = fill(value)
				}
				return table
			}
			if given.URL != "" {
				made.URL, made.Headers = fill(given.URL), fillAll(given.Headers)
			} else {
				made.Env = fillAll(given.Env)
				for _, word := range append([]string{given.Command}, given.Args...) {
					made.Command = append(made.Command, fill(word))
				}
			}
			slices.Sort(made.Filled) // so that an unchanged server compares equal
			if name = strings.NewReplacer(" ", "-", ".", "-", "__", "-").Replace(name); all[name].Command != nil || all[name].URL != "" {
				name = p.Name + "-" + name
			}
			all[name] = made
		}
	}
	return all
}
