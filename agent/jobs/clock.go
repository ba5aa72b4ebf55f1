package jobs

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/chela-assistant/chela/inbox"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/memory/journal"
)

const (
	lookEvery   = 20 * time.Second // timers stand still in a suspend, and the wall clock does not
	onTime      = time.Minute
	perCommit   = 200
	maxCounted  = 100_000 // missed occurrences
	doneKeptFor = 7 * 24 * time.Hour
	stamp       = "Mon 2 Jan 15:04 MST"
)

// agenda holds all that waits for a time, by that time.
var agenda = store.Table[entry]("agenda")

// entry is a job's next time, the day on which a finished one is forgotten, a result that quiet hours hold, or a message for later.
type entry struct {
	At     time.Time        `json:"at"`
	ID     uint64           `json:"id"`
	Person string           `json:"person"`
	Send   *message.Message `json:"send,omitempty"`
	Held   *result          `json:"held,omitempty"`
}

func slot(at time.Time, id uint64) []byte { return store.Key("", uint64(at.UnixNano()), id) }

func (d *Desk) put(tx *store.Tx, e entry) error {
	tx.OnCommit(func() {
		if changed := d.changed.Load(); changed != nil && len(*changed) == 0 { // commits end one at a time
			*changed <- struct{}{}
		}
	})
	return agenda.Put(tx, slot(e.At, e.ID), e)
}

// Later has a message of Chela's own enter the inbox at some time.
func (d *Desk) Later(tx *store.Tx, at time.Time, m message.Message) error {
	return d.putOwn(tx, entry{At: at, Person: m.Person, Send: &m})
}

// putOwn gives an entry a number that no job has.
func (d *Desk) putOwn(tx *store.Tx, e entry) error {
	id, err := agenda.NextID(tx)
	e.ID = id | 1<<62
	return errors.Join(err, d.put(tx, e))
}

// Keep deals with each time as it comes, until ctx ends. It reads only the agenda's first entry.
func (d *Desk) Keep(ctx context.Context) {
	changed := make(chan struct{}, 1)
	d.changed.Store(&changed)
	for ctx.Err() == nil {
		first, err := store.Read(d.DB, func(tx *store.Tx) (entry, error) { return agenda.Get(tx, nil) })
		pause := min(time.Until(first.At), lookEvery)
		if first.ID == 0 {
			pause = lookEvery
		} else if pause <= 0 {
			err = d.DB.Persist(ctx, d.tick)
		}
		if err != nil && ctx.Err() == nil {
			slog.Error("due jobs are held up", "error", err)
			pause = lookEvery
		}
		select {
		case <-ctx.Done():
		case <-changed:
		case <-time.After(pause):
		}
	}
}

func (d *Desk) tick(tx *store.Tx) error {
	now := time.Now()
	for range perCommit {
		e, err := agenda.Get(tx, nil)
		if err != nil || e.ID == 0 || e.At.After(now) {
			return err
		} else if err := agenda.Delete(tx, slot(e.At, e.ID)); err != nil {
			return err
		}
		j, err := all.Get(tx, store.Key(e.Person, e.ID))
		person, failure := d.People.ByName(tx, e.Person)
		switch err = errors.Join(err, failure); {
		case err != nil:
		case !person.Known() && j.State == Active: // so that it waits, should they come back
			j.State = Paused
			err = d.plan(tx, &j, time.Time{})
		case !person.Known():
		case e.Held != nil:
			err = d.deliver(tx, *e.Held)
		case e.Send != nil:
			e.Send.Time = now
			err = d.Inbox.Enqueue(tx, *e.Send)
		case j.State == Done:
			err = all.Delete(tx, j.key())
		case j.State == Active:
			err = d.fire(tx, j, now)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// fire deals with all of a job's occurrences up to now. At most the last of them runs.
func (d *Desk) fire(tx *store.Tx, j Job, now time.Time) (err error) {
	first := j.Schedule.Next(j.Next.Add(-time.Nanosecond)) // for its zone
	due, missed := first, 0
	for next := j.Schedule.Next(due); !next.IsZero() && !next.After(now) && missed < maxCounted; next = j.Schedule.Next(next) {
		due, missed = next, missed+1
	}
	late := ""
	if now.Sub(due) > onTime || missed > 0 {
		late = "Late: it was due " + first.Format(stamp) + ", when Chela was not running."
	}
	switch {
	case j.Watch != "":
		err = d.start(tx, &j, "")
		missed = 0
	case inbox.Count(tx, j.Lane()) > 0:
		missed++
		j.note(Run{At: due, Outcome: "skipped", Text: "The run before was still going."})
	case j.SkipMissed && now.Sub(due) > onTime:
		missed++
		if j.note(Run{At: due, Outcome: "missed", Text: late}); j.Once() {
			err = d.tell(tx, j, message.Failure(j.Title()+" was missed, and is skipped. "+late))
		}
	default:
		if missed > 0 {
			j.note(Run{At: first, Outcome: "missed", Text: fmt.Sprint(missed, " times, which one late run makes up for.")})
		}
		j.Started++
		err = d.start(tx, &j, late)
	}
	next := j.Schedule.Next(now)
	if j.Missed += missed; j.State == Paused {
		next = time.Time{}
	} else if next.IsZero() {
		j.State, err = Done, errors.Join(err, d.put(tx, entry{At: now.Add(doneKeptFor), ID: j.ID, Person: j.Origin.Person}))
	}
	return errors.Join(err, d.plan(tx, &j, next))
}

// start queues a run, in a session of its own. A reminder is simply sent.
func (d *Desk) start(tx *store.Tx, j *Job, late string) error {
	if j.Remind {
		j.note(Run{At: time.Now(), Outcome: "done"})
		return d.tell(tx, *j, message.Answer{Text: paragraphs("⏰ "+j.Text, late)})
	}
	m, news := j.Origin, ""
	if j.Watch != "" {
		names, err := d.arrivals(tx, j)
		if err != nil {
			j.State = Paused
			return d.tell(tx, *j, message.Failure(fmt.Sprintf("%s is paused, since its folder cannot be read: %v.", j.Title(), err)))
		} else if names == nil {
			return nil
		}
		j.Started++
		news = "These files have arrived. Deal with them as the above and the person's rules say, delete nothing, and report in a line each:\n" + message.Verbatim(strings.Join(names, "\n"))
	}
	m.Key, m.Errand, m.Time, m.Late, m.Text = "", j.Lane(), time.Now(), late, paragraphs("[Your job is due]", j.Text, news, late)
	return errors.Join(journal.Begin(tx, j.Lane(), journal.Notes{Folder: j.Folder}), d.Inbox.Enqueue(tx, m))
}
