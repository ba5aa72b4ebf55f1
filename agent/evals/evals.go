// Package evals keeps runs that went wrong as cases: what was asked, the files as they were, and a check.
package evals

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/chela-assistant/chela/internal/textfile"
)

// Folder is where a person's cases are, each as NAME.toml with its files in NAME/.
const Folder = "evals"

// Case is a case's file.
type Case struct {
	Messages []string `toml:"messages,multiline" json:"messages"`
	Check    string   `toml:"check" json:"check" comment:"A command that must succeed afterwards, in the sandbox."`
	Expect   string   `toml:"expect" json:"expect" comment:"Words that the last answer must hold."`
	Reject   string   `toml:"reject" json:"reject" comment:"And must not."`
}

// Load reads a case from a person's folder.
func Load(dir, name string) (c Case, err error) {
	path := filepath.Join(dir, Folder, name+".toml")
	file, err := os.Open(path)
	if err != nil {
		return c, fmt.Errorf("there is no case %s; `chela eval list` shows them", name)
	}
	defer file.Close()
	text, _, err := textfile.Read(file, 8<<20)
	if err = errors.Join(err, toml.NewDecoder(strings.NewReader(text)).DisallowUnknownFields().Decode(&c)); err != nil {
		return c, fmt.Errorf("mend %s: %w", path, err)
	} else if !c.Whole() {
		return c, fmt.Errorf("mend %s: it needs messages, and one of check, expect and reject", path)
	}
	return c, nil
}

// Whole reports whether there is something to ask and something to check.
func (c Case) Whole() bool { return len(c.Messages) > 0 && c.Check+c.Expect+c.Reject != "" }

func (c Case) String() string {
	text, _ := toml.Marshal(c) // plain data
	return string(text)
}

// Judge says what is wrong with an answer, or nothing.
func (c Case) Judge(answer string) string {
	holds := func(words string) bool { return strings.Contains(strings.ToLower(answer), strings.ToLower(words)) }
	if !holds(c.Expect) {
		return fmt.Sprintf("the answer lacks %q", c.Expect)
	} else if c.Reject != "" && holds(c.Reject) {
		return fmt.Sprintf("the answer holds %q", c.Reject)
	}
	return ""
}
