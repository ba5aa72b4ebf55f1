package moving

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/people"
	"github.com/chela-assistant/chela/internal/textfile"
	"github.com/chela-assistant/chela/memory/pages"
	"github.com/chela-assistant/chela/memory/profile"
	"github.com/chela-assistant/chela/memory/rules"
)

const maxPageBytes = 1 << 20

// ErrPartial follows the lines that say what was left out.
var ErrPartial = errors.New("some skills were left out")

// Export writes the owner's pages as one file, and the skills beside it. It reads only files, so it needs no daemon.
func Export(home config.Home, dir, file string, replace bool, say func(line string)) error {
	settings, err := config.Load(home)
	if err != nil {
		return err
	}
	owner := people.NewDirectory(settings.People).Owner().Name
	text, err := instructionsFrom(filepath.Join(home.People(), owner), time.Now().In(settings.Location))
	if err != nil {
		return err
	}
	to, err := openFolder(dir)
	if err != nil {
		return err
	}
	defer to.Close()
	if text == "" {
		say("You have no rules, profile or lenses yet, so there is no " + file + ".")
	} else if err := place(to, file, replace, func(draft string) error { return to.WriteFile(draft, []byte(text), 0o600) }); errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists, so nothing is written: name another folder, or add --force to replace it", filepath.Join(dir, file))
	} else if err != nil {
		return err
	} else {
		say("Wrote " + filepath.Join(dir, file) + ". It is about you: read it before you share it.")
	}
	taken := map[string]bool{} // the owner's own skill comes before everyone's
	return errors.Join(exportSkills(filepath.Join(home.Workspaces(), owner), "skills", to, replace, taken, say), exportSkills(home.Skills(), ".", to, replace, taken, say))
}

// instructionsFrom joins a person's pages, each under a heading of its own and without what has expired.
func instructionsFrom(dir string, now time.Time) (string, error) {
	var sections []string
	for _, page := range [][2]string{{rules.File, "My rules, which always hold"}, {"PROFILE.md", "About me"}, {"LENSES.md", "How I judge"}} {
		text, err := textfile.Load(filepath.Join(dir, page[0]), maxPageBytes)
		if err != nil {
			return "", err
		}
		if text = pages.Without(text, func(item pages.Item) bool { return profile.Expired(item.Text, now) }); pages.Items(text) != nil {
			sections = append(sections, "# "+page[1]+"\n\n"+regexp.MustCompile(`(?m)^# `).ReplaceAllString(strings.TrimSpace(text), "## ")+"\n")
		}
	}
	return strings.Join(sections, "\n"), nil
}

func exportSkills(dir, folder string, to *os.Root, replace bool, taken map[string]bool, say func(string)) (failed error) {
	from, err := os.OpenRoot(dir)
	var entries []fs.DirEntry
	if err == nil {
		defer from.Close()
		entries, err = readFolder(from, folder)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("the skills in %s are left out (%w): put a real folder there", filepath.Join(dir, folder), err)
	}
	for _, entry := range entries {
		source, name := path.Join(folder, entry.Name()), path.Join("skills", entry.Name())
		if _, err := from.Stat(path.Join(source, "SKILL.md")); taken[name] || errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
			continue
		}
		taken[name] = true
		switch left, err := copyFolder(from, source, to, name, replace); {
		case errors.Is(err, fs.ErrExist):
			say("Kept " + name + ", which exists; --force replaces it.")
		case err != nil:
			failed = ErrPartial
			say(fmt.Sprintf("Left out %s: %v.", name, err))
		default:
			say("Wrote " + name + without(left) + ".")
		}
	}
	return failed
}
