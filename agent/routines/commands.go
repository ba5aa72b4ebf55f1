package routines

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/chela-assistant/chela/agent/jobs"
	"github.com/chela-assistant/chela/internal/command"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/memory/pages"
)

const (
	folder       = "routines"
	keptVersions = 20
	usage        = "/routine takes save NAME, run NAME, show NAME, remove NAME or list"
)

// Book is everyone's routines, each a file that no sandbox reaches.
type Book struct {
	pages.Shelf
	Jobs *jobs.Desk
}

func page(name string) string { return path.Join(folder, name+".toml") }

func oldPage(name string, version int) string { return page(fmt.Sprint("old/", name, ".", version)) }

func proposal(name string) string { return page("old/" + name + ".proposed") }

// Load reads a routine.
func (b Book) Load(tx *store.Tx, person, name string) (Routine, error) {
	if !pages.ValidName(name) {
		return Routine{}, message.Unfit("give a routine's name, which is " + pages.NameRule)
	}
	text, err := b.Read(tx, person, page(name))
	r, failure := Parse(text)
	if err == nil && text == "" {
		return r, message.Unfit("you have no routine " + name + "; /routine list shows yours")
	} else if err = cmp.Or(err, failure); err != nil {
		return r, message.Unfit(fmt.Sprintf("mend people/%s/%s: %v", person, page(name), err))
	}
	return r, nil
}

// Has says why a routine cannot run with some values.
func (b Book) Has(tx *store.Tx, person, name string, given map[string]string) error {
	r, err := b.Load(tx, person, name)
	_, failure := r.Values(given, time.Now())
	return cmp.Or(err, failure)
}

// replace writes a routine's file, or with no text removes it, and keeps the version before.
func (b Book) replace(tx *store.Tx, person, name, text string) error {
	old, err := b.Read(tx, person, page(name))
	if before, _ := Parse(old); old != "" {
		err = errors.Join(err, b.Write(tx, person, oldPage(name, before.Version), old), b.Remove(tx, person, oldPage(name, before.Version-keptVersions)))
	}
	if err = errors.Join(err, b.Remove(tx, person, proposal(name))); text == "" {
		return errors.Join(err, b.Remove(tx, person, page(name)))
	}
	return errors.Join(err, b.Write(tx, person, page(name), text))
}

// Adopt makes a repair the new version, and says so. One that text from the network may be behind waits for the person.
func (b Book) Adopt(tx *store.Tx, person, name string, r Routine, trusted bool) (message.Answer, error) {
	if trusted {
		words := fmt.Sprintf("Routine %s deviated and was repaired; /routine show %[1]s has version %d.", name, r.Version)
		return message.Answer{Text: words}, b.replace(tx, person, name, r.String())
	}
	words := fmt.Sprintf("Routine %s deviated. Its repair drew on outside text, so it counts only after /routine accept %[1]s:\n\n%s", name, message.Verbatim(r.String()))
	return message.Answer{Text: words}, b.Write(tx, person, proposal(name), r.String())
}

// Command is /routine.
func (b Book) Command(tx *store.Tx, call command.Call) (message.Answer, error) {
	return command.Explained(b.do(tx, call))
}

