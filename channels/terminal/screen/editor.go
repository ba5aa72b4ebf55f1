package screen

import (
	"slices"
	"unicode"
)

const shownAround = 4096 // characters on each side of the cursor; more fit on no screen

// editor is the message that is being written.
type editor struct {
	text   []rune
	cursor int
}

func (e *editor) set(text string) {
	e.text = []rune(text)
	e.cursor = len(e.text)
}

// edit applies a key, and reports whether it was one for the editor.
func (e *editor) edit(k key) bool {
	start, end := e.lineAt(e.cursor)
	switch k.name {
	case "":
		e.replace(e.cursor, e.cursor, k.text)
	case "^J":
		e.replace(e.cursor, e.cursor, "\n")
	case "^B":
		e.cursor = e.step(e.cursor, -1)
	case "^F":
		e.cursor = e.step(e.cursor, 1)
	case "word-left":
		e.cursor = e.word(-1)
	case "word-right":
		e.cursor = e.word(1)
	case "^A":
		e.cursor = start
	case "^E":
		e.cursor = end
	case "^?", "^H":
		e.replace(e.step(e.cursor, -1), e.cursor, "")
	case "delete", "^D":
		e.replace(e.cursor, e.step(e.cursor, 1), "")
	case "^W":
		e.replace(e.word(-1), e.cursor, "")
	case "^U":
		e.replace(start, e.cursor, "")
	case "^K":
		e.replace(e.cursor, end, "")
	case "^P":
		return e.moveToLine(start-1, start)
	case "^N":
		return e.moveToLine(end+1, start)
	default:
		return false
	}
	return true
}

func (e *editor) replace(from, to int, with string) {
	inserted := []rune(with)
	e.text, e.cursor = slices.Replace(e.text, from, to, inserted...), from+len(inserted)
}

func (e *editor) lineAt(at int) (start, end int) {
	for start = at; start > 0 && e.text[start-1] != '\n'; {
		start--
	}
	for end = at; end < len(e.text) && e.text[end] != '\n'; {
		end++
	}
	return start, end
}

// moveToLine goes to the line around a position, if there is one, in the column that the cursor has after start.
func (e *editor) moveToLine(at, start int) bool {
	if at < 0 || at > len(e.text) {
		return false
	}
	column := styled(0, string(e.text[start:e.cursor])).columns()
	from, to := e.lineAt(at)
	for e.cursor = from; e.cursor < to && column >= columns(e.text[e.cursor]); e.cursor++ {
		column -= columns(e.text[e.cursor])
	}
	return true
}

// step passes one character as it is seen: with its accents, or a joined emoji whole.
func (e *editor) step(at, by int) int {
	for at += by; at > 0 && at < len(e.text) && (columns(e.text[at]) == 0 || e.text[at-1] == '\u200d'); {
		at += by
	}
	return min(max(at, 0), len(e.text))
}

// word passes what is no word, and then a word. Chinese has no spaces, so punctuation ends one too.
func (e *editor) word(by int) int {
	at := e.cursor
	for _, inWord := range []bool{false, true} {
		for next := at + min(by, 0); next >= 0 && next < len(e.text) && unicode.In(e.text[next], unicode.L, unicode.N, unicode.M) == inWord; next += by {
			at += by
		}
	}
	return at
}

// place is where the cursor stands: in a row, before a cell.
type place struct{ row, cell int }

// layout returns at most height rows, among them the cursor's.
func (e *editor) layout(prompt line, room, height int) (rows []line, cursor place) {
	from, to := max(e.cursor-shownAround, 0), min(e.cursor+shownAround, len(e.text))
	rows = []line{slices.Clone(prompt)}
	used := prompt.columns()
	for i, r := range append(slices.Clone(e.text[from:to]), '\n') {
		if r != '\n' && used+columns(r) > room {
			rows, used = append(rows, styled(0, "  ")), 2
		}
		last := len(rows) - 1
		if from+i == e.cursor {
			cursor = place{last, len(rows[last])}
		}
		if r == '\n' {
			rows, used = append(rows, styled(0, "  ")), 2
		} else {
			rows[last], used = append(rows[last], styled(0, string(r))...), used+columns(r)
		}
	}
	top := max(cursor.row+1-height, 0)
	cursor.row -= top
	return rows[top:min(top+height, len(rows)-1)], cursor
}
