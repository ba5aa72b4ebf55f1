package command

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"

	"github.com/chela-assistant/chela/internal/message"
)

const (
	maxValueWords = 6
	// The shell's arguments travel in quotes that nobody types, and so need no escapes.
	shellOpen, shellClose = '⁅', "⁆"
	maxArgsBytes          = 32 << 10
)

var closers = map[rune]string{'"': `"`, '\'': "'", '“': "”", '‘': "’", '「': "」", '`': "`", shellOpen: shellClose}

// Flag reports whether several words without quotes are one value of a flag. A nil Flag takes no value.
type Flag func(words string) bool

// Word is a Flag whose value is one word, or is in quotes.
func Word(string) bool { return false }

// Line returns the shell's arguments as a line of chat.
func (s Spec) Line(args []string) string {
	words := []string{"/" + s.Name}
	for _, arg := range args {
		if name, value, joined := strings.Cut(arg, "="); s.Flags && joined && strings.HasPrefix(name, "--") {
			words, arg = append(words, name), value
		}
		if s.Flags && (arg == "" || strings.ContainsFunc(arg, func(r rune) bool { return unicode.IsSpace(r) || closers[r] != "" })) {
			arg = string(shellOpen) + arg + shellClose
		}
		words = append(words, arg)
	}
	return strings.Join(words, " ")
}

// Flags takes the known flags out of a command's arguments, wherever they stand, and returns the
// rest as it was typed. Quotes around it, or a lone --, keep flags in it. A phone's dash counts as two.
func Flags(args string, known map[string]Flag) (values map[string]string, rest string, err error) {
	if values = map[string]string{}; len(args) > maxArgsBytes {
		return nil, "", message.Unfit("a command may have 32 KiB: put the details in a file, and name it")
	}
	var kept []string
	for args = strings.TrimLeftFunc(args, unicode.IsSpace); args != ""; {
		_, after := cutWord(args)
		raw := args[:len(args)-len(after)]
		name, _, joined := strings.Cut(strings.TrimSpace(raw), "=")
		name, dashed := strings.CutPrefix(strings.NewReplacer("——", "--", "—", "--", "–", "--").Replace(strings.ToLower(width.Fold.String(name))), "--")
		flag, isFlag := known[name]
		switch _, twice := values[name]; {
		case dashed && name == "" && kept == nil:
			return values, after, nil
		case dashed && !isFlag && (kept == nil || after == "" && resembles(name, known)), dashed && twice:
			return nil, "", message.Unfit("the flag --" + message.Clip(name, 40) + " is unknown here, or stands twice")
		case !dashed || !isFlag:
			kept = append(kept, raw)
		case flag == nil:
			values[name] = "yes"
		default:
			if joined {
				_, after, _ = strings.Cut(args, "=")
			}
			if values[name], after = cutValue(after, flag); values[name] == "" {
				return nil, "", message.Unfit("the flag --" + name + " needs a value")
			}
		}
		args = after
	}
	if len(kept) == 1 {
		rest, _ = cutWord(kept[0])
		return values, rest, nil
	}
	return values, strings.NewReplacer(string(shellOpen), "", shellClose, "").Replace(strings.TrimSpace(strings.Join(kept, ""))), nil
}

// resembles reports whether a word may be a flag that was mistyped.
func resembles(name string, known map[string]Flag) bool {
	for flag := range known {
		if len(name) > 3 && strings.HasPrefix(flag, name[:3]) {
			return true
		}
	}
	return false
}

func cutValue(text string, fits Flag) (value, rest string) {
	value, rest = cutWord(text)
	if !strings.HasPrefix(text, value) { // it was in quotes
		return value, rest
	}
	words := []string{value}
	for after := rest; after != "" && len(words) < maxValueWords; {
		var word string
		if word, after = cutWord(after); fits(strings.Join(append(slices.Clip(words), word), " ")) {
			value, rest = strings.Join(words, " ")+" "+word, after
		}
		words = append(words, word)
	}
	return value, rest
}

// cutWord takes a quote for one only if it closes at the end of a word, which an apostrophe does not.
func cutWord(text string) (word, rest string) {
	ends := func(at int) bool {
		r, _ := utf8.DecodeRuneInString(text[at:])
		return at == len(text) || unicode.IsSpace(r) || unicode.Is(unicode.Han, r) && text[0] == "“"[0]
	}
	from := func(at int) string { return strings.TrimLeftFunc(text[at:], unicode.IsSpace) }
	opener, size := utf8.DecodeRuneInString(text)
	for at, closer := size, closers[opener]; closer != "" && at < len(text); at++ {
		if strings.HasPrefix(text[at:], closer) && ends(at+len(closer)) && (opener != '"' || text[at-1] != '\\') {
			if opener == '"' {
				return strings.ReplaceAll(text[size:at], `\"`, `"`), from(at + 1)
			}
			return text[size:at], from(at + len(closer))
		}
	}
	if end := strings.IndexFunc(text, unicode.IsSpace); end >= 0 {
		return text[:end], from(end)
	}
	return text, ""
}
