package moving

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/joho/godotenv"
	"github.com/pelletier/go-toml/v2"

	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/openclaw"
	"github.com/chela-assistant/chela/internal/people"
	"github.com/chela-assistant/chela/internal/textfile"
)

const (
	maxSettingsBytes = 4 << 20
	noModel          = "[model]\nname = \"choose-a-model\"\n"
)

// draft is config.toml and .env as they will be. They only grow, and only by what Chela then accepts.
type draft struct {
	text, env string
	variables map[string]string
	settings  config.Config
	changed   bool
}

func (m *Move) planSettings() (err error) {
	d := &draft{}
	m.draft = d
	if d.text, err = textfile.Load(m.home.Config(), maxSettingsBytes); err != nil {
		return err
	} else if d.env, err = textfile.Load(m.home.Env(), maxSettingsBytes); err != nil {
		return err
	}
	fresh := strings.TrimSpace(d.text) == ""
	if d.variables, err = godotenv.Unmarshal(d.env); err != nil { // whose message quotes the file
		return fmt.Errorf("%s cannot be read: write each line as NAME=value, and close every quote", m.home.Env())
	} else if !fresh {
		if d.settings, err = config.Load(m.home); err != nil {
			return err
		}
	}
	tables := m.from.Tables
	if len(tables) > 0 && tables[0].Key == "model" {
		m.planTable(tables[0])
		tables = tables[1:]
	}
	if !d.has("model") { // all else needs a config that loads
		m.planTable(openclaw.Table{Key: "model", About: "no model: name one under [model] in config.toml", Text: noModel})
	}
	for _, t := range tables {
		m.planTable(t)
	}
	switch zone := m.from.Timezone; {
	case zone == "" || zone == d.settings.Timezone:
	case !fresh:
		m.from.Leave("the time zone "+zone, "yours stays; `timezone` in config.toml sets it")
	default:
		m.note("the time zone "+zone, d.become("timezone = "+openclaw.Literal(zone)+"\n\n"+d.text, d.env))
	}
	return nil
}

func (m *Move) note(what string, refused error) {
	if refused != nil {
		m.from.Leave(what, strings.Join(strings.Fields(refused.Error()), " "))
	} else {
		m.add(what, nil)
	}
}

func (m *Move) planTable(t openclaw.Table) {
	d := m.draft
	text, env := t.Text, d.env
	for _, name := range slices.Sorted(maps.Keys(t.Secrets)) {
		value, free := t.Secrets[name], name
		for n := 2; cmp.Or(d.variables[free], value) != value || cmp.Or(os.Getenv(free), value) != value; n++ {
			free = fmt.Sprint(name, "_IMPORTED_", n)
		}
		if text = strings.ReplaceAll(text, "${"+name+"}", "${"+free+"}"); d.variables[free] == "" {
			line, ok := assignment(free, value)
			if !ok {
				m.from.Leave(t.About, ".env cannot hold its "+name+"; export that, and add the rest to config.toml")
				return
			}
			env = strings.TrimLeft(strings.TrimRight(env, "\n")+"\n"+line+"\n", "\n")
		}
	}
	switch {
	case strings.Contains(d.text+"\n", text):
		m.had++
	case d.has(t.Key):
		m.from.Leave(t.About, "config.toml has its own ["+t.Key+"], which stays")
	default:
		m.note(t.About, d.append(text, env))
	}
}

// assignment returns a line of .env from which the value comes back as it is.
func assignment(name, value string) (line string, ok bool) {
	escaped, _ := godotenv.Marshal(map[string]string{name: value})
	for _, line := range []string{name + "='" + value + "'", escaped} {
		if read, _ := godotenv.Unmarshal(line); read[name] == value {
			return line, true
		}
	}
	return "", false
}

// planPeople leaves each account that Chela knows, also by pairing, with the person who has it.
func (m *Move) planPeople(known []people.Person) {
	unknown := func(ids []string) []string {
		return slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
			return slices.ContainsFunc(known, func(p people.Person) bool { return slices.Contains(p.IDs, id) })
		})
	}
	enter := func(what, name string, role people.Role, ids ...string) {
		m.note(what, m.draft.append(fmt.Sprintf("[[people]]\nname = %q\nrole = %q\nids = %s\n", name, role, openclaw.Literal(ids)), m.draft.env))
	}
	var written struct{ People []people.Person }
	_ = toml.Unmarshal([]byte(m.draft.text), &written) // it has loaded
	listed := slices.ContainsFunc(written.People, func(p people.Person) bool { return p.Name == m.owner() })
	switch ids := unknown(m.from.Owners); {
	case len(ids) == 0:
	case listed:
		m.from.Leave("your account "+strings.Join(ids, ", "), "add it to the ids of "+m.owner()+" in config.toml, or send the code of `chela link` from it")
	default:
		enter(strings.Join(ids, ", ")+" as you, the owner", m.owner(), people.Owner, ids...)
	}
	for _, id := range unknown(m.from.Others) {
		enter(id+" as a member, with an assistant of their own", strings.ReplaceAll(id, ":", "-"), people.Member, id)
	}
}

func (m *Move) owner() string { return people.NewDirectory(m.draft.settings.People).Owner().Name }

func (d *draft) has(key string) bool {
	var table map[string]any
	_ = toml.Unmarshal([]byte(d.text), &table) // it has loaded
	if outer, inner, nested := strings.Cut(key, "."); nested {
		table, _ = table[outer].(map[string]any)
		key = inner
	}
	return table[key] != nil
}

func (d *draft) append(table, env string) error {
	return d.become(strings.TrimLeft(strings.TrimRight(d.text, "\n")+"\n\n"+table, "\n"), env)
}

func (d *draft) become(text, env string) error {
	variables, _ := godotenv.Unmarshal(env) // each line has been read
	settings, err := config.Try(text, variables)
	if err == nil {
		*d = draft{text, env, variables, settings, true}
	}
	return err
}

// save writes .env first, so that the config never names what is missing.
func (d *draft) save(home config.Home) error {
	if !d.changed {
		return nil
	} else if d.env != "" {
		if err := textfile.Replace(home.Env(), d.env); err != nil {
			return err
		}
	}
	return textfile.Replace(home.Config(), d.text)
}
