package guests

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chela-assistant/chela/agent/goals"
	"github.com/chela-assistant/chela/internal/command"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/people"
	"github.com/chela-assistant/chela/internal/schedule"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/memory/profile"
)

const (
	maxShares = 1000 // with one audience
	usage     = "use /share WHO with fact TEXT, entry NUMBER, project NAME, folder PATH, goal NUMBER, tool NAME, routine NAME or decide TEXT, and perhaps --for 7d; " +
		"or /share list, revoke NUMBER, preview WHO, digest or read WHO"
)

// Command is /share.
func (d *Desk) Command(tx *store.Tx, call command.Call) (message.Answer, error) {
	return command.Explained(d.do(tx, call.Message, call.Args))
}

func (d *Desk) do(tx *store.Tx, from message.Message, args string) (message.Answer, error) {
	verb, rest := command.Cut(args)
	switch verb {
	case "", "list":
		return d.list(tx, "")
	case "revoke", "remove", "withdraw":
		return d.revoke(tx, args)
	case "digest":
		return d.digest(tx, "", false)
	case "preview", "read":
		audience, _, err := d.audience(tx, from, rest)
		if err != nil {
			return message.Answer{}, err
		} else if verb == "read" {
			return d.digest(tx, audience, true)
		}
		return d.preview(tx, audience)
	}
	lasts := func(words string) bool {
		_, err := schedule.Parse("in", words, time.UTC, time.Now())
		return err == nil
	}
	flags, args, err := command.Flags(args, map[string]command.Flag{"for": lasts})
	audience, rest, failure := d.audience(tx, from, args)
	if err := cmp.Or(err, failure); err != nil {
		return message.Answer{}, err
	}
	kind, what := command.Cut(rest)
	return d.add(tx, from, audience, kind, what, flags["for"])
}

// audience reads a person's name, a group's chat, or "here" in a group, from the start of some words.
func (d *Desk) audience(tx *store.Tx, from message.Message, words string) (audience, rest string, err error) {
	all, err := d.People.All(tx)
	words = strings.TrimPrefix(words, "@")
	for _, p := range all {
		if n := len(p.Name); p.Role != people.Owner && n > len(audience) && len(words) >= n && strings.EqualFold(words[:n], p.Name) && strings.TrimSpace(words[n:min(n+1, len(words))]) == "" {
			audience, rest = p.Name, strings.TrimSpace(words[n:])
		}
	}
	first, others := command.Cut(words)
	gateway, _, named := strings.Cut(first, ":")
	switch {
	case audience != "" || err != nil:
		return audience, rest, err
	case first == "here" && from.Group != nil:
		return from.Workspace(), others, nil
	case named && slices.Contains([]string{"telegram", "slack", "discord"}, gateway):
		return message.Message{Group: &message.Group{Name: gateway + strings.Fields(words)[0][len(gateway):]}}.Workspace(), others, nil
	}
	return "", "", message.Unfit(`name somebody from /people or, in a group, "here": ` + usage)
}

// ShareNew remembers something, and shares it.
func (d *Desk) ShareNew(tx *store.Tx, from message.Message, who, text string) (message.Answer, error) {
	audience, rest, err := d.audience(tx, from, who)
	if err != nil || rest != "" || from.Person != d.owner() {
		return message.Answer{}, message.Unfit("only the owner can share, and with somebody from /people")
	}
	return d.add(tx, from, audience, "fact", text, "")
}

func (d *Desk) add(tx *store.Tx, from message.Message, audience, kind, what, lasts string) (message.Answer, error) {
	s := Share{With: audience, Kind: kind, What: what}
	if lasts != "" {
		when, err := schedule.Parse("in", lasts, time.UTC, time.Now())
		if s.Until = when.At; err != nil {
			return message.Answer{}, message.Unfit(err.Error())
		}
	}
	if what == "" || len(what) > 2000 || shares.Count(tx, store.Key(audience)) >= maxShares {
		return message.Answer{}, message.Unfit(usage)
	} else if err := d.resolve(tx, from, &s); err != nil {
		return message.Answer{}, err
	}
	err := put(tx, &s)
	answer, failure := command.Answer(fmt.Sprintf("%s. /share preview %s shows all that they can see.", d.words(tx, s), strings.Replace(strings.TrimPrefix(audience, "@"), "_", ":", strings.Count(audience[:1], "@"))), s)
	return answer, errors.Join(err, failure)
}

