package pairing

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"golang.org/x/text/width"

	"github.com/chela-assistant/chela/internal/people"
	"github.com/chela-assistant/chela/internal/store"
)

const (
	maxStrangers = 10_000 // further ones get no notice, and share one count of guesses
	maxGuesses   = 5
	guessWindow  = time.Hour

	strangerNotice = "I am a private assistant. If my owner gave you a code, send it here; each works once, and not for long."
)

var strangers = store.Table[stranger]("strangers")

type stranger struct {
	Noticed bool      `json:"noticed"`
	Guesses int       `json:"guesses,omitempty"`
	Since   time.Time `json:"since,omitzero"` // the first of those guesses
}

// Knock is a stranger's message in a direct chat.
type Knock struct {
	ID, Name string // on the gateway
	Text     string
	Sent     time.Time
}

// Outcome is what comes of a Knock. Mostly that is nothing.
type Outcome struct {
	Person people.Person // whom a code has made of the sender
	Notice string        // for the sender
	News   string        // for the owner
}

// Receive pairs the sender of a code that works.
func Receive(tx *store.Tx, directory *people.Directory, k Knock) (outcome Outcome, err error) {
	key, s, err := recall(tx, k.ID)
	if err != nil {
		return outcome, err
	}
	guessing := read(k.Text) != "" && s.Guesses < maxGuesses
	if guessing {
		if outcome, err = redeem(tx, directory, k); err != nil || outcome.Person.Known() {
			return outcome, err
		}
		s.Guesses, s.Since = s.Guesses+1, cmp.Or(s.Since, time.Now())
		tx.OnCommit(func() {
			slog.Warn("a wrong or expired pairing code", "id", k.ID, "tries left this hour", maxGuesses-s.Guesses)
		})
	}
	if !s.Noticed {
		s.Noticed, outcome.Notice = true, strangerNotice
		tx.OnCommit(func() {
			slog.Info("a stranger wrote; `chela pair` or `chela invite` makes a code for them", "id", k.ID)
		})
	} else if !guessing {
		return outcome, nil
	}
	return outcome, strangers.Put(tx, key, s)
}

func recall(tx *store.Tx, id string) (key []byte, s stranger, err error) {
	if key = store.Key(id); strangers.Count(tx, key) == 0 {
		number, err := strangers.NextID(tx)
		if err != nil || number <= maxStrangers {
			return key, s, err
		}
		key = store.Key("")
	}
	s, err = strangers.Get(tx, key)
	if s.Noticed = true; time.Since(s.Since) > guessWindow {
		s.Guesses, s.Since = 0, time.Time{}
	}
	return key, s, err
}

func redeem(tx *store.Tx, directory *people.Directory, k Knock) (outcome Outcome, err error) {
	g, err := find(tx, k.Text, k.Sent)
	if err != nil || g.Digest == "" {
		return outcome, err
	}
	if g.Role != "" {
		invited := g.Name
		if g.Name, err = nameFor(tx, directory, g, k); err == nil && g.Name != invited {
			_, err = unshare(tx, g.Name)
		}
		if err != nil {
			return outcome, err
		}
		// A name may have been somebody's in config.toml, whose paired accounts must not come back.
		if err := errors.Join(people.Dismiss(tx, g.Name), people.Admit(tx, g.Name, g.Role)); err != nil {
			return outcome, err
		}
		outcome.News = fmt.Sprintf("%s took your invitation, from %s, and is now a %s. /people lists everyone.", g.Name, k.ID, g.Role)
	}
	if outcome.Person, err = directory.ByName(tx, g.Name); err != nil || !outcome.Person.Known() {
		return Outcome{}, err
	}
	outcome.Notice = fmt.Sprintf("Paired: you are %s (%s). Tell me what you need; /help lists the commands.", g.Name, outcome.Person.Role)
	return outcome, errors.Join(grants.Delete(tx, store.Key(g.Digest)), people.Pair(tx, k.ID, g.Name, k.Sent))
}

// nameFor never gives an invited stranger the name of somebody who is here, and gives that of
// somebody who was only if the invitation did.
func nameFor(tx *store.Tx, directory *people.Directory, g grant, k Knock) (string, error) {
	all, err := directory.All(tx)
	base := cmp.Or(g.Name, folded(k.Name))
	if !people.ValidName(base + "-1000") {
		base = cmp.Or(g.Name, string(g.Role))
	}
	name := base
	for n := 2; taken(all, name) || name != g.Name && people.HasSpoken(tx, name); n++ {
		name = fmt.Sprint(base, "-", n)
	}
	return name, err
}

func folded(words string) string { return strings.Join(strings.Fields(width.Fold.String(words)), " ") }

func taken(all []people.Person, name string) bool {
	return strings.EqualFold(name, people.Unnamed) || named(all, name).Known()
}
