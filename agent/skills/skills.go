// Package skills finds skills in the agentskills.io format. The prompt has their descriptions, within
// a budget; a body is read when it is asked for; scripts stay on disk. Nothing is older than the turn.
package skills

import (
	"cmp"
	"embed"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"golang.org/x/text/width"

	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/internal/textfile"
	"github.com/chela-assistant/chela/memory/index"
	"github.com/chela-assistant/chela/workspace"
)

const (
	// File makes a folder a skill.
	File = "SKILL.md"
	// Folder holds a workspace's or a plugin's skills.
	Folder = "skills"

	maxNameBytes = 3 * 64
	maxFileBytes = 256 << 10
	maxInFolder  = 2000

	// Where a skill is from, unless it is a plugin's.
	fromWorkspace, fromHome, fromChela = "workspace", "installed", "bundled"
)

//go:embed bundled
var bundled embed.FS

// Skill is what is known of one without its body.
type Skill struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	From        string `json:"from"`
	OnRequest   bool   `json:"on_request,omitempty"` // only a person's /name loads it
	Problem     string `json:"problem,omitempty"`    // why it cannot be loaded

	shelf shelf
	file  string
	terms func() []string
}

// Library is everyone's skills.
type Library struct {
	DB   *store.DB
	Home config.Home
	// Plugins returns the folders of the installed plugins.
	Plugins func() []string
	// Inside returns the path that sandboxes have for one in the home.
	Inside func(host string) string

	known sync.Map // by shelf: what was read of each file
}

// shelf is a folder of skills: dir in root.
type shelf struct{ from, root, dir string }

type reading struct {
	Skill
	changed time.Time
	size    int64
}

// Normal returns a name as it is compared. Telegram's commands have _ for -.
func Normal(name string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(width.Fold.String(name)), func(r rune) bool { return !unicode.In(r, unicode.L, unicode.N, unicode.M) }), "-")
}

// All returns the skills of a workspace. Of two with one name the nearer keeps it, and a plugin's gets the plugin's name in front.
func (l *Library) All(place string) (all []Skill) {
	shelves := []shelf{{fromWorkspace, filepath.Join(l.Home.Workspaces(), place), Folder}, {fromHome, string(l.Home), Folder}}
	for _, root := range l.Plugins() {
		shelves = append(shelves, pluginShelves(root)...)
	}
	taken := map[string]bool{}
	for _, sh := range append(shelves, shelf{from: fromChela, dir: "bundled"}) {
		for _, s := range l.read(sh) {
			if taken[s.Name] && s.plugin() != "" {
				s.Name = Normal(s.plugin() + " " + s.Name)
			}
			if !taken[s.Name] {
				all, taken[s.Name] = append(all, s), s.Problem == ""
			}
		}
	}
	return all
}

// OfPlugin returns the skills and commands in a plugin's folder.
func OfPlugin(root string) (all []Skill) {
	for _, sh := range pluginShelves(root) {
		all = append(all, new(Library).read(sh)...)
	}
	return all
}

func pluginShelves(root string) []shelf {
	from := "plugin " + filepath.Base(root)
	return []shelf{{from, root, Folder}, {from, root, "commands"}}
}

func (s Skill) plugin() string {
	_, name, _ := strings.Cut(s.From, " ")
	return name
}

// Find returns the skill with a name.
func (l *Library) Find(place, name string) (Skill, bool) {
	all, name := l.All(place), Normal(name)
	i := slices.IndexFunc(all, func(s Skill) bool {
		return s.Problem == "" && (s.Name == name || Normal(s.plugin()+" "+s.Name) == name)
	})
	if i < 0 {
		return Skill{}, false
	}
	return all[i], true
}

func (sh shelf) within(use func(fs.FS)) {
	switch sh.from {
	case fromChela:
		use(bundled)
	case fromWorkspace:
		workspace.Dir(sh.root).Within(use)
	default:
		use(os.DirFS(sh.root))
	}
}

// read opens only the files that have changed.
func (l *Library) read(sh shelf) (all []Skill) {
	sh.within(func(files fs.FS) {
		entries, _ := fs.ReadDir(files, sh.dir) // most have no such folder
		if len(entries) == 0 {
			return
		}
		stored, _ := l.known.Load(sh)
		before, _ := stored.(map[string]reading)
		now := make(map[string]reading, len(entries))
		for _, entry := range entries[:min(len(entries), maxInFolder)] {
			name, alone := strings.CutSuffix(entry.Name(), ".md")
			file, info := path.Join(sh.dir, entry.Name()), fs.FileInfo(nil)
			if alone && sh.from != fromWorkspace && sh.from != fromHome {
				info, _ = entry.Info()
			} else if file, info = skillFile(files, file); info == nil {
				continue
			}
			r, ok := before[file]
			if !ok || !r.changed.Equal(info.ModTime()) || r.size != info.Size() {
				r.Skill, _ = load(files, file, name)
				r.From, r.shelf, r.changed, r.size = sh.from, sh, info.ModTime(), info.Size()
			}
			now[file], all = r, append(all, r.Skill)
		}
		if l.known.Store(sh, now); len(entries) > maxInFolder {
			name := entries[maxInFolder].Name()
			all = append(all, Skill{Name: Normal(name), From: sh.from, shelf: sh, file: path.Join(sh.dir, name, File), Problem: "it comes, like all after it, past the 2,000 that a folder may have: remove some"})
		}
	})
	return all
}

func skillFile(files fs.FS, folder string) (string, fs.FileInfo) {
	for _, name := range []string{File, "skill.md", "Skill.md", "SKILL.MD"} {
		if info, err := fs.Stat(files, path.Join(folder, name)); err == nil && info.Mode().IsRegular() {
			return path.Join(folder, name), info
		}
	}
	return "", nil
}

func load(files fs.FS, file, fallback string) (s Skill, body string) {
	opened, err := files.Open(file)
	if err == nil {
		defer opened.Close()
		text, whole, failure := textfile.Read(opened, maxFileBytes)
		if s, body, err = parse(text, fallback); !whole {
			err = errors.New("it is over 256 KiB: move the details to other files in its folder")
		}
		err = cmp.Or(failure, err)
	}
	if err != nil {
		s = Skill{Name: Normal(fallback), Problem: err.Error()}
	}
	about := s.Name + " " + s.Description
	s.file, s.terms = file, sync.OnceValue(func() []string { return slices.Compact(slices.Sorted(slices.Values(index.Terms(about)))) })
	return s, body
}
