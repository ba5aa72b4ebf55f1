package pages

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
)

var bullet = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:[-*+•－]\s+|\d+(?:[.)]\s+|[、）．]\s*))`) })

// Item is an entry of a page.
type Item struct {
	Text    string
	Heading string // the nearest above it, in small letters

	from, to int // its lines
}

// Items takes each item of a list for an entry, with the lines indented under it, and any other line but a heading.
func Items(page string) (all []Item) {
	heading := ""
	for i, line := range strings.Split(page, "\n") {
		words := strings.TrimSpace(line)
		switch last := len(all) - 1; {
		case words == "":
		case strings.HasPrefix(line, "#"):
			heading = strings.ToLower(strings.Trim(words, "#:： "))
		case last >= 0 && all[last].Heading == heading && strings.IndexFunc(line, unicode.IsSpace) == 0:
			all[last].Text, all[last].to = all[last].Text+strings.Repeat("\n", 1+i-all[last].to)+words, i+1
		default:
			all = append(all, Item{bullet().ReplaceAllString(words, ""), heading, i, i + 1})
		}
	}
	return all
}

// Without returns a page less the chosen entries.
func Without(page string, chosen func(Item) bool) string {
	lines := strings.Split(page, "\n")
	for _, item := range slices.Backward(Items(page)) {
		if chosen(item) {
			lines = slices.Delete(lines, item.from, item.to)
		}
	}
	return strings.Join(lines, "\n")
}

// With returns a page with one more entry, as the last under a heading, or with none named of all.
func With(page, heading, text string) string {
	lines, entry := strings.Split(strings.TrimRight(page, "\n "), "\n"), "- "+strings.ReplaceAll(text, "\n", "\n  ")
	at := slices.IndexFunc(lines, func(line string) bool {
		return strings.HasPrefix(line, "#") && strings.EqualFold(strings.Trim(line, "#:： "), heading)
	})
	switch {
	case heading == "":
		lines = append(lines, entry)
	case at < 0:
		lines = append(lines, "", "## "+heading, entry)
	default:
		for end := at + 1; end < len(lines) && !strings.HasPrefix(lines[end], "#"); end++ {
			if strings.TrimSpace(lines[end]) != "" {
				at = end
			}
		}
		lines = slices.Insert(lines, at+1, entry)
	}
	return strings.TrimLeft(strings.Join(lines, "\n")+"\n", "\n")
}
