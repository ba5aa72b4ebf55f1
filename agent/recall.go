package agent

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/chela-assistant/chela/container"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/people"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/memory/catalog"
	"github.com/chela-assistant/chela/memory/index"
	"github.com/chela-assistant/chela/memory/profile"
)

// exchange is the kind of a turn in the index.
const exchange index.Kind = "conversation"

const (
	maxHits      = 10
	lookPatience = 5 * time.Second // then a search goes on with what is indexed
	lookShare    = 50              // at most one part in so many of the time goes into looking for changes
)

// hit is a result of a search.
type hit struct {
	Source string     `json:"source"`
	Text   string     `json:"text"`
	Kind   index.Kind `json:"kind"`
	Time   time.Time  `json:"time"`
	About  string     `json:"about,omitempty"` // a file's subject, duplicates and versions
}

func (r *run) hitWords(h hit) string {
	return strings.TrimSpace(fmt.Sprintf("[%s, %s, %s] %s\n%s", h.Kind, h.Source, h.Time.In(r.Config.Location).Format("2 Jan 2006"), h.About, h.Text))
}

// hasProfile reports whether the run may know its person's own.
func (c *conversation) hasProfile() bool {
	return c.group == nil && c.person.Role != people.Collaborator
}

// lookForChanges brings notes and files into the index, unless that was done a moment ago.
func (r *run) lookForChanges(ctx context.Context, force bool) (err error) {
	if next, known := r.looked.Load(r.place); known && !force && time.Now().Before(next.(time.Time)) {
		return nil
	}
	started := time.Now()
	defer func() { r.looked.Store(r.place, started.Add(min(time.Since(started)*lookShare, 10*time.Minute))) }()
	if r.hasProfile() {
		err = r.Notes.Refresh(ctx, r.person.Name)
	}
	roots := []string{container.WorkspacePath}
	for _, m := range r.mounts() {
		if m.Path != "" {
			roots = append(roots, m.Path)
		}
	}
	if len(roots) > 1 || r.workspace.Has(".") {
		_, failure := r.Catalog.Refresh(ctx, r.place, roots, r.Sandbox)
		err = cmp.Or(err, failure)
	}
	return err
}

// search looks in all that the run's workspace may know. A file's hit is checked against the file.
func (r *run) search(ctx context.Context, text string) (hits []hit, err error) {
	looking, cancel := context.WithTimeout(ctx, lookPatience)
	defer cancel()
	if err := r.lookForChanges(looking, false); err != nil && looking.Err() == nil {
		slog.Warn("a search may miss some files", "error", err)
	}
	if r.hasProfile() {
		if err := r.Profiles.Refresh(r.person.Name); err != nil {
			return nil, err
		}
	}
	query := index.Query{Scopes: []string{r.place}, Text: text, Now: time.Now().In(r.Config.Location), Limit: maxHits, Vector: r.Index.Vector(ctx, text)}
	for tries, current := 0, false; !current && tries < 3; tries++ {
		hits, err = store.Read(r.DB, func(tx *store.Tx) ([]hit, error) {
			found, err := r.Index.Search(tx, query)
			hits := []hit{}
			for _, h := range found {
				hits = append(hits, r.hitOf(tx, h))
			}
			return hits, err
		})
		current = true
		hits = slices.DeleteFunc(hits, func(h hit) bool {
			if h.Kind != catalog.Kind {
				return false
			}
			same, _ := r.Catalog.Check(ctx, r.place, h.Source, r.Sandbox) // what cannot be checked is not shown
			current = current && same
			return !same
		})
	}
	return hits, err
}

func (r *run) hitOf(tx *store.Tx, h index.Hit) hit {
	found := hit{Source: h.Source, Text: h.Text, Kind: h.Kind, Time: h.Time}
	if h.Kind == catalog.Kind {
		found.About = r.Catalog.Describe(tx, r.place, h.Source)
	} else if beliefOf(h) != 0 && profile.Expired(h.Text, time.Now().In(r.Config.Location)) {
		found.About = "It has expired."
	}
	return found
}

func beliefOf(h index.Hit) uint64 {
	if !strings.HasSuffix(h.Source, ".md#"+h.Stamp) {
		return 0
	}
	id, _ := strconv.ParseUint(h.Stamp, 10, 64)
	return id
}

// Recall is the tool.
func (r *run) Recall(ctx context.Context, query string) (string, error) {
	hits, err := r.searchShared(ctx, query)
	if !r.guest() && err == nil {
		var own []hit
		own, err = r.search(ctx, query)
		hits = append(hits, own...)
	}
	var texts []string
	for _, h := range hits {
		texts = append(texts, r.hitWords(h))
	}
	return cmp.Or(strings.Join(texts, "\n\n"), "Nothing is known of that. Try other words, or grep for code."), err
}

// Remember is the tool.
func (r *run) Remember(ctx context.Context, kind, text string, replaces uint64) (said string, err error) {
	last := r.turn.Last()
	evidence := profile.Evidence{Message: last.ID, Quote: message.Clip(r.scrub(last.Text), 300), Time: last.Time, Occasion: fmt.Sprint(last.ID)}
	err = r.DB.Persist(ctx, func(tx *store.Tx) error {
		own, err := r.Profiles.Open(tx, r.person.Name)
		if err != nil {
			return err
		}
		b, err := own.Remember(index.Kind(kind), r.scrub(text), replaces, evidence)
		said = fmt.Sprintf("Kept as %s.", b.Source())
		return err
	})
	return said, err
}

// ownWords returns what the person has typed in this turn.
func (r *run) ownWords() string {
	var texts []string
	for _, m := range r.turn.TakenAfter(0) {
		if m.Key != "" && m.Approval == 0 && m.Text != "" {
			texts = append(texts, m.Text)
		}
	}
	return strings.Join(texts, "\n")
}

// keep returns the change that makes a turn searchable, and leaves the person's words for reflection.
func (r *run) keep(end ending) func(*store.Tx) error {
	first, said, answer := r.turn.First, r.scrub(r.ownWords()), r.scrub(end.Text)
	if r.guest() {
		return func(tx *store.Tx) error {
			return r.Guests.Note(tx, first, strings.TrimSpace(said+quote(first.Forwarded)), answer)
		}
	} else if end.Failed || r.view.Marks != nil { // what is shared must not outlast that
		answer = ""
	}
	doc := index.Doc{Scope: r.place, Source: fmt.Sprint("message ", first.ID), Kind: exchange, Time: first.Time}
	doc.Text = strings.TrimSpace(r.person.Name + ": " + message.Ends(said, 256<<10) + quote(r.scrub(message.Ends(first.Forwarded, 64<<10))) + "\nChela: " + message.Ends(answer, 256<<10))
	if r.session.Notes.Tainted { // the answer may repeat outside text, which no reflection may take up
		answer = ""
	}
	return func(tx *store.Tx) error {
		if err := r.Index.Put(tx, doc); err != nil || !r.hasProfile() || r.Config.Memory.RestSeconds == 0 || len(said) < minRemarkBytes || taskOf(said) == smallTalk {
			return err
		}
		alone, err := profile.Note(tx, r.person.Name, profile.Remark{Message: first.ID, Time: first.Time, Session: r.session.Number(), Text: said, Answer: answer})
		if err != nil || !alone {
			return err
		}
		return r.reflectAfter(tx, time.Now())
	}
}
