package profile

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chela-assistant/chela/internal/command"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/memory/index"
	"github.com/chela-assistant/chela/memory/pages"
)

const (
	unusedFor = 180 * 24 * time.Hour
	maxShown  = 15
	maxListed = 200
)

// proposal says what review would do with a belief, or nothing.
func (o *Own) proposal(b Belief) string {
	last := b.Since
	if b.Used.After(last) {
		last = b.Used
	}
	switch old := o.Find(b.Replaces); {
	case b.State == inReview && old != nil && old.State == held:
		return "Replace " + message.Code(old.Text) + " by"
	case b.State == inReview:
		return "Add the " + string(b.Kind)
	case b.State != held:
	case Expired(b.Text, time.Now().In(o.Zone)) && !b.lastly(keptInReview):
		return "Retire, as it has expired"
	case time.Since(last) > unusedFor && b.Kind != Decision && b.Kind != Skill: // skills count their own uses
		return "Retire, as no task has touched it for half a year, the " + string(b.Kind)
	}
	return ""
}

// Review is /memory review.
func (o *Own) Review() (message.Answer, error) {
	all, lines := []Belief{}, []string{}
	for _, b := range o.All {
		if proposal := o.proposal(b); proposal != "" {
			if all = append(all, b); len(all) <= maxShown {
				lines = append(lines, fmt.Sprintf("**%d.** %s:\n%s", b.ID, proposal, message.Verbatim(b.Text)))
			}
		}
	}
	if len(all) == 0 {
		return command.Answer("Nothing waits for your review.", all)
	}
	answer, err := command.Answer(fmt.Sprintf("%s\n\n%d in all. Use /memory accept NUMBER, /memory reject NUMBER or /memory why NUMBER.", strings.Join(lines, "\n"), len(all)), all)
	for _, verb := range []string{"accept", "reject"} {
		answer.Buttons = append(answer.Buttons, message.Button{Label: fmt.Sprint(strings.ToUpper(verb[:1]), verb[1:], " ", all[0].ID), Command: fmt.Sprint("/memory ", verb, " ", all[0].ID)})
	}
	return answer, err
}

// Decide accepts or rejects what review proposes for a belief, and returns it as it is then.
func (o *Own) Decide(id uint64, accept bool) (b Belief, err error) {
	if found := o.Find(id); found == nil || o.proposal(*found) == "" && found.State != candidate {
		return b, message.Unfit("give a number from /memory review")
	}
	switch b = *o.Find(id); {
	case b.State != held && accept:
		err = o.hold(&b, "you accepted it")
	case b.State == held && accept:
		err = o.retire(&b, "you retired it in review")
	case b.State != held:
		err = o.retire(&b, "you turned it down in review")
	default:
		b.Used = time.Now()
		b.become(held, keptInReview)
		err = o.save(&b)
	}
	return b, err
}

// Holds reports whether the belief is in force.
func (b Belief) Holds() bool { return b.State == held }

// Why is /memory why, for a number or the nearest belief to some words.
func (o *Own) Why(id uint64, words string) (message.Answer, error) {
	b, best := o.Find(id), 0.3
	for i, other := range o.All {
		if near := share(words, termsOf(other.Text)); id == 0 && (near > best || near == best && other.State == held) {
			b, best = &o.All[i], near
		}
	}
	if b == nil {
		return message.Answer{}, message.Unfit("I believe no such thing; /memory list shows what I do, and /memory search what was said")
	}
	lines := []string{fmt.Sprintf("Entry %d, a %s, is %s. It has borne on %d tasks.", b.ID, b.Kind, b.State, b.Uses), message.Verbatim(b.Text)}
	for _, e := range b.Evidence {
		lines = append(lines, fmt.Sprintf("- On %s, in message %d, you said %s", e.Time.In(o.Zone).Format("2 Jan 2006"), e.Message, message.Code(e.Quote)))
	}
	for _, event := range b.History {
		lines = append(lines, "- "+event)
	}
	return command.Answer(strings.Join(lines, "\n"), b)
}

// List is /memory list.
func (o *Own) List() (message.Answer, error) {
	all := slices.DeleteFunc(append([]Belief{}, o.All...), func(b Belief) bool { return b.State != held || b.Kind == Rule })
	lines := []string{}
	for _, b := range all[max(len(all)-maxListed, 0):] {
		lines = append(lines, fmt.Sprintf("- %d, %s: %s", b.ID, b.Kind, message.Code(b.Text)))
	}
	if len(all) == 0 {
		lines = append(lines, "I keep nothing about you yet. /memory add TEXT does that at once.")
	}
	return command.Answer(strings.Join(lines, "\n"), all)
}

// Forget removes every trace of the chosen beliefs, and returns them. It cleans the quotes of the others.
func (o *Own) Forget(chosen func(Belief) bool, clean func(string) string) (gone []Belief, err error) {
	lines := map[index.Kind]map[string]bool{} // so that a page is not rewritten for each
	for _, b := range slices.Clone(o.All) {
		if chosen(b) {
			if gone = append(gone, b); b.State == held {
				if lines[b.Kind] == nil {
					lines[b.Kind] = map[string]bool{}
				}
				b.State, lines[b.Kind][b.Text] = retired, true
			}
			err = errors.Join(err, o.retire(&b, ""), ledger.Delete(o.tx, store.Key(o.person, b.ID)))
			continue
		}
		for i, e := range b.Evidence {
			if b.Evidence[i].Quote = clean(e.Quote); b.Evidence[i].Quote != e.Quote {
				err = errors.Join(err, ledger.Put(o.tx, store.Key(o.person, b.ID), b))
			}
		}
	}
	for kind, texts := range lines {
		err = errors.Join(err, o.edit(kind, func(page string) string {
			return pages.Without(page, func(item pages.Item) bool { return texts[item.Text] })
		}))
	}
	return gone, errors.Join(err, digests.Put(o.tx, store.Key(o.person), stale))
}
