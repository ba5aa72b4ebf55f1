package openclaw

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/joho/godotenv"
)

// Table is a part of config.toml.
type Table struct {
	Key     string            // such as telegram or mcp.notes
	About   string            // for the person
	Text    string            // which has ${NAME} for each secret
	Secrets map[string]string // by name
}

func newTable(about string, key ...string) *Table {
	return &Table{Key: strings.Join(key, "."), About: about, Text: "[" + strings.Join(key, ".") + "]\n", Secrets: map[string]string{}}
}

// set adds a line, unless the value is empty.
func (t *Table) set(key string, value any) {
	if value != "" {
		t.Text += key + " = " + Literal(value) + "\n"
	}
}

// hide keeps a secret, and returns what stands for it.
func (t *Table) hide(name, value string) string {
	if value == "" {
		return ""
	}
	name = strings.ToUpper(regexp.MustCompile(`\W+`).ReplaceAllString(name, "_"))
	for t.Secrets[name] != "" && t.Secrets[name] != value {
		name += "_"
	}
	t.Secrets[name] = value
	return "${" + name + "}"
}

// hideIfSecret is for a value that is worth seeing, unless it looks as if it held a key or came from a variable.
func (t *Table) hideIfSecret(name, written, value string) string {
	if written != value || regexp.MustCompile(`(?i)://[^/]*@|://.*\?|[\w-]{32}|(key|token|secret|password|authorization)\W*[=:]`).MatchString(value) {
		return t.hide(name, value)
	}
	return value
}

// Literal writes a string, a number or a list of them, in the JSON that is TOML too.
func Literal(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // plain data
	return strings.TrimSpace(text.String())
}

func (h *Home) readVariables() {
	var err error
	if h.variables, err = godotenv.Unmarshal(h.text(h.Dir, ".env")); err != nil { // whose message quotes the file
		h.variables = map[string]string{}
		h.Leave(".env", "write each line as NAME=value, close every quote, and import again")
	}
	for name, value := range merge(h.config.at("env"), h.config.at("env.vars")) {
		h.variables[name] = cmp.Or(h.variables[name], asText(value))
	}
}

// variable prefers the home's own, since this shell may not be the one that started OpenClaw.
func (h *Home) variable(name string) string { return cmp.Or(h.variables[name], os.Getenv(name)) }

func (h *Home) expand(text string) (expanded string, err error) {
	expanded = regexp.MustCompile(`\$\{[A-Z_][A-Z0-9_]*\}`).ReplaceAllStringFunc(text, func(reference string) string {
		value := h.variable(reference[2 : len(reference)-1])
		if value == "" {
			err = fmt.Errorf("%s is not set; export it, and import again", reference[2:len(reference)-1])
		}
		return value
	})
	if err != nil {
		return "", err
	}
	return expanded, nil
}

// resolve returns the value of a string or of a reference to a secret.
func (h *Home) resolve(value any) (string, error) {
	reference := asNode(value)
	switch source, id := reference.text("source"), reference.text("id"); {
	case reference == nil:
		return h.expand(asText(value))
	case source == "env":
		return h.expand("${" + id + "}")
	case source == "file":
		provider := asNode(h.config.at("secrets.providers")[cmp.Or(reference.text("provider"), h.config.text("secrets.defaults.file"), "default")])
		file := h.path(provider.text("path"))
		var found any = h.text(file)
		if provider.text("mode") != "singleValue" {
			found = h.json(file)
			for key := range strings.SplitSeq(strings.TrimPrefix(id, "/"), "/") { // a JSON pointer
				found = asNode(found)[strings.NewReplacer("~1", "/", "~0", "~").Replace(key)]
			}
		}
		if asText(found) == "" {
			return "", fmt.Errorf("its secret is not in %s; put it there, and import again", file)
		}
		return asText(found), nil
	case source == "exec":
		return "", errors.New("its secret comes from a program, which an import never runs; set it in config.toml")
	}
	return "", errors.New("its secret is in OpenClaw's own store; set it in config.toml")
}
