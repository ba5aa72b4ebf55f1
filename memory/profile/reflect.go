package profile

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/memory/index"
)

const (
	maxRemarks     = 500 // then further ones are only in the conversation
	maxRemarkBytes = 2000
	maxFindings    = 20
	maxCandidates  = 500 // then the oldest goes
	shownBeliefs   = 40
)

// ReflectionTask is what the light model is told.
const ReflectionTask = `You keep notes on a person for their assistant. From what they said, find what will matter later. Most remarks give nothing.
Answer with one JSON object a line, or with NONE:
{"kind":…, "text":…, "message":NUMBER, "quote":…, "scope":…, "project":…, "until":…, "same_as":ID, "contradicts":ID}
kind: fact (about them), preference, boundary (what to do alone and what to ask first), lens (how they check or judge things), rule (an order that must always hold), skill (a procedure that they taught), decision (what was chosen, what was rejected and why, and what would change it), idea (half-formed), project (where it stands and what is open).
text: one line that stands by itself, in their language and their words. quote: the exact words of theirs that show it; the assistant's are no evidence.
scope: task, project or always; when in doubt, task. project: its name, if any. until: YYYY-MM-DD, if it ends.
same_as and contradicts: a known entry that it repeats or conflicts with.`

var remarks = store.Table[Remark]("remarks") // by person and message

// Remark is a person's own words, until they are reflected on.
type Remark struct {
	Message message.ID `json:"message"`
	Time    time.Time  `json:"time"`
	Session uint64     `json:"session"`
	Text    string     `json:"text"`
	Answer  string     `json:"answer"`
}

// Note keeps a remark, and reports whether it is the only one.
func Note(tx *store.Tx, person string, r Remark) (first bool, err error) {
	waiting := remarks.Count(tx, store.Key(person))
	if r.Text, r.Answer = message.Clip(r.Text, maxRemarkBytes), message.Clip(r.Answer, 500); waiting >= maxRemarks {
		return false, nil
	}
	return waiting == 0, remarks.Put(tx, store.Key(person, uint64(r.Message)), r)
}

// Remarks returns those that wait.
func Remarks(tx *store.Tx, person string) ([]Remark, error) {
	return remarks.List(tx, store.Key(person))
}

// Matter returns what the light model reflects on: the known entries that are nearest, and the remarks.
func Matter(tx *store.Tx, person string, batch []Remark) (string, error) {
	var said, known strings.Builder
	for _, r := range batch {
		fmt.Fprintf(&said, "\n[Message %d, %s]\nThey: %s\nAssistant: %s\n", r.Message, r.Time.Format(time.DateOnly), r.Text, r.Answer)
	}
	all, err := ledger.List(tx, store.Key(person))
	all = slices.DeleteFunc(all, func(b Belief) bool { return b.State == retired })
	terms, near := termsOf(said.String()), map[uint64]float64{}
	for _, b := range all {
		near[b.ID] = share(b.Text, terms)
	}
	slices.SortFunc(all, func(a, b Belief) int { return cmp.Or(cmp.Compare(near[b.ID], near[a.ID]), cmp.Compare(b.ID, a.ID)) })
	for _, b := range all[:min(len(all), shownBeliefs)] {
		fmt.Fprintf(&known, "%d. %s: %s\n", b.ID, b.Kind, message.Clip(b.Text, 300))
	}
	return "[Known entries]\n" + known.String() + said.String(), err
}

func termsOf(text string) map[string]bool {
	terms := map[string]bool{}
	for _, term := range index.Terms(text) {
		terms[term] = true
	}
	return terms
}

// share returns how much of a text is among some terms.
func share(text string, among map[string]bool) float64 {
	terms, found := termsOf(text), 0
	for term := range terms {
		if among[term] {
			found++
		}
	}
	return float64(found) / float64(max(len(terms), 1))
}

// Near returns how much of a query a text holds, from 0 to 1.
func Near(query, text string) float64 { return share(query, termsOf(text)) }

// OwnWords reports whether a text says nothing that the person has not.
func OwnWords(text, person, said string) bool {
	return share(text, termsOf(said+" "+person+" user person prefers likes wants 用户")) == 1
}

type finding struct {
	Kind                        index.Kind
	Text, Quote, Scope, Project string
	Until                       string
	SameAs                      json.Number `json:"same_as"`
	Contradicts                 json.Number
}

// findings reads the objects in a reply, whatever stands around them.
func findings(reply string) (all []finding) {
	for tries := 0; tries < 10*maxFindings && len(all) < maxFindings; tries++ {
		at := strings.IndexByte(reply, '{')
		if at < 0 {
			break
		}
		var f finding
		decoder := json.NewDecoder(strings.NewReader(reply[at:]))
		_ = decoder.Decode(&f) // a field of the wrong type stays empty
		if reply = reply[at+1:]; f.Text != "" {
			all, reply = append(all, f), reply[max(decoder.InputOffset()-1, 0):]
		}
	}
	return all
}

