// Package pairing turns a stranger into a known person, by a code that works once and not for long.
// It also keeps strangers in bounds: one notice each, a few guesses an hour, and fixed room on disk.
package pairing

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"
	"unicode"

	"golang.org/x/text/width"

	"github.com/chela-assistant/chela/internal/command"
	"github.com/chela-assistant/chela/internal/people"
	"github.com/chela-assistant/chela/internal/store"
)

const (
	alphabet   = "0123456789ABCDEFGHJKMNPQRSTVWXYZ" // without the letters that look like digits
	codeLength = 12                                 // 60 bits
	maxText    = 2000                               // room for a forwarded invitation
	maxCodes   = 20                                 // that one person has made and that still work
)

var (
	grants = store.Table[grant]("codes")

	printed = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\b[[:alnum:]]{4}-[[:alnum:]]{4}-[[:alnum:]]{4}\b`) })

	errTooMany = fmt.Errorf("%d of your codes still work: use one, or wait until they expire", maxCodes)
)

// grant is what a code gives its sender. With a Role it admits a new person; else it joins one.
type grant struct {
	Digest  string      `json:"digest"`
	Name    string      `json:"name"`
	Role    people.Role `json:"role,omitempty"`
	By      string      `json:"by"`
	Expires time.Time   `json:"expires"`
}

// issue stores a grant and returns its code.
func issue(tx *store.Tx, g grant) (string, error) {
	live := 0
	err := revoke(tx, func(old grant) bool {
		expired := time.Now().After(old.Expires)
		if !expired && old.By == g.By {
			live++
		}
		return expired
	})
	if live >= maxCodes {
		return "", errTooMany
	}
	code := make([]byte, codeLength)
	_, _ = rand.Read(code) // never fails
	for i, b := range code {
		code[i] = alphabet[int(b)%len(alphabet)]
	}
	g.Digest = digest(string(code))
	return fmt.Sprintf("%s-%s-%s", code[:4], code[4:8], code[8:]), errors.Join(err, grants.Put(tx, store.Key(g.Digest), g))
}

func revoke(tx *store.Tx, chosen func(grant) bool) error {
	all, err := grants.List(tx, nil)
	for _, g := range all {
		if chosen(g) {
			err = errors.Join(err, grants.Delete(tx, store.Key(g.Digest)))
		}
	}
	return err
}

func digest(code string) string {
	sum := sha256.Sum256([]byte(code))
	return hex.EncodeToString(sum[:])
}

// read returns the code that a message holds as it was printed, or consists of however it was typed.
func read(text string) string {
	if len(text) > maxText {
		return ""
	}
	text = width.Fold.String(text)
	if found := printed().FindString(text); found != "" {
		text = found
	} else if name, args := command.Parse(text); name != "" {
		text = args
	}
	code := strings.Map(func(r rune) rune {
		switch r = unicode.ToUpper(r); {
		case r == 'O':
			return '0'
		case r == 'I' || r == 'L':
			return '1'
		case unicode.IsLetter(r) || unicode.IsDigit(r):
			return r
		}
		return -1
	}, text)
	if len(code) != codeLength || strings.Trim(code, alphabet) != "" {
		return ""
	}
	return code
}

// find returns the grant of the code in a message, or the zero grant.
func find(tx *store.Tx, text string, sent time.Time) (grant, error) {
	code := read(text)
	if code == "" {
		return grant{}, nil
	}
	g, err := grants.Get(tx, store.Key(digest(code)))
	if sent.After(g.Expires) {
		return grant{}, err
	}
	return g, err
}

// IsCode reports whether a message holds a code that works.
func IsCode(tx *store.Tx, text string, sent time.Time) (bool, error) {
	g, err := find(tx, text, sent)
	return g.Digest != "", err
}

// Void is IsCode for a message that others can read. The code then no longer works.
func Void(tx *store.Tx, text string, sent time.Time) (bool, error) {
	g, err := find(tx, text, sent)
	if g.Digest == "" {
		return false, err
	}
	return true, grants.Delete(tx, store.Key(g.Digest))
}
