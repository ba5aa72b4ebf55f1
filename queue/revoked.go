package queue

import (
	"context"
	"errors"
	"slices"

	"github.com/chela-assistant/chela/inbox"
	"github.com/chela-assistant/chela/internal/command"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/store"
)

// revoked returns the messages whose account is no longer their person's.
func (q *Queue) revoked(tx *store.Tx, waiting []message.Message) (revoked []message.Message, err error) {
	for _, m := range waiting {
		if m.Sender == "" {
			continue
		}
		holder, failure := q.People.ByID(tx, m.Sender, m.Time)
		if err = errors.Join(err, failure); holder.Name != m.Person && m.Person != "" {
			revoked = append(revoked, m)
		}
	}
	return revoked, err
}

// drop ends revoked messages with no answer. The work up to the last of them is stopped, since it
// may be one run with theirs.
func (q *Queue) drop(ctx context.Context, waiting, revoked []message.Message) error {
	last := revoked[len(revoked)-1]
	stopped := slices.DeleteFunc(slices.Clone(waiting), func(m message.Message) bool { return m.ID > last.ID || !m.ForModel() })
	others := slices.DeleteFunc(slices.Clone(stopped), func(m message.Message) bool {
		return slices.ContainsFunc(revoked, func(r message.Message) bool { return r.ID == m.ID })
	})
	return q.DB.Persist(ctx, func(tx *store.Tx) (err error) {
		if len(stopped) > 0 {
			_, err = q.Commands["stop"](tx, command.Call{Message: last, Cancelled: stopped})
		}
		return errors.Join(err, inbox.Done(tx, revoked), q.answer(tx, others, message.Failure("Stopped, because an account that took part was removed. Ask again.")))
	})
}
