package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/chela-assistant/chela/container"
	"github.com/chela-assistant/chela/inbox"
	"github.com/chela-assistant/chela/internal/command"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/model"
	"github.com/chela-assistant/chela/internal/people"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/queue"
	"github.com/chela-assistant/chela/router"
)

// status is the one command that looks at every part.
type status struct {
	started   time.Time
	model     string
	models    *model.Client
	lanes     *queue.Queue
	sandboxes *container.Pool
	gateways  gateways
}

type report struct {
	Working    bool `json:"working"`
	Unanswered int  `json:"unanswered"`
	Aside      int  `json:"aside"`
	*installation
}

// installation is the part of the report that only the owner sees.
type installation struct {
	Started      time.Time `json:"started"`
	Model        string    `json:"model"`
	ModelProblem string    `json:"model_problem,omitempty"`
	Runs         int       `json:"runs"`
	Undelivered  int       `json:"undelivered"`
	HoldUp       string    `json:"hold_up,omitempty"`
	AsideAll     int       `json:"aside_all"`
	Sandboxes    int       `json:"sandboxes"`
	Sandbox      health    `json:"sandbox"`
	Gateways     []health  `json:"gateways"`
}

type health struct {
	Name    string `json:"name"`
	State   string `json:"state"`
	Problem string `json:"problem,omitempty"`
}

func (s *status) command(tx *store.Tx, call command.Call) (message.Answer, error) {
	name := call.Person.Name
	runs, allRuns := s.lanes.Running(name)
	aside, allAside := router.CountAside(tx, name)
	r := report{Working: runs > 0, Aside: aside}
	waiting, err := inbox.All(tx)
	if err != nil {
		return message.Answer{}, err
	}
	for _, m := range waiting {
		if m.Person == name && m.ForModel() && m.Errand == "" {
			r.Unanswered++
		}
	}
	if call.Person.Role == people.Owner {
		undelivered, holdUp, err := router.Undelivered(tx)
		if err != nil {
			return message.Answer{}, err
		}
		backend, live, problem := s.sandboxes.Status()
		r.installation = &installation{
			Started: s.started, Model: s.model, Runs: allRuns, Undelivered: undelivered, HoldUp: holdUp, AsideAll: allAside,
			Sandboxes: live, Sandbox: newHealth("sandbox", backend, problem), Gateways: []health{},
		}
		if problem := s.models.Problem(s.model); problem != nil {
			r.ModelProblem = problem.Error()
		}
		for _, name := range s.gateways.names() {
			state, problem := s.gateways[name].Health()
			r.Gateways = append(r.Gateways, newHealth(name, state, problem))
		}
	}
	return command.Answer(r.String(), r)
}

func newHealth(name, state string, problem error) health {
	if problem == nil {
		return health{Name: name, State: state}
	}
	return health{name, state, problem.Error()}
}

func (r report) String() string {
	lines := []string{"Idle."}
	if r.Working {
		lines[0] = fmt.Sprintf("Working on your messages (%d). /stop ends it.", r.Unanswered)
	} else if r.Unanswered > 0 {
		lines[0] = fmt.Sprintf("Your messages (%d) are waiting for their turn.", r.Unanswered)
	}
	if r.Aside > 0 {
		lines = append(lines, fmt.Sprintf("Set aside for you: %d. /aside shows them.", r.Aside))
	}
	if r.installation == nil {
		return strings.Join(lines, "\n")
	}
	lines = append(lines, strings.TrimSuffix("model: "+r.Model+": "+r.ModelProblem, ": "))
	for _, part := range append(r.Gateways, r.Sandbox) {
		lines = append(lines, strings.TrimSuffix(fmt.Sprintf("%s: %s: %s", part.Name, part.State, part.Problem), ": "))
	}
	if r.HoldUp != "" {
		lines = append(lines, "a reply is held up: "+r.HoldUp)
	}
	return strings.Join(append(lines,
		fmt.Sprintf("runs: %d, sandboxes: %d, replies to send: %d, set aside: %d", r.Runs, r.Sandboxes, r.Undelivered, r.AsideAll),
		"up for "+time.Since(r.Started).Round(time.Second).String()), "\n")
}
