// Package jobs is scheduled work. A due time moves on in the transaction that queues its run or
// records why there is none, so each occurrence is dealt with exactly once.
package jobs

import (
	"errors"
	"fmt"
	"io/fs"
	"sync/atomic"
	"time"

	"github.com/chela-assistant/chela/inbox"
	"github.com/chela-assistant/chela/internal/command"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/model"
	"github.com/chela-assistant/chela/internal/people"
	"github.com/chela-assistant/chela/internal/schedule"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/router"
)

// Kind starts the name of a job's lane.
const Kind = "job"

const keptRuns = 10

var all = store.Table[Job]("jobs") // by person and number

// State is whether a job comes due.
type State string

// The states.
const (
	Active State = "active"
	Paused State = "paused"
	Done   State = "done" // its one time has come
)

// Job is a job's record.
type Job struct {
	ID    uint64    `json:"id"`
	State State     `json:"state"`
	Next  time.Time `json:"next,omitzero"`
	schedule.Schedule

	Text       string            `json:"text"`
	Remind     bool              `json:"remind,omitempty"`
	Heartbeat  bool              `json:"heartbeat,omitempty"`
	Routine    string            `json:"routine,omitempty"`
	Values     map[string]string `json:"values,omitempty"` // of the routine's parameters
	Gate       string            `json:"gate,omitempty"`
	Watch      string            `json:"watch,omitempty"` // a folder in the sandbox
	To         string            `json:"to,omitempty"`    // a gateway, or "last"
	Urgent     bool              `json:"urgent,omitempty"`
	SkipMissed bool              `json:"skip_missed,omitempty"`

	Started int   `json:"started"` // occurrences that ran
	Missed  int   `json:"missed"`  // and that did not
	Runs    []Run `json:"runs"`    // the latest

	Origin   message.Message  `json:"origin"`           // who made it, and where
	Folder   string           `json:"folder,omitempty"` // the sandbox's
	Asked    bool             `json:"asked,omitempty"`  // it is one run, for which Origin waits
	Guest    *message.Message `json:"guest,omitempty"`  // who waits for it in Origin's place
	Marks    []string         `json:"marks,omitempty"`  // what was shared with them then
	Failures int              `json:"failures,omitempty"`
	Gated    string           `json:"gated,omitempty"`  // a digest of what the gate last said
	Gating   string           `json:"gating,omitempty"` // and of what it said to the run that is under way
	Path     string           `json:"path,omitempty"`   // a digest of the last run's steps
	Seen     []uint32         `json:"seen,omitempty"`   // the watched folder's files, as sorted checksums
	SamePath int              `json:"same_path,omitempty"`
}

// Run is what became of an occurrence.
type Run struct {
	At      time.Time   `json:"at"`
	Outcome string      `json:"outcome"` // done, silent, waiting, failed, missed or skipped
	Text    string      `json:"text,omitempty"`
	Usage   model.Usage `json:"usage,omitzero"`
}

// Lane returns the job's own.
func (j Job) Lane() message.Lane { return message.Errand(Kind, j.ID) }

// Title names the job to a person.
func (j Job) Title() string {
	if j.Asked {
		return "Routine " + message.Code(j.Routine)
	}
	return fmt.Sprintf("Job %d (%s)", j.ID, message.Code(message.Clip(j.Text, 60)))
}

// Location returns the job's time zone.
func (j Job) Location() *time.Location {
	zone, err := schedule.Zone(j.Zone)
	if err != nil {
		return time.Local
	}
	return zone
}

func (j Job) key() []byte { return store.Key(j.Origin.Person, j.ID) }

func (j *Job) note(run Run) {
	run.Text = message.Clip(run.Text, 1000)
	j.Runs = append(j.Runs[max(len(j.Runs)+1-keptRuns, 0):], run)
}

// Desk keeps the jobs.
type Desk struct {
	DB      *store.DB
	People  *people.Directory
	Inbox   *inbox.Inbox
	Router  *router.Router
	Passing string // the gateway whose chats do not last
	Zone    *time.Location
	// FolderOf returns where work that a command sets should be.
	FolderOf func(*store.Tx, command.Call) string
	// List returns what is in a folder of a message's sandbox.
	List func(m message.Message, folder string) ([]fs.FileInfo, error)
	// HasRoutine says why a person has no such routine, or it takes no such values.
	HasRoutine func(tx *store.Tx, person, name string, values map[string]string) error

	changed atomic.Pointer[chan struct{}] // wakes the clock
}

// Of returns the job that a message's work is part of, or the zero Job.
func Of(tx *store.Tx, m message.Message) (Job, error) {
	if kind, id := m.Errand.Root().Errand(); kind == Kind {
		return all.Get(tx, store.Key(m.Person, id))
	}
	return Job{}, nil
}

// Find returns one of a person's jobs.
func Find(tx *store.Tx, person string, id uint64) (Job, error) {
	j, err := all.Get(tx, store.Key(person, id))
	if j.ID == 0 && err == nil {
		err = message.Unfit("give the number of one of your jobs; /cron list shows them")
	}
	return j, err
}

// Save stores a job whose next time has not changed.
func Save(tx *store.Tx, j Job) error { return all.Put(tx, j.key(), j) }

// plan stores a job with another next time, or none.
func (d *Desk) plan(tx *store.Tx, j *Job, next time.Time) (err error) {
	if !j.Next.IsZero() {
		err = agenda.Delete(tx, slot(j.Next, j.ID))
	}
	if j.Next = next; !next.IsZero() {
		err = errors.Join(err, d.put(tx, entry{At: next, ID: j.ID, Person: j.Origin.Person}))
	}
	return errors.Join(err, Save(tx, *j))
}
