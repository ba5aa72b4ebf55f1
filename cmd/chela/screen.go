package main

import (
	"fmt"
	"os"
	"strings"
	"unicode"

	"golang.org/x/sys/unix"
)

// statusLine is one line of progress on standard error, if that is a terminal.
type statusLine struct{ shown bool }

// show replaces the line with the last line of text.
func (s *statusLine) show(text string) {
	width := columns(os.Stderr)
	if width == 0 || text == "" && !s.shown {
		return
	}
	if s.shown = text != ""; s.shown {
		line := []rune(printable(text[strings.LastIndexByte(text, '\n')+1:]))
		text = "… " + string(line[:min(len(line), width)])
	}
	fmt.Fprint(os.Stderr, "\r\x1b[K\x1b[?7l"+text+"\x1b[?7h") // with wrapping off, since characters differ in width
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
