package guests

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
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
	digest, failure := d.recent(tx, oldest.Time)
	return errors.Join(err, failure, undigested.Delete(tx, store.Key("")), d.tellOwner(tx, digest))
}

func (d *Desk) when(e Exchange) string { return e.Time.In(d.Profiles.Zone).Format("2 Jan 15:04") }

// recent is the digest. It counts what it has no room for, so that a busy person hides nobody else.
func (d *Desk) recent(tx *store.Tx, since time.Time) (message.Answer, error) {
	all, lines, earlier := []Exchange{}, []string{}, map[string]int{}
	for e, err := range exchanges.Backward(tx, store.Key("")) {
		if err != nil {
			return message.Answer{}, err
		} else if e.Time.Before(since) {
			break
		}
		if len(all) == shownInDigest {
			earlier[e.Who]++
			continue
		}
		line := fmt.Sprintf("- %s, %s asked %s and was told %s", d.when(e), e.Who, message.Code(message.Clip(e.Asked, 120)), message.Code(message.Clip(e.Answer, 120)))
		all, lines = slices.Insert(all, 0, e), slices.Insert(lines, 0, line)
	}
	var counts []string
	for _, who := range slices.Sorted(maps.Keys(earlier)) {
		counts = append(counts, fmt.Sprint(who, " ", earlier[who]))
	}
	if counts != nil {
		lines = slices.Insert(lines, 0, "- Earlier: "+strings.Join(counts, ", "))
	}
	return command.Answer("What others have asked me lately; /share read WHO has it in full.\n\n"+cmp.Or(strings.Join(lines, "\n"), "Nothing."), all)
}

// read shows a page of the exchanges with a person or a group, in full. The first is the latest.
func (d *Desk) read(tx *store.Tx, audience string, page int) (message.Answer, error) {
	all, lines, skip := []Exchange{}, []string{}, (page-1)*shownInDigest
	for e, err := range exchanges.Backward(tx, store.Key("")) {
		if err != nil {
			return message.Answer{}, err
		} else if e.Who != audience && e.Audience != audience {
			continue
		} else if skip--; skip >= 0 {
			continue
		} else if len(all) == shownInDigest {
			lines = append(lines, fmt.Sprintf("\n/share read %s %d shows earlier ones.", shown(audience), page+1))
			break
		}
		all, lines = slices.Insert(all, 0, e), slices.Insert(lines, 0, message.Verbatim(fmt.Sprintf("%s, %s: %s\n\n→ %s", d.when(e), e.Who, e.Asked, e.Answer)))
	}
	return command.Answer(cmp.Or(strings.Join(lines, "\n"), "There are no such exchanges."), all)
}
