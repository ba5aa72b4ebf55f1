// Package plugins reads Claude Code's plugin layout: skills, commands, hooks and MCP servers in one folder.
package plugins

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chela-assistant/chela/agent/hooks"
	"github.com/chela-assistant/chela/agent/parcel"
	"github.com/chela-assistant/chela/agent/skills"
	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/textfile"
)

const (
	manifestFile = ".claude-plugin/plugin.json"
	hooksFile    = "hooks/hooks.json"
	maxFileBytes = 1 << 20
)

// Plugin is one that has been read.
type Plugin struct {
	Name        string   `json:"name"`
	Description string   `json:"description"`
	Origin      string   `json:"origin"`
	Unused      []string `json:"unused,omitempty"` // its parts that Chela has no place for
	Problem     string   `json:"problem,omitempty"`

	Dir     string            `json:"-"`
	Hooks   []hooks.Hook      `json:"-"`
	Servers map[string]Server `json:"-"`
}

type manifest struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Hooks       json.RawMessage `json:"hooks"`
	Servers     json.RawMessage `json:"mcpServers"`
}

type hookTable map[string][]struct {
	Matcher string      `json:"matcher"`
	Hooks   []hookEntry `json:"hooks"`
}

type hookEntry struct {
	config.Hook
	If string `json:"if"`
}

func read(dir string) (p Plugin) {
	files, p := os.DirFS(dir), Plugin{Name: filepath.Base(dir), Dir: dir, Servers: map[string]Server{}}
	origin, _ := fs.ReadFile(files, parcel.OriginFile)
	var m manifest
	err := decode(files, manifestFile, &m)
	p.Description, p.Origin = m.Description, cmp.Or(strings.TrimSpace(string(origin)), "a folder put here by hand")
	var faults error
	err = errors.Join(err, parts(files, hooksFile, m.Hooks, "hooks", func(table hookTable) { faults = errors.Join(faults, p.addHooks(table)) }))
	if err != nil { // what cannot be read may have been a guard
		p.Hooks = append(p.Hooks, p.faulty(config.Hook{Event: config.PreToolUse, Command: hooksFile}, err))
	}
	err = errors.Join(err, faults, parts(files, ".mcp.json", m.Servers, "mcpServers", func(servers map[string]Server) { maps.Copy(p.Servers, servers) }))
	for _, name := range []string{"agents", "output-styles", ".lsp.json"} {
		if _, err := fs.Stat(files, name); err == nil {
			p.Unused = append(p.Unused, name)
		}
	}
	if err != nil {
		p.Problem = err.Error()
	}
	return p
}

func (p *Plugin) addHooks(table hookTable) (faults error) {
	for _, event := range slices.Sorted(maps.Keys(table)) {
		if !slices.ContainsFunc(config.Events, func(known string) bool { return strings.EqualFold(known, event) }) {
			p.Unused = append(p.Unused, event+" hooks")
			continue
		}
		for _, group := range table[event] {
			for _, entry := range group.Hooks {
				entry.Event, entry.Matcher = event, strings.ReplaceAll(group.Matcher, "mcp__plugin_"+p.Name+"_", "mcp__") // as Claude Code names its servers
				h, err := p.hook(&entry)
				if err != nil {
					h, faults = p.faulty(entry.Hook, err), errors.Join(faults, err)
				}
				p.Hooks = append(p.Hooks, h)
			}
		}
	}
	return faults
}

func (p *Plugin) hook(entry *hookEntry) (h hooks.Hook, err error) {
	if entry.Timeout > 3600 { // given in milliseconds
		entry.Timeout /= 1000
	}
	if err := entry.Check(); err != nil {
		return h, err
	}
	if h = hooks.New(entry.Hook, p.Dir); entry.If != "" {
		err = h.If(entry.If)
	}
	return h, err
}

func (p *Plugin) faulty(h config.Hook, err error) hooks.Hook {
	return hooks.Faulty(h, fmt.Errorf("%w; mend the plugin, or /plugins remove %s", err, p.Name))
}

// parts hands over the tables of one kind: that of the usual file, and what the manifest holds or names.
// Each may stand alone, or under a key.
func parts[T any](files fs.FS, usual string, named json.RawMessage, key string, use func(T)) (err error) {
	var tables []json.RawMessage
	var one string
	var several []string
	if json.Unmarshal(named, &one) == nil {
		several = []string{one}
	} else if named != nil && json.Unmarshal(named, &several) != nil {
		tables = append(tables, named)
	}
	names := map[string]bool{usual: true}
	for _, name := range several {
		names[path.Clean(strings.TrimPrefix(name, "${CLAUDE_PLUGIN_ROOT}/"))] = true
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		var table json.RawMessage
		if err = errors.Join(err, decode(files, name, &table)); table != nil {
			tables = append(tables, table)
		}
	}
	for _, table := range tables {
		var outer map[string]json.RawMessage
		if json.Unmarshal(table, &outer) == nil && outer[key] != nil {
			table = outer[key]
		}
		var value T
		if failure := json.Unmarshal(table, &value); failure != nil {
			return fmt.Errorf("its %s are not in Claude Code's form (%w)", key, failure)
		}
		use(value)
	}
	return err
}

func decode(files fs.FS, name string, into any) error {
	file, err := files.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	text, _, err := textfile.Read(file, maxFileBytes)
	if err = cmp.Or(err, json.Unmarshal([]byte(text), into)); err != nil {
		return fmt.Errorf("%s is not JSON of up to 1 MiB (%w)", name, err)
	}
	return nil
}

// contents says all that a plugin would run.
func (p Plugin) contents() string {
	lines := []string{message.Code(cmp.Or(p.Description, p.Name))}
	var names []string
	for _, s := range skills.OfPlugin(p.Dir) {
		names = append(names, "/"+s.Name)
	}
	if names != nil {
		lines = append(lines, "skills: "+strings.Join(names, " "))
	}
	for _, h := range p.Hooks {
		lines = append(lines, h.Event+" hook: "+message.Code(strings.Join(strings.Fields(fmt.Sprintln(h.Type, h.Command, h.URL, h.Server, h.Tool, h.Prompt)), " ")))
	}
	for _, name := range slices.Sorted(maps.Keys(p.Servers)) {
		s := p.Servers[name]
		lines = append(lines, "MCP server "+message.Code(name+": "+s.Command+s.URL+" "+strings.Join(s.Args, " ")))
		if names := s.variables(); names != nil {
			lines = append(lines, "it gets these from your .env: "+message.Code(strings.Join(names, ", ")))
		}
	}
	if p.Unused != nil {
		lines = append(lines, "not used by Chela: "+message.Code(strings.Join(p.Unused, ", ")))
	}
	return strings.Join(lines, "\n  - ")
}
