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
	maxFolderBytes = 1024 // each command keeps its folder
	// unknown stands in a word for what only the shell can tell.
	unknown = "\x00"
)

// wrappers run the command that follows their options. The letters are the options that take a value.
var wrappers = map[string]string{
	"sudo": "ugCDhpRT", "doas": "u", "env": "uC", "nice": "n", "ionice": "cnp", "nohup": "", "setsid": "", "time": "fo", "timeout": "sk", "stdbuf": "ioe",
	"xargs": "aEdILnPs", "command": "", "builtin": "", "exec": "a", "busybox": "", "watch": "n", "flock": "wE", "chronic": "",
}

// valuedLong are the long options of wrappers, shells and git that take the next word.
const valuedLong = "--user --group --unset --chdir --signal --kill-after --adjustment --interval --max-args --max-procs --delimiter --arg-file --rcfile --git-dir --work-tree --namespace"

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
	s.walk(file, folder, depth)
}

func (s *Script) walk(root syntax.Node, folder string, depth int) {
	syntax.Walk(root, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Subshell, *syntax.CmdSubst, *syntax.ProcSubst:
			if node != root { // a cd in it ends with it
				s.walk(node, folder, depth)
				return false
			}
		case *syntax.Stmt:
			c, input := command(node, folder)
			s.run(c, input, depth)
			folder = c.nextFolder()
		}
		return true
	})
}

func command(statement *syntax.Stmt, folder string) (c Command, input string) {
	c.Folder, input = folder, unknown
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
	return c, input
}

func (c Command) nextFolder() string {
	if len(c.Words) == 0 || !among(c.Words[0], "cd pushd popd") {
		return c.Folder
	}
	if rest := afterOptions(c.Words[1:], ""); len(rest) > 0 {
		if folder := within(c.Folder, rest[0]); len(folder) <= maxFolderBytes {
			return folder
		}
	}
	return unknown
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
	switch valued, wraps := wrappers[name]; {
	case wraps:
		rest := afterOptions(args, valued)
		if name == "command" && hasOption(args[:len(args)-len(rest)], "vV") {
			break
		}
		for len(rest) > 0 && assigns(rest[0]) {
			rest = rest[1:]
		}
		if name == "timeout" || name == "flock" {
			rest = afterOptions(rest[min(len(rest), 1):], "")
		} else if name == "xargs" && len(rest) > 0 {
			rest = append(slices.Clip(rest), unknown)
		}
		if len(rest) > 0 && strings.Contains(rest[0], " ") && among(name, "watch flock env") { // these also take a line of shell
			s.add(strings.Join(rest, " "), c.Folder, depth+1)
		} else {
			s.run(Command{Words: rest, Folder: c.Folder}, input, depth+1)
		}
	case name == "eval":
		s.add(strings.Join(args, " "), c.Folder, depth+1)
	case slices.Contains(shells, name):
		if text, ok := inline(args); ok {
			s.add(text, c.Folder, depth+1)
		} else if len(afterOptions(args, "oO")) == 0 {
			s.add(input, c.Folder, depth+1)
		}
	case name == "find":
		for _, words := range executed(args) {
			s.run(Command{Words: words, Folder: c.Folder}, unknown, depth+1)
		}
	case name == "git": // its own options would hide its verb from a rule
		rest := afterOptions(args, "Cc")
		if i := slices.Index(args, "-C"); i >= 0 && i+1 < len(args)-len(rest) {
			if c.Folder = within(c.Folder, args[i+1]); len(c.Folder) > maxFolderBytes {
				c.Folder = unknown
			}
		}
		c.Words = append([]string{name}, rest...)
	}
	s.Commands = append(s.Commands, c)
}

// inline returns what a shell's -c runs.
func inline(args []string) (text string, ok bool) {
	if rest := afterOptions(args, "oO"); len(rest) > 0 && hasOption(args[:len(args)-len(rest)], "c") {
		return rest[0], true
	}
	return "", false
}

// executed returns the commands that find runs, with a pattern in place of what it finds.
func executed(args []string) (commands [][]string) {
	found := unknown
	if roots := slices.IndexFunc(args, func(arg string) bool { return strings.IndexAny(arg, "-(!") == 0 }); roots == 1 && len(args[0]) <= maxFolderBytes {
		found = args[0] + "/*"
	}
	for i := 0; i < len(args); i++ {
		if !among(args[i], "-exec -execdir -ok -okdir") {
			continue
		}
		var words []string
		for i++; i < len(args) && args[i] != ";" && (args[i] != "+" || args[i-1] != "{}"); i++ {
			if args[i] == "{}" {
				words = append(words, found)
			} else {
				words = append(words, strings.ReplaceAll(args[i], "{}", unknown))
			}
		}
		commands = append(commands, words)
	}
	return commands
}

func assigns(word string) bool {
	name, _, found := strings.Cut(word, "=")
	return found && syntax.ValidName(name)
}

// afterOptions skips options and their values.
func afterOptions(args []string, valued string) []string {
	for len(args) > 0 && strings.HasPrefix(args[0], "-") {
		option := args[0]
		if len(args) > 1 && (among(option, valuedLong) || !strings.HasPrefix(option, "--") && strings.IndexAny(option, valued) == len(option)-1) {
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
	} else if strings.Contains(folder+name, unknown) { // a ".." would clean it away
		return unknown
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
		if _, value, found := strings.Cut(word, "="); found && (word[0] == '-' || c.Words[0] == "dd") {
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
