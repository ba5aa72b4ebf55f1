package jobs

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/text/width"

	"github.com/chela-assistant/chela/internal/command"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/schedule"
	"github.com/chela-assistant/chela/internal/store"
)

var quiets = store.Table[quiet]("quiet") // by person

// quiet hours begin and end as two daily jobs would, and so take daylight saving alike.
type quiet struct {
	From schedule.Schedule `json:"from"`
	To   schedule.Schedule `json:"to"`
	Text string            `json:"hours"`
}

// until returns when they end, if they hold at some time.
func (q quiet) until(now time.Time) time.Time {
	if q.Text == "" || q.From.Next(now).Before(q.To.Next(now)) {
		return time.Time{}
	}
	return q.To.Next(now)
}

func (d *Desk) quiet(tx *store.Tx, person, args string) (message.Answer, error) {
	flags, text, err := command.Flags(args, map[string]command.Flag{"tz": command.Word})
	zone, failure := d.zone(flags["tz"])
	q, unread := quiets.Get(tx, store.Key(person))
	switch err = cmp.Or(err, failure, unread); {
	case err != nil:
		return message.Answer{}, err
	case strings.EqualFold(text, "off"):
		q, err = quiet{}, quiets.Delete(tx, store.Key(person))
	case text != "":
		start, end, _ := strings.Cut(strings.NewReplacer("–", "-", "—", "-", "~", "-", " to ", "-", "到", "-", "至", "-").Replace(width.Fold.String(text)), "-")
		from, early := schedule.Clock(start)
		to, late := schedule.Clock(end)
		if early != nil || late != nil || from == to {
			return message.Answer{}, message.Unfit("write quiet hours like 22:00-07:00, or off")
		}
		daily := func(at time.Duration) schedule.Schedule {
			return schedule.Schedule{Cron: fmt.Sprintf("%d %d * * *", at%time.Hour/time.Minute, at/time.Hour%24), Zone: zone.String()}
		}
		q = quiet{daily(from), daily(to), fmt.Sprintf("%s to %s, %s", time.Time{}.Add(from).Format("15:04"), time.Time{}.Add(to).Format("15:04"), zone)}
		err = quiets.Put(tx, store.Key(person), q)
	}
	words := "You have no quiet hours. /cron quiet 22:00-07:00 sets them."
	if q.Text != "" {
		words = "Quiet hours are " + q.Text + ". Results wait for their end, except reminders and jobs with --urgent."
	}
	answer, failure := command.Answer(words, map[string]string{"hours": q.Text})
	return answer, errors.Join(err, failure)
}
