package router

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/chela-assistant/chela/internal/command"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/store"
)

const (
	asidePage    = 10
	asideKeptFor = 365 * 24 * time.Hour
	maxReclaimed = 20
)

// AsideMessage is the What of a message, as opposed to a reply.
const AsideMessage = "message"

var asides = store.Table[Aside]("aside")

// Aside is a message or reply that was given up on, or that a restore holds back. It is kept whole
// until its person clears it, or for a year.
type Aside struct {
	ID      uint64     `json:"id"`
	Time    time.Time  `json:"time"`
	Person  string     `json:"person"`
	Message message.ID `json:"message,omitempty"` // that it is, or answers
	What    string     `json:"what"`
	Reason  string     `json:"reason"`
	Text    string     `json:"text"`
	Held    *held      `json:"held,omitempty"`
}

// SetAside keeps something where /status counts it and /aside shows it.
func SetAside(tx *store.Tx, a Aside) (err error) {
	if a.ID, err = asides.NextID(tx); err != nil {
		return err
	}
	a.Time = time.Now()
	if a.Held == nil {
		tx.OnCommit(func() { slog.Error("set aside", "what", a.What, "person", a.Person, "reason", a.Reason) })
	}
	return asides.Put(tx, store.Key(a.Person, a.ID), a)
}

// TakeAside removes and returns what was set aside of one message.
func TakeAside(tx *store.Tx, person string, id message.ID) (taken []Aside, err error) {
	all, err := asides.List(tx, store.Key(person))
	for _, a := range all {
		if a.Message == id {
			taken, err = append(taken, a), errors.Join(err, asides.Delete(tx, store.Key(person, a.ID)))
		}
	}
	return taken, err
}

// Reclaim sends a chat the latest of a person's replies that were set aside for a reason.
func (r *Router) Reclaim(person, reason string, to message.Chat) error {
	return r.db.Update(func(tx *store.Tx) error {
		all, err := asides.List(tx, store.Key(person))
		if all = slices.DeleteFunc(all, func(a Aside) bool { return a.Reason != reason }); err != nil || len(all) == 0 {
			return err
		}
		post := func(text string, passing bool) error {
			return r.enqueue(tx, letter{Reply: message.Reply{Answer: message.Answer{Text: text}, Person: person, Chat: to}, Posted: time.Now(), Passing: passing})
		}
		err = post("**While you were away:**", true)
		for _, a := range all[max(len(all)-maxReclaimed, 0):] {
			err = errors.Join(err, asides.Delete(tx, store.Key(person, a.ID)), post(a.Text, false))
		}
		return err
	})
}

// CountAside returns how much was set aside for a person, and for everyone.
func CountAside(tx *store.Tx, person string) (theirs, all int) {
	return asides.Count(tx, store.Key(person)), asides.Count(tx, nil)
}

// ExpireAside drops what nobody has cleared or released in a year.
func (r *Router) ExpireAside(ctx context.Context) error {
	return asides.Expire(ctx, r.db, nil, func(tx *store.Tx, _ []byte, a Aside) (bool, error) {
		old := time.Since(a.Time) > asideKeptFor
		if old && tx.Writable() {
			r.discard(tx, a)
		}
		return old, nil
	})
}

// AsideCommand is /aside. It shows, or clears, the oldest page of the sender's own.
// A message that it releases goes to enqueue.
func (r *Router) AsideCommand(enqueue func(*store.Tx, message.Message) error) command.Handler {
	return func(tx *store.Tx, call command.Call) (message.Answer, error) {
		if verb, which := command.Cut(call.Args); verb == "release" {
			return r.release(tx, call.Person, which, enqueue)
		}
		return r.showAside(tx, call)
	}
}

func (r *Router) showAside(tx *store.Tx, call command.Call) (message.Answer, error) {
	all, err := asides.List(tx, store.Key(call.Person.Name))
	if err != nil {
		return message.Answer{}, err
	}
	page, clearing := all[:min(len(all), asidePage)], strings.EqualFold(call.Args, "clear")
	var text strings.Builder
	for i, a := range page {
		if a.Held != nil {
			a.Reason += fmt.Sprintf("; /aside release %d lets it go", a.ID)
		}
		fmt.Fprintf(&text, "A %s, %s (%s):\n\n%s\n\n", a.What, a.Time.Format("2 Jan 15:04 MST"), a.Reason, a.Text)
		if page[i].Held = nil; clearing { // it may hold what is no longer shared
			r.discard(tx, a)
			err = errors.Join(err, asides.Delete(tx, store.Key(a.Person, a.ID)))
		}
	}
	switch {
	case err != nil:
		return message.Answer{}, err
	case len(page) == 0:
		return command.Answer("Nothing of yours is set aside.", page)
	case clearing:
		return command.Answer(fmt.Sprintf("Cleared %d; %d left.", len(page), len(all)-len(page)), page)
	case call.Args != "":
		return message.Failure("Use /aside to read what is set aside, /aside clear to forget it, or /aside release for what a restore holds."), nil
	}
	fmt.Fprintf(&text, "That is %d of %d. /aside clear forgets the ones shown.", len(page), len(all))
	return command.Answer(text.String(), page)
}
