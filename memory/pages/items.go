package pages

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

const maxHeadingBytes = 200 // each entry carries its headings

var (
	bullet = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(?:[-*+•－][\s\pZ]+|\d+(?:[.)][\s\pZ]+|[、）．][\s\pZ]*))`)
	})
	// label is a heading as it is typed without #: one word in bold, or before a colon.
	label = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(?:\*\*\pL+[:：]?\*\*[:：]?|\pL+[:：])$`)
	})
)

// Item is an entry of a page.
type Item struct {
	Text     string
	Headings string // those that it is under, a line each from the outermost, in small letters

	from, to int // its lines
}

// heading returns the level and name of the heading that starts some lines, or level 0.
func heading(lines []string) (level int, name string) {
	line, next := strings.TrimRightFunc(lines[0], unicode.IsSpace), ""
	if len(lines) > 1 {
		next = strings.TrimSpace(lines[1])
	}
	switch {
	case strings.HasPrefix(line, "#"):
		level = min(len(line)-len(strings.TrimLeft(line, "#")), 6)
	case line == "" || indent(line) > 0 || isRule(line):
	case isRule(next) && next[0] != '*' && !bullet().MatchString(line):
		level = 1 + strings.IndexByte("=-", next[0])
	case label().MatchString(line):
		level = 7
	}
	return level, strings.ToLower(strings.Trim(line, "#*:： \u00a0\u3000"))
}

// isRule reports whether a line only underlines or divides.
func isRule(words string) bool {
	return len(words) >= 3 && strings.ContainsAny(words[:1], "=-*") && strings.Trim(words, words[:1]) == ""
}

func indent(line string) int {
	return utf8.RuneCountInString(line) - utf8.RuneCountInString(strings.TrimLeftFunc(line, unicode.IsSpace))
}

// Items takes each item of a list for an entry, with the lines indented under it, and any other line but a heading.
func Items(page string) (all []Item) {
	var above [8]string // by level
	lines, headings, open := strings.Split(page, "\n"), "", false
	var text strings.Builder // of the last entry
	margin := 0
	for i, line := range lines {
		words := strings.TrimSpace(line)
		level, name := heading(lines[i:])
		switch last := len(all) - 1; {
		case words == "":
		case level > 0:
			clear(above[level:])
			above[level] = name[:min(len(name), maxHeadingBytes)]
			headings, open = strings.Join(above[:], "\n"), false
		case open && indent(line) > margin:
			text.WriteString(strings.Repeat("\n", 1+i-all[last].to) + words)
			all[last].Text, all[last].to = text.String(), i+1
		case isRule(words):
			open = false
		default:
			text.Reset()
			text.WriteString(bullet().ReplaceAllString(words, ""))
			all, open, margin = append(all, Item{text.String(), headings, i, i + 1}), true, indent(line)
		}
	}
	return all
}

// Without returns a page less the chosen entries.
func Without(page string, chosen func(Item) bool) string {
	lines := strings.Split(page, "\n")
	for _, item := range slices.Backward(Items(page)) {
		if chosen(item) {
			if lines = slices.Delete(lines, item.from, item.to); item.from < len(lines) && isRule(strings.TrimSpace(lines[item.from])) {
				lines = slices.Insert(lines, item.from, "") // or it would underline the entry before
			}
		}
	}
	return strings.Join(lines, "\n")
}

// With returns a page with one more entry, as the last under a heading, or with none named of all.
func With(page, under, text string) string {
	lines, entry := strings.Split(strings.TrimRight(page, "\n "), "\n"), "- "+strings.ReplaceAll(text, "\n", "\n  ")
	at := -1
	for i, line := range lines {
		if level, name := heading(lines[i:]); level > 0 && at >= 0 {
			break
		} else if level > 0 && strings.EqualFold(name, under) || at >= 0 && strings.TrimSpace(line) != "" {
			at = i
		}
	}
	switch {
	case under == "":
		lines = append(lines, entry)
	case at < 0:
		lines = append(lines, "", "## "+under, entry)
	default:
		lines = slices.Insert(lines, at+1, entry)
	}
	return strings.TrimLeft(strings.Join(lines, "\n")+"\n", "\n")
}
