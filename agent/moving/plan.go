package moving

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/chela-assistant/chela/agent/jobs"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/openclaw"
	"github.com/chela-assistant/chela/internal/textfile"
	"github.com/chela-assistant/chela/memory/rules"
	"github.com/chela-assistant/chela/workspace"
	"github.com/chela-assistant/chela/workspace/files"
)

func (m *Move) workspace() workspace.Dir {
	return workspace.Dir(filepath.Join(m.home.Workspaces(), m.owner()))
}

// addFiles adds a step that writes in the owner's workspace.
func (m *Move) addFiles(what string, write func(*os.Root) error) {
	m.add(what, func(Desks) error {
		root, err := openFolder(string(m.workspace()))
		if err != nil {
			return err
		}
		defer root.Close()
		return write(root)
	})
}

func (m *Move) planFiles() {
	own := m.workspace()
	for _, file := range []struct {
		what  string
		names []string // under any of which Chela reads it
	}{{"the persona", []string{"SOUL.md", "soul.md", "Soul.md"}}, {"the instructions", files.InstructionFiles}, {"the heartbeat's list", []string{"HEARTBEAT.md", "heartbeat.md", "Heartbeat.md"}}} {
		name := file.names[0]
		text := m.from.Files[name]
		_, present := own.Excerpt(len(text)+message.MaxBytes, file.names...)
		switch taken := slices.IndexFunc(file.names, own.Has); {
		case text == "":
		case strings.Contains(present, text):
			m.had++
		case taken >= 0:
			m.from.Leave(file.what, "your "+file.names[taken]+" stays; move it aside and import again, or merge the two by hand")
		default:
			m.addFiles(file.what+", as "+name, func(to *os.Root) error {
				return place(to, name, false, func(draft string) error { return to.WriteFile(draft, []byte(text+"\n"), 0o644) })
			})
		}
	}
	for _, folder := range m.from.Skills {
		m.planSkill(folder)
	}
}

func (m *Move) planSkill(folder string) {
	what, name := "the skill "+filepath.Base(folder), path.Join("skills", filepath.Base(folder))
	_, theirs := workspace.Dir(folder).Excerpt(maxPageBytes, "SKILL.md")
	if _, ours := m.workspace().Excerpt(maxPageBytes, name+"/SKILL.md"); ours != "" && ours == theirs {
		m.had++
		return
	} else if m.workspace().Has(name) {
		m.from.Leave(what, "yours of that name stays")
		return
	}
	m.addFiles(what, func(to *os.Root) error {
		from, err := os.OpenRoot(folder)
		if err != nil {
			return err
		}
		defer from.Close()
		left, err := copyFolder(from, ".", to, name, false)
		if left != nil && err == nil {
			m.from.Leave("a part of "+what, "it came"+without(left))
		}
		return err
	})
}

func (m *Move) planMemory() {
	var known strings.Builder
	for _, page := range []string{rules.File, "PROFILE.md", "DECISIONS.md"} {
		text, _ := textfile.Load(filepath.Join(m.home.People(), m.owner(), page), maxPageBytes) // else its command says why
		known.WriteString(text + "\n")
	}
	sharing := regexp.MustCompile(`(?i)(--|—|–)share\b`)
	plan := func(what, command string, entries []string) {
		for _, text := range entries {
			switch {
			case strings.Contains(known.String(), "- "+text+"\n"):
				m.had++
			case sharing.MatchString(text):
				m.from.Leave(what+message.Clip(text, 100), "it reads like the flag that shares; add it to PROFILE.md or RULES.md by hand")
			default:
				m.add(what+message.Clip(text, 100), func(d Desks) error { return d.Do(nil, command, "add "+text) })
			}
		}
	}
	plan("the rule: ", "rule", m.from.Directives)
	plan("for your profile: ", "memory", m.from.Facts)
	for _, source := range m.from.Notes {
		m.add("the notes in "+source+", where new or changed", func(d Desks) error {
			var result struct{ Skipped []string }
			err := d.Do(&result, "memory", "import "+source)
			for _, note := range result.Skipped {
				m.from.Left = append(m.from.Left, "the note "+note)
			}
			return err
		})
	}
}

func (m *Move) planJobs(have []jobs.Job) {
	for _, j := range m.from.Jobs {
		if slices.ContainsFunc(have, func(ours jobs.Job) bool { return same(ours, j) }) {
			m.had++
			continue
		}
		when := j.Schedule.String()
		if j.Schedule.Once() {
			when = "at " + j.Schedule.At.In(m.draft.settings.Location).Format("2 Jan 2006 15:04 MST")
		}
		if j.Paused {
			when += ", paused"
		}
		m.add(fmt.Sprintf("the job %s, %s", cmp.Or(j.Name, message.Clip(j.Text, 60)), when), func(d Desks) error {
			var added jobs.Job
			err := d.Do(&added, "cron", fmt.Sprintf(`add --%s "%s" --tz %s --to last -- %s`, j.Kind, j.When, j.Schedule.Zone, j.Text))
			if err != nil || !j.Paused {
				return err
			}
			return d.Do(nil, "cron", fmt.Sprint("pause ", added.ID))
		})
	}
	if every := m.from.Heartbeat; every != "" && slices.ContainsFunc(have, func(j jobs.Job) bool { return j.Heartbeat }) {
		m.had++
	} else if every != "" {
		m.add("the heartbeat, every "+every, func(d Desks) error { return d.Do(nil, "cron", "heartbeat "+every) })
	}
}

func same(ours jobs.Job, theirs openclaw.Job) bool {
	s := theirs.Schedule
	return ours.Text == theirs.Text && ours.Cron == s.Cron && ours.Every == s.Every && ours.Zone == s.Zone && (!s.Once() || ours.At.Equal(s.At))
}
