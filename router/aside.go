package router

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/chela-assistant/chela/internal/command"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/store"
)

const asidePage = 10

// AsideMessage is the What of a message, as opposed to a reply.
const AsideMessage = "message"

var asides = store.Table[Aside]("aside")

// Aside is a message or reply that was given up on. It is kept whole until its person clears it.
type Aside struct {
	ID      uint64     `json:"id"`
	Time    time.Time  `json:"time"`
	Person  string     `json:"person"`
	Message message.ID `json:"message,omitempty"` // that it is, or answers
	What    string     `json:"what"`
	Reason  string     `json:"reason"`
	Text    string     `json:"text"`
}

// SetAside keeps something where /status counts it and /aside shows it.
func SetAside(tx *store.Tx, a Aside) (err error) {
	if a.ID, err = asides.NextID(tx); err != nil {
		return err
	}
	a.Time = time.Now()
	tx.OnCommit(func() { slog.Error("set aside", "what", a.What, "person", a.Person, "reason", a.Reason) })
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

// CountAside returns how much was set aside for a person, and for everyone.
func CountAside(tx *store.Tx, person string) (theirs, all int) {
	return asides.Count(tx, store.Key(person)), asides.Count(tx, nil)
}

// AsideCommand is /aside. It shows, or clears, the oldest page of the sender's own.
func AsideCommand(tx *store.Tx, call command.Call) (message.Answer, error) {
	all, err := asides.List(tx, store.Key(call.Person.Name))
	if err != nil {
		return message.Answer{}, err
	}
	page := all[:min(len(all), asidePage)]
	switch {
	case len(page) == 0:
		return command.Answer("Nothing of yours is set aside.", page)
	case strings.EqualFold(call.Args, "clear"):
		for _, a := range page {
			if err := asides.Delete(tx, store.Key(a.Person, a.ID)); err != nil {
				return message.Answer{}, err
			}
		}
		return command.Answer(fmt.Sprintf("Cleared %d; %d left.", len(page), len(all)-len(page)), page)
	case call.Args != "":
		return message.Failure("Use /aside to read what is set aside, or /aside clear to forget it."), nil
	}
	var text strings.Builder
	for _, a := range page {
		fmt.Fprintf(&text, "A %s, %s (%s):\n\n%s\n\n", a.What, a.Time.Format("2 Jan 15:04 MST"), a.Reason, a.Text)
	}
	fmt.Fprintf(&text, "That is %d of %d. /aside clear forgets the ones shown.", len(page), len(all))
	return command.Answer(text.String(), page)
}
