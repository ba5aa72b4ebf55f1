package main

import (
	"context"
	"errors"
	"net"
	"os"
	"slices"
	"time"

	"github.com/chela-assistant/chela/agent"
	"github.com/chela-assistant/chela/agent/approvals"
	"github.com/chela-assistant/chela/agent/goals"
	"github.com/chela-assistant/chela/agent/guests"
	"github.com/chela-assistant/chela/agent/hooks"
	"github.com/chela-assistant/chela/agent/jobs"
	"github.com/chela-assistant/chela/agent/mcp"
	"github.com/chela-assistant/chela/agent/plugins"
	"github.com/chela-assistant/chela/agent/policy"
	"github.com/chela-assistant/chela/agent/routines"
	"github.com/chela-assistant/chela/agent/skills"
	"github.com/chela-assistant/chela/agent/spending"
	"github.com/chela-assistant/chela/agent/teams"
	"github.com/chela-assistant/chela/agent/tools"
	"github.com/chela-assistant/chela/container"
	"github.com/chela-assistant/chela/container/builtin"
	"github.com/chela-assistant/chela/container/containerd"
	"github.com/chela-assistant/chela/container/gateway"
	"github.com/chela-assistant/chela/internal/audit"
	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/model"
	"github.com/chela-assistant/chela/internal/people"
	"github.com/chela-assistant/chela/internal/redact"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/memory/catalog"
	"github.com/chela-assistant/chela/memory/index"
	"github.com/chela-assistant/chela/memory/notes"
	"github.com/chela-assistant/chela/memory/pages"
	"github.com/chela-assistant/chela/memory/profile"
	"github.com/chela-assistant/chela/memory/rules"
	"github.com/chela-assistant/chela/workspace/checkpoints"
)

// newAgent is the part of the wiring that a run works with. The caller closes its sandboxes.
func newAgent(ctx context.Context, home config.Home, settings config.Config, desk *approvals.Desk, directory *people.Directory) (a *agent.Agent, err error) {
	pursuits, crews := &goals.Desk{DB: desk.DB, Inbox: desk.Inbox, Router: desk.Router, Life: ctx}, &teams.Desk{DB: desk.DB, Inbox: desk.Inbox}
	hosts := &guests.Desk{Desk: desk, People: directory, Limits: settings.Limits, Grantable: []string{"shell", "read_file", "write_file", "edit_file", "send_file", "grep", "glob", "web_fetch", "web_search"}}
	shelf := pages.Shelf{DB: desk.DB, Dir: home.People()}
	clock := &jobs.Desk{DB: desk.DB, Inbox: desk.Inbox, Router: desk.Router, Zone: settings.Location, People: directory, Passing: desk.Passing}
	installed := &plugins.Shelf{Dir: home.Plugins()}
	library := &skills.Library{DB: desk.DB, Home: home, Plugins: installed.Dirs, Inside: func(host string) string { return a.Sandboxes.Library(host) }}
	a = &agent.Agent{
		DB: desk.DB, Home: home, Config: settings, Life: ctx, Keys: redact.Forms(settings.Keys()...),
		Model: model.New(settings), Downloaders: map[string]agent.Downloader{},
		Rules:  rules.Rules{Shelf: shelf, MaxBytes: agent.Share(settings.Model.ContextWindow, agent.RulesShare)},
		Books:  spending.Books{Limits: settings.Limits, Location: settings.Location},
		Skills: library, Plugins: installed, Goals: pursuits, Teams: crews, Guests: hosts, Jobs: clock, Routines: routines.Book{Shelf: shelf, Jobs: clock},
		Approvals: desk, Gateway: newNetwork(desk.DB, settings, directory.Owner()), Checkpoints: &checkpoints.Store{Dir: home.Checkpoints()},
	}
	pursuits.Plan = a.PlanOf
	clock.FolderOf, clock.HasRoutine, clock.List = a.FolderOf, a.Routines.Has, a.List
	for _, h := range settings.Hooks {
		a.Hooks = append(a.Hooks, hooks.New(h, ""))
	}
	desk.Inbox.HasSkill = func(workspace, name string) bool { _, found := library.Find(workspace, name); return found }
	scrub := func(text string) string { return redact.String(text, a.Keys...) }
	a.Index = newIndex(desk.DB, settings.Embeddings)
	a.Profiles = profile.Book{Shelf: shelf, Index: a.Index, Zone: settings.Location}
	a.Notes = notes.Notes{Shelf: shelf, Index: a.Index, Zone: settings.Location, Scrub: scrub}
	a.Catalog = catalog.Catalog{DB: desk.DB, Index: a.Index, Scrub: scrub}
	hosts.Scrub = scrub
	hosts.Profiles, hosts.Routines, hosts.Folder, desk.Router.Cleared = a.Profiles, a.Routines, a.OwnersFolder, hosts.Cleared
	if err := equip(a); err != nil {
		return nil, err
	}
	a.Sandboxes, err = newSandboxes(home, settings, container.Options{Gateway: a.Gateway, Ended: a.SandboxEnded, Guest: func(name string) bool {
		person, err := store.Read(desk.DB, func(tx *store.Tx) (people.Person, error) { return directory.ByName(tx, name) })
		return err != nil || person.Role == people.Collaborator
	}})
	a.MCP = &mcp.Servers{Life: ctx, Home: home, Configured: settings.MCP, Sandboxes: a.Sandboxes, Network: a.Gateway.Options, Idle: time.Duration(settings.Sandbox.IdleSeconds) * time.Second}
	a.MCP.More = func() map[string]config.MCPServer { return installed.Servers(settings, library.Inside) }
	return a, err
}

