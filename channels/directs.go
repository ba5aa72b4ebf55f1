package channels

import (
	"strings"
	"sync"
)

// Directs gives each direct chat one name, "@USER", where the platform has an id for it that only a
// message or a request reveals. So its replies keep one order, whichever way they were asked for.
type Directs struct{ known sync.Map }

// Learn returns the name of a user's direct chat, and notes the platform's id for it.
func (d *Directs) Learn(user, id string) string {
	d.known.Store(user, id)
	return "@" + user
}

// Resolve returns the platform's id for any chat. open asks the platform for that of a direct one.
func (d *Directs) Resolve(chat string, open func(user string) (string, error)) (string, error) {
	user, direct := strings.CutPrefix(chat, "@")
	if !direct {
		return chat, nil
	} else if id, ok := d.known.Load(user); ok {
		return id.(string), nil
	}
	id, err := open(user)
	if err == nil {
		d.Learn(user, id)
	}
	return id, err
}
