package screen

import (
	"bufio"
	"bytes"
	"strings"
	"unicode/utf8"

	"github.com/chela-assistant/chela/internal/message"
)

const (
	escape           = 0x1b
	maxSequenceBytes = 32
	pasteEnd         = "\x1b[201~"
)

// key is text to insert, or else the name of a key: "^A", "left".
type key struct{ name, text string }

// keyboard decodes what a terminal sends.
type keyboard struct {
	*bufio.Reader
	coming func() bool // more input is about to arrive, which tells a sequence from the Escape key
}

// next returns the zero key for what it does not know.
func (k keyboard) next() (key, error) {
	r, _, err := k.ReadRune()
	switch {
	case err != nil:
		return key{}, err
	case r == escape && (k.Buffered() > 0 || k.coming()):
		return k.sequence()
	case r < ' ' || r == 0x7f:
		return key{name: "^" + string(r^0x40)}, nil
	}
	return key{text: clean(string(r))}, nil
}

func (k keyboard) sequence() (key, error) {
	first, err := k.ReadByte()
	if err != nil {
		return key{}, err
	} else if first != '[' && first != 'O' {
		name := map[byte]string{'\r': "^J", 'b': "word-left", 'f': "word-right", 0x7f: "^W"}[first]
		if name == "" {
			err = k.UnreadByte()
		}
		return key{name: name}, err
	}
	var code []byte
	for len(code) < maxSequenceBytes && (code == nil || code[len(code)-1] < '@') {
		b, err := k.ReadByte()
		if err != nil {
			return key{}, err
		}
		code = append(code, b)
	}
	if string(code) == "200~" {
		return k.paste()
	}
	return key{name: map[string]string{
		"A": "^P", "B": "^N", "C": "^F", "D": "^B", "H": "^A", "1~": "^A", "7~": "^A", "F": "^E", "4~": "^E", "8~": "^E", "3~": "delete",
		"1;5D": "word-left", "1;3D": "word-left", "1;5C": "word-right", "1;3C": "word-right", "13;2u": "^J", "27;2;13~": "^J",
	}[string(code)]}, nil
}

// paste reads to the paste's end even if it is too long, or its rest would count as keys.
func (k keyboard) paste() (key, error) {
	var text []byte
	tooLong := false
	for !bytes.HasSuffix(text, []byte(pasteEnd)) {
		b, err := k.ReadByte()
		if err != nil {
			return key{}, err
		}
		if text = append(text, b); len(text) > message.MaxBytes+len(pasteEnd) {
			text, tooLong = text[len(text)-len(pasteEnd):], true
		}
	}
	if tooLong {
		return key{name: "too-long"}, nil
	}
	return key{text: clean(strings.ReplaceAll(string(text[:len(text)-len(pasteEnd)]), "\r\n", "\n"))}, nil
}

func clean(text string) string {
	return strings.Map(func(r rune) rune {
		if r == '\r' {
			return '\n'
		} else if r == utf8.RuneError || !harmless(r) {
			return -1
		}
		return r
	}, text)
}
