// Package openclaw reads an OpenClaw home and words it as Chela has such things. It changes nothing
// there, runs nothing that the home names, and lists what it cannot bring, with no secret in that list.
package openclaw

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chela-assistant/chela/internal/textfile"
)

const maxFileBytes = 4 << 20

// Home is what an OpenClaw home holds for its default agent.
type Home struct {
	Dir string

	Files      map[string]string // a workspace's SOUL.md, AGENTS.md and HEARTBEAT.md
	Directives []string          // what the person wants done, always
	Facts      []string          // about the person
	Notes      []string          // paths of files and folders
	Skills     []string          // paths of folders, with different names
	Jobs       []Job
	Heartbeat  string // its interval, if it has anything to do

	Timezone       string
	Tables         []Table  // the model's is first
	Owners, Others []string // gateway ids

	Left []string // what cannot be brought, and what to do about it

	config, agent node
	agentID       string
	workspace     string
	variables     map[string]string
	state         rows
}

// Read reads the home in dir or, with none named, where OpenClaw keeps it.
func Read(ctx context.Context, dir string) (*Home, error) {
	user, _ := os.UserHomeDir()
	dir = cmp.Or(dir, os.Getenv("OPENCLAW_STATE_DIR"), existing(user, ".openclaw", ".clawdbot", ".moltbot"), "~/.openclaw")
	h := &Home{Dir: absolute(".", dir), Files: map[string]string{}}
	file := existing(h.Dir, "openclaw.json", "clawdbot.json", "moltbot.json")
	if file == "" && existing(h.Dir, "workspace", "cron/jobs.json", stateFile) == "" {
		return nil, fmt.Errorf("%s is no OpenClaw home: name the folder that holds openclaw.json", h.Dir)
	}
	var err error
	if h.config, err = readConfig(file); err != nil {
		return nil, err
	}
	h.readVariables()
	h.chooseAgent()
	h.state = h.query(ctx, filepath.Join(h.Dir, stateFile))
	h.readWorkspace()
	h.readSkills(user)
	h.readJobs()
	h.readModels(ctx)
	h.readGateways()
	h.readServers()
	h.Timezone = h.agent.text("userTimezone")
	for _, key := range []string{"hooks", "tools", "approvals", "browser", "bindings", "plugins.installs", "skills.entries"} {
		if h.config.get(key) != nil {
			h.Leave("the settings under "+key, "Chela has its own, in docs/configuration.md")
		}
	}
	return h, nil
}

// Leave lists something as not brought.
func (h *Home) Leave(what string, why any) { h.Left = append(h.Left, fmt.Sprint(what, ": ", why)) }

// chooseAgent lays the default agent's settings over those that all agents have.
func (h *Home) chooseAgent() {
	var agents []node
	for _, entry := range h.config.list("agents.list") {
		agents = append(agents, asNode(entry))
	}
	for id, entry := range h.config.each("agents.entries") {
		agents = append(agents, merge(entry, node{"id": id}))
	}
	chosen := slices.IndexFunc(agents, func(a node) bool { return a["default"] == true })
	if chosen < 0 {
		chosen = max(slices.IndexFunc(agents, func(a node) bool { return a["id"] == "main" }), 0)
	}
	h.agent = h.config.at("agents.defaults")
	for i, agent := range agents {
		if i == chosen {
			h.agent = merge(h.agent, agent)
		} else {
			h.Leave("the agent "+agent.text("id"), "only the default agent comes; `chela memory import FOLDER` takes another's notes")
		}
	}
	h.agentID = cmp.Or(h.agent.text("id"), "main")
}

// path finds what the config names. A home that was copied still names the place that it came from.
func (h *Home) path(name string) string {
	for _, root := range []string{"/.openclaw/", "/.clawdbot/", "/.moltbot/"} {
		if _, inner, _ := strings.Cut(name, root); inner != "" && existing(h.Dir, inner) != "" {
			return filepath.Join(h.Dir, inner)
		}
	}
	expanded, _ := h.expand(name) // else it is not found, which is said
	return absolute(h.Dir, cmp.Or(expanded, name))
}

// text returns a file's text, or nothing.
func (h *Home) text(path ...string) string {
	text, err := textfile.Load(filepath.Join(path...), maxFileBytes)
	if err != nil {
		h.Leave(path[len(path)-1], err)
	}
	return strings.TrimSpace(strings.ReplaceAll(text, "\r", "\n"))
}

func absolute(base, name string) string {
	if rest, atHome := strings.CutPrefix(name+"/", "~/"); atHome {
		user, _ := os.UserHomeDir()
		name = filepath.Join(user, rest)
	} else if !filepath.IsAbs(name) {
		name = filepath.Join(base, name)
	}
	name, _ = filepath.Abs(name)
	return name
}

// existing returns the path of the first of some names that a folder has.
func existing(dir string, names ...string) string {
	for _, name := range names {
		if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
			return filepath.Join(dir, name)
		}
	}
	return ""
}
