package goals

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/chela-assistant/chela/internal/command"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/store"
)

const maxFollowers = 10 // then the oldest, perhaps a terminal that has closed, goes

// follow adds the chat of a message. A client that leaves with its answer gets that when the goal stops.
func (d *Desk) follow(tx *store.Tx, g Goal, m message.Message) (message.Answer, error) {
	follower := message.Message{Person: g.Person, Chat: m.Chat}
	if m.Group != nil {
		follower.Chat = m.Group.Direct
	} else if m.Once {
		follower.Key = m.Key
	}
	if g.ended() || m.Once && g.State != Active {
		return g.news(), nil
	}
	g.Followers = slices.DeleteFunc(g.Followers, func(other message.Message) bool { return other.Chat == follower.Chat })
	g.Followers = append(g.Followers[max(len(g.Followers)+1-maxFollowers, 0):], follower)
	answer, err := command.Answer(fmt.Sprintf("Following goal %d here.", g.ID), g)
	if answer.Continues = m.Once; m.Once {
		answer.Data = nil
	}
	return answer, errors.Join(err, d.save(tx, g))
}

func (g *Goal) dropPassingFollowers() {
	g.Followers = slices.DeleteFunc(slices.Clone(g.Followers), func(m message.Message) bool { return m.Key != "" || g.ended() })
}

type viewing struct {
	goal uint64
	chat message.Chat
}

// show keeps one progress message in each follower's chat while the goal is active.
func (d *Desk) show(g Goal) {
	for key, stop := range d.shown.Range {
		v := key.(viewing)
		if v.goal == g.ID && (g.State != Active || !slices.ContainsFunc(g.Followers, func(m message.Message) bool { return m.Chat == v.chat })) {
			d.shown.Delete(key)
			stop.(context.CancelFunc)()
		}
	}
	for _, follower := range g.Followers {
		if _, showing := d.shown.Load(viewing{g.ID, follower.Chat}); showing || g.State != Active {
			continue
		}
		ctx, stop := context.WithCancel(d.Life)
		d.shown.Store(viewing{g.ID, follower.Chat}, stop)
		d.Router.Follow(ctx, follower, func() string {
			now, _ := store.Read(d.DB, func(tx *store.Tx) (Goal, error) { return all.Get(tx, store.Key(g.Person, g.ID)) })
			return now.progress()
		})
	}
}

// Lines returns a line for each of a person's active goals, or as many as can be read.
func (d *Desk) Lines(person string) []string {
	lines, _ := store.Read(d.DB, func(tx *store.Tx) (lines []string, err error) {
		entries, err := unfinished.List(tx, store.Key(person))
		for _, e := range entries {
			if g, _ := all.Get(tx, store.Key(person, e.ID)); g.State == Active {
				lines = append(lines, g.line())
			}
		}
		return lines, err
	})
	return lines
}

// Resume shows again what was followed before a restart.
func (d *Desk) Resume() error {
	_, err := store.Read(d.DB, func(tx *store.Tx) (any, error) {
		entries, err := unfinished.List(tx, nil)
		for _, e := range entries {
			if e.Followed {
				g, failure := all.Get(tx, store.Key(e.Person, e.ID))
				err = errors.Join(err, failure)
				d.show(g)
			}
		}
		return nil, err
	})
	return err
}
