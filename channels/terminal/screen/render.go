package screen

import (
	"slices"
	"strings"

	"github.com/chela-assistant/chela/internal/workers"
	"github.com/chela-assistant/chela/router/markdown"
)

var looks = [...]style{markdown.Bold: bold, markdown.Italic: italic, markdown.Strike: strike, markdown.Code: cyan, markdown.Link: underline}

// render lays Markdown out in rows. Those of code may be wider than room: the terminal folds them,
// so that they can be copied whole.
func render(source string, base style, room int) []line {
	text := markdown.Text{Content: source}
	_ = workers.Recover(func() error { text = markdown.Parse(source); return nil }) // else it goes unformatted
	p := page{source: source, base: base, room: room}
	text.Walk(&p)
	p.endLine()
	return p.rows
}

type page struct {
	source string
	base   style
	room   int
	rows   []line
	open   line // not yet ended
	margin line
	said   string // the latest words
	whole  bool   // a block has just ended its line
}

func (p *page) Open(span markdown.Span) {
	if span.Style == markdown.Quote {
		p.margin = styled(dim, "│ ")
	}
}

func (p *page) Close(span markdown.Span) {
	if span.Style == markdown.Link && p.said != span.Detail {
		p.open = append(p.open, styled(dim, " ("+span.Detail+")")...)
	} else if span.Style == markdown.Quote {
		p.endLine()
		p.margin, p.whole = nil, true
	}
}

func (p *page) Words(words string, within []markdown.Span) {
	look := p.base
	for _, span := range within {
		if look |= looks[span.Style]; span.Style == markdown.Block {
			p.block(words, span.Detail)
			return
		}
	}
	p.said = words
	for i, l := range styled(look, words).split() {
		if i > 0 {
			p.endLine()
		}
		p.open = append(p.open, l...)
	}
}

func (p *page) endLine() {
	if !p.whole || len(p.open) > 0 {
		hang := styled(0, strings.Repeat(" ", min(hanging(p.open), p.room/2)))
		p.rows = append(p.rows, p.open.wrap(p.room, p.margin, slices.Concat(p.margin, hang))...)
	}
	p.open, p.whole = nil, false
}

// hanging returns the columns up to the words of a list's item, and otherwise 0.
func hanging(l line) int {
	start := slices.IndexFunc(l, func(c cell) bool { return c.r != ' ' })
	i := slices.IndexFunc(l, func(c cell) bool { return !strings.ContainsRune(" 0123456789", c.r) })
	marks := ".)"
	if i == start {
		marks = "•-+"
	}
	if i < 0 || i+1 == len(l) || l[i+1].r != ' ' || !strings.ContainsRune(marks, l[i].r) {
		return 0
	}
	return i + 2
}

func (p *page) block(content, language string) {
	if len(p.open) > 0 {
		p.endLine()
	}
	// A table has a rule that the parser drew. Code that imitates one, as in an approval, must stay as it is.
	if lines := strings.Split(content, "\n"); len(lines) > 1 && strings.Trim(lines[1], "-+") == "" && !strings.Contains(p.source, lines[1]) {
		p.rows = append(p.rows, table(lines, p.room)...)
	} else {
		p.rows = append(p.rows, styled(dim, strings.TrimSpace("─── "+language)))
		p.rows = append(append(p.rows, styled(cyan, content).split()...), styled(dim, "───"))
	}
	p.whole = true
}

// table keeps the columns if they fit, and else gives each cell a line under its heading's name.
func table(lines []string, room int) (rows []line) {
	for i, l := range lines {
		rows = append(rows, styled([]style{bold, dim, 0}[min(i, 2)], l))
	}
	if len(lines) == 2 || !slices.ContainsFunc(rows, func(l line) bool { return l.columns() > room }) {
		return rows
	}
	headings := strings.Split(lines[0]+" ", " | ")
	rows = nil
	for _, l := range lines[2:] {
		for i, content := range strings.SplitN(l+" ", " | ", len(headings)) {
			field := slices.Concat(styled(bold, strings.TrimSpace(headings[i])+": "), styled(0, strings.TrimSpace(content)))
			rows = append(rows, field.wrap(room, nil, styled(0, "  "))...)
		}
		rows = append(rows, nil)
	}
	return rows[:len(rows)-1]
}
