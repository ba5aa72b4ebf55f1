package executor

import (
	"path"
	"strings"

	"github.com/chela-assistant/chela/workspace/files"
)

// From returns the request as it reads from a folder; with none, from the workspace.
func (r Request) From(folder string) Request {
	switch {
	case folder == "":
	case r.Shell != nil:
		r.Shell.Command = enter(folder) + r.Shell.Command
	case r.Read != nil:
		r.Read.Path = Resolve(folder, r.Read.Path)
	case r.Write != nil:
		r.Write.Path = Resolve(folder, r.Write.Path)
	case r.Edit != nil:
		r.Edit.Path = Resolve(folder, r.Edit.Path)
	case r.Grep != nil:
		r.Grep.Path = Resolve(folder, r.Grep.Path)
	case r.Glob != nil && files.Local(r.Glob.Pattern) == r.Glob.Pattern: // else it starts at the workspace
		r.Glob.Path = Resolve(folder, r.Glob.Path)
	}
	return r
}

// With returns the request with variables for its command, if it has one.
func (r Request) With(variables map[string]string) Request {
	for name, value := range variables {
		if r.Shell != nil {
			r.Shell.Command = "export " + name + "=" + Quote(value) + "; " + r.Shell.Command
		}
	}
	return r
}

// Resolve returns the path that a name means in a folder; with none, the name.
func Resolve(folder, name string) string {
	switch rest, atHome := strings.CutPrefix(name+"/", "~/"); {
	case folder == "":
		return name
	case atHome:
		return path.Join("/workspace", rest)
	case path.IsAbs(name):
		return path.Clean(name)
	}
	return path.Join(folder, name)
}

// Quote makes one word of any text for a shell.
func Quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// enter stays on the command's first line, so that errors keep their line numbers.
func enter(folder string) string {
	if folder = files.Local(folder); !path.IsAbs(folder) {
		folder = "./" + folder
	}
	return "cd " + Quote(folder) + " || exit; "
}
