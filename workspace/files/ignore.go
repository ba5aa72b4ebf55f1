package files

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

const maxIgnoreBytes = 1 << 20

// ignores are the rules of .gitignore and .ignore that hold in a folder. A later one wins.
type ignores []ignoreRule

type ignoreRule struct {
	folder, pattern      string // folder ends in a slash
	negated, foldersOnly bool
	anchored             bool
}

// inherited returns the rules of the folders above one, up to its repository's root.
func inherited(folder string) ignores {
	if _, err := os.Lstat(filepath.Join(folder, ".git")); err == nil || folder == "/" {
		return nil
	}
	return inherited(filepath.Dir(folder)).with(filepath.Dir(folder))
}

// with adds the rules of a folder, given by its absolute path.
func (rules ignores) with(folder string) ignores {
	rules = slices.Clip(rules)
	for _, name := range []string{".git/info/exclude", ".gitignore", ".ignore"} {
		text, _ := text(filepath.Join(folder, name), maxIgnoreBytes)
		for line := range strings.SplitSeq(text, "\n") {
			if line = strings.TrimRight(line, " "); line == "" || line[0] == '#' {
				continue
			} else if strings.HasSuffix(line, `\`) {
				line += " "
			}
			rule := ignoreRule{folder: strings.TrimSuffix(folder, "/") + "/"}
			line, rule.negated = strings.CutPrefix(line, "!")
			line, rule.foldersOnly = strings.CutSuffix(line, "/")
			if rule.anchored = strings.Contains(line, "/"); strings.HasSuffix(line, "/**") {
				line += "/*" // what is in it, not itself
			}
			if rule.pattern = plainBraces.Replace(strings.TrimPrefix(line, "/")); doublestar.ValidatePattern(rule.pattern) {
				rules = append(rules, rule)
			}
		}
	}
	return rules
}

var plainBraces = strings.NewReplacer("{", `\{`, "}", `\}`)

// cover reports whether the rules ignore an absolute path in their folders.
func (rules ignores) cover(path string, isFolder bool) bool {
	name := filepath.Base(path)
	for _, rule := range slices.Backward(rules) {
		subject := name
		if rule.anchored {
			subject = strings.TrimPrefix(path, rule.folder)
		}
		if (isFolder || !rule.foldersOnly) && doublestar.MatchUnvalidated(rule.pattern, subject) {
			return !rule.negated
		}
	}
	return false
}
