package policy

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const (
	maxScriptBytes = 256 << 10
	maxNesting     = 8
	maxBrackets    = 2000 // the parser recurses on them
	// unknown stands in a word for what only the shell can tell.
	unknown = "\x00"
)

// wrappers run the command that follows their options. The letters are the options that take a value.
var wrappers = map[string]string{
	"sudo": "ugCDhpRT", "doas": "u", "env": "uC", "nice": "n", "ionice": "cnp", "nohup": "", "setsid": "", "time": "fo", "timeout": "sk", "stdbuf": "ioe",
	"xargs": "aEdILnPs", "command": "", "builtin": "", "exec": "a", "busybox": "", "watch": "n", "flock": "wE", "chronic": "",
}

var shells = []string{"sh", "bash", "dash", "zsh", "ash", "ksh"}

// Script is what can be told of a shell command without running it.
type Script struct {
	Commands []Command
	Opaque   bool // it runs something that is not among them
}

// Command is one program with its arguments.
type Command struct {
	Words   []string // the first is the program's name, without its folder
	Folder  string   // after the cd commands before it
	Outputs []string // the files that its output replaces or grows
}

// Parse reads through pipes, lists, substitutions, wrappers such as env, and sh -c.
func Parse(text string) Script {
	var s Script
	s.add(text, "", 0)
	return s
}

func (s *Script) add(text, folder string, depth int) {
	if len(text) > maxScriptBytes || depth > maxNesting || strings.Count(text, "(")+strings.Count(text, "{") > maxBrackets {
		s.Opaque = true
		return
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(strings.ReplaceAll(text, unknown, "$_")), "")
	if err != nil {
		s.Opaque = true
		return
	}
	for node := range syntax.Preorder(file) {
		statement, ok := node.(*syntax.Stmt)
		if !ok {
			continue
		}
		c, input := Command{Folder: folder}, unknown
		for _, redirect := range statement.Redirs {
			switch target := literal(redirect.Word.Parts, false); redirect.Op {
			case syntax.Hdoc, syntax.DashHdoc:
				if input = ""; redirect.Hdoc != nil {
					input = literal(redirect.Hdoc.Parts, true)
				}
			case syntax.WordHdoc:
				input = target
			case syntax.RdrIn, syntax.DplIn:
			default:
				if !strings.HasPrefix(target, "/dev/") && (redirect.Op != syntax.DplOut || strings.Trim(target, "0123456789-") != "") {
					c.Outputs = append(c.Outputs, target)
				}
			}
		}
		if call, ok := statement.Cmd.(*syntax.CallExpr); ok {
			for _, word := range call.Args {
				c.Words = append(c.Words, literal(word.Parts, false))
			}
		}
		if s.run(c, input, depth); len(c.Words) > 1 && (c.Words[0] == "cd" || c.Words[0] == "pushd") {
			folder = within(folder, c.Words[len(c.Words)-1])
		}
	}
}

func (s *Script) run(c Command, input string, depth int) {
	if len(c.Words) == 0 {
		if c.Outputs != nil {
			s.Commands = append(s.Commands, Command{Words: []string{":"}, Folder: c.Folder, Outputs: c.Outputs})
		}
		return
	}
	c.Words = slices.Clone(c.Words)
	if s.Opaque = s.Opaque || depth > maxNesting || c.Words[0] != "[" && strings.ContainsAny(c.Words[0], unknown+"*?[{"); depth > maxNesting {
		return
	}
	c.Words[0] = path.Base(c.Words[0])
	name, args := c.Words[0], c.Words[1:]
	inner := func(words []string) { s.run(Command{Words: words, Folder: c.Folder}, input, depth+1) }
	switch valued, wraps := wrappers[name]; {
	case wraps:
		rest := afterOptions(args, valued)
		if name == "timeout" || name == "flock" {
			rest = rest[min(len(rest), 1):]
		} else if name == "xargs" && len(rest) > 0 {
			rest = append(slices.Clip(rest), unknown)
		}
		if !slices.Contains(args, "-v") || name != "command" {
			inner(rest)
		}
	case name == "eval":
		s.add(strings.Join(args, " "), c.Folder, depth+1)
	case slices.Contains(shells, name):
		rest := afterOptions(args, "oO")
		if len(rest) > 0 && hasOption(args[:len(args)-len(rest)], "c") {
			s.add(rest[0], c.Folder, depth+1)
		} else if len(rest) == 0 {
			s.add(input, c.Folder, depth+1)
		}
	case name == "find":
		for i, word := range args {
			if slices.Contains([]string{"-exec", "-execdir", "-ok"}, word) {
				inner(args[i+1:])
			}
		}
	case name == "git": // its own options would hide its verb from a rule
		if i := slices.Index(args, "-C"); i >= 0 && i+1 < len(args) {
			c.Folder = within(c.Folder, args[i+1])
		}
		c.Words = append([]string{name}, afterOptions(args, "Cc")...)
	}
	s.Commands = append(s.Commands, c)
}

