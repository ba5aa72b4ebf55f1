package plugins

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/chela-assistant/chela/agent/parcel"
	"github.com/chela-assistant/chela/agent/skills"
	"github.com/chela-assistant/chela/internal/command"
	"github.com/chela-assistant/chela/internal/message"
)

// Shelf is the installed plugins. They are pinned, so each is read only when one comes or goes.
type Shelf struct {
	Dir string

	mu      sync.Mutex
	changed time.Time
	all     []Plugin
}

// All returns them, also those with a problem.
func (s *Shelf) All() []Plugin {
	info, err := os.Stat(s.Dir)
	if err != nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !info.ModTime().Equal(s.changed) {
		s.changed, s.all = info.ModTime(), nil
		if time.Since(s.changed) < time.Second { // a further change may get the same time
			s.changed = time.Time{}
		}
		entries, _ := os.ReadDir(s.Dir)
		for _, entry := range entries {
			if !entry.Type().IsRegular() {
				s.all = append(s.all, read(filepath.Join(s.Dir, entry.Name())))
			}
		}
	}
	return s.all
}

// Dirs returns their folders.
func (s *Shelf) Dirs() (dirs []string) {
	for _, p := range s.All() {
		dirs = append(dirs, p.Dir)
	}
	return dirs
}

// List answers /plugins.
func (s *Shelf) List() (message.Answer, error) {
	var lines []string
	all := append([]Plugin{}, s.All()...)
	for _, p := range all {
		if lines = append(lines, fmt.Sprintf("- **%s**, from %s: %s", p.Name, message.Code(p.Origin), p.contents())); p.Problem != "" {
			lines = append(lines, "  - It does not work in full: "+p.Problem+".")
		}
	}
	return command.Answer(cmp.Or(strings.Join(lines, "\n"), "No plugin is installed. /plugins install takes a folder or a git address."), all)
}

// Remove deletes one.
func (s *Shelf) Remove(name string) error {
	all := s.All()
	if i := slices.IndexFunc(all, func(p Plugin) bool { return skills.Normal(p.Name) == skills.Normal(name) }); i >= 0 {
		return os.RemoveAll(all[i].Dir)
	}
	return message.Unfit("there is no such plugin; /plugins lists them")
}

// Kind tells a parcel what a plugin is.
func (s *Shelf) Kind() parcel.Kind {
	return parcel.Kind{Noun: "plugin", Into: s.Dir, Sign: manifestFile,
		Name: func(files fs.FS, folder, fallback string) string {
			var m manifest
			if info, err := fs.Stat(files, path.Join(folder, manifestFile)); err == nil && !info.Mode().IsRegular() || err != nil && !isBare(files, folder) {
				return ""
			}
			_ = decode(files, path.Join(folder, manifestFile), &m) // Describe says what is wrong
			return skills.Normal(message.Clip(cmp.Or(m.Name, fallback), 64))
		},
		Describe: func(dir string) (string, error) {
			p := read(dir)
			if p.Problem != "" {
				return "", message.Unfit(p.Problem)
			}
			return p.contents(), nil
		},
	}
}

// isBare reports whether a folder is a plugin without a manifest, and no collection of plugins.
func isBare(files fs.FS, folder string) bool {
	inner, _ := fs.Sub(files, folder) // the walk gave it
	has := func(pattern string) bool { found, _ := fs.Glob(inner, pattern); return found != nil }
	return (folder == "." || !strings.HasPrefix(path.Base(folder), ".")) && slices.ContainsFunc([]string{hooksFile, "commands/*.md", "skills/*/" + skills.File}, has) &&
		!slices.ContainsFunc([]string{"*/" + manifestFile, "*/*/" + manifestFile, "*/*/*/" + manifestFile}, has)
}
