package screen

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

const (
	escapeMillis = 50
	minColumns   = 10
)

// ErrInterrupted means that the person left by Ctrl-C.
var ErrInterrupted = errors.New("interrupted")

// stdin is shared, so that what is typed ahead of a question or of the chat reaches it.
var stdin *bufio.Reader

func keys() keyboard {
	if stdin == nil {
		stdin = bufio.NewReader(os.Stdin)
	}
	return keyboard{stdin, func() bool {
		ready, _ := unix.Poll([]unix.PollFd{{Fd: 0, Events: unix.POLLIN}}, escapeMillis)
		return ready != 0
	}}
}

// Possible reports whether standard input and output are a terminal that can move its cursor.
func Possible() bool { return term.IsTerminal(0) && term.IsTerminal(1) && os.Getenv("TERM") != "dumb" }

// console is the terminal: lines that are printed for good, and below them rows that are drawn anew.
type console struct {
	cooked *term.State
	above  []int // the columns of each drawn row up to the cursor
	width  int   // when they were drawn
}

func (c *console) open() (err error) {
	if c.cooked, err = term.MakeRaw(0); err != nil {
		return fmt.Errorf("set up the terminal: %w; with TERM=dumb Chela does without", err)
	}
	_, err = io.WriteString(os.Stdout, "\x1b[?2004h") // marks a paste
	return err
}

// close prints some last lines in place of the drawn rows, and gives the terminal back.
func (c *console) close(last ...line) {
	c.draw(last, []line{nil}, place{})
	_, _ = io.WriteString(os.Stdout, "\x1b[?2004l")
	_ = term.Restore(0, c.cooked)
}

// size leaves out the last column, in which terminals disagree on where the cursor is.
func size() (room, height int) {
	width, height, err := term.GetSize(1)
	if err != nil || width == 0 {
		width, height = 80, 24
	}
	return max(width, minColumns) - 1, max(height, 2)
}

// draw replaces the drawn rows, after printing lines above them.
func (c *console) draw(printed, rows []line, cursor place) {
	allowed := ^style(0)
	if os.Getenv("NO_COLOR") != "" {
		allowed &^= colours
	}
	room, _ := size()
	up := max(len(c.above)-1, 0)
	for _, n := range c.above {
		if room < c.width { // the terminal has folded them
			up += max(n-1, 0) / (room + 1)
		}
	}
	var out strings.Builder
	moveUp := func(n int) {
		if out.WriteByte('\r'); n > 0 {
			fmt.Fprintf(&out, "\x1b[%dA", n)
		}
	}
	out.WriteString("\x1b[?2026h") // shows it all at once
	moveUp(up)
	out.WriteString("\x1b[K\x1b[C\x1b[J\r") // from the very corner, tmux would first save the screen to its history
	for _, l := range printed {
		l.encode(&out, allowed, "\t")
		out.WriteString("\r\n")
	}
	out.WriteString("\x1b[?7l") // a row stays one row, even if the terminal takes an emoji for wider
	tab := strings.Repeat(" ", tabColumns)
	c.above, c.width = nil, room
	for i, row := range rows {
		if i > 0 {
			out.WriteString("\r\n")
		}
		if row.encode(&out, allowed, tab); i < cursor.row {
			c.above = append(c.above, row.columns())
		}
	}
	moveUp(len(rows) - 1 - cursor.row)
	before := rows[cursor.row][:cursor.cell] // written again, so that the terminal's own widths place the cursor
	before.encode(&out, allowed, tab)
	c.above = append(c.above, before.columns())
	_, _ = io.WriteString(os.Stdout, out.String()+"\x1b[?7h\x1b[?2026l") // a terminal that has gone ends the input too
}

// Ask puts a question, and returns the line that is typed. A secret is never shown.
func Ask(question string, secret bool) (string, error) {
	var c console
	if err := c.open(); err != nil {
		return "", err
	}
	var e editor
	var rows []line
	defer func() { c.close(rows...) }()
	for {
		shown, cursor := e, place{}
		if secret {
			shown.set(strings.Repeat("*", min(len(e.text), 8)))
		}
		room, height := size()
		lead := styled(bold, question).wrap(room, nil, nil)
		rows, cursor = shown.layout(append(lead[len(lead)-1], cell{r: ' '}), room, height/2)
		rows, cursor.row = append(lead[:len(lead)-1], rows...), cursor.row+len(lead)-1
		c.draw(nil, rows, cursor)
		switch k, err := keys().next(); {
		case err != nil, k.name == "^C", k.name == "^D" && len(e.text) == 0:
			return "", ErrInterrupted
		case k.name == "^M", k.name == "^J":
			return strings.TrimSpace(string(e.text)), nil
		case len(e.text) < shownAround:
			e.edit(k)
		}
	}
}