// afterOptions skips options, their values, and env's assignments.
func afterOptions(args []string, valued string) []string {
	for len(args) > 0 && (strings.HasPrefix(args[0], "-") || strings.Contains(args[0], "=") && !strings.ContainsAny(args[0], " ;")) {
		if len(args) > 1 && !strings.HasPrefix(args[0], "--") && args[0][0] == '-' && strings.Contains(valued, args[0][len(args[0])-1:]) {
			args = args[1:]
		}
		args = args[1:]
	}
	return args
}

// hasOption looks for any of some letters among short options, or for any of some long ones.
func hasOption(args []string, letters string, long ...string) bool {
	return slices.ContainsFunc(args, func(arg string) bool {
		name, _, _ := strings.Cut(arg, "=")
		return slices.Contains(long, name) || len(arg) > 1 && arg[0] == '-' && arg[1] != '-' && strings.ContainsAny(arg, letters)
	})
}

func within(folder, name string) string {
	if path.IsAbs(name) || strings.HasPrefix(name, "~") {
		return name
	}
	return path.Join(folder, name)
}

func literal(parts []syntax.WordPart, quoted bool) string {
	var text strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			for i := 0; i < len(part.Value); i++ {
				if part.Value[i] == '\\' && i+1 < len(part.Value) && (!quoted || strings.IndexByte("\"\\$`", part.Value[i+1]) >= 0) {
					i++
				}
				text.WriteByte(part.Value[i])
			}
		case *syntax.SglQuoted:
			if text.WriteString(part.Value); part.Dollar && strings.Contains(part.Value, `\`) {
				text.WriteString(unknown)
			}
		case *syntax.DblQuoted:
			text.WriteString(literal(part.Parts, true))
		default:
			text.WriteString(unknown)
		}
	}
	return text.String()
}

// Paths returns what the command names that may be a file, each from where the script starts. A
// name with a pattern stands for the folder before that; known is false if the shell alone can tell one.
func (c Command) Paths() (paths []string, known bool) {
	known = true
	for _, word := range slices.Concat(c.Words[1:], c.Outputs) {
		if _, value, assigns := strings.Cut(word, "="); assigns {
			word = value
		}
		if word == "" || word[0] == '-' || strings.Contains(word, "://") {
			continue
		}
		if word = within(c.Folder, word); strings.Contains(word, unknown) {
			known = false
		} else if i := strings.IndexAny(word, "*?[{"); i >= 0 {
			paths = append(paths, path.Dir(word[:i]+"x"))
		} else {
			paths = append(paths, word)
		}
	}
	return paths, known
}

// Visits returns the paths by which a script's work enters folders.
func (s Script) Visits() (paths []string) {
	for _, c := range s.Commands {
		named, _ := c.Paths()
		for _, name := range append(named, c.Folder) {
			if name == c.Folder && name != "" || strings.Contains(name, "/") || slices.Contains([]string{"cd", "ls", "tree", "find"}, c.Words[0]) {
				paths = append(paths, name)
			}
		}
	}
	return slices.DeleteFunc(paths, func(name string) bool { return strings.ContainsAny(name, unknown+"\n") })
}
