package guests

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/chela-assistant/chela/agent/approvals"
	"github.com/chela-assistant/chela/internal/backoff"
	"github.com/chela-assistant/chela/internal/command"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/people"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/memory/journal"
)

const (
	maxQuestions     = 10 // open, of one person's
	maxQuestionBytes = 2000
)

// questions have their numbers in common with approvals. An answered one stays a while, to become a precedent.
var questions = store.Table[Question]("questions")

// Question is for the owner to decide.
type Question struct {
	ID         uint64          `json:"id"`
	From       string          `json:"from"`
	Text       string          `json:"question"`
	Suggestion string          `json:"suggestion,omitempty"`
	Origin     message.Message `json:"origin,omitzero"`
	Due        time.Time       `json:"expires"`
	Reminded   bool            `json:"reminded,omitempty"`
	Reply      string          `json:"reply,omitempty"`
}

func (q Question) key() []byte { return store.Key("", q.ID) }

// words keeps all that others wrote inside code, where it cannot pose as Chela's. A reply to them is known by their start.
func (q Question) words() string {
	words := fmt.Sprintf("**"+command.QuestionMark+"%d from %s**\n\n%s", q.ID, q.From, message.Verbatim(q.Text))
	if q.Suggestion != "" {
		words += "\n\nSuggested answer:\n" + message.Verbatim(q.Suggestion)
	}
	return fmt.Sprintf("%s\n\nReply to this message, or use /answer %d TEXT.", words, q.ID)
}

func (q Question) prompt(before string) message.Answer {
	yes := "Yes"
	if q.Suggestion != "" {
		yes = "Send the suggestion"
	}
	return message.Answer{Text: q.words() + before, Buttons: []message.Button{
		{Label: yes, Command: fmt.Sprint("/approve ", q.ID)}, {Label: "Also from now on", Command: fmt.Sprint("/approve ", q.ID, " always")}, {Label: "No", Command: fmt.Sprint("/deny ", q.ID)},
	}}
}

func sameWords(a, b string) bool {
	plain := func(text string) string {
		return strings.Join(strings.Fields(strings.Trim(strings.ToLower(text), " ?？.。!！")), " ")
	}
	return plain(a) == plain(b)
}

// ask puts a question to the owner, unless a precedent settles it.
func (d *Desk) ask(tx *store.Tx, from message.Message, text, suggestion string) (words string, waits bool, err error) {
	settled, err := current(tx, store.Key(from.Workspace()))
	if i := slices.IndexFunc(settled, func(s Share) bool { return s.Kind == precedent && sameWords(s.What, text) }); i >= 0 {
		return fmt.Sprintf("Not asked, since shared precedent %d settles it: %s", settled[i].ID, settled[i].Reply), false, err
	}
	open, failure := questions.List(tx, nil)
	open = slices.DeleteFunc(open, func(q Question) bool { return q.From != from.Person || q.Reply != "" })
	switch err = errors.Join(err, failure); {
	case err != nil:
		return "", false, err
	case slices.ContainsFunc(open, func(q Question) bool { return q.Origin.Lane == from.Lane && sameWords(q.Text, text) }):
		return "That question is waiting already.", true, nil
	case len(open) >= maxQuestions || strings.TrimSpace(text) == "" || len(text)+len(suggestion) > maxQuestionBytes:
		return "", false, fmt.Errorf("a question has up to %d bytes, and %d may wait at once", maxQuestionBytes, maxQuestions)
	}
	q := Question{From: from.Person, Text: text, Suggestion: suggestion, Origin: from, Due: time.Now().Add(d.Lasts)}
	q.ID, err = approvals.NextID(tx)
	return "Asked. The answer will be sent to them; until then nothing is decided.", true, errors.Join(err, questions.Put(tx, q.key(), q), d.tellOwner(tx, q.prompt("")))
}

