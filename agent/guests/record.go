package guests

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/chela-assistant/chela/internal/command"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/store"
)

const (
	keptExchanges = 10_000
	shownInDigest = 30
	digestAfter   = 24 * time.Hour
)

var (
	exchanges = store.Table[Exchange]("exchanges")
	// undigested holds the oldest exchange that no digest has told of, and by name who has been told who reads them.
	undigested = store.Table[Exchange]("undigested")
)

// Exchange is what a collaborator asked, and was told.
type Exchange struct {
	Time     time.Time `json:"time"`
	Who      string    `json:"who"`
	Audience string    `json:"audience"`
	Asked    string    `json:"asked"`
	Answer   string    `json:"answer"`
}

// Admits reports whether a collaborator is within their rate, and counts a message.
func (d *Desk) Admits(person string) bool {
	perHour := d.Limits.GuestMessages
	pace, _ := d.paces.LoadOrStore(person, rate.NewLimiter(rate.Every(time.Hour/time.Duration(perHour)), perHour))
	return pace.(*rate.Limiter).Allow()
}

// Greeted reports whether a person has been told who reads what they say.
func Greeted(tx *store.Tx, person string) bool { return undigested.Count(tx, store.Key(person)) > 0 }

// Note records an exchange.
func (d *Desk) Note(tx *store.Tx, from message.Message, asked, answer string) (err error) {
	if !Greeted(tx, from.Person) {
		err = undigested.Put(tx, store.Key(from.Person), Exchange{})
	}
	return errors.Join(err, d.note(tx, from, asked, answer))
}

func (d *Desk) note(tx *store.Tx, from message.Message, asked, answer string) error {
	e := Exchange{time.Now(), from.Person, from.Workspace(), message.Clip(asked, 16<<10), message.Clip(answer, 16<<10)}
	id, err := exchanges.NextID(tx)
	if id > keptExchanges {
		err = errors.Join(err, exchanges.Delete(tx, store.Key("", id-keptExchanges)))
	}
	if undigested.Count(tx, store.Key("")) == 0 {
		err = errors.Join(err, undigested.Put(tx, store.Key(""), Exchange{Time: e.Time}))
	}
	return errors.Join(err, exchanges.Put(tx, store.Key("", id), e))
}

func digestDue(tx *store.Tx) bool {
	oldest, _ := undigested.Get(tx, store.Key(""))
	return !oldest.Time.IsZero() && time.Since(oldest.Time) > digestAfter
}

func (d *Desk) sendDigest(tx *store.Tx) error {
	if !digestDue(tx) {
		return nil
	}
	oldest, err := undigested.Get(tx, store.Key(""))
	digest, failure := d.recent(tx, false, func(e Exchange) bool { return !e.Time.Before(oldest.Time) })
	return errors.Join(err, failure, undigested.Delete(tx, store.Key("")), d.tellOwner(tx, digest))
}

func (d *Desk) digest(tx *store.Tx, audience string, whole bool) (message.Answer, error) {
	return d.recent(tx, whole, func(e Exchange) bool { return audience == "" || e.Who == audience || e.Audience == audience })
}

func (d *Desk) recent(tx *store.Tx, whole bool, chosen func(Exchange) bool) (message.Answer, error) {
	all, lines := []Exchange{}, []string{}
	for e, err := range exchanges.Backward(tx, store.Key("")) {
		if err != nil {
			return message.Answer{}, err
		} else if !chosen(e) {
			continue
		}
		when := e.Time.In(d.Profiles.Zone).Format("2 Jan 15:04")
		line := fmt.Sprintf("- %s, %s asked %s and was told %s", when, e.Who, message.Code(message.Clip(e.Asked, 120)), message.Code(message.Clip(e.Answer, 120)))
		if whole {
			line = message.Verbatim(fmt.Sprintf("%s, %s: %s\n\n→ %s", when, e.Who, e.Asked, e.Answer))
		}
		if all, lines = slices.Insert(all, 0, e), slices.Insert(lines, 0, line); len(all) == shownInDigest {
			break
		}
	}
	return command.Answer("What others have asked me lately; /share read WHO has it in full.\n\n"+cmp.Or(strings.Join(lines, "\n"), "Nothing."), all)
}
