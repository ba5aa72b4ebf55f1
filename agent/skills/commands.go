package skills

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/chela-assistant/chela/agent/parcel"
	"github.com/chela-assistant/chela/internal/command"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/workspace"
)

const (
	maxShown  = 60 // --json has all
	idleAfter = 90 * 24 * time.Hour
)

type listed struct {
	Skill
	use
}

func (l *Library) listed(tx *store.Tx, place string) (all []listed, err error) {
	for _, s := range l.All(place) {
		used, failure := uses.Get(tx, useKey(place, s.Name))
		all, err = append(all, listed{s, used}), cmp.Or(err, failure)
	}
	return all, err
}

// List answers /skills.
func (l *Library) List(tx *store.Tx, place string) (message.Answer, error) {
	all, err := l.listed(tx, place)
	if err != nil {
		return message.Answer{}, err
	}
	var lines []string
	for i, s := range all {
		if s.Problem != "" {
			lines = append(lines, fmt.Sprintf("- %s (%s) cannot be loaded, because %s.", s.Name, s.From, s.Problem))
		} else if i < maxShown {
			lines = append(lines, fmt.Sprintf("- /%s (%s; uses: %d) %s", s.Name, s.From, s.Uses, message.Code(message.Clip(s.Description, 100))))
		}
	}
	if more := len(all) - len(lines); more > 0 {
		lines = append(lines, fmt.Sprintf("\nAnd %d more, which `chela skills --json` lists.", more))
	}
	return command.Answer(strings.Join(lines, "\n"), all)
}

// Idle names a workspace's own and installed skills that have been neither used nor changed for long.
func (l *Library) Idle(tx *store.Tx, place string) (names []string) {
	all, _ := l.listed(tx, place) // a review can do without
	for _, s := range all {
		s.shelf.within(func(files fs.FS) {
			info, err := fs.Stat(files, s.file)
			if err == nil && (s.From == fromWorkspace || s.From == fromHome) && min(time.Since(s.Last), time.Since(info.ModTime())) > idleAfter {
				names = append(names, s.Name)
			}
		})
	}
	return names
}

// Remove deletes a skill's folder. Only the owner may remove what everyone has.
func (l *Library) Remove(place, name string, owner bool) error {
	for _, s := range l.All(place) {
		switch {
		case s.Name != Normal(name):
		case s.From == fromWorkspace:
			return workspace.Dir(s.shelf.root).RemoveAll(path.Dir(s.file))
		case s.From == fromHome && owner:
			return os.RemoveAll(filepath.Join(s.shelf.root, path.Dir(s.file)))
		case s.From == fromHome:
			return message.Unfit("everyone has that skill, so only the owner can remove it")
		case s.From == fromChela:
			return message.Unfit("that skill is part of Chela; one of your own with its name takes its place")
		default:
			return message.Unfit("that skill goes with its plugin: /plugins remove " + s.plugin())
		}
	}
	return message.Unfit("there is no such skill; /skills lists them")
}

// Kind tells a parcel what a skill is.
func (l *Library) Kind() parcel.Kind {
	return parcel.Kind{Noun: "skill", Into: l.Home.Skills(), Sign: File,
		Name: func(files fs.FS, folder, fallback string) string {
			if file, info := skillFile(files, folder); info != nil {
				s, _ := load(files, file, fallback)
				return s.Name
			}
			return ""
		},
		Describe: func(dir string) (string, error) {
			file, _ := skillFile(os.DirFS(dir), ".")
			s, _ := load(os.DirFS(dir), file, filepath.Base(dir))
			if s.Problem != "" {
				return "", message.Unfit(s.Problem)
			}
			return message.Code(s.Description), nil
		},
	}
}