func (d *Desk) tellOwner(tx *store.Tx, news message.Answer) error {
	return errors.Join(journal.Tell(tx, message.Lane("person/"+d.owner()), news.Text), d.Router.Announce(tx, d.owner(), nil, news))
}

// tell reaches a person where they last spoke, or a group where it asked.
func (d *Desk) tell(tx *store.Tx, to message.Message, text string) error {
	if person, err := d.People.ByName(tx, to.Person); !person.Known() {
		return err
	} else if to.ID = 0; to.Group == nil {
		to.Chat = message.Chat{}
	}
	return errors.Join(journal.Tell(tx, to.Lane, text), d.Router.Post(tx, []message.Message{to}, message.Answer{Text: text}))
}

// Pending is /pending: approvals and, for the owner, questions.
func (d *Desk) Pending(tx *store.Tx, call command.Call) (message.Answer, error) {
	answer, err := approvals.Pending(tx, call)
	open, failure := questions.List(tx, nil)
	if open = slices.DeleteFunc(open, func(q Question) bool { return q.Reply != "" }); len(open) == 0 || call.Person.Role != people.Owner {
		return answer, errors.Join(err, failure)
	}
	var all []any
	var texts []string
	if _ = json.Unmarshal(answer.Data, &all); len(all) > 0 { // its own
		texts = append(texts, answer.Text)
	}
	for _, q := range open {
		q.Origin = message.Message{}
		all, texts = append(all, q), append(texts, q.words())
	}
	if len(texts) > 1 { // so that a reply to this is not taken for one to its first
		texts = slices.Insert(texts, 0, "These wait for you:")
	}
	answer, failure = command.Answer(strings.Join(texts, "\n\n"), all)
	return answer, errors.Join(err, failure)
}

