package jobs

import (
	"errors"
	"fmt"
	"time"

	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/router"
)

// Exists reports whether there is a job with a key of its person and number.
func Exists(tx *store.Tx, key []byte) bool { return store.Bucket(all).Has(tx, key) }

// Hold pauses the jobs that are overdue. Results whose quiet hours are over go to the outbox, to be held there.
func (d *Desk) Hold(tx *store.Tx) error {
	entries, err := agenda.List(tx, nil)
	for _, e := range entries {
		j, failure := all.Get(tx, store.Key(e.Person, e.ID))
		switch err = errors.Join(err, failure); {
		case e.At.After(time.Now()):
			return err
		case e.Held != nil:
			err = errors.Join(err, agenda.Delete(tx, slot(e.At, e.ID)), d.deliver(tx, *e.Held))
		case j.State == Active:
			release := message.Message{Person: e.Person, Text: fmt.Sprint("/cron resume ", j.ID)}
			if j.State = Paused; j.Schedule.Next(time.Now()).IsZero() {
				release.Text = fmt.Sprint("/cron run ", j.ID)
			}
			text := fmt.Sprintf("%s was due %s, and is paused.", j.Title(), e.At.In(j.Location()).Format(stamp))
			err = errors.Join(err, d.plan(tx, &j, time.Time{}), router.Hold(tx, "job", text, release))
		}
	}
	return err
}
