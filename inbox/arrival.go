package inbox

import (
	"errors"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/chela-assistant/chela/inbox/pairing"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/people"
	"github.com/chela-assistant/chela/internal/store"
)

const maxQuoteBytes = 4000

// Arrival is a message as a gateway saw it. A gateway that knows the Person gives no Sender.
type Arrival struct {
	message.Message
	Sender     string // such as "telegram:1001"
	SenderName string
	Passing    bool // the person is not here to stay, so news does not follow them
	Stale      bool // it was dealt with elsewhere, and is only to be remembered

	InGroup   bool
	Direct    string // the ID of the sender's direct chat
	Addressed bool   // it mentions Chela or replies to it
	// Strand names a thread or an album. Once one of its messages is addressed, the later ones are.
	Strand string
}

// MarkEdited makes a new message of one that was changed at its Time. Its files came with the first.
func (a *Arrival) MarkEdited() {
	a.Key += fmt.Sprintf(":edit:%d:%x", a.Time.Unix(), crc32.ChecksumIEEE([]byte(a.Text)))
	a.Edited, a.Files, a.Settles = true, nil, time.Time{}
}

func (in *Inbox) receive(tx *store.Tx, a Arrival) error {
	if seen(tx, a.Key) {
		return nil
	} else if a.Stale {
		return remember(tx, a.Key)
	}
	if a.Sender != "" {
		person, err := in.people.ByID(tx, a.Sender, a.Time)
		if err != nil {
			return err
		}
		a.Person = person.Name
	}
	a.Quoted = message.Clip(a.Quoted, maxQuoteBytes)
	switch {
	case a.InGroup:
		return in.receiveInGroup(tx, a)
	case a.Person == "" && a.Sender == "": // another bot
		return nil
	case a.Person == "":
		return in.receiveStranger(tx, a)
	}
	spare, err := pairing.IsCode(tx, a.Text, a.Time)
	if spare {
		a.Notice = "This account is " + a.Person + "'s already, so the code is unused. Send it from the account that is to be paired."
	}
	if !a.Passing {
		err = errors.Join(err, people.Spoke(tx, a.Person, a.Chat))
	}
	return errors.Join(err, in.enqueue(tx, a.Message))
}

// receiveStranger keeps nothing of what a stranger wrote.
func (in *Inbox) receiveStranger(tx *store.Tx, a Arrival) error {
	outcome, err := pairing.Receive(tx, in.people, pairing.Knock{ID: a.Sender, Name: a.SenderName, Text: a.Text, Sent: a.Time})
	if err != nil || outcome.Notice == "" {
		return err
	}
	if a.Person, a.Notice = outcome.Person.Name, outcome.Notice; a.Person != "" {
		err = people.Spoke(tx, a.Person, a.Chat)
	}
	if outcome.News != "" {
		err = errors.Join(err, in.enqueue(tx, message.Message{Key: "joined:" + a.Key, Person: in.people.Owner().Name, Time: a.Time, Notice: outcome.News}))
	}
	return errors.Join(err, in.enqueue(tx, a.Message))
}
