package inbox

import (
	"cmp"
	"errors"
	"slices"

	"github.com/chela-assistant/chela/inbox/pairing"
	"github.com/chela-assistant/chela/internal/command"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/people"
	"github.com/chela-assistant/chela/internal/store"
)

var moved = store.Table[string]("moved")

// Move records that a group has a new chat id. It keeps its name, and so its session and files.
func (in *Inbox) Move(from, to message.Chat) error {
	return in.db.Update(func(tx *store.Tx) error {
		name, err := groupName(tx, from)
		return errors.Join(err, moved.Put(tx, store.Key(to.String()), name))
	})
}

func groupName(tx *store.Tx, chat message.Chat) (string, error) {
	name, err := moved.Get(tx, store.Key(chat.Room().String()))
	return cmp.Or(name, chat.Room().String()), err
}

// receiveInGroup takes what a known person addresses to Chela, and keeps the rest as talk.
func (in *Inbox) receiveInGroup(tx *store.Tx, a Arrival, role people.Role) error {
	name, err := groupName(tx, a.Chat)
	exposed, failure := pairing.Void(tx, a.Text+a.Forwarded, a.Time)
	if err := errors.Join(err, failure); err != nil {
		return err
	}
	a.Group = &message.Group{Name: name, Direct: message.Chat{Gateway: a.Chat.Gateway, ID: a.Direct}, Guest: role == people.Collaborator}
	if exposed {
		a.Notice = "Everyone here can read that code, so it no longer works. Get a new one, and send it to me in a direct chat."
		return in.Enqueue(tx, a.Message)
	}

	said, strand, isCommand := a.asLine(), "strand:"+name+":"+a.Strand, !a.Edited && command.Is(a.Text)
	said.Asked = a.Person != "" && (a.Addressed || isCommand || a.Strand != "" && !a.Edited && recall(tx, strand) != nil)
	switch {
	case a.Person == "":
		return overhear(tx, a, said)
	case !said.Asked: // nor may it count as asked when it comes again, in a strand that has begun since
		return errors.Join(overhear(tx, a, said), remember(tx, a.Key, sighting(a.Text, false)))
	case !isCommand && a.Notice == "":
		a.Group.Talk, err = recentTalk(tx, said)
		if err = errors.Join(err, overhear(tx, a, said)); a.Strand != "" {
			err = errors.Join(err, remember(tx, strand, sighting("", true)))
		}
	}
	return errors.Join(err, in.enqueueInGroup(tx, a.Message))
}

// enqueueInGroup gives a /stop to each thread that has work: they share the sandbox that it ends,
// and Slack's commands do not say which thread they were typed in.
func (in *Inbox) enqueueInGroup(tx *store.Tx, m message.Message) error {
	name, _ := command.Parse(m.Text)
	if spec, _ := command.Find(name); m.Edited || spec.Timing != command.Interrupting || m.Group.Guest {
		return in.Enqueue(tx, m)
	}
	busy, err := waiting.List(tx, []byte(groupLanes(m.Group)))
	busy = slices.DeleteFunc(busy, func(other message.Message) bool { return !other.ForModel() })
	if len(busy) == 0 {
		busy = append(busy, m)
	}
	for _, other := range slices.CompactFunc(busy, func(a, b message.Message) bool { return a.Lane == b.Lane }) {
		stop := m
		stop.Chat.Thread = other.Chat.Thread
		if stop.Chat != m.Chat {
			stop.Ref = other.Ref
		}
		err = errors.Join(err, in.Enqueue(tx, stop))
	}
	return err
}

func groupLanes(group *message.Group) string { return "group/" + group.Name + "/" }
