package main

import (
	"fmt"
	"os"
	"strings"
	"unicode"

	"golang.org/x/term"
)

// statusLine is one line of progress on standard error, if that is a terminal.
type statusLine struct{ shown bool }

// show replaces the line with the end of text.
func (s *statusLine) show(text string) {
	width, _, err := term.GetSize(2)
	if err != nil || os.Getenv("TERM") == "dumb" {
		return
	}
	words := []rune(strings.Join(strings.Fields(printable(text)), " "))
	start := len(words)
	for room := width - 3; start > 0 && room > 0; start-- {
		if room--; words[start-1] > unicode.MaxLatin1 { // it may take two columns
			room--
		}
	}
	s.shown = true
	fmt.Fprint(os.Stderr, "\r\x1b[K"+string(words[start:]))
}

func (s *statusLine) clear() {
	if s.shown {
		s.shown = false
		fmt.Fprint(os.Stderr, "\r\x1b[K")
	}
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