func (b Book) do(tx *store.Tx, call command.Call) (message.Answer, error) {
	flags, args, err := command.Flags(call.Args, map[string]command.Flag{"check": command.Word, "job": command.Word, "judgment": nil})
	verb, rest := command.Cut(args)
	name, rest := command.Cut(rest)
	person := call.Person.Name
	switch {
	case err != nil:
		return message.Answer{}, err
	case verb == "" || verb == "list":
		return b.list(tx, person)
	case !slices.Contains([]string{"save", "run", "show", "remove", "accept"}, verb) || !pages.ValidName(name) || rest != "" && verb != "run":
		return message.Answer{}, message.Unfit(usage + "; a name is " + pages.NameRule)
	case verb == "save":
		return b.save(tx, person, name, flags)
	}
	text, err := b.Read(tx, person, page(name))
	r, unfit := b.Load(tx, person, name)
	switch {
	case verb == "remove" && text != "":
		if ids, _ := jobs.Using(tx, person, name); ids != nil {
			return message.Answer{}, message.Unfit(fmt.Sprint("the jobs ", ids, " replay it: remove them first"))
		}
		answer, failure := command.Answer("Removed routine "+name+". A copy is in routines/old/.", map[string]string{"name": name})
		return answer, errors.Join(err, failure, b.replace(tx, person, name, ""))
	case unfit != nil:
		return message.Answer{}, unfit
	case verb == "show":
		return command.Answer(fmt.Sprintf("This is people/%s/%s, which you can edit:\n\n%s", person, page(name), message.Verbatim(strings.TrimSpace(text))), r)
	case verb == "accept":
		if text, err = b.Read(tx, person, proposal(name)); text == "" {
			return message.Answer{}, cmp.Or(err, error(message.Unfit("no repair of it waits")))
		}
		answer, err := command.Answer("Routine "+name+" has its new version.", map[string]string{"name": name})
		return answer, errors.Join(err, b.replace(tx, person, name, text))
	}
	values, err := jobs.Values(rest)
	if err = cmp.Or(err, b.Has(tx, person, name, values)); err != nil {
		return message.Answer{}, err
	}
	from := call.Message
	if from.Group != nil { // a routine works on its person's own files
		return message.Answer{}, message.Unfit("a routine runs only in a direct chat")
	}
	return message.Answer{Continues: true}, b.Jobs.RunOnce(tx, from, name, values)
}

func (b Book) save(tx *store.Tx, person, name string, flags map[string]string) (message.Answer, error) {
	var job jobs.Job
	var err error
	if flags["job"] != "" {
		id, _ := strconv.ParseUint(flags["job"], 10, 64)
		job, err = jobs.Find(tx, person, id)
	}
	trail, failure := trails.Get(tx, store.Key(person, job.ID))
	if err := cmp.Or(err, failure); err != nil {
		return message.Answer{}, err
	} else if trail.Taken == nil {
		return message.Answer{}, message.Unfit("no run has used a tool yet: ask for the work once, and then save it")
	}
	r, err := trail.routine(flags["judgment"] != "")
	if err != nil {
		return message.Answer{}, err
	}
	before, _ := b.Load(tx, person, name)
	r.Version, r.Check = before.Version+1, cmp.Or(flags["check"], r.Check)
	words := fmt.Sprintf("Saved routine %s, with the %d steps of %s. /routine show %[1]s has them.", name, len(r.Steps), message.Code(message.Clip(trail.Task, 80)))
	if i := slices.IndexFunc(r.Steps, func(s Step) bool { return s.Basis != "" }); i >= 0 {
		words += fmt.Sprintf(" Step %d holds text that was written from earlier output, so the model takes over whenever that changes. Saved with --judgment, the light model writes it afresh.", i+1)
	}
	if job.Routine = name; job.ID != 0 {
		words, err = words+fmt.Sprintf(" Job %d replays it from now on.", job.ID), jobs.Save(tx, job)
	}
	answer, failure := command.Answer(words, map[string]any{"name": name, "version": r.Version, "steps": len(r.Steps)})
	return answer, errors.Join(err, failure, b.replace(tx, person, name, r.String()))
}

func (b Book) list(tx *store.Tx, person string) (message.Answer, error) {
	all, lines := []map[string]any{}, []string{}
	for _, name := range b.Names(person, folder, ".toml") {
		r, err := b.Load(tx, person, name)
		all = append(all, map[string]any{"name": name, "version": r.Version, "steps": len(r.Steps), "task": r.Task})
		if lines = append(lines, fmt.Sprintf("- %s, version %d, %d steps: %s", name, r.Version, len(r.Steps), message.Code(r.Task))); err != nil {
			lines[len(lines)-1] = "- " + name + ": " + err.Error()
		}
	}
	return command.Answer(cmp.Or(strings.Join(lines, "\n"), "You have no routine. After a run that worked, /routine save NAME makes one."), all)
}
