package guests

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/chela-assistant/chela/agent/goals"
	"github.com/chela-assistant/chela/inbox/pairing"
	"github.com/chela-assistant/chela/internal/command"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/people"
	"github.com/chela-assistant/chela/internal/schedule"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/memory/profile"
)

const (
	maxShares     = 1000 // with one audience
	maxShareBytes = 2000
	usage         = "use /share WHO with fact TEXT, decision TEXT, entry NUMBER, project NAME, folder PATH, goal NUMBER, tool NAME, routine NAME or decide TEXT, and perhaps --for 7d; " +
		"or /share list, revoke NUMBER, preview WHO, digest or read WHO [PAGE]"
)

var chinese = map[string]string{
	"列表": "list", "撤销": "revoke", "撤回": "revoke", "预览": "preview", "摘要": "digest", "记录": "read", "这里": "here",
	"事实": "fact", "决定": "decision", "条目": entry, "项目": project, "文件夹": folder, "目标": goal, "工具": tool, "例程": routine,
}

// keyword is command.Cut for a word that may be in Chinese.
func keyword(args string) (word, rest string) {
	word, rest = command.Cut(args)
	return cmp.Or(chinese[word], word), rest
}

// number returns the one that is all of some words, or 0. A number within a sentence is none.
func number(words string) uint64 {
	word, more := command.Cut(words)
	if n, err := strconv.ParseUint(strings.TrimPrefix(word, "#"), 10, 64); err == nil && more == "" {
		return n
	}
	return 0
}

// Command is /share.
func (d *Desk) Command(tx *store.Tx, call command.Call) (message.Answer, error) {
	return command.Explained(d.do(tx, call.Message, call.Args))
}

