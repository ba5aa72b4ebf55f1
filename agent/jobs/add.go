package jobs

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/chela-assistant/chela/agent/tools"
	"github.com/chela-assistant/chela/container"
	"github.com/chela-assistant/chela/container/executor"
	"github.com/chela-assistant/chela/internal/command"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/people"
	"github.com/chela-assistant/chela/internal/schedule"
	"github.com/chela-assistant/chela/internal/store"
)

const (
	maxJobs      = 20_000 // of a person's
	maxTextBytes = 16 << 10
	heartbeat    = "Go through HEARTBEAT.md."
	usage        = `write it like /cron add --cron "0 9 * * 1-5" TEXT, with one of --cron, --at, --in and --every`
)

// order is a job as a person or the model asks for it.
type order struct {
	Text   string `json:"text" description:"a prompt that stands by itself, or a reminder's words"`
	Cron   string `json:"cron,omitempty"`
	At     string `json:"at,omitempty" description:"2027-01-31 09:00"`
	In     string `json:"in,omitempty"`
	Every  string `json:"every,omitempty"`
	Zone   string `json:"tz,omitempty"`
	Remind bool   `json:"remind,omitempty" description:"only send the text"`
	Gate   string `json:"gate,omitempty" description:"command; run only if it prints something new"`
	Watch  string `json:"watch,omitempty" description:"folder; run for each new file, to file it"`
}

func (d *Desk) zone(name string) (*time.Location, error) {
	if name == "" {
		return d.Zone, nil
	}
	zone, err := schedule.Zone(name)
	return zone, unfit(err)
}

func unfit(err error) error {
	if err == nil {
		return nil
	}
	return message.Unfit(err.Error())
}

func (d *Desk) flags() map[string]command.Flag {
	flags := map[string]command.Flag{"tz": command.Word, "gate": command.Word, "to": command.Word, "routine": command.Word, "watch": command.Word, "remind": nil, "urgent": nil, "skip-missed": nil}
	for _, kind := range []string{"at", "in", "every"} {
		flags[kind] = func(words string) bool {
			_, err := schedule.Parse(kind, words, d.Zone, time.Now())
			return err == nil || errors.Is(err, schedule.ErrAmbiguous) || errors.Is(err, schedule.ErrUnusable)
		}
	}
	flags["cron"] = func(words string) bool {
		fields := strings.Fields(words)
		return words[0] != '@' && (len(fields) == 5 || len(fields) == 6 && strings.ContainsAny(fields[5][:1], "*?"))
	}
	return flags
}

func (d *Desk) addCommand(tx *store.Tx, call command.Call, args string) (message.Answer, error) {
	flags, text, err := command.Flags(args, d.flags())
	if err != nil {
		return message.Answer{}, err
	}
	j := Job{Routine: strings.ToLower(flags["routine"]), To: strings.ToLower(flags["to"]), Urgent: flags["urgent"] != "", SkipMissed: flags["skip-missed"] != "", Origin: origin(call.Message)}
	places, err := people.Places(tx, call.Person.Name)
	if j.To != "" && j.To != "last" && !slices.ContainsFunc(places, func(chat message.Chat) bool { return chat.Gateway == j.To }) {
		return message.Answer{}, message.Unfit(`--to takes "last", or a gateway on which you have written to me directly, such as telegram`)
	}
	if stray := regexp.MustCompile(`^(?:(?i:tonight|in the (morning|afternoon|evening)|every|daily|at \d|[ap]\.?m\b)|(UTC|GMT|CET|CEST|BST|JST|IST|[ECMP][SD]?T)\b|每[天周月]|北京时间)`).FindString(text); stray != "" && !strings.Contains(args, " -- ") && !strings.Contains(args, "⁅"+stray) && !strings.Contains(args, `"`+stray) {
		return message.Answer{}, message.Unfit(fmt.Sprintf(`the text starts with %q, which may be part of its time: write the time like --at 8pm, --cron "0 9 * * *" or --tz America/New_York, or put the text in quotes`, stray))
	}
	if j.Folder = d.FolderOf(tx, call); j.Routine != "" {
		var failure error
		j.Values, failure = Values(text)
		text, err = "routine "+j.Routine, cmp.Or(err, failure, d.HasRoutine(tx, call.Person.Name, j.Routine, j.Values))
	}
	if err != nil {
		return message.Answer{}, err
	}
	return d.add(tx, j, order{text, flags["cron"], flags["at"], flags["in"], flags["every"], flags["tz"], flags["remind"] != "", flags["gate"], flags["watch"]})
}

