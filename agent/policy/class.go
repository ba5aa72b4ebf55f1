package policy

import (
	"path"
	"slices"
	"strings"
)

// Class is the worst that a command is known to do to files.
type Class int

// The classes.
const (
	Reading Class = iota
	Writing
	Destructive
)

func (c Class) String() string { return []string{"reading", "writing", "destructive"}[c] }

func among(word, list string) bool {
	return word != "" && !strings.Contains(word, " ") && strings.Contains(" "+list+" ", " "+word+" ")
}

// Class takes a program that it does not know for one that writes.
func (c Command) Class() Class {
	name, args := c.Words[0], c.Words[1:]
	verb := append(slices.Clip(args), "")[0]
	_, wraps := wrappers[name]
	_, inlined := inline(args)
	switch {
	case among(name, "rm rmdir unlink shred truncate mv dd wipefs") || strings.HasPrefix(name, "mkfs"),
		name == "find" && slices.Contains(args, "-delete"),
		name == "rsync" && slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "--del") || arg == "--remove-source-files" }),
		among(name, "chmod chown") && hasOption(args, "R", "--recursive"),
		name == "git" && (among(verb, "clean restore rm gc prune filter-branch") || slices.Contains(args, "--hard") ||
			among(verb, "checkout switch") && (hasOption(args, "f", "--force") || slices.Contains(args, "--") || slices.Contains(args, ".")) ||
			verb == "branch" && hasOption(args, "D") || verb == "stash" && (slices.Contains(args, "drop") || slices.Contains(args, "clear"))):
		return Destructive
	case c.Outputs != nil:
		return Writing
	case wraps, slices.Contains(shells, name) && inlined, name == "eval": // what they run is listed too
		return Reading
	case among(name, ": [ cd pushd popd pwd echo printf true false test cat head tail less wc grep egrep rg ls tree find stat file du df diff cmp cut tr nl jq "+
		"basename dirname realpath readlink which type date sleep seq id uname whoami md5sum sha1sum sha256sum"),
		name == "sed" && !hasOption(args, "i", "--in-place"), name == "sort" && !hasOption(args, "o", "--output"),
		name == "git" && among(verb, "status log diff show blame grep ls-files rev-parse describe shortlog"):
		return Reading
	}
	return Writing
}

// Class is that of the script's worst command.
func (s Script) Class() (worst Class) {
	if s.Opaque {
		worst = Writing
	}
	for _, c := range s.Commands {
		worst = max(worst, c.Class())
	}
	return worst
}

// Pushes reports whether the command sends commits.
func (c Command) Pushes() bool {
	return c.Words[0] == "git" && len(c.Words) > 1 && c.Words[1] == "push"
}

// Posts reports whether the command is known to make a request that is no plain read.
func (c Command) Posts() bool {
	args := c.Words[1:]
	changes := func(arg string) bool {
		return among(strings.ToUpper(strings.TrimPrefix(strings.TrimPrefix(arg, "-X"), "--method=")), "POST PUT PATCH DELETE")
	}
	switch c.Words[0] {
	case "curl":
		return slices.ContainsFunc(args, changes) || !hasOption(args, "", "-G", "--get") &&
			hasOption(args, "", "-d", "-F", "-T", "--data", "--data-raw", "--data-binary", "--data-urlencode", "--json", "--form", "--upload-file")
	case "wget":
		return slices.ContainsFunc(args, changes) || hasOption(args, "", "--post-data", "--post-file")
	}
	return false
}

// Targets returns the files that the command is known to write or remove.
func (c Command) Targets() []string {
	name, args := c.Words[0], c.Words[1:]
	switch {
	case among(name, "tee touch rm mv ln truncate dd"):
	case among(name, "sed perl") && hasOption(args, "i", "--in-place"):
		rest := afterOptions(args, "ef")
		if args = args[:len(args)-len(rest)]; len(rest) > 0 && !hasOption(args, "ef", "--expression", "--file") {
			rest = rest[1:] // the script, which may look like a path
		}
		args = rest
	case among(name, "cp install") && len(args) > 0:
		last := args[len(args)-1]
		if base := path.Base(last); name == "install" || !strings.HasSuffix(last, "/") && strings.Contains(base, ".") && !among(base, ". ..") {
			args = []string{last}
			break
		}
		sources := afterOptions(args[:len(args)-1], "")
		args = nil
		for _, source := range sources { // into a folder, it replaces only what has the same name
			args = append(args, path.Join(last[:min(len(last), maxFolderBytes)], path.Base(source)))
		}
	default:
		args = nil
	}
	c.Words = append([]string{name}, args...)
	paths, _ := c.Paths()
	return paths
}
