// Package pages keeps a person's Markdown files, which they may also edit by hand. A change is
// part of a transaction: it takes effect once, if and only if that commits, and never overwrites
// an edit made since.
package pages

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/internal/textfile"
)

const maxBytes = 1 << 20

// unwritten holds each change from its commit until its file has it.
var unwritten = store.Table[change]("pages")

type change struct {
	Name     string `json:"name"`
	From, To string
	Gone     bool `json:"gone,omitempty"`
}

// Shelf is the folder of everyone's pages.
type Shelf struct {
	DB  *store.DB
	Dir string
}

// Read returns a page, or nothing if there is none.
func (s Shelf) Read(tx *store.Tx, person, page string) (string, error) {
	name := filepath.Join(person, page)
	text, err := s.onDisk(name)
	c, failure := unwritten.Get(tx, store.Key(name))
	if c.Name != "" && c.From == text {
		text = c.To
	}
	return text, errors.Join(err, failure)
}

// Write replaces a page.
func (s Shelf) Write(tx *store.Tx, person, page, text string) error {
	return s.change(tx, change{Name: filepath.Join(person, page), To: text})
}

// Remove deletes a page, if there is one.
func (s Shelf) Remove(tx *store.Tx, person, page string) error {
	return s.change(tx, change{Name: filepath.Join(person, page), Gone: true})
}

// Names lists the pages in a folder that have some ending, without that.
func (s Shelf) Names(person, folder, ending string) []string {
	names := []string{}
	entries, _ := os.ReadDir(filepath.Join(s.Dir, person, folder)) // there may be none yet
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), ending); ok && !strings.HasPrefix(name, ".") {
			names = append(names, name)
		}
	}
	return names
}

// NameRule says what ValidName takes.
const NameRule = "up to 40 letters, digits, dashes and underscores"

// ValidName reports whether a person's word is fit for a file's name.
func ValidName(name string) bool {
	return name != "" && utf8.RuneCountInString(name) <= 40 && !strings.ContainsFunc(name, func(r rune) bool {
		return !unicode.In(r, unicode.L, unicode.N, unicode.M) && r != '-' && r != '_'
	})
}

func (s Shelf) change(tx *store.Tx, c change) (err error) {
	if c.From, err = s.onDisk(c.Name); err != nil {
		return err
	}
	tx.OnCommit(func() {
		if latest, _ := store.Read(s.DB, func(tx *store.Tx) (change, error) { return unwritten.Get(tx, store.Key(c.Name)) }); latest == c { // else a later one in this commit holds it
			s.apply(c)
		}
	})
	return unwritten.Put(tx, store.Key(c.Name), c)
}

// Resume writes what an earlier daemon had committed but not written.
func (s Shelf) Resume() error {
	left, err := store.Read(s.DB, func(tx *store.Tx) ([]change, error) { return unwritten.List(tx, nil) })
	for _, c := range left {
		s.apply(c)
	}
	return err
}

func (s Shelf) apply(c change) {
	if now, _ := s.onDisk(c.Name); now == c.From && c.Gone {
		_ = os.Remove(filepath.Join(s.Dir, c.Name)) // it may never have been there
	} else if now == c.From {
		if err := textfile.Replace(filepath.Join(s.Dir, c.Name), c.To); err != nil {
			slog.Error("a page is changed in the database, but its file is not yet", "page", c.Name, "error", err)
			return
		}
	}
	go func() { // a commit cannot start inside another's end
		_ = s.DB.Update(func(tx *store.Tx) error {
			if latest, err := unwritten.Get(tx, store.Key(c.Name)); latest != c {
				return err
			}
			return unwritten.Delete(tx, store.Key(c.Name))
		})
	}()
}

func (s Shelf) onDisk(name string) (string, error) {
	file, err := os.Open(filepath.Join(s.Dir, name))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	defer file.Close()
	text, whole, err := textfile.Read(file, maxBytes)
	if !strings.Contains(text, "\n") { // lines that end as on an old Mac
		text = strings.ReplaceAll(text, "\r", "\n")
	}
	if err == nil && !whole {
		err = fmt.Errorf("%s is over 1 MiB: shorten it", file.Name())
	}
	return text, err
}