func (d *Desk) do(tx *store.Tx, from message.Message, args string) (message.Answer, error) {
	verb, rest := keyword(args)
	switch verb {
	case "", "list":
		return d.list(tx, "")
	case "revoke", "remove", "withdraw":
		return d.revoke(tx, "", number(rest))
	case "digest":
		return d.recent(tx, time.Time{})
	case "read":
		audience, page, err := d.audience(tx, from, rest)
		if err != nil && people.HasSpoken(tx, rest) { // and has been removed since
			audience, err = rest, nil
		}
		if err != nil {
			return message.Answer{}, err
		}
		return d.read(tx, audience, int(min(max(number(page), 1), keptExchanges)))
	case "preview":
		audience, _, err := d.audience(tx, from, rest)
		if err != nil {
			return message.Answer{}, err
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
	kind, what := keyword(rest)
	return d.add(tx, from, audience, kind, what, flags["for"])
}

// audience reads a person's name or account, a group's chat, or "here" in a group, from the start of some words.
func (d *Desk) audience(tx *store.Tx, from message.Message, words string) (audience, rest string, err error) {
	all, err := d.People.All(tx)
	expected, failure := pairing.Invited(tx)
	words = strings.TrimPrefix(words, "@")
	longest := 0
	for _, p := range append(all, expected...) {
		for _, name := range append([]string{p.Name}, p.IDs...) {
			n := len(name)
			if p.Role == people.Owner || n <= longest || n > len(words) || !strings.EqualFold(words[:n], name) {
				continue
			} else if stuck, _ := command.Cut(words[n:]); stuck == "" {
				audience, rest, longest = p.Name, strings.TrimSpace(words[n:]), n
			}
		}
	}
	first, others := keyword(words)
	gateway, _, _ := strings.Cut(first, ":")
	_, chat, _ := strings.Cut(strings.TrimSpace(strings.TrimSuffix(words, others)), ":") // with its capitals
	switch err = errors.Join(err, failure); {
	case audience != "" || err != nil:
		return audience, rest, err
	case first == "here" && from.Group != nil:
		return from.Workspace(), others, nil
	case chat != "" && slices.Contains([]string{"telegram", "slack", "discord"}, gateway):
		return message.Message{Group: &message.Group{Name: gateway + ":" + chat}}.Workspace(), others, nil
	}
	return "", "", message.Unfit(`name somebody from /people or whom you have invited or, in a group, "here": ` + usage)
}

// shown returns an audience as it is typed.
func shown(audience string) string {
	if group, ok := strings.CutPrefix(audience, "@"); ok {
		return strings.Replace(group, "_", ":", 1)
	}
	return audience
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
	s := Share{With: audience, Kind: kind, What: d.Scrub(what)}
	if lasts != "" {
		when, err := schedule.Parse("in", lasts, time.UTC, time.Now())
		if s.Until = when.At; err != nil {
			return message.Answer{}, message.Unfit(err.Error())
		}
	}
	held, err := current(tx, store.Key(audience))
	switch {
	case err != nil:
		return message.Answer{}, err
	case what == "":
		return message.Answer{}, message.Unfit(usage)
	case len(what) > maxShareBytes:
		return message.Answer{}, message.Unfit(fmt.Sprintf("a share may have %d bytes: put longer text in a folder, and share that", maxShareBytes))
	case len(held) >= maxShares:
		return message.Answer{}, message.Unfit(fmt.Sprintf("%s has %d shares already: revoke some", shown(audience), maxShares))
	}
	if err := d.resolve(tx, from, &s); err != nil {
		return message.Answer{}, err
	}
	err = put(tx, &s)
	words := d.words(tx, s) + "."
	if s.Kind == project {
		if projects, _ := profile.Projects(tx, d.owner()); projects[s.What] == nil {
			words += " Nothing is in it yet: it takes the decisions that end in " + message.Code("(project: "+s.What+")") + "."
		}
	}
	answer, failure := command.Answer(fmt.Sprintf("%s /share preview %s shows all that they can see.", words, shown(audience)), s)
	return answer, errors.Join(err, failure)
}

// put stores a share in place of an earlier one of the same thing, so that one revocation or expiry ends it.
func put(tx *store.Tx, s *Share) error {
	all, err := shares.List(tx, store.Key(s.With))
	for _, old := range all {
		same := old.Kind == s.Kind && old.Of == s.Of && (old.What == s.What || s.Kind == precedent && sameWords(old.What, s.What))
		if old.expired() || same && old.Reply != s.Reply {
			err = errors.Join(err, shares.Delete(tx, old.key()))
		} else if same {
			s.ID = old.ID
		}
	}
	if s.ID == 0 && err == nil {
		s.ID, err = shares.NextID(tx)
	}
	return errors.Join(err, shares.Put(tx, s.key(), *s))
}

// resolve checks that what is shared exists.
func (d *Desk) resolve(tx *store.Tx, from message.Message, s *Share) (err error) {
	number := number(s.What)
	if s.Kind == tool || s.Kind == routine {
		if person, _ := d.People.ByName(tx, s.With); person.Role == people.Member {
			return message.Unfit("tools and routines are allowed to collaborators and groups; a member has their own")
		}
	}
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
	if beliefs, _ := profile.Held(tx, d.owner(), s.Of); s.Kind == entry && beliefs == nil {
		what = "which no longer holds"
	} else if s.Kind == entry {
		what = beliefs[0].Text
	}
	words := fmt.Sprintf("Share %d, with %s: %s %s", s.ID, shown(s.With), s.Kind, message.Code(strings.TrimSpace(what+" "+s.Reply)))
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

// revoke ends a share, which must be of some kind if one is given.
func (d *Desk) revoke(tx *store.Tx, kind string, id uint64) (message.Answer, error) {
	all, err := shares.List(tx, nil)
	i := slices.IndexFunc(all, func(s Share) bool { return s.ID == id && (kind == "" || s.Kind == kind) })
	if err != nil || i < 0 {
		return message.Answer{}, cmp.Or(err, error(message.Unfit("give one number from "+map[string]string{"": "/share list", precedent: "/precedents"}[kind])))
	}
	s := all[i]
	err = shares.Delete(tx, s.key())
	left, failure := d.View(tx, s.With)
	after := "Their conversation starts afresh without it."
	if left.gives(s) {
		after = "Another share still gives them this: see /share preview " + shown(s.With) + "."
	}
	answer, unencoded := command.Answer("Ended: "+d.words(tx, s)+". "+after, s)
	return answer, errors.Join(err, failure, unencoded)
}

func (d *Desk) preview(tx *store.Tx, audience string) (message.Answer, error) {
	_, err := d.Profiles.Open(tx, d.owner())
	v, failure := d.View(tx, audience)
	if err := errors.Join(err, failure); err != nil {
		return message.Answer{}, err
	}
	words := fmt.Sprintf("%s can know this, and nothing else of yours:\n\n%s\n\nThey can ask you questions and leave requests.", shown(audience), message.Verbatim(cmp.Or(v.Text(message.MaxBytes), "nothing")))
	if v.Tools != nil {
		words += " In a workspace of their own they may use: " + strings.Join(v.Tools, ", ") + "."
	}
	return command.Answer(words, map[string]any{"items": append([]Item{}, v.Items...), "tools": append([]string{}, v.Tools...)})
}
