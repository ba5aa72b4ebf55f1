package router

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/chela-assistant/chela/internal/command"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/people"
	"github.com/chela-assistant/chela/internal/store"
)

const (
	heldReason = "held since a restore"
	heldFolder = "held" // in the spool, whose sweep leaves a folder that has files
)

// held is what releasing an Aside sends on its way: one of the two.
type held struct {
	Message *message.Message `json:"message,omitempty"`
	Letter  *letter          `json:"letter,omitempty"`
}

// Hold sets something aside until it is released, which puts m in the inbox.
func Hold(tx *store.Tx, what, text string, m message.Message) error {
	return SetAside(tx, Aside{Person: m.Person, What: what, Reason: heldReason, Text: text, Held: &held{Message: &m}})
}

// HoldReplies sets aside all that is in the outbox. The router must not be delivering.
func (r *Router) HoldReplies(tx *store.Tx) error {
	letters, err := outbox.List(tx, nil)
	for _, l := range letters {
		if l.Placeholder != nil {
			continue
		} else if err = errors.Join(err, outbox.Delete(tx, l.key())); l.Person == "" {
			continue
		}
		a := Aside{Person: l.Person, What: "reply", Reason: heldReason, Text: l.Text, Held: &held{Letter: &l}}
		if l.Basis != nil {
			a.Text = "An answer from what is shared with you."
		} else if l.File != nil {
			a.Text = "The file " + l.File.Name + "."
		}
		if l.File != nil {
			tx.OnCommit(func() { r.holdFile(filepath.Base(l.File.Path)) })
		}
		err = errors.Join(err, SetAside(tx, a))
	}
	return err
}

// holdFile may find the file gone, which its delivery then says.
func (r *Router) holdFile(name string) {
	if home, err := os.OpenRoot(filepath.Dir(r.spool)); err == nil { // the spool came from an archive, and may be a link
		spool := filepath.Base(r.spool)
		_ = home.Mkdir(filepath.Join(spool, heldFolder), 0o700)
		_, _ = home.Rename(filepath.Join(spool, name), filepath.Join(spool, heldFolder, name)), home.Close()
	}
}

func (r *Router) heldPath(f *File) string {
	return filepath.Join(r.spool, heldFolder, filepath.Base(f.Path))
}

// discard removes the file of an Aside that is being deleted.
func (r *Router) discard(tx *store.Tx, a Aside) {
	if a.Held != nil && a.Held.Letter != nil && a.Held.Letter.File != nil {
		tx.OnCommit(func() { _ = os.Remove(r.heldPath(a.Held.Letter.File)) })
	}
}

// CountHeld returns how much is held for everyone, by its What.
func CountHeld(tx *store.Tx) (map[string]int, error) {
	all, err := asides.List(tx, nil)
	counts := map[string]int{}
	for _, a := range all {
		if a.Held != nil {
			counts[a.What]++
		}
	}
	return counts, err
}

// release is /aside release [NUMBER | all].
func (r *Router) release(tx *store.Tx, by people.Person, which string, enqueue func(*store.Tx, message.Message) error) (message.Answer, error) {
	whose, released := store.Key(by.Name), 0
	if which == "all" && by.Role == people.Owner {
		whose = nil
	}
	all, err := asides.List(tx, whose)
	for _, a := range all {
		if a.Held == nil || which != "" && which != "all" && which != fmt.Sprint(a.ID) {
			continue
		}
		released, err = released+1, errors.Join(err, asides.Delete(tx, store.Key(a.Person, a.ID)))
		if m := a.Held.Message; m != nil {
			m.Time = cmp.Or(m.Time, time.Now())
			err = errors.Join(err, enqueue(tx, *m))
			continue
		}
		l := *a.Held.Letter
		if l.Doubtful = true; l.File != nil { // the home that was backed up may have sent it
			l.File.Path = r.heldPath(l.File)
		}
		tx.OnCommit(func() { r.chats.Wake(l.Chat) })
		err = errors.Join(err, outbox.Put(tx, l.key(), l))
	}
	if err != nil || released == 0 {
		return message.Failure("Nothing of that is held. /aside shows what is, with its number."), err
	}
	return command.Answer(fmt.Sprintf("Released %d.", released), map[string]int{"released": released})
}
