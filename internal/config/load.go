package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/joho/godotenv"
	"github.com/pelletier/go-toml/v2"

	"github.com/chela-assistant/chela/internal/textfile"
)

const (
	maxFileBytes = 4 << 20
	maxProblems  = 20 // that are worth reading at once
)

const example = `[model]
base_url = "https://api.openai.com/v1"
api_key = "${OPENAI_API_KEY}"
name = "the-model-to-use"`

// Load reads the home's config.toml, with variables from the environment and then from .env.
func Load(home Home) (Config, error) { return LoadWith(home, os.Getenv) }

// LoadWith is Load in another environment.
func LoadWith(home Home, environment func(name string) string) (Config, error) {
	text, err := readText(home.Config())
	if errors.Is(err, fs.ErrNotExist) {
		return Config{}, fmt.Errorf("%s does not exist. Create it with `chela`, or write at least:\n\n%s", home.Config(), example)
	} else if err != nil {
		return Config{}, err
	}
	dotenv, err := readEnv(home.Env())
	if err != nil {
		return Config{}, err
	}
	config, err := parse(text, func(name string) string { return cmp.Or(environment(name), dotenv[name]) })
	if err != nil {
		return Config{}, fmt.Errorf("%s: %w", home.Config(), err)
	}
	config.Variables = dotenv
	return config, nil
}

func readText(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, whole, err := textfile.Read(file, maxFileBytes)
	if !whole {
		return nil, fmt.Errorf("%s is over %d MiB: is it the right file?", path, maxFileBytes>>20)
	}
	return []byte(text), err
}

func readEnv(path string) (map[string]string, error) {
	text, err := readText(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	variables, err := godotenv.UnmarshalBytes(text)
	if err != nil { // the library's message quotes the file, keys and all
		return nil, fmt.Errorf("%s cannot be read: write each line as NAME=value, and close every quote", path)
	}
	return variables, nil
}

// Parse is Load for a text and variables that are not yet in a home.
func Parse(text []byte, variables map[string]string) (Config, error) {
	return parse(text, func(name string) string { return variables[name] })
}

func parse(text []byte, lookup func(name string) string) (Config, error) {
	config := Default()
	if start := upToUnknown(text); len(start) < len(text) {
		if err := decode(start, new(Config)); err != nil {
			return config, err
		}
	}
	if err := decode(text, &config); err != nil {
		return config, err
	}
	servers := config.MCP
	config.MCP = nil // loadServers fills these in
	if err := expand(reflect.ValueOf(&config).Elem(), "", lookup); err != nil {
		return config, err
	}
	config.MCP = servers
	err := errors.Join(config.validate(), loadServers(servers, lookup), checkLanguageServers(config.LSP))
	return config, err
}

func decode(text []byte, into *Config) error {
	return explain(toml.NewDecoder(bytes.NewReader(text)).DisallowUnknownFields().Decode(into), text)
}

var variable = regexp.MustCompile(`\$\{(\w+)\}`)

// expand fills ${VARIABLE} in every string below value. Doing it after parsing keeps a value's
// quotes and line breaks from being read as TOML.
func expand(value reflect.Value, key string, lookup func(string) string) error {
	var problems []error
	switch value.Kind() {
	case reflect.String:
		if text := value.String(); !strings.Contains(text, "${") {
			value.SetString(strings.TrimSpace(text))
			return nil
		}
		var err error
		value.SetString(strings.TrimSpace(variable.ReplaceAllStringFunc(value.String(), func(reference string) string {
			name := reference[2 : len(reference)-1]
			found := lookup(name)
			if found == "" {
				err = fmt.Errorf("%s needs %s, which is not set: export it, or add %[2]s=... to .env beside this file", key, name)
			}
			return cmp.Or(found, reference)
		})))
		return err
	case reflect.Slice:
		for i := range value.Len() {
			problems = append(problems, expand(value.Index(i), key, lookup))
		}
	case reflect.Map:
		for _, name := range value.MapKeys() {
			child := reflect.New(value.Type().Elem()).Elem()
			child.Set(value.MapIndex(name))
			problems = append(problems, expand(child, join(key, name.String()), lookup))
			value.SetMapIndex(name, child)
		}
	case reflect.Struct:
		for field, child := range value.Fields() {
			// A hook's command has a shell's variables too.
			if unset := expand(child, join(key, field.Tag.Get("toml")), lookup); field.Tag.Get("shell") == "" {
				problems = append(problems, unset)
			}
		}
	default:
	}
	problems = slices.DeleteFunc(problems, func(err error) bool { return err == nil })
	return errors.Join(problems[:min(len(problems), maxProblems)]...)
}

func join(table, key string) string { return strings.Trim(table+"."+key, ".") }
