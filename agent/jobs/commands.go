package jobs

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chela-assistant/chela/agent/spending"
	"github.com/chela-assistant/chela/agent/web"
	"github.com/chela-assistant/chela/inbox"
	"github.com/chela-assistant/chela/internal/command"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/store"
)

const maxListed = 50 // --json has all

// Command is /cron.
func (d *Desk) Command(tx *store.Tx, call command.Call) (message.Answer, error) {
	switch verb, rest := command.Cut(call.Args); verb {
	case "add", "添加":
		answer, err := d.addCommand(tx, call, rest)
		return command.Explained(answer, cmp.Or(err, web.Note(tx, call.Message.Workspace(), web.Links(rest))))
	case "quiet":
		return command.Explained(d.quiet(tx, call.Person.Name, rest))
	case "heartbeat":
		return command.Explained(d.setHeartbeat(tx, call.Message, strings.Trim(rest, `"⁅⁆`)))
	}
	verb, id := command.Target(call.Args)
	return command.Explained(d.manage(tx, call.Person.Name, verb, id))
}

func (d *Desk) manage(tx *store.Tx, person, verb string, id uint64) (message.Answer, error) {
	if verb == "list" || verb == "" && id == 0 {
		return list(tx, person)
	} else if !slices.Contains([]string{"", "show", "run", "stop", "pause", "resume", "remove", "delete"}, verb) {
		return message.Answer{}, message.Unfit("/cron takes add, list, show, run, stop, pause, resume, remove, quiet or heartbeat")
	}
	j, err := Find(tx, person, id)
	said := ""
	switch now := time.Now(); {
	case err != nil:
		return message.Answer{}, err
	case verb == "" || verb == "show":
		return command.Answer(j.details(), j)
	case verb == "remove" || verb == "delete":
		said, err = "is removed.", d.remove(tx, j)
	case verb == "stop":
		said, err = "is stopped, if it was running. Its later times stand.", d.halt(tx, j)
	case verb == "run" && inbox.Count(tx, j.Lane()) > 0:
		return message.Answer{}, message.Unfit("it is running now")
	case verb == "run":
		said, err = "runs now.", d.start(tx, &j, "")
		err = errors.Join(err, Save(tx, j))
	case j.State == Done || verb == "resume" && j.Schedule.Next(now).IsZero():
		return message.Answer{}, message.Unfit(fmt.Sprintf("its time has passed; /cron run %d runs it now", j.ID))
	case verb == "pause":
		j.State, said = Paused, "is paused."
		err = d.plan(tx, &j, time.Time{})
	case j.State == Active:
		said = "is not paused."
	default:
		j.State, j.Failures, said = Active, 0, "goes on. Next: "+j.Coming(now)+"."
		err = d.plan(tx, &j, j.Schedule.Next(now))
	}
	answer, failure := command.Answer(j.Title()+" "+said, j)
	return answer, errors.Join(err, failure)
}

func (d *Desk) remove(tx *store.Tx, j Job) error {
	err := d.plan(tx, &j, time.Time{})
	return errors.Join(err, all.Delete(tx, j.key()), d.halt(tx, j))
}

func list(tx *store.Tx, person string) (message.Answer, error) {
	jobs, err := all.List(tx, store.Key(person))
	if jobs = slices.DeleteFunc(jobs, func(j Job) bool { return j.Asked || j.State == Done && inbox.Count(tx, j.Lane()) == 0 }); err != nil {
		return message.Answer{}, err
	} else if len(jobs) == 0 {
		return command.Answer("You have no job. To add one, "+usage+".", jobs)
	}
	var lines []string
	for _, j := range jobs[:min(len(jobs), maxListed)] {
		if inbox.Count(tx, j.Lane()) > 0 {
			j.State = "running"
		}
		lines = append(lines, "- "+j.line())
	}
	if len(jobs) > maxListed {
		lines = append(lines, fmt.Sprintf("\nAnd %d more, which `chela cron list --json` has.", len(jobs)-maxListed))
	}
	return command.Answer(strings.Join(lines, "\n"), jobs)
}

func (j Job) line() string {
	line := fmt.Sprintf("%s, %s: %s", j.Title(), j.Schedule, j.State)
	if !j.Next.IsZero() {
		line += ", next " + j.Next.In(j.Location()).Format(stamp)
	}
	if len(j.Runs) > 0 {
		line += ". Last: " + j.words(j.Runs[len(j.Runs)-1])
	}
	return line
}

func (j Job) words(run Run) string {
	words := run.At.In(j.Location()).Format(stamp) + ", " + run.Outcome
	if run.Text != "" {
		words += " " + message.Code(message.Clip(run.Text, 100))
	}
	return words + "; it cost " + spending.Words(run.Usage)
}

func (j Job) details() string {
	lines := []string{j.line(), "", message.Verbatim(strings.TrimSuffix(j.Text+"\n\ngate: "+j.Gate, "\n\ngate: ")), "", fmt.Sprintf("It has run %d times, and missed %d.", j.Started, j.Missed)}
	for _, run := range j.Runs {
		lines = append(lines, "- "+j.words(run))
	}
	return strings.Join(lines, "\n")
}
