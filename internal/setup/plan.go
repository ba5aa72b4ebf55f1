package setup

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"unicode"

	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/textfile"
)

// Plan is a configuration that is not yet written.
type Plan struct {
	Model config.Model
	Bots  []Bot
}

// text returns config.toml, and the variables that it names. Their names are Chela's own, since the
// environment wins over .env and may hold another key under the usual one.
func (p Plan) text() (text string, variables map[string]string, err error) {
	variables = map[string]string{}
	var out strings.Builder
	set := func(key, value, variable string) {
		switch {
		case value == "":
		case !plain(value):
			err = message.Unfit(key + " is over 4 KiB, or has a quote, a backslash, ${ or a character that cannot be seen: enter it again")
		case variable != "":
			variables[variable] = value
			fmt.Fprintf(&out, "%s = \"${%s}\"\n", key, variable)
		default:
			fmt.Fprintf(&out, "%s = \"%s\"\n", key, value)
		}
	}
	address := func(key, value, variable string) {
		if !strings.Contains(value, "@") { // else it has a password
			variable = ""
		}
		set(key, value, variable)
	}
	out.WriteString("# Chela's settings; docs/configuration.md lists them all.\n# ${NAME} comes from the environment, or else from .env beside this file.\n\n[model]\n")
	set("name", p.Model.Name, "")
	address("base_url", p.Model.BaseURL, "CHELA_MODEL_URL")
	set("api_key", p.Model.APIKey, "CHELA_MODEL_KEY")
	set("api", p.Model.API, "")
	if p.Model.ContextWindow != 0 {
		fmt.Fprintf(&out, "context_window = %d  # tokens\n", p.Model.ContextWindow)
	} else {
		fmt.Fprintf(&out, "# context_window = %d  # tokens; lower it for a smaller model\n", config.Default().Model.ContextWindow)
	}
	out.WriteString("# light = \"a-cheaper-model\"  # for summaries and for judging goals\n")
	for _, b := range p.Bots {
		fmt.Fprintf(&out, "\n[%s]  # `chela pair` joins an account to you\n", b.Gateway)
		for _, token := range b.Tokens {
			set(token.Key, token.Value, strings.ToUpper("CHELA_"+b.Gateway+"_"+token.Key))
		}
		address("api_url", b.apiURL(), strings.ToUpper("CHELA_"+b.Gateway+"_URL"))
	}
	out.WriteString("\n# A folder of yours that Chela may see:\n# [[mounts]]\n# path = \"~/Documents\"\n# mode = \"read-only\"  # or read-write\n")
	return out.String(), variables, err
}

// plain reports whether a value stands for itself between quotes, in TOML and in .env.
func plain(value string) bool {
	return len(value) <= maxValueBytes && value == printable(value) && !strings.ContainsAny(value, `"'\`) && !strings.Contains(value, "${")
}

func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return -1
		}
		return r
	}, text)
}

func (p Plan) settings() (config.Config, error) {
	text, variables, err := p.text()
	if err != nil {
		return config.Config{}, err
	}
	settings, err := config.Parse([]byte(text), variables)
	if err != nil {
		return settings, message.Unfit(err.Error())
	}
	return settings, nil
}

// Done reports whether a home has a configuration, good or bad.
func Done(home config.Home) bool {
	_, err := os.Lstat(home.Config())
	return !errors.Is(err, fs.ErrNotExist)
}

func taken(what string) error {
	return message.Unfit(what + " already: edit it, or replace it with `chela init --force`")
}

// write adds to .env, and then makes config.toml. With force, what is replaced is kept as .bak.
func (p Plan) write(home config.Home, force bool) error {
	if _, err := p.settings(); err != nil {
		return err
	} else if Done(home) && !force {
		return taken(home.Config() + " exists")
	}
	text, variables, _ := p.text()
	env, err := os.ReadFile(home.Env())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w: make it readable, or move it away", err)
	}
	lines := slices.Collect(strings.Lines(string(env)))
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		entry := name + "='" + variables[name] + "'\n"
		i := slices.IndexFunc(lines, func(line string) bool {
			before, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimSpace(line), "export "), "=")
			return strings.TrimSpace(before) == name
		})
		switch {
		case i < 0 && len(lines) > 0 && !strings.HasSuffix(lines[len(lines)-1], "\n"):
			lines = append(lines, "\n"+entry)
		case i < 0:
			lines = append(lines, entry)
		case lines[i] != entry && !force:
			return taken(home.Env() + " has " + name)
		default:
			lines[i] = entry
		}
	}
	if err = os.MkdirAll(string(home), 0o700); err == nil {
		err = replace(home.Env(), strings.Join(lines, ""), force)
	}
	if err == nil {
		err = replace(home.Config(), text, force)
	}
	if err != nil {
		return fmt.Errorf("%w: make the folder writable, or set another CHELA_HOME", err)
	}
	return nil
}

func replace(path, content string, keep bool) error {
	if old, err := os.ReadFile(path); keep && err == nil {
		if err := textfile.Swap(path+".bak", string(old)); err != nil {
			return err
		}
	}
	return textfile.Swap(path, content)
}
