package catalog

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/chela-assistant/chela/internal/store"
)

const (
	maxRelatives = 1000 // that are looked at, of each kind
	namedCopies  = 2
	shortRunes   = 80
	openingLines = 20
)

// Describe returns one line with a file's subject, its exact duplicates and its latest version, or
// nothing if the file is unknown.
func (c Catalog) Describe(tx *store.Tx, scope, path string) string {
	r, _ := records.Get(tx, key(scope, path)) // a hit does without what cannot be read
	if !r.exists() {
		return ""
	}
	doc, _ := c.Index.Get(tx, scope, path)
	_, text, _ := strings.Cut(doc.Text, "\n")
	about := subject(text)
	if r.Problem != "" {
		about = "not read: " + r.Problem
	}
	parts := []string{about, copies(r, members(tx, scope, r.Digest)), latest(r, members(tx, scope, versionOf(r).family))}
	return oneLine(strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "; "))
}

// members starts from the last, where names with dates have their newest.
func members(tx *store.Tx, scope, group string) (found []record) {
	for r, err := range groups.Backward(tx, key(scope, group)) {
		if err != nil || len(found) == maxRelatives {
			break
		}
		found = append(found, r)
	}
	return found
}

func copies(r record, same []record) string {
	var names []string
	for _, other := range slices.Backward(same) {
		if other.Path != r.Path {
			names = append(names, strings.TrimPrefix(other.Path, filepath.Dir(r.Path)+"/"))
		}
	}
	if len(names) == 0 {
		return ""
	} else if len(names) > namedCopies {
		names = append(names[:namedCopies], fmt.Sprintf("%d more", len(names)-namedCopies))
	}
	return "identical to " + strings.Join(names, ", ")
}

func latest(r record, family []record) string {
	if len(family) < 2 {
		return ""
	}
	best, edited := versionOf(r), r
	for _, other := range family {
		if v := versionOf(other); v.compare(best) > 0 {
			best = v
		}
		if other.Time.After(edited.Time) {
			edited = other
		}
	}
	said := fmt.Sprintf("the latest of %d versions", len(family))
	if best.Path != r.Path {
		said += " is " + filepath.Base(best.Path)
	}
	if edited.Time.After(best.Time) { // names and clocks disagree, and either may be right
		said += ", though " + filepath.Base(edited.Path) + " was changed later"
	}
	return said
}

// subject is the title in the front matter, or else the first heading or line that says something.
func subject(text string) string {
	lines := strings.SplitN(text, "\n", openingLines+1)
	lines = lines[:min(len(lines), openingLines)]
	if end := slices.Index(lines[1:], "---"); lines[0] == "---" && end >= 0 {
		for _, line := range lines[1 : end+1] {
			if title, ok := strings.CutPrefix(line, "title:"); ok {
				return short(strings.Trim(title, ` "'`))
			}
		}
		lines = lines[end+2:]
	}
	first := ""
	for _, line := range lines {
		line = strings.TrimSpace(line)
		isNote := strings.HasPrefix(line, "[") && strings.HasSuffix(line, "]") // such as a page's number
		switch {
		case isNote || !strings.ContainsFunc(line, unicode.IsLetter) || strings.ContainsRune(line, unicode.ReplacementChar):
		case strings.HasPrefix(line, "# ") || first == "" && line[0] == '#':
			return short(strings.Trim(line, "# "))
		default:
			first = cmp.Or(first, line)
		}
	}
	return short(first)
}

func short(text string) string {
	if runes := []rune(oneLine(text)); len(runes) > shortRunes {
		return string(runes[:shortRunes]) + "…"
	}
	return oneLine(text)
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
