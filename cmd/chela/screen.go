package main

import (
	"fmt"
	"os"
	"strings"
	"unicode"

	"golang.org/x/sys/unix"
)

// statusLine is one line of progress on standard error, if that is a terminal. It stands above the
// line on which the person may be typing.
type statusLine struct{ shown bool }

// show replaces the line with the end of text.
func (s *statusLine) show(text string) {
	width := columns(os.Stderr)
	if width == 0 {
		return
	}
	if !s.shown { // makes room, and moves what is typed down with the cursor
		s.shown = true
		fmt.Fprint(os.Stderr, "\x1bD\x1b[A\x1b7\x1b[L\x1b8\x1b[B")
	}
	words := []rune(strings.Join(strings.Fields(printable(text)), " "))
	start := len(words)
	for room := width - 3; start > 0 && room > 0; start-- {
		if room--; words[start-1] > unicode.MaxLatin1 { // it may take two columns
			room--
		}
	}
	fmt.Fprint(os.Stderr, "\x1b7\x1b[A\r\x1b[K"+string(words[start:])+"\x1b8")
}

// clear removes the line, which is so many above the cursor.
func (s *statusLine) clear(above int) {
	if s.shown {
		s.shown = false
		fmt.Fprintf(os.Stderr, "\x1b7\x1b[%dA\x1b[M\x1b8\x1b[A", above)
	}
}

// columns returns a terminal's width, or 0 for anything else.
func columns(file *os.File) int {
	size, err := unix.IoctlGetWinsize(int(file.Fd()), unix.TIOCGWINSZ)
	if err != nil {
		return 0
	}
	return max(int(size.Col), 20)
}

// printable drops control characters, with which a model's text could drive the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, strings.TrimRight(text, "\n"))
}
