package profile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/memory/index"
	"github.com/chela-assistant/chela/memory/pages"
)

const (
	standingBytes = 2000 // of preferences; further ones come when they bear on a task
	boundaryBytes = 8000
	lensBytes     = 1000
)

var digests = store.Table[Digest]("profiles") // by person

// Digest is what every turn needs of a person's files, so that none has to read them.
type Digest struct {
	Stamp    string `json:"stamp"`
	Standing string `json:"standing,omitempty"` // the boundaries and preferences that hold in every task
	Lenses   string `json:"lenses,omitempty"`
}

// stamp changes with any of the files, and each day, since entries expire.
func (b Book) stamp(person string) string {
	var stamp strings.Builder
	for _, file := range files {
		if info, err := os.Stat(filepath.Join(b.Dir, person, file)); err == nil {
			fmt.Fprint(&stamp, file, info.Size(), info.ModTime().UnixNano(), time.Now().In(b.Zone).YearDay())
		}
	}
	return stamp.String()
}

// Empty reports whether a person has none of the files.
func (b Book) Empty(person string) bool { return b.stamp(person) == "" }

// stale is a digest that no state of the files matches, not even their absence.
var stale = Digest{Stamp: "stale"}

// Stored returns a person's digest as it was last made.
func Stored(tx *store.Tx, person string) (Digest, error) { return digests.Get(tx, store.Key(person)) }

// Refresh takes in what has changed in a person's files.
func (b Book) Refresh(person string) error {
	stamp := b.stamp(person)
	if d, err := store.Read(b.DB, func(tx *store.Tx) (Digest, error) { return Stored(tx, person) }); err != nil || d.Stamp == stamp {
		return err
	}
	return b.DB.Update(func(tx *store.Tx) error {
		o, err := b.Open(tx, person)
		if err != nil {
			return err
		}
		return digests.Put(tx, store.Key(person), o.digest(stamp))
	})
}

// follow makes the ledger agree with the files.
func (o *Own) follow() (err error) {
	written := map[[2]string]bool{}
	var order [][2]string
	for _, file := range files {
		page, failure := o.Read(o.tx, o.person, file)
		if failure == nil && (!utf8.ValidString(page) || strings.Contains(page, "\x00")) {
			failure = fmt.Errorf("people/%s/%s is not UTF-8: save it as that", o.person, file)
		}
		if failure != nil {
			return message.Unfit(failure.Error())
		}
		for _, item := range pages.Items(page) {
			entry := [2]string{string(kindUnder(file, item.Headings)), item.Text}
			written[entry], order = true, append(order, entry)
		}
	}
	for i := range o.All {
		b := o.All[i]
		if entry := [2]string{string(b.Kind), b.Text}; b.State == held && written[entry] {
			delete(written, entry)
		} else if b.State == held && b.Kind != Skill {
			b.become(retired, "you took it out of "+placeOf(b.Kind).file)
			err = errors.Join(err, o.save(&b))
		}
	}
	for _, entry := range order {
		if b := (Belief{Kind: index.Kind(entry[0]), Text: entry[1]}); written[entry] {
			delete(written, entry)
			b.become(held, "you wrote it in "+placeOf(b.Kind).file)
			err = errors.Join(err, o.save(&b))
		}
	}
	return err
}

func (o *Own) digest(stamp string) Digest {
	var standing, lenses strings.Builder
	now, preferences := time.Now().In(o.Zone), 0
	for _, b := range o.All {
		switch line := "\n- " + b.Text; {
		case b.State != held || Expired(b.Text, now):
		case b.Kind == Boundary && standing.Len()+len(line) <= boundaryBytes:
			standing.WriteString(line)
		case b.Kind == Preference && ProjectOf(b.Text) == "" && preferences+len(line) <= standingBytes:
			preferences += len(line)
			standing.WriteString(line)
		case b.Kind == Lens && lenses.Len()+len(line) <= lensBytes:
			lenses.WriteString(line)
		}
	}
	return Digest{stamp, strings.TrimSpace(standing.String()), strings.TrimSpace(lenses.String())}
}