// Values reads a routine's parameters, as name=value.
func Values(text string) (map[string]string, error) {
	values := map[string]string{}
	for word := range strings.FieldsSeq(text) {
		name, value, ok := strings.Cut(strings.ReplaceAll(word, "＝", "="), "=")
		if values[strings.ToLower(name)] = value; !ok {
			return nil, message.Unfit("after a routine's name come only its parameters, as name=value with no space in them")
		}
	}
	return values, nil
}

func (d *Desk) add(tx *store.Tx, j Job, o order) (message.Answer, error) {
	now, given := time.Now(), 0
	zone, err := d.zone(o.Zone)
	if o.Watch != "" && err == nil {
		j.Watch = executor.Resolve(cmp.Or(j.Folder, container.WorkspacePath), o.Watch)
		if _, err = d.List(j.Origin, j.Watch); o.Cron+o.At+o.In+o.Every == "" {
			o.Every = "1m"
		}
	}
	for kind, text := range map[string]string{"cron": o.Cron, "at": o.At, "in": o.In, "every": o.Every} {
		if text != "" && err == nil {
			j.Schedule, err = schedule.Parse(kind, text, zone, now)
			given++
		}
	}
	switch j.State, j.Text, j.Remind, j.Gate, j.Runs = Active, strings.TrimSpace(o.Text), o.Remind, o.Gate, []Run{}; {
	case err != nil:
		return message.Answer{}, unfit(err)
	case given != 1 || j.Text == "":
		return message.Answer{}, message.Unfit(usage)
	case j.Remind && (j.Gate+j.Watch != "" || j.Routine != ""):
		return message.Answer{}, message.Unfit("a reminder only sends its text, so it takes no gate, folder or routine")
	case len(j.Text)+len(j.Gate) > maxTextBytes || all.Count(tx, store.Key(j.Origin.Person)) >= maxJobs:
		return message.Answer{}, message.Unfit(fmt.Sprintf("a job may have 16 KiB of text, and a person %d jobs", maxJobs))
	}
	if j.ID, err = all.NextID(tx); err != nil {
		return message.Answer{}, err
	} else if err := d.plan(tx, &j, j.Schedule.Next(now)); err != nil {
		return message.Answer{}, err
	}
	words := fmt.Sprintf("%s is set, %s. Next: %s.", j.Title(), j.Schedule, j.Coming(now))
	if j.Gate != "" {
		words += " Its gate is " + message.Code(j.Gate) + "."
	}
	if places, _ := people.Places(tx, j.Origin.Person); j.Origin.Chat.Gateway == d.Passing && !slices.ContainsFunc(places, func(chat message.Chat) bool { return chat.Gateway != d.Passing }) {
		words += " You have no chat but the terminal, so with none open its results wait in /aside."
	}
	return command.Answer(words, j)
}

// setHeartbeat replaces the person's heartbeat.
func (d *Desk) setHeartbeat(tx *store.Tx, from message.Message, every string) (answer message.Answer, err error) {
	jobs, err := all.List(tx, store.Key(from.Person))
	if every = cmp.Or(strings.TrimPrefix(every, "on"), "30m"); strings.EqualFold(every, "off") {
		answer, _ = command.Answer("The heartbeat is off.", map[string]any{"id": nil})
	} else if answer, err = d.add(tx, Job{Heartbeat: true, SkipMissed: true, To: "last", Origin: message.Message{Person: from.Person}}, order{Text: heartbeat, Every: every}); err != nil {
		return answer, err
	} else {
		answer.Text += " It costs nothing while HEARTBEAT.md in your workspace has only headings."
	}
	for _, j := range jobs {
		if j.Heartbeat {
			err = errors.Join(err, d.remove(tx, j))
		}
	}
	return answer, err
}

type manageArgs struct {
	Action string `json:"action" enum:"list,show,pause,remove"`
	ID     uint64 `json:"id,omitempty"`
}

// Tools returns those for a conversation.
func (d *Desk) Tools() []tools.Tool {
	return []tools.Tool{
		tools.Stored(d.DB, tools.Tool{
			Name: "schedule", Access: tools.Stands, For: tools.Chat, Listed: true,
			Description: "Set a job or reminder, with one of cron, at, in and every. Ask if the time is unclear; tell the person the times that come back.",
		}, func(tx *store.Tx, caller tools.Caller, o order) (string, error) {
			answer, err := d.add(tx, Job{Origin: origin(caller.Origin), Folder: caller.Folder}, o)
			return answer.Text, err
		}),
		tools.Stored(d.DB, tools.Tool{Name: "scheduled", For: tools.Direct, Description: "List the person's scheduled cron jobs and reminders, or show, pause or remove one."},
			func(tx *store.Tx, caller tools.Caller, args manageArgs) (string, error) {
				answer, err := d.manage(tx, caller.Origin.Person, args.Action, args.ID)
				return answer.Text, err
			}),
	}
}