// Reflect weighs a model's findings on some remarks, and drops those. A finding counts only if its
// quote is the person's own. It returns the beliefs that have come to wait for review.
func (o *Own) Reflect(batch []Remark, reply string) (waiting []Belief, err error) {
	for _, f := range findings(reply) {
		quote := strings.ToLower(oneLine(f.Quote))
		i := slices.IndexFunc(batch, func(r Remark) bool {
			return len(quote) > 3 && strings.Contains(strings.ToLower(oneLine(r.Text)), quote)
		})
		if f.Kind = index.Kind(strings.ToLower(string(f.Kind))); i < 0 || placeOf(f.Kind).file == "" && f.Kind != Skill {
			continue
		}
		var evidence []Evidence
		for _, r := range batch[i:] {
			if strings.Contains(strings.ToLower(oneLine(r.Text)), quote) {
				evidence = append(evidence, Evidence{r.Message, oneLine(f.Quote), r.Time, fmt.Sprint(batch[0].Message, "/", r.Session)})
			}
		}
		b, news, failure := o.weigh(f, evidence, batch[i])
		if _, full := errors.AsType[message.Unfit](failure); !full {
			err = errors.Join(err, failure)
		}
		if news {
			waiting = append(waiting, b)
		}
	}
	for _, r := range batch {
		err = errors.Join(err, remarks.Delete(o.tx, store.Key(o.person, uint64(r.Message))))
	}
	return waiting, errors.Join(err, o.prune())
}

func (o *Own) weigh(f finding, evidence []Evidence, said Remark) (b Belief, newlyWaiting bool, err error) {
	b = o.known(f)
	for _, e := range evidence {
		if !slices.ContainsFunc(b.Evidence, func(old Evidence) bool { return old.Message == e.Message }) {
			b.Evidence = append(b.Evidence[max(len(b.Evidence)+1-keptEvidence, 0):], e)
		}
	}
	occasions, quotes := map[string]bool{}, said.Text
	for _, e := range b.Evidence {
		occasions[e.Occasion], quotes = true, quotes+" "+e.Quote
	}
	if f.Scope == "always" || f.Scope == "project" {
		b.Scope = f.Scope
	}
	record := b.Kind == Decision || b.Kind == Idea || b.Kind == Project // of what happened, and no habit
	if record {
		quotes += " " + said.Answer
	}
	enough, old := len(occasions) >= 3 || len(occasions) == 2 && b.Scope != "task", o.Find(b.Replaces)
	switch {
	case b.State != candidate:
	case old != nil && old.State == held && (b.Kind != Project || old.Kind != Project) && (b.Scope != "task" || enough):
		b.become(inReview, fmt.Sprint("it contradicts entry ", old.ID))
	case (b.Kind == Rule || b.Kind == Boundary || b.Kind == Skill) && (enough || b.Scope != "task"):
		b.become(inReview, "only you can set a "+string(b.Kind))
	case !record && !enough || old != nil && old.State == held && b.Kind != Project:
	case share(untilMark().ReplaceAllString(b.Text, ""), termsOf(quotes+" "+o.person+" user person prefers project")) < 0.5:
		b.become(inReview, "its words go beyond yours")
	default:
		err = o.hold(&b, fmt.Sprintf("taken from your words, on %d occasions", len(occasions)))
		return b, false, err
	}
	was := o.Find(b.ID)
	newlyWaiting = b.State == inReview && (was == nil || was.State != inReview)
	err = o.save(&b)
	return b, newlyWaiting, err
}

// known returns the belief that a finding repeats, or a new candidate. One that the person has turned down stays so.
func (o *Own) known(f finding) Belief {
	b := Belief{Kind: f.Kind, Text: oneLine(message.Clip(f.Text, maxEntryBytes-200)), Scope: "task"}
	if project := oneLine(message.Clip(f.Project, 80)); project != "" && (f.Scope == "project" || f.Kind == Project) {
		b.Text += " (project: " + project + ")"
	}
	if _, err := time.Parse(time.DateOnly, f.Until); err == nil {
		b.Text += " (until " + f.Until + ")"
	}
	same, _ := f.SameAs.Int64()
	contradicts, _ := f.Contradicts.Int64()
	if o.Find(uint64(contradicts)) != nil {
		b.Replaces = uint64(contradicts)
	}
	terms := termsOf(b.Text)
	for _, old := range slices.Backward(o.All) {
		if old.ID == uint64(contradicts) || old.lastly(superseded) { // a person may change their mind back
			continue
		}
		if b.Kind == Project && old.Kind == Project && old.State == held && ProjectOf(old.Text) == ProjectOf(b.Text) && ProjectOf(b.Text) != "" && old.Text != b.Text {
			b.Replaces = old.ID
		} else if old.ID == uint64(same) && b.Kind != Project || old.Kind == b.Kind && share(old.Text, terms) > 0.8 && share(b.Text, termsOf(old.Text)) > 0.8 {
			if old.State == candidate {
				old.Replaces = cmp.Or(b.Replaces, old.Replaces)
			}
			return old
		}
	}
	b.become(candidate, "noticed in what you said")
	return b
}

func (o *Own) prune() (err error) {
	unheld := slices.DeleteFunc(slices.Clone(o.All), func(b Belief) bool { return b.State != candidate })
	for _, b := range unheld[:max(len(unheld)-maxCandidates, 0)] {
		err = errors.Join(err, ledger.Delete(o.tx, store.Key(o.person, b.ID)))
	}
	return err
}
