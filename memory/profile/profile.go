// Package profile is what Chela believes of a person, and why. The beliefs that hold are lines of
// PROFILE.md, LENSES.md and DECISIONS.md, and those files have the last word. A ledger keeps each
// belief's evidence, history and use, and the candidates that do not hold yet.
package profile

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/memory/index"
	"github.com/chela-assistant/chela/memory/pages"
)

const (
	maxEntryBytes = 2000
	maxPageBytes  = 900 << 10
	keptEvidence  = 10
)

// The states of a belief.
const (
	candidate = "candidate"
	inReview  = "waiting for review"
	held      = "held"
	retired   = "retired"
)

var ledger = store.Table[Belief]("beliefs") // by person and number

// Belief is an entry of the ledger.
type Belief struct {
	ID       uint64     `json:"id"`
	Kind     index.Kind `json:"kind"`
	Text     string     `json:"text"`
	State    string     `json:"state"`
	Scope    string     `json:"scope,omitempty"`    // task, project or always
	Replaces uint64     `json:"replaces,omitempty"` // the belief that it contradicts
	Evidence []Evidence `json:"evidence"`
	History  []string   `json:"history"`
	Since    time.Time  `json:"since"`
	Uses     int        `json:"uses"`
	Used     time.Time  `json:"used,omitzero"`
}

// Evidence is something that the person said.
type Evidence struct {
	Message message.ID `json:"message"`
	Quote   string     `json:"quote"`
	Time    time.Time  `json:"time"`
	// Occasion is the same for remarks that count as one.
	Occasion string `json:"occasion"`
}

// Source names a belief in the index.
func (b Belief) Source() string { return fmt.Sprint(placeOf(b.Kind).file, "#", b.ID) }

func (b *Belief) become(state, why string) {
	b.State, b.History = state, append(b.History[max(len(b.History)-20, 0):], time.Now().Format(time.DateOnly)+": "+why)
}

// The events that bear on what is proposed later.
const (
	superseded   = "superseded by entry "
	keptInReview = "you kept it in review"
)

// lastly reports whether an event is the last in a belief's history.
func (b Belief) lastly(event string) bool {
	return len(b.History) > 0 && strings.Contains(b.History[len(b.History)-1], event)
}

var (
	untilMark = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)[(（](?:until|截至)[ :：]*(\d{4})\D(\d\d?)\D(\d\d?)日?[)）]`)
	})
	projectMark = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)[(（](?:project|项目)[:：]\s*([^)）]+)[)）]`)
	})
)

// Expired reports whether an entry ends in "(until DATE)", and that day is over.
func Expired(text string, now time.Time) bool {
	parts := untilMark().FindStringSubmatch(text)
	return parts != nil && fmt.Sprintf("%s-%02s-%02s", parts[1], parts[2], parts[3]) < now.Format(time.DateOnly)
}

// ProjectOf returns the name in an entry's "(project: NAME)", or nothing.
func ProjectOf(text string) string {
	if parts := projectMark().FindStringSubmatch(text); parts != nil {
		return strings.ToLower(strings.TrimSpace(parts[1]))
	}
	return ""
}

// Book is everyone's beliefs.
type Book struct {
	pages.Shelf
	Index *index.Index
	Zone  *time.Location
}

// Own is one person's, within a transaction.
type Own struct {
	Book
	tx     *store.Tx
	person string
	All    []Belief // in the order of their numbers
}

// Open reads a person's ledger, and brings it up to date with their files. It needs a transaction that writes, unless Refresh came first.
func (b Book) Open(tx *store.Tx, person string) (o *Own, err error) {
	o = &Own{Book: b, tx: tx, person: person}
	if o.All, err = ledger.List(tx, store.Key(person)); err != nil {
		return nil, err
	}
	if d, _ := Stored(tx, person); d.Stamp == "" && tx.Writable() { // else files that come and go before the next Refresh would stay indexed
		err = digests.Put(tx, store.Key(person), stale)
	}
	return o, cmp.Or(err, o.follow())
}

// Find returns a belief, or nil.
func (o *Own) Find(id uint64) *Belief {
	if i, found := slices.BinarySearchFunc(o.All, id, func(b Belief, id uint64) int { return cmp.Compare(b.ID, id) }); found {
		return &o.All[i]
	}
	return nil
}

func (o *Own) save(b *Belief) (err error) {
	if b.ID == 0 {
		b.ID, err = ledger.NextID(o.tx)
		b.Since, b.Evidence = time.Now(), append([]Evidence{}, b.Evidence...)
		o.All = append(o.All, *b)
	} else if kept := o.Find(b.ID); kept != nil {
		*kept = *b
	}
	if b.State == held && b.Kind != Skill {
		err = errors.Join(err, o.Index.Put(o.tx, index.Doc{Scope: o.person, Source: b.Source(), Kind: b.Kind, Text: b.Text, Time: b.Since, Stamp: fmt.Sprint(b.ID)}))
	} else {
		err = errors.Join(err, o.Index.Remove(o.tx, o.person, b.Source()))
	}
	return errors.Join(err, ledger.Put(o.tx, store.Key(o.person, b.ID), *b))
}

func (o *Own) edit(kind index.Kind, change func(page string) string) error {
	if kind == Skill { // which is no line of a page
		return nil
	}
	page, err := o.Read(o.tx, o.person, placeOf(kind).file)
	changed := change(page)
	if len(changed) > max(maxPageBytes, len(page)) {
		return message.Unfit(placeOf(kind).file + " is full: /memory review proposes what can go")
	}
	return cmp.Or(err, o.Write(o.tx, o.person, placeOf(kind).file, changed))
}

// hold writes a belief into its file, in place of the one that it replaces.
func (o *Own) hold(b *Belief, why string) error {
	if err := o.edit(b.Kind, func(page string) string { return pages.With(page, placeOf(b.Kind).heading, b.Text) }); err != nil {
		return err
	}
	b.become(held, why)
	err := o.save(b)
	if old := o.Find(b.Replaces); old != nil && old.State == held {
		err = errors.Join(err, o.retire(old, fmt.Sprint(superseded, b.ID)))
	}
	return err
}

func (o *Own) retire(b *Belief, why string) (err error) {
	if b.State == held {
		err = o.edit(b.Kind, func(page string) string {
			return pages.Without(page, func(item pages.Item) bool { return item.Text == b.Text })
		})
	}
	b.become(retired, why)
	return errors.Join(err, o.save(b))
}

// Remember makes what a person has asked for hold at once.
func (o *Own) Remember(kind index.Kind, text string, replaces uint64, said Evidence) (Belief, error) {
	b := Belief{Kind: cmp.Or(kind, guess(text)), Text: oneLine(text), Scope: "always", Replaces: replaces, Evidence: []Evidence{said}}
	if b.Text == "" || len(b.Text) > maxEntryBytes {
		return b, message.Unfit(fmt.Sprintf("give something to remember, of up to %d bytes; longer text belongs in a note", maxEntryBytes))
	} else if old := o.Find(replaces); replaces != 0 && (old == nil || old.Kind == Rule) {
		return b, message.Unfit(fmt.Sprintf("there is no entry %d to replace", replaces))
	} else if i := slices.IndexFunc(o.All, func(old Belief) bool { return old.State == held && strings.EqualFold(old.Text, b.Text) }); i >= 0 {
		return o.All[i], nil
	}
	err := o.hold(&b, "you asked me to remember it")
	return b, err
}

func oneLine(text string) string {
	if items := pages.Items("- " + strings.Join(strings.Fields(text), " ")); len(items) > 0 && strings.TrimSpace(text) != "" {
		return items[0].Text
	}
	return ""
}
