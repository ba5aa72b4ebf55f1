// Package guests is the owner's side of talking to others: what is shared with whom, what they may
// have done, their questions and requests, and the record of it. Nothing of the owner's reaches
// another's run but through View, which reads each share afresh.
package guests

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/chela-assistant/chela/agent/approvals"
	"github.com/chela-assistant/chela/agent/goals"
	"github.com/chela-assistant/chela/agent/routines"
	"github.com/chela-assistant/chela/inbox/pairing"
	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/people"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/memory/profile"
)

// What can be known.
const (
	entry     = "entry"
	project   = "project"
	folder    = "folder"
	goal      = "goal"
	precedent = "precedent"
)

// What can be done.
const (
	tool    = "tool"
	routine = "routine"
	decide  = "decide"
)

var shares = store.Table[Share](pairing.Shares) // by audience and number

// Share lets an audience, which is a person's or a group's workspace, know or do one thing.
type Share struct {
	ID    uint64    `json:"id"`
	With  string    `json:"with"`
	Kind  string    `json:"kind"`
	What  string    `json:"what"`            // a name, a path, a kind of decision or a question
	Of    uint64    `json:"of,omitempty"`    // an entry or a goal
	Reply string    `json:"reply,omitempty"` // a precedent's
	Until time.Time `json:"until,omitzero"`
}

// Desk is the owner's.
type Desk struct {
	*approvals.Desk
	People   *people.Directory
	Profiles profile.Book
	Routines routines.Book
	Limits   config.Limits
	// Grantable are the tools that can be allowed, and Folder says what the owner's sandbox calls a folder that it has.
	Grantable []string
	Folder    func(path string) (string, error)

	paces sync.Map            // by person
	Scrub func(string) string // takes keys out
}

func (d *Desk) owner() string { return d.People.Owner().Name }

// Owner is the owner's name in a sentence.
func (d *Desk) Owner() string {
	if d.owner() == people.Unnamed {
		return "the owner"
	}
	return d.owner()
}

// View is all that an audience may know and do now.
type View struct {
	Items                    []Item
	Folders, Tools, Routines []string
	// Marks name what it rests on. Once one is gone, so must be all that was said with it.
	Marks []string
}

// Item is something to know.
type Item struct {
	Source string `json:"source"`
	Text   string `json:"text"`
}

func (i Item) String() string { return "[" + i.Source + "] " + i.Text }

func (s Share) key() []byte { return store.Key(s.With, s.ID) }

func (s Share) expired() bool { return !s.Until.IsZero() && time.Now().After(s.Until) }

func current(tx *store.Tx, prefix []byte) ([]Share, error) {
	all, err := shares.List(tx, prefix)
	return slices.DeleteFunc(all, Share.expired), err
}

// View returns an audience's.
func (d *Desk) View(tx *store.Tx, audience string) (v View, err error) {
	all, err := current(tx, store.Key(audience))
	var projects map[string][]profile.Belief
	if err == nil && slices.ContainsFunc(all, func(s Share) bool { return s.Kind == project }) {
		projects, err = profile.Projects(tx, d.owner())
	}
	for _, s := range all {
		mark, source := fmt.Sprint(s.ID), fmt.Sprint("shared ", s.Kind, " ", s.ID)
		switch s.Kind {
		case entry, project:
			beliefs, failure := profile.Held(tx, d.owner(), s.Of)
			if s.Kind == project {
				beliefs = projects[s.What]
			}
			for _, b := range beliefs {
				v.Marks = append(v.Marks, fmt.Sprint(mark, ".", b.ID))
				v.Items = append(v.Items, Item{fmt.Sprintf("%s %d of %s", b.Kind, b.ID, b.Since.Format("2 Jan 2006")), b.Text})
			}
			if err = errors.Join(err, failure); s.Kind == entry {
				continue
			}
		case goal:
			g, failure := goals.Of(tx, message.Message{Person: d.owner(), Errand: message.Errand(goals.Kind, s.Of)})
			v.Items, err = append(v.Items, Item{source, fmt.Sprintf("The goal %q is %s, after %d turns.", s.What, g.State, g.Turns)}), errors.Join(err, failure)
		case precedent:
			v.Items = append(v.Items, Item{source, fmt.Sprintf("Asked %q, %s answered: %s", s.What, d.Owner(), s.Reply)})
		case decide:
			v.Items = append(v.Items, Item{source, "You may decide this yourself: " + s.What})
		case folder:
			v.Folders, v.Items = append(v.Folders, s.What), append(v.Items, Item{source, "The documents in " + s.What + ", which recall searches."})
		case routine:
			v.Routines, v.Items = append(v.Routines, s.What), append(v.Items, Item{source, "You may call run_routine with the name " + s.What + "."})
		case tool:
			v.Tools = append(v.Tools, s.What)
		}
		v.Marks = append(v.Marks, mark)
	}
	return v, err
}

// Covers reports whether all that some words rested on still stands.
func (v View) Covers(marks []string) bool {
	standing := slices.Sorted(slices.Values(v.Marks))
	return !slices.ContainsFunc(marks, func(mark string) bool {
		_, found := slices.BinarySearch(standing, mark)
		return !found
	})
}

// gives reports whether an entry or a folder is within a project or a wider folder.
func (v View) gives(s Share) bool {
	return s.Kind == entry && slices.ContainsFunc(v.Marks, func(mark string) bool { return strings.HasSuffix(mark, fmt.Sprint(".", s.Of)) }) ||
		s.Kind == folder && slices.ContainsFunc(v.Folders, func(wider string) bool { return strings.HasPrefix(s.What, wider+"/") })
}

// Text returns the latest items, up to some size.
func (v View) Text(limit int) string {
	var lines []string
	for _, item := range slices.Backward(v.Items) {
		if limit -= len(item.String()); limit < 0 {
			lines = append(lines, "There is more, which recall finds.")
			break
		}
		lines = slices.Insert(lines, 0, item.String())
	}
	return strings.Join(lines, "\n")
}

// Cleared reports whether a reply that rests on shares may still go to its recipient.
func (d *Desk) Cleared(tx *store.Tx, reply message.Reply) (bool, error) {
	basis := reply.Basis
	person, err := d.People.ByName(tx, reply.Person)
	if basis.Sender != "" && err == nil {
		person, err = d.People.ByID(tx, basis.Sender, time.Now())
	}
	v, failure := d.View(tx, basis.Audience)
	return person.Known() && person.Name == reply.Person && v.Covers(basis.Marks), errors.Join(err, failure)
}