// keepFlag is --keep at either end of an answer, also as a phone writes it.
var keepFlag = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)^(--|[—–]+)(keep|always)\b|(--|[—–]+)(keep|always)$`)
})

// Decide is /answer, and /approve and /deny, which also decide approvals.
func (d *Desk) Decide(tx *store.Tx, call command.Call) (message.Answer, error) {
	first, given := command.Cut(d.Scrub(call.Args))
	verb, text := call.Message.Command, strings.TrimSpace(keepFlag().ReplaceAllString(given, ""))
	keep := text != given
	if word, more := command.Cut(text); verb != "answer" && more == "" && slices.Contains([]string{"always", "总是", "once"}, word) {
		text, keep = "", word != "once"
	}
	q, err := questions.Get(tx, store.Key("", number(first)))
	asker, failure := d.People.ByName(tx, q.From)
	switch err = errors.Join(err, failure); {
	case err != nil:
		return message.Answer{}, err
	case call.Person.Role != people.Owner || q.ID == 0 && verb != "answer":
		return d.Desk.Decide(tx, call)
	case number(first) == 0 || verb == "answer" && text == "":
		return message.Failure("Write /answer NUMBER TEXT, for a question that /pending lists."), nil
	case q.ID == 0:
		return message.Failure(fmt.Sprintf("No question %d waits: it may have lapsed. Nothing is sent; /pending lists those that wait.", number(first))), nil
	case q.Reply != "":
		return message.Failure(fmt.Sprintf("Question %d is answered already. Nothing more is sent; /precedents keep %[1]d keeps that answer.", q.ID)), nil
	case !asker.Known():
		return message.Failure(fmt.Sprintf("Whoever asked question %d has been removed. Nothing is sent.", q.ID)), questions.Delete(tx, q.key())
	case verb == "deny":
		q.Reply = strings.TrimSpace("No. " + text)
	case verb == "approve": // further words may be a condition, which must not be lost
		q.Reply = strings.TrimSpace(cmp.Or(q.Suggestion, "Yes.") + " " + text)
	default:
		q.Reply = text
	}
	q.Due = time.Now().Add(30 * 24 * time.Hour)
	sent := fmt.Sprintf("Sent to %s: %s", q.From, message.Code(q.Reply))
	if call.Message.Group != nil && verb != "answer" { // the whole group reads it
		sent = fmt.Sprintf("Question %d is answered.", q.ID)
	}
	answer, err := command.Answer(sent, map[string]any{"id": q.ID, "state": "answered"})
	if keep {
		answer.Text, err = answer.Text+" It is kept as a precedent.", errors.Join(err, q.keep(tx))
	} else {
		answer.Buttons = []message.Button{{Label: "Keep as a precedent", Command: fmt.Sprint("/precedents keep ", q.ID)}}
	}
	told := fmt.Sprintf("To your question %s, %s says:\n\n%s", message.Code(q.Text), d.Owner(), q.Reply)
	return answer, errors.Join(err, questions.Put(tx, q.key(), q), d.tell(tx, q.Origin, told), d.note(tx, q.Origin, q.Text, d.Owner()+": "+q.Reply))
}

func (q Question) keep(tx *store.Tx) error {
	return put(tx, &Share{With: q.Origin.Workspace(), Kind: precedent, What: q.Text, Reply: q.Reply})
}

// Precedents is /precedents, with keep QUESTION and withdraw NUMBER.
func (d *Desk) Precedents(tx *store.Tx, call command.Call) (message.Answer, error) {
	verb, rest := keyword(call.Args)
	id := number(rest)
	q, err := questions.Get(tx, store.Key("", id))
	asker, failure := d.People.ByName(tx, q.From)
	switch err = errors.Join(err, failure); {
	case verb == "" || verb == "list":
		return d.list(tx, precedent)
	case verb == "withdraw" || verb == "remove" || verb == "revoke":
		return command.Explained(d.revoke(tx, precedent, id))
	case verb != "keep" || q.Reply == "":
		return message.Failure("Use /precedents, /precedents withdraw NUMBER, or /precedents keep NUMBER for a question that you have answered."), err
	case !asker.Known():
		return message.Failure(q.From + " has been removed, so nothing is kept."), err
	}
	answer, err := command.Answer("Kept. The same question from "+shown(q.Origin.Workspace())+" is now answered without you.", map[string]any{"id": q.ID})
	return answer, errors.Join(err, q.keep(tx))
}

// Keep reminds the owner of a question once, then lets it lapse aloud, and sends the digest, until ctx ends.
func (d *Desk) Keep(ctx context.Context) {
	for backoff.Sleep(ctx, min(d.Lasts/4, time.Minute)) == nil {
		due, _ := store.Read(d.DB, func(tx *store.Tx) (bool, error) {
			all, err := questions.List(tx, nil)
			return digestDue(tx) || slices.ContainsFunc(all, func(q Question) bool { return time.Now().After(q.Due) }), err
		})
		if !due {
			continue
		} else if err := d.DB.Persist(ctx, d.tick); err != nil && ctx.Err() == nil {
			slog.Error("questions did not lapse", "error", err)
		}
	}
}

func (d *Desk) tick(tx *store.Tx) error {
	all, err := questions.List(tx, nil)
	for _, q := range all {
		switch {
		case time.Now().Before(q.Due):
		case q.Reply != "":
			err = errors.Join(err, questions.Delete(tx, q.key()))
		case !q.Reminded:
			q.Reminded, q.Due = true, time.Now().Add(2*d.Lasts)
			err = errors.Join(err, questions.Put(tx, q.key(), q), d.tellOwner(tx, q.prompt(" This is the one reminder.")))
		default:
			err = errors.Join(err, questions.Delete(tx, q.key()),
				d.tell(tx, q.Origin, fmt.Sprintf("Your question %s got no answer from %s, and has lapsed. Nothing is decided.", message.Code(q.Text), d.Owner())),
				d.tellOwner(tx, message.Answer{Text: fmt.Sprintf("The question of %s's, number %d, has lapsed unanswered.", q.From, q.ID)}))
		}
	}
	return errors.Join(err, d.sendDigest(tx))
}
