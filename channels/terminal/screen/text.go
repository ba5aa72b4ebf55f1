package screen

import (
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/width"
)

const tabColumns = 4

// style is a set of looks.
type style uint8

const (
	bold style = 1 << iota
	dim
	italic
	underline
	strike
	cyan
	red
	green

	colours = cyan | red | green
)

var graphics = [...]string{";1", ";2", ";3", ";4", ";9", ";36", ";31", ";32"} // in that order

type cell struct {
	r     rune
	style style
}

// line is the only form in which text reaches the terminal, and holds nothing that could drive it.
type line []cell

func styled(s style, text string) (l line) {
	for _, r := range text {
		if harmless(r) {
			l = append(l, cell{r, s})
		}
	}
	return l
}

// harmless is false for controls, and for the marks that make text read in another order than it has.
func harmless(r rune) bool {
	return r == '\n' || r == '\t' || !unicode.IsControl(r) && (r < 0x2028 || r > 0x202e) && (r < 0x2066 || r > 0x2069)
}

func columns(r rune) int {
	switch {
	case r == '\t':
		return tabColumns
	case r < 0x300:
		return 1
	case unicode.In(r, unicode.Mn, unicode.Me, unicode.Cf):
		return 0
	}
	if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
		return 2
	}
	return 1
}

func (l line) columns() (n int) {
	for _, c := range l {
		n += columns(c.r)
	}
	return n
}

// fit returns how many cells go in so many columns; at least one, if there is any.
func (l line) fit(room int) int {
	for i, c := range l {
		if room -= columns(c.r); room < 0 && i > 0 {
			return i
		}
	}
	return len(l)
}

func (l line) clip(room int) line {
	if l.fit(room) == len(l) {
		return l
	}
	return slices.Concat(l[:l.fit(room-1)], styled(dim, "…"))
}

func (l line) split() (lines []line) {
	for {
		i := slices.IndexFunc(l, func(c cell) bool { return c.r == '\n' })
		if i < 0 {
			return append(lines, l)
		}
		lines, l = append(lines, l[:i:i]), l[i+1:]
	}
}

// wrap breaks text between words or Chinese characters. Its first row starts with first, and the others with rest.
func (l line) wrap(room int, first, rest line) (rows []line) {
	for _, l := range l.split() {
		for more := true; more; more = len(l) > 0 {
			end := l.fit(room - first.columns())
			for i := end; end < len(l) && i > 0; i-- {
				if breaks(l[i-1].r, l[i].r) {
					end = i
					break
				}
			}
			for end < len(l) && end > 1 && l[end-1].r == ' ' {
				end--
			}
			rows = append(rows, slices.Concat(first, l[:end]))
			for first, l = rest, l[end:]; len(l) > 0 && l[0].r == ' '; {
				l = l[1:]
			}
		}
	}
	return rows
}

func breaks(before, after rune) bool {
	if before == ' ' || after == ' ' {
		return true
	}
	return (columns(before) == 2 || columns(after) == 2) && columns(after) > 0 && before != '\u200d' &&
		!strings.ContainsRune("，。、；：！？）》」』】”’…,.;:!?)", after) && !strings.ContainsRune("（《「『【“‘(", before)
}

// encode writes the line with the looks that are allowed, and a tab as given.
func (l line) encode(out *strings.Builder, allowed style, tab string) {
	var now style
	for _, c := range l {
		if c.style&allowed != now {
			now = c.style & allowed
			out.WriteString("\x1b[0")
			for i, code := range graphics {
				if now&(1<<i) != 0 {
					out.WriteString(code)
				}
			}
			out.WriteByte('m')
		}
		if c.r == '\t' {
			out.WriteString(tab)
		} else {
			out.WriteRune(c.r)
		}
	}
	if now != 0 {
		out.WriteString("\x1b[0m")
	}
}
