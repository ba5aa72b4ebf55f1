// Package moving brings a person in from OpenClaw, and writes their profile for another agent. What the
// target has stays, and the source is never changed.
package moving

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/chela-assistant/chela/agent/jobs"
	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/openclaw"
	"github.com/chela-assistant/chela/internal/people"
)

// Desks carry out the owner's commands. Do puts the answer's data into result, unless that is nil.
type Desks interface {
	Do(result any, name, args string) error
	Close() error
}

// Move is the plan of an import. It has steps only for what the home lacks, which makes it safe to repeat.
type Move struct {
	from  *openclaw.Home
	home  config.Home
	open  func(config.Config) (Desks, error)
	draft *draft
	steps []step
	had   int // things that are here already
}

type step struct {
	what string
	do   func(Desks) error // none if the draft has it
}

// Plan changes nothing.
func Plan(from *openclaw.Home, home config.Home, open func(config.Config) (Desks, error)) (*Move, error) {
	m := &Move{from: from, home: home, open: open}
	if strings.HasPrefix(string(home)+"/", from.Dir+"/") {
		return nil, fmt.Errorf("Chela's home is in %s, which must not change: set another CHELA_HOME", from.Dir) //nolint:staticcheck // a name
	} else if err := m.planSettings(); err != nil {
		return nil, err
	}
	have, err := m.holdings()
	if err != nil {
		return nil, err
	}
	m.planPeople(have.people)
	m.planFiles()
	m.planMemory()
	m.planJobs(have.jobs)
	return m, nil
}

func (m *Move) add(what string, do func(Desks) error) { m.steps = append(m.steps, step{what, do}) }

// Preview returns what would come and what cannot, and how many things are here already.
func (m *Move) Preview() (coming, left []string, had int) {
	for _, s := range m.steps {
		coming = append(coming, s.what)
	}
	return coming, m.from.Left, m.had
}

// Outcome is how a move went.
type Outcome struct {
	Failed       []string // steps
	Left         []string // parts of those that worked
	Reconfigured bool
}

// CarryOut goes on past a step that fails, since none needs another.
func (m *Move) CarryOut() (o Outcome, err error) {
	if err := m.draft.save(m.home); err != nil {
		return o, err
	}
	d, err := m.open(m.draft.settings)
	if err != nil {
		return o, err
	}
	defer d.Close()
	told := len(m.from.Left)
	for _, s := range m.steps {
		if s.do == nil {
			continue
		} else if err := s.do(d); err != nil {
			o.Failed = append(o.Failed, s.what+": "+err.Error())
		}
	}
	o.Left, o.Reconfigured = m.from.Left[told:], m.draft.changed
	return o, nil
}

type holdings struct {
	jobs   []jobs.Job
	people []people.Person
}

// holdings reads what the plan must not add again. A preview makes no database.
func (m *Move) holdings() (have holdings, err error) {
	if _, err := os.Stat(m.home.Database()); errors.Is(err, fs.ErrNotExist) {
		return holdings{people: m.draft.settings.People}, nil
	}
	d, err := m.open(m.draft.settings)
	if err != nil {
		return have, err
	}
	err = errors.Join(d.Do(&have.jobs, "cron", "list"), d.Do(&have.people, "people", "list"), d.Close())
	have.people = append(have.people, m.draft.settings.People...) // a daemon knows them only after a restart
	return have, err
}
