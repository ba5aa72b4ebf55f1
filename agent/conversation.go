package agent

import (
	"cmp"
	"strings"

	"github.com/chela-assistant/chela/agent/guests"
	"github.com/chela-assistant/chela/agent/skills"
	"github.com/chela-assistant/chela/agent/tools"
	"github.com/chela-assistant/chela/inbox"
	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/people"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/memory/journal"
	"github.com/chela-assistant/chela/workspace"
)

const (
	// A token is about three bytes of Chinese or four of English. Digits and hashes take up to
	// maxDensity times as many, which the server's counts reveal.
	bytesPerToken = 3
	maxDensity    = 2.5
	leastBudget   = 1000
)

// choices holds the model that /model chose for a lane.
var choices = store.Table[string]("models")

// conversation is a lane's session, with all that shapes a request in it.
type conversation struct {
	*Agent
	person    people.Person
	group     *message.Group
	lane      message.Lane
	session   *journal.Session
	tools     *tools.Set
	workspace workspace.Dir
	place     string // the workspace's name
	view      guests.View
	unlisted  []skills.Skill // all skills, if the prompt has no room to describe them
	sandbox   string
	title     string // of an errand, for a person
	duty      string // of an errand, for its prompt
	light     bool
	chosen    bool // by /model
	modelName string
	window    int // tokens
}

func (a *Agent) conversationOf(tx *store.Tx, person people.Person, m message.Message) (c *conversation, err error) {
	c = &conversation{Agent: a, person: person, group: m.Group, lane: inbox.Beside(m.Lane), tools: a.Tools.For(tools.Direct), sandbox: m.Sandbox()}
	c.workspace, c.place = a.workspaceOf(m), m.Workspace()
	switch err = c.look(tx, m); {
	case err != nil:
		return nil, err
	case c.guest():
		c.tools = a.Tools.ForGuest(c.view.Tools, c.view.Routines != nil)
	case m.Errand != "":
		c.tools = a.Tools.For(tools.Everyone)
	case m.Group != nil:
		c.tools = a.Tools.For(tools.Chat)
	case person.Role == people.Owner:
		c.tools = a.Tools.For(tools.Owner)
	}
	if c.session, err = journal.Open(tx, c.lane); err != nil {
		return nil, err
	}
	return c, c.chooseModel(tx)
}

func (c *conversation) chooseModel(tx *store.Tx) error {
	lane := c.lane.Root()
	if c.group == nil { // errands follow their person's choice
		lane = inbox.LaneOf(c.person.Name)
	}
	chosen, err := choices.Get(tx, store.Key(string(lane)))
	if c.modelName, c.chosen = cmp.Or(chosen, c.Config.Model.Name), chosen != ""; c.light {
		c.modelName = cmp.Or(c.Config.Model.Light, c.modelName)
	}
	settings, _ := c.Config.ModelNamed(c.modelName)
	c.window = settings.ContextWindow
	return err
}

func (c *conversation) readOnly() bool {
	return c.Config.Permissions.Mode == config.ReadOnly || strings.HasSuffix(c.sandbox, message.ReadOnly)
}

// budget is the bytes that history may take. A quarter of the window is left for the answer.
func (c *conversation) budget() int {
	room := float64(c.window*bytesPerToken*3/4) / max(c.session.Notes.Density, 1)
	return max(int(room)-len(c.system())-len(c.tools.Definitions), leastBudget)
}
