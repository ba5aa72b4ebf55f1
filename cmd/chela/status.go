package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/chela-assistant/chela/agent"
	"github.com/chela-assistant/chela/inbox"
	"github.com/chela-assistant/chela/internal/backup"
	"github.com/chela-assistant/chela/internal/command"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/model"
	"github.com/chela-assistant/chela/internal/people"
	"github.com/chela-assistant/chela/internal/redact"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/queue"
	"github.com/chela-assistant/chela/router"
)

const processSpace = "/proc/self/ns/pid"

// status is the one command that looks at every part.
type status struct {
	*process
	assistant *agent.Agent
	lanes     *queue.Queue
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
	Started       time.Time   `json:"started"`
	Model         string      `json:"model"`
	ModelProblem  string      `json:"model_problem,omitempty"`
	ConfigProblem string      `json:"config_problem,omitempty"`
	DiskProblem   string      `json:"disk_problem,omitempty"`
	RoomProblem   string      `json:"room_problem,omitempty"`
	Version       string      `json:"version"`
	PID           int         `json:"pid"`
	Space         string      `json:"pid_namespace,omitempty"`
	Waiting       int         `json:"waiting"`
	Today         model.Usage `json:"today"`
	DatabaseBytes int64       `json:"database_bytes"`
	Runs          int         `json:"runs"`
	Undelivered   int         `json:"undelivered"`
	HoldUp        string      `json:"hold_up,omitempty"`
	AsideAll      int         `json:"aside_all"`
	Sandboxes     int         `json:"sandboxes"`
	Sandbox       health      `json:"sandbox"`
	Gateways      []health    `json:"gateways"`
}

type health struct {
	Name    string `json:"name"`
	State   string `json:"state"`
	Problem string `json:"problem,omitempty"`
}

func (s *status) command(tx *store.Tx, call command.Call) (message.Answer, error) {
	name := call.Person.Name
	runs, _ := s.lanes.Running(name)
	aside, _ := router.CountAside(tx, name)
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
		if r.installation, err = s.installation(tx); err != nil {
			return message.Answer{}, err
		}
	}
	return command.Answer(r.String(), r)
}

func (s *status) installation(tx *store.Tx) (*installation, error) {
	a := s.assistant
	backend, live, problem := a.Sandboxes.Status()
	i := &installation{
		Started: s.started, Model: a.Config.Model.Name, Version: version(), PID: os.Getpid(), Waiting: inbox.CountAll(tx), DatabaseBytes: tx.Size(),
		Sandboxes: live, Sandbox: newHealth("sandbox", backend, problem), Gateways: []health{},
		ModelProblem: words(a.Model.Problem(a.Config.Model.Name)), ConfigProblem: redact.String(words(s.edits.trouble()), a.Keys...), DiskProblem: words(s.db.Problem()),
	}
	_, full := backup.Free(string(s.home))
	i.RoomProblem = words(full)
	i.Space, _ = os.Readlink(processSpace) // macOS has none
	_, i.Runs = s.lanes.Running("")
	_, i.AsideAll = router.CountAside(tx, "")
	for _, name := range s.gateways.names() {
		state, problem := s.gateways[name].Health()
		i.Gateways = append(i.Gateways, newHealth(name, state, problem))
	}
	var outbox, books error
	i.Undelivered, i.HoldUp, outbox = router.Undelivered(tx)
	i.Today, books = a.Books.Everyone(tx)
	return i, errors.Join(outbox, books)
}

func words(problem error) string {
	if problem == nil {
		return ""
	}
	return problem.Error()
}

func newHealth(name, state string, problem error) health { return health{name, state, words(problem)} }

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
	for _, problem := range []string{r.ConfigProblem, r.DiskProblem, r.RoomProblem} {
		if problem != "" {
			lines = append(lines, problem)
		}
	}
	if r.HoldUp != "" {
		lines = append(lines, "a reply is held up: "+r.HoldUp)
	}
	return strings.Join(append(lines,
		fmt.Sprintf("runs: %d, sandboxes: %d, replies to send: %d, set aside: %d", r.Runs, r.Sandboxes, r.Undelivered, r.AsideAll),
		"Chela "+r.Version+", up for "+time.Since(r.Started).Round(time.Second).String()), "\n")
}
