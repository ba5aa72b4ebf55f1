// Package parcel installs skills and plugins. What it fetches is set aside and shown; what the owner
// then confirms is that very copy, whatever has become of its source.
package parcel

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/chela-assistant/chela/internal/message"
)

const (
	maxDepth   = 4
	maxFolders = 20_000
	maxNamed   = 6
	// OriginFile says where an installed folder came from.
	OriginFile = ".chela-origin"
)

// Kind is skills or plugins.
type Kind struct {
	Noun string
	Sign string // the file by which one is known
	Into string
	// Name returns the name of the one in a folder, or nothing if there is none.
	Name func(files fs.FS, folder, fallback string) string
	// Describe says what one would bring, or why it cannot be used.
	Describe func(dir string) (string, error)
}

// Offer is what waits for the owner's word.
type Offer struct {
	Token  string   `json:"token"`
	Origin string   `json:"origin"`
	Names  []string `json:"names"`
	Words  string   `json:"-"`
}

func (k Kind) waiting(scratch, token string) string {
	return filepath.Join(scratch, k.Noun+"-"+filepath.Base(strings.ToLower(token)))
}

// Stage copies all that a source has of this kind into scratch.
func (k Kind) Stage(ctx context.Context, scratch string, source Source) (offer Offer, err error) {
	offer.Token = strings.ToLower(rand.Text()[:8])
	staged := k.waiting(scratch, offer.Token)
	defer func() {
		if _ = os.RemoveAll(staged + ".git"); err != nil {
			_ = os.RemoveAll(staged)
		}
	}()
	root, origin, err := source.open(ctx, staged+".git")
	if err != nil {
		return offer, err
	}
	defer root.Close()
	offer.Origin = origin
	var lines []string
	var copied Tally
	for _, found := range k.search(root.FS(), source.name()) {
		dir := filepath.Join(staged, found.name)
		if _, err := os.Stat(dir); err == nil {
			lines = append(lines, "- Left out "+message.Code(found.folder)+", a second with the name "+found.name+".")
			continue
		}
		held, err := copied.stage(root, found.folder, dir)
		if err != nil {
			return offer, err
		}
		about, err := k.Describe(dir)
		if err != nil {
			lines = append(lines, fmt.Sprintf("- Left out %s, because %v.", found.name, err))
			_ = os.RemoveAll(dir)
			continue
		}
		if _, err := os.Lstat(filepath.Join(k.Into, found.name)); err == nil {
			held += "; it replaces the installed one"
		}
		offer.Names, lines = append(offer.Names, found.name), append(lines, "- **"+found.name+"** ("+held+"): "+about)
		if err := os.WriteFile(filepath.Join(dir, OriginFile), []byte(origin+"\n"), 0o644); err != nil {
			return offer, err
		}
	}
	if offer.Words = strings.Join(lines, "\n"); offer.Names == nil {
		return offer, message.Unfit(strings.TrimSuffix(cmp.Or(offer.Words, "it has no folder with "+k.Sign+" in its first four levels; name the right one with --path"), "."))
	}
	return offer, nil
}

type item struct{ name, folder string }

func (k Kind) search(files fs.FS, fallback string) (found []item) {
	seen := 0
	_ = fs.WalkDir(files, ".", func(folder string, entry fs.DirEntry, err error) error { // what cannot be read holds none
		switch {
		case err != nil || !entry.IsDir():
			return nil
		case entry.Name() == ".git" || entry.Name() == "node_modules" || strings.Count(folder, "/") >= maxDepth || seen > maxFolders:
			return fs.SkipDir
		case folder != ".":
			fallback = path.Base(folder)
		}
		seen++
		if name := k.Name(files, folder, fallback); name != "" {
			found = append(found, item{name, folder})
			return fs.SkipDir
		}
		return nil
	})
	return found
}

// Install moves what was staged into place.
func (k Kind) Install(scratch, token string) (names []string, err error) {
	staged := k.waiting(scratch, token)
	entries, _ := os.ReadDir(staged)
	if len(entries) == 0 {
		return nil, message.Unfit("that offer was taken, or ended with a restart; install it again")
	}
	err = os.MkdirAll(k.Into, 0o755)
	for i, entry := range entries {
		target, old := filepath.Join(k.Into, entry.Name()), filepath.Join(staged, fmt.Sprint(".old", i))
		if failure := os.Rename(target, old); !errors.Is(failure, fs.ErrNotExist) {
			err = errors.Join(err, failure)
		}
		names, err = append(names, entry.Name()), errors.Join(err, os.Rename(filepath.Join(staged, entry.Name()), target))
	}
	return names, errors.Join(err, os.RemoveAll(staged))
}
