// Package notes keeps a person's notes/ folder in the index, and brings files into it.
package notes

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/internal/textfile"
	"github.com/chela-assistant/chela/memory/index"
	"github.com/chela-assistant/chela/memory/pages"
)

// Kind is a note's in the index, where its source is its path in the person's folder.
const Kind index.Kind = "note"

const (
	folder    = "notes"
	maxBytes  = 1 << 20
	maxFiles  = 50_000
	perCommit = 1 << 20 // bytes
)

// Notes are everyone's.
type Notes struct {
	pages.Shelf
	Index *index.Index
	Zone  *time.Location
	Scrub func(string) string
}

func isNote(name string) bool {
	return !strings.HasPrefix(name, ".") && slices.Contains([]string{".md", ".markdown", ".txt", ".text"}, strings.ToLower(path.Ext(name)))
}

// walk visits the Markdown and text files in a folder that are not hidden.
func walk(ctx context.Context, dir string, visit func(name string, info fs.FileInfo) error) error {
	seen := 0
	return fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil && name == ".", ctx.Err() != nil:
			return cmp.Or(context.Cause(ctx), err)
		case err != nil, name != "." && entry.IsDir() && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "node_modules"):
			return fs.SkipDir
		case !entry.Type().IsRegular() || !isNote(entry.Name()):
			return nil
		}
		info, err := entry.Info()
		if seen++; seen > maxFiles {
			return message.Unfit(fmt.Sprintf("%s has over %d notes: take a smaller folder", dir, maxFiles))
		} else if err != nil {
			return nil //nolint:nilerr // it is gone since
		}
		return visit(name, info)
	})
}

func read(name string) (string, error) {
	file, err := os.Open(name)
	if err != nil {
		return "", errors.Unwrap(err)
	}
	defer file.Close()
	text, whole, err := textfile.Read(file, maxBytes)
	switch {
	case !whole:
		return "", errors.New("it is over 1 MiB; split it")
	case !utf8.ValidString(text) || strings.Count(text, "\x00") > len(text)/4: // UTF-16 with no byte order mark
		return "", errors.New("it is not UTF-8; save it as that")
	}
	return text, err
}

// Import copies a folder's notes, or one note. Again, it takes only what is newer than its copy.
func (n Notes) Import(ctx context.Context, person, source string) (copied int, skipped []string, err error) {
	info, err := os.Stat(source)
	if err != nil {
		return 0, nil, message.Unfit(source + " does not exist, or cannot be read")
	}
	dir, home := source, filepath.Join(n.Dir, "..")+"/"
	if strings.HasPrefix(source+"/", home) {
		return 0, nil, message.Unfit(source + " is in Chela's home, whose notes and workspace are searched without an import")
	} else if !info.IsDir() && (!info.Mode().IsRegular() || !isNote(info.Name())) {
		return 0, nil, message.Unfit(source + " is no .md or .txt file; other documents are searched once they are in the workspace or a mount")
	}
	if !info.IsDir() {
		dir = filepath.Dir(source)
	}
	sum := sha256.Sum256([]byte(dir)) // two folders may have one name
	into := filepath.Join(n.Dir, person, folder, fmt.Sprintf("%s-%x", strings.TrimLeft(filepath.Base(dir), "./"), sum[:2]))
	take := func(name string, info fs.FileInfo) error {
		from, to := filepath.Join(dir, name), filepath.Join(into, name)
		if old, err := os.Stat(to); err == nil && !info.ModTime().After(old.ModTime()) || strings.HasPrefix(from, home) {
			return nil
		}
		text, unfit := read(from)
		if unfit != nil {
			skipped = append(skipped, name+": "+unfit.Error())
			return nil //nolint:nilerr // the person is told
		}
		copied++
		return cmp.Or(os.MkdirAll(filepath.Dir(to), 0o700), os.WriteFile(to, []byte(text), 0o600), os.Chtimes(to, time.Time{}, info.ModTime()))
	}
	if info.IsDir() {
		err = walk(ctx, dir, take)
	} else {
		err = take(info.Name(), info)
	}
	return copied, skipped, cmp.Or(err, n.Refresh(ctx, person))
}

// Refresh indexes what has changed.
func (n Notes) Refresh(ctx context.Context, person string) error {
	known, _ := store.Read(n.DB, func(tx *store.Tx) (map[string]string, error) {
		return maps.Collect(n.Index.Stamps(tx, person, folder+"/")), nil
	})
	var changed []index.Doc
	size := 0
	commit := func(gone map[string]string) error {
		docs := changed
		if changed, size = nil, 0; len(docs)+len(gone) == 0 {
			return nil
		}
		return n.DB.Update(func(tx *store.Tx) (err error) {
			for _, d := range docs {
				err = errors.Join(err, n.Index.Put(tx, d))
			}
			for source := range gone {
				err = errors.Join(err, n.Index.Remove(tx, person, source))
			}
			return err
		})
	}
	dir := filepath.Join(n.Dir, person, folder)
	err := walk(ctx, dir, func(name string, info fs.FileInfo) error {
		d := index.Doc{Scope: person, Source: path.Join(folder, name), Kind: Kind, Stamp: fmt.Sprint(info.Size(), info.ModTime().UnixNano())}
		stamp := known[d.Source]
		if delete(known, d.Source); stamp == d.Stamp {
			return nil
		}
		d.Text, _ = read(filepath.Join(dir, name)) // else it is found by its name
		if d.Text, d.Time = n.Scrub(d.Text), index.DateOf(name, d.Text, n.Zone); d.Time.IsZero() {
			d.Time = info.ModTime()
		}
		if changed, size = append(changed, d), size+len(d.Text)+1000; size > perCommit {
			return commit(nil)
		}
		return nil
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return commit(known)
}
