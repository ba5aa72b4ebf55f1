// Package router delivers replies. A posted reply is on disk, and reaches its chat after those
// posted before it, however long the platform is down. The only duplicate is a part whose first
// send may have arrived where history cannot be read, and it is marked. What a platform will never
// take is set aside.
package router

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/people"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/internal/workers"
)

// Router is the outbox and its senders.
type Router struct {
	// Cleared reports whether a reply with a Basis may still be sent.
	Cleared func(*store.Tx, message.Reply) (bool, error)

	ctx      context.Context
	db       *store.DB
	spool    string
	gateways map[string]Gateway
	chats    *workers.Group[message.Chat]
	showing  sync.RWMutex // read-locked while a placeholder is shown
	pacer    pacer
}

// New returns a router that delivers until ctx ends. Files wait in the folder spool.
func New(ctx context.Context, db *store.DB, spool string) *Router {
	r := &Router{ctx: ctx, db: db, spool: spool, gateways: map[string]Gateway{}}
	r.chats = workers.New(ctx, "chat", r.step)
	return r
}

// Add connects a gateway. Call it before Resume.
func (r *Router) Add(name string, gateway Gateway) { r.gateways[name] = gateway }

// Resume takes up what an earlier daemon left undelivered or on show. Call it before the first Post.
func (r *Router) Resume() error {
	var orphans []letter
	left, err := store.Read(r.db, func(tx *store.Tx) (left []letter, err error) {
		if orphans, err = placeholders.List(tx, nil); err != nil {
			return nil, err
		}
		return outbox.List(tx, nil)
	})
	if err != nil {
		return err
	}
	if r.sweep(left); len(left)+len(orphans) == 0 {
		return nil
	}
	firsts := slices.CompactFunc(left, func(a, b letter) bool { return a.Chat == b.Chat })
	return r.db.Persist(r.ctx, func(tx *store.Tx) (err error) {
		for _, l := range firsts {
			l.Doubtful = l.Doubtful || l.HeldUntil.IsZero()
			err = errors.Join(err, outbox.Put(tx, l.key(), l))
			tx.OnCommit(func() { r.chats.Wake(l.Chat) })
		}
		for _, l := range orphans {
			err = errors.Join(err, r.withdraw(tx, l))
		}
		return err
	})
}

// Wait returns once the router's context has ended and every send has returned.
func (r *Router) Wait() {
	r.chats.Wait()
	r.showing.Lock() // for good
}

// Post queues an answer, once, for each chat that the asked messages came from.
func (r *Router) Post(tx *store.Tx, asked []message.Message, answer message.Answer) error {
	letters, err := address(tx, asked)
	for _, l := range letters {
		l.Answer = answer
		err = errors.Join(err, r.enqueue(tx, l))
	}
	return err
}

// Tell is Post for a notice that leaves the messages unanswered.
func (r *Router) Tell(tx *store.Tx, asked []message.Message, notice message.Answer) error {
	letters, err := address(tx, asked)
	for _, l := range letters {
		l.Answer, l.Keys, l.Asked, l.Passing = notice, nil, nil, true
		err = errors.Join(err, r.enqueue(tx, l))
	}
	return err
}

// Announce posts news where a person last spoke, and to the chats of some messages, once to each.
func (r *Router) Announce(tx *store.Tx, person string, also []message.Message, news message.Answer) error {
	places, err := people.Places(tx, person)
	for _, m := range also {
		l := letter{Reply: message.Reply{Answer: news, Person: person, Chat: m.Chat}, Posted: time.Now(), Passing: true}
		if m.Key != "" {
			l.Keys = []string{m.Key}
		}
		err = errors.Join(err, r.enqueue(tx, l))
	}
	covered := slices.IndexFunc(places, func(chat message.Chat) bool {
		return slices.ContainsFunc(also, func(m message.Message) bool { return m.Chat == chat })
	})
	if news.Data = nil; covered == 0 {
		return err
	} else if covered > 0 {
		places = places[:covered]
	}
	return errors.Join(err, r.enqueue(tx, letter{Reply: message.Reply{Answer: news, Person: person}, Posted: time.Now(), Else: places, Passing: len(also) > 0}))
}

// address returns an empty letter for each chat that asked. One for a message from no chat is
// news, and goes where its person last spoke and can still be reached.
func address(tx *store.Tx, asked []message.Message) (letters []letter, err error) {
	for _, m := range asked {
		i := slices.IndexFunc(letters, func(l letter) bool { return l.Chat == m.Chat })
		if i < 0 {
			i, letters = len(letters), append(letters, letter{Reply: message.Reply{Chat: m.Chat}, Posted: time.Now()})
		}
		l := &letters[i]
		l.Person, l.Asked = m.Person, append(l.Asked, m.ID)
		if m.Chat.Gateway == "" {
			if l.Else, err = people.Places(tx, m.Person); err != nil {
				return nil, err
			}
			continue
		}
		if m.Key != "" { // else it is Chela's own, and its chat may be a terminal that has closed since
			l.Keys = append(l.Keys, m.Key)
		} else if l.Else, err = people.Places(tx, m.Person); err != nil {
			return nil, err
		}
		if m.Group != nil {
			l.InGroup, l.Quotes, l.Else = true, m.Ref, []message.Chat{m.Group.Direct}
		}
	}
	return letters, err
}

func (r *Router) enqueue(tx *store.Tx, l letter) (err error) {
	if l.Chat.Gateway == "" && len(l.Else) > 0 {
		l.Chat, l.Else = l.Else[0], l.Else[1:]
	}
	l.Else = slices.DeleteFunc(slices.Clone(l.Else), func(chat message.Chat) bool { return chat == l.Chat })
	if l.ID, err = outbox.NextID(tx); err != nil {
		return err
	}
	tx.OnCommit(func() { r.chats.Wake(l.Chat) })
	return outbox.Put(tx, l.key(), l)
}

// Undelivered returns how many replies are in the outbox, and what holds one of them up.
func Undelivered(tx *store.Tx) (count int, problem string, err error) {
	letters, err := outbox.List(tx, nil)
	for _, l := range letters {
		if problem = cmp.Or(problem, l.Problem); l.Placeholder == nil {
			count++
		}
	}
	return count, problem, err
}
