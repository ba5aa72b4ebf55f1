package jobs

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/chela-assistant/chela/inbox"
	"github.com/chela-assistant/chela/internal/backoff"
	"github.com/chela-assistant/chela/internal/command"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/people"
	"github.com/chela-assistant/chela/internal/schedule"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/internal/testkit"
	"github.com/chela-assistant/chela/router"
)

// world is a desk whose runs end at once, with a chat that notes when it is told what.
type world struct {
	*Desk
	t    *testing.T
	mu   sync.Mutex
	runs []message.Message
	told []string
	busy bool // runs do not end
}

func (*world) Limits() router.Limits { return router.Limits{} }

func (w *world) Send(_ context.Context, part router.Part) (string, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.told = append(w.told, time.Now().In(w.Zone).Format("15:04 ")+part.Reply.Text)
	return "", nil
}

func inWorld(t *testing.T, zone string, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		location, err := schedule.Zone(zone)
		testkit.Must(t, err)
		w := &world{t: t, Desk: &Desk{DB: testkit.DB(t), Zone: location, People: people.NewDirectory([]people.Person{{Name: "ada"}}), FolderOf: func(*store.Tx, command.Call) string { return "" }}}
		w.pass(time.Until(time.Date(2027, 1, 1, 0, 0, 0, 0, location)))
		w.Router = router.New(t.Context(), w.DB, t.TempDir())
		w.Router.Add("chat", w)
		w.Inbox = inbox.New(w.DB, nil, func(m message.Message) {
			if w.runs = append(w.runs, m); !w.busy {
				go w.DB.Update(func(tx *store.Tx) error { return inbox.Done(tx, []message.Message{m}) }) //nolint:errcheck // the job would be skipped
			}
		})
		test(w)
	})
}

func (w *world) pass(d time.Duration) { _ = backoff.Sleep(w.t.Context(), d) }

func (w *world) serve(d time.Duration) {
	ctx, cancel := context.WithTimeout(w.t.Context(), d)
	defer cancel()
	w.Keep(ctx)
	synctest.Wait()
}

func (w *world) cron(args string) (answer message.Answer) {
	testkit.Must(w.t, w.DB.Update(func(tx *store.Tx) (err error) {
		answer, err = w.Command(tx, command.Call{Person: people.Person{Name: "ada"}, Message: message.Message{Person: "ada", Chat: message.Chat{Gateway: "chat"}}, Args: args})
		return err
	}))
	return answer
}

func (w *world) job(id uint64) Job {
	j, err := store.Read(w.DB, func(tx *store.Tx) (Job, error) { return Find(tx, "ada", id) })
	testkit.Must(w.t, err)
	return j
}

func TestEveryOccurrenceOfAYearRunsOnceOrIsRecordedAsMissed(t *testing.T) {
	for seed, zone := range []string{"America/New_York", "America/Santiago", "Australia/Lord_Howe", "Asia/Shanghai"} {
		t.Run(zone, func(t *testing.T) {
			t.Parallel()
			inWorld(t, zone, func(w *world) {
				wanted := []int{365, 365, 365, 365, 52, 365} // the times at which these zones change their clocks are among them
				for _, when := range []string{"--cron 15 2 * * *", "--cron 45 1 * * *", "--cron 1 0 * * *", "--cron 30 23 * * * --skip-missed", "--cron 1 0 * * 7", "--every 1 day"} {
					w.cron("add " + when + " work")
				}
				random, end := rand.New(rand.NewPCG(uint64(seed), 1)), time.Date(2028, 1, 1, 0, 0, 30, 0, w.Zone)
				for time.Until(end) > 15*24*time.Hour {
					w.serve(time.Duration(random.Int64N(int64(9 * 24 * time.Hour))))
					w.pass(time.Duration(random.Int64N(int64([]time.Duration{time.Second, time.Hour, 72 * time.Hour}[random.IntN(3)]))))
				}
				w.serve(time.Until(end))

				queued, days := map[message.Lane]int{}, map[string]bool{}
				for _, m := range w.runs {
					day := fmt.Sprint(m.Lane, m.Time.In(w.Zone).YearDay(), m.Time.In(w.Zone).Year())
					if queued[m.Lane]++; m.Late == "" && days[day] {
						w.t.Errorf("%s ran again at %v", m.Lane, m.Time)
					}
					days[day] = days[day] || m.Late == ""
				}
				for i, want := range wanted {
					if j := w.job(uint64(i + 1)); j.Started+j.Missed != want || queued[j.Lane()] != j.Started || j.Started < want*3/4 || j.SkipMissed && j.Missed == 0 {
						w.t.Errorf("%s: %d started, %d queued and %d missed of %d", j.Schedule, j.Started, queued[j.Lane()], j.Missed, want)
					}
				}
			})
		})
	}
}

func TestAJobNeverOverlapsItself(t *testing.T) {
	inWorld(t, "UTC", func(w *world) {
		w.busy = true
		w.cron("add --every 1m work")
		w.serve(330 * time.Second)
		if j := w.job(1); len(w.runs) != 1 || j.Missed != 4 || !w.cron("run 1").Failed {
			w.t.Errorf("%d runs of %+v", len(w.runs), j)
		}
	})
}

func TestQuietHoursHoldWhatCanWait(t *testing.T) {
	inWorld(t, "Asia/Shanghai", func(w *world) {
		for _, args := range []string{"quiet 晚上11点～７：００", "add --in 1h held", "add --in 1h --urgent alarm", "add --in 2 hours --remind 吃药"} {
			if answer := w.cron(args); answer.Failed {
				w.t.Fatal(answer.Text)
			}
		}
		w.serve(90 * time.Minute)
		testkit.Must(w.t, w.DB.Update(func(tx *store.Tx) error {
			return errors.Join(w.Conclude(tx, w.runs[0], Outcome{Answer: message.Answer{Text: "a"}}), w.Conclude(tx, w.runs[1], Outcome{Answer: message.Answer{Text: "b"}}))
		}))
		w.serve(10 * time.Hour)
		if got := strings.Join(w.told, "|"); got != "01:30 Job 2 (`alarm`):\n\nb|02:00 ⏰ 吃药|07:00 Job 1 (`held`):\n\na" {
			w.t.Errorf("told %q", got)
		}
	})
}
