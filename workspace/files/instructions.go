package files

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/chela-assistant/chela/internal/textfile"
)

// InstructionFiles are the names of a folder's instructions. The first that exists counts.
var InstructionFiles = []string{"AGENTS.md", "agents.md", "Agents.md", "CLAUDE.md", "claude.md", "Claude.md"}

// Brief tells of a folder that work has entered.
type Brief struct {
	Path  string
	Limit int // bytes of its instructions; 0 to leave them out
}

// Run writes the folder's instructions, if it has any, and reports whether it is a repository's root.
func (b Brief) Run(out io.Writer) (repository bool) {
	for _, name := range InstructionFiles {
		if instructions, err := text(filepath.Join(Local(b.Path), name), b.Limit); err == nil && b.Limit > 0 && instructions != "" {
			fmt.Fprintf(out, "[Instructions for work in %s, from its %s]\n%s\n", b.Path, name, instructions)
			break
		}
	}
	_, err := os.Lstat(filepath.Join(Local(b.Path), ".git"))
	return err == nil
}

func text(path string, limit int) (string, error) {
	file, _, err := open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return Excerpt(file, limit)
}

// Excerpt returns the start of a text, and says so if there is more.
func Excerpt(from io.Reader, limit int) (string, error) {
	text, whole, err := textfile.Read(from, limit)
	if valid := strings.ToValidUTF8(text, ""); len(valid) <= len(text)-utf8.UTFMax {
		return "[This file is not UTF-8, so it cannot be read. Tell the person to save it as that.]", err
	} else if text = strings.TrimSpace(valid); !whole {
		text += "\n[Cut here for room: read the file for the rest.]"
	}
	return text, err
}
