package inbox

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/chela-assistant/chela/inbox/pairing"
	"github.com/chela-assistant/chela/internal/command"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/people"
	"github.com/chela-assistant/chela/internal/store"
)

const maxQuoteBytes = 4000

// Arrival is a message as a gateway saw it. A gateway that knows the Person gives no Sender.
// An edit has the Key of the message that it changes, and the Time of the change.
type Arrival struct {
	message.Message
	SenderName string
	Passing    bool // the person is not here to stay, so news does not follow them
	Stale      bool // it was dealt with elsewhere, and is only to be remembered

	InGroup   bool
	Direct    string // the ID of the sender's direct chat
	Addressed bool   // it mentions Chela or replies to it
	// Strand names a thread or an album. Once one of its messages is addressed, the later ones are.
	Strand string
}

func (in *Inbox) receive(tx *store.Tx, a Arrival) (err error) {
	if a.Edited {
		if changed, err := a.supersede(tx); err != nil || !changed {
			return err
		}
	}
	if recall(tx, a.Key) != nil {
		return nil
	} else if a.Stale {
		return remember(tx, a.Key, sighting(a.Text, !a.InGroup))
	}
	var person people.Person
	if a.Sender != "" {
		if person, err = in.people.ByID(tx, a.Sender, a.Time); err != nil {
			return err
		}
		a.Person = person.Name
	}
	a.Quoted = message.Clip(a.Quoted, maxQuoteBytes)
	switch {
	case a.InGroup:
		return in.receiveInGroup(tx, a, person.Role)
	case a.Person == "" && a.Sender == "": // another bot
		return nil
	case a.Person == "":
		return in.receiveStranger(tx, a)
	}
	if person.Role == people.Owner && a.Quoted != "" && !a.Edited {
		a.Text = command.AsAnswer(a.Text, a.Quoted)
	}
	spare, err := pairing.IsCode(tx, a.Text+a.Forwarded, a.Time)
	if spare {
		a.Notice = "This account is " + a.Person + "'s already, so the code is unused. Send it from the account that is to be paired."
	}
	if !a.Passing {
		err = errors.Join(err, people.Spoke(tx, a.Person, a.Chat))
	}
	return errors.Join(err, in.Enqueue(tx, a.Message))
}

// supersede makes an edit a message of its own, if it changes the text of one that a known person wrote.
func (a *Arrival) supersede(tx *store.Tx) (changed bool, err error) {
	original, before := a.Key, recall(tx, a.Key)
	if before == nil || a.Text == "" {
		return false, nil
	}
	a.Addressed = a.Addressed || before[0] == 1
	now := sighting(a.Text, a.Addressed)
	a.Key, a.Files, a.Settles = fmt.Sprintf("%s:edit:%d:%x", original, a.Time.Unix(), now[1:]), nil, time.Time{}
	if bytes.Equal(before[1:], now[1:]) || recall(tx, a.Key) != nil {
		return false, nil
	}
	return true, remember(tx, original, now)
}

// receiveStranger keeps nothing of what a stranger wrote.
func (in *Inbox) receiveStranger(tx *store.Tx, a Arrival) error {
	outcome, err := pairing.Receive(tx, in.people, pairing.Knock{ID: a.Sender, Name: a.SenderName, Text: a.Text + a.Forwarded, Sent: a.Time})
	if err != nil || outcome.Notice == "" {
		return err
	}
	if a.Person, a.Notice = outcome.Person.Name, outcome.Notice; a.Person != "" {
		err = people.Spoke(tx, a.Person, a.Chat)
	}
	if outcome.News != "" {
		err = errors.Join(err, in.Enqueue(tx, message.Message{Person: in.people.Owner().Name, Time: a.Time, Notice: outcome.News}))
	}
	return errors.Join(err, in.Enqueue(tx, a.Message))
}