// equip gives an agent its tools, and the rules about them.
func equip(a *agent.Agent) (err error) {
	a.Tools = tools.NewSet(slices.Concat(tools.Builtin(), tools.Web(a.Config.Search.Provider != ""), tools.Conversation(), tools.Code(), tools.Connected(),
		[]tools.Tool{a.Skills.Tool()}, a.Goals.Tools(), a.Teams.Tools(), a.Jobs.Tools(), a.Guests.Tools())...)
	names := slices.DeleteFunc(append(a.Tools.Names(), "web_search"), func(name string) bool { return name == "call_tool" }) // a rule sees through it
	a.Policy, err = policy.Compile(a.Config.Permissions, names)
	return err
}

// loadVetted reads the settings, and refuses also those that only the wiring would.
func loadVetted(home config.Home) (config.Config, error) {
	settings, err := config.Load(home)
	if err != nil {
		return settings, err
	}
	idle := &agent.Agent{Config: settings, Goals: &goals.Desk{}, Teams: &teams.Desk{}, Jobs: &jobs.Desk{}, Guests: &guests.Desk{Desk: &approvals.Desk{}}}
	return settings, errors.Join(equip(idle), container.CheckMounts(home, settings.Mounts))
}

func newIndex(db *store.DB, settings config.Embeddings) *index.Index {
	x := &index.Index{DB: db, Model: settings.Name}
	if settings.Name != "" {
		x.Embed = func(ctx context.Context, texts []string) ([][]float32, error) {
			return model.Embed(ctx, settings, texts)
		}
	}
	return x
}

func newNetwork(db *store.DB, settings config.Config, owner people.Person) *gateway.Gateway {
	if settings.Permissions.Mode == config.ReadOnly {
		settings.Secrets = nil
	}
	return gateway.New(gateway.Options{
		Allow: settings.Network.Allow, Secrets: settings.Secrets, Owner: owner.Name, Open: settings.Permissions.Mode == config.Full,
		Lookup: net.DefaultResolver.LookupNetIP, Dial: new(net.Dialer).DialContext,
		Granted: func(workspace, grant string) bool {
			granted, _ := store.Read(db, func(tx *store.Tx) (bool, error) { return approvals.Granted(tx, workspace, grant), nil })
			return granted
		},
		Record: func(entry audit.Entry) error {
			return db.Update(func(tx *store.Tx) error { return audit.Add(tx, entry) })
		},
	})
}

// newSandboxes completes options from the settings.
func newSandboxes(home config.Home, settings config.Config, options container.Options) (*container.Pool, error) {
	binary, err := os.Executable()
	if err != nil {
		return nil, err
	}
	s := settings.Sandbox
	options.Home, options.Binary, options.Folders, options.Owner = home, binary, settings.Mounts, options.Gateway.Owner
	options.ReadOnly, options.Idle = settings.Permissions.Mode == config.ReadOnly, time.Duration(s.IdleSeconds)*time.Second
	options.Limits = container.Limits{MemoryMB: s.MemoryMB, Pids: s.Pids, CPUs: s.CPUs}
	if s.Backend != config.Builtin {
		options.Backends = append(options.Backends, &containerd.Backend{Address: s.Address, Image: s.Image})
	}
	if s.Backend != config.Containerd && s.Image == "" {
		options.Backends = append(options.Backends, builtin.Namespaces, builtin.Landlock)
	}
	if settings.Timezone != "" {
		options.Env = []string{"TZ=" + settings.Timezone}
	}
	return container.NewPool(options)
}