func put(tx *store.Tx, s *Share) (err error) {
	s.ID, err = shares.NextID(tx)
	return errors.Join(err, shares.Put(tx, store.Key(s.With, s.ID), *s))
}

// resolve checks that what is shared exists.
func (d *Desk) resolve(tx *store.Tx, from message.Message, s *Share) (err error) {
	_, number := command.Target(s.What)
	own, err := d.Profiles.Open(tx, d.owner())
	if err != nil {
		return err
	}
	switch s.Kind {
	case "fact", entry, "decision":
		b := own.Find(number)
		if s.Kind == "fact" || s.Kind == "decision" && number == 0 {
			kind := profile.Fact
			if s.Kind == "decision" {
				kind = profile.Decision
			}
			added, err := own.Remember(kind, s.What, 0, profile.Evidence{Message: from.ID, Quote: message.Clip(s.What, 300), Time: from.Time})
			if b = &added; err != nil {
				return err
			}
		}
		if b == nil || !b.Holds() {
			return message.Unfit("give an entry's number from /memory list")
		}
		s.Kind, s.Of, s.What = entry, b.ID, ""
	case project:
		s.What = strings.ToLower(s.What)
	case goal:
		g, _ := goals.Of(tx, message.Message{Person: d.owner(), Errand: message.Errand(goals.Kind, number)})
		if s.Of, s.What = g.ID, g.Name; g.ID == 0 {
			return message.Unfit("give a goal's number from /goal list")
		}
	case folder:
		s.What, err = d.Folder(s.What)
	case tool:
		if s.What = strings.ToLower(s.What); !slices.Contains(d.Grantable, s.What) {
			return message.Unfit("the tools that you can allow are " + strings.Join(d.Grantable, ", "))
		}
	case routine:
		s.What = strings.ToLower(s.What)
		_, err = d.Routines.Load(tx, d.owner(), s.What)
	case decide:
	default:
		return message.Unfit(usage)
	}
	return err
}

func (d *Desk) words(tx *store.Tx, s Share) string {
	what := s.What
	if beliefs, _ := profile.Held(tx, d.owner(), s.Of, ""); s.Kind == entry && beliefs == nil {
		what = "which no longer holds"
	} else if s.Kind == entry {
		what = beliefs[0].Text
	}
	words := fmt.Sprintf("Share %d, with %s: %s %s", s.ID, s.With, s.Kind, message.Code(strings.TrimSpace(what+" "+s.Reply)))
	if !s.Until.IsZero() {
		words += ", until " + s.Until.In(d.Profiles.Zone).Format("2 Jan 2006 15:04")
	}
	return words
}

func (d *Desk) list(tx *store.Tx, kind string) (message.Answer, error) {
	all, err := current(tx, nil)
	all = slices.DeleteFunc(all, func(s Share) bool { return kind != "" && s.Kind != kind })
	var lines []string
	for _, s := range all {
		lines = append(lines, "- "+d.words(tx, s))
	}
	answer, failure := command.Answer(cmp.Or(strings.Join(lines, "\n"), "There are none."), all)
	return answer, errors.Join(err, failure)
}

func (d *Desk) revoke(tx *store.Tx, args string) (message.Answer, error) {
	all, err := shares.List(tx, nil)
	_, id := command.Target(args)
	i := slices.IndexFunc(all, func(s Share) bool { return s.ID == id })
	if err != nil || i < 0 {
		return message.Answer{}, cmp.Or(err, error(message.Unfit("give one number from /share list")))
	}
	answer, err := command.Answer("Ended: "+d.words(tx, all[i])+". Their conversation starts afresh without it.", all[i])
	return answer, errors.Join(err, shares.Delete(tx, store.Key(all[i].With, id)))
}

func (d *Desk) preview(tx *store.Tx, audience string) (message.Answer, error) {
	_, err := d.Profiles.Open(tx, d.owner())
	v, failure := d.View(tx, audience)
	if err := errors.Join(err, failure); err != nil {
		return message.Answer{}, err
	}
	words := fmt.Sprintf("%s can know this, and nothing else of yours:\n\n%s\n\nThey can ask you questions and leave requests.", audience, message.Verbatim(cmp.Or(v.Text(message.MaxBytes), "nothing")))
	if v.Tools != nil {
		words += " In a workspace of their own they may use: " + strings.Join(v.Tools, ", ") + "."
	}
	return command.Answer(words, map[string]any{"items": append([]Item{}, v.Items...), "tools": append([]string{}, v.Tools...)})
}
