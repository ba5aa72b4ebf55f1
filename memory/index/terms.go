package index

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/english"
	"golang.org/x/text/unicode/norm"
)

// Terms returns a text's words as the index compares them, without those that say nothing.
// Chinese gives each character and each pair of neighbours.
func Terms(text string) (terms []string) {
	for _, t := range tokens(fold(text)) {
		terms = append(terms, t.term)
	}
	return terms
}

// A letter is a rune without accent or width, and the offset it came from.
type letter struct {
	r  rune
	at int32
}

type token struct {
	term  string
	at    int
	share float64 // how much of a word it is
}

// size is what a token adds to a text's length. Half of all pairs straddle two words.
func (t token) size() float64 {
	if t.share < 1 {
		return t.share / 2
	}
	return 1
}

func fold(text string) []letter {
	letters := make([]letter, 0, utf8.RuneCountInString(text))
	for at, r := range text {
		if r < utf8.RuneSelf || unicode.Is(unicode.Unified_Ideograph, r) {
			letters = append(letters, letter{r, int32(at)})
			continue
		}
		plain := cmp.Or(respell(r), norm.NFKD.String(string(r)))
		for _, r := range norm.NFC.String(strings.Map(dropAccent, plain)) {
			letters = append(letters, letter{r, int32(at)})
		}
	}
	return letters
}

// respell covers what Unicode does not take apart.
func respell(r rune) string {
	if i := slices.Index([]rune("ßøłđæœØŁĐÆŒ’"), r); i >= 0 {
		return [...]string{"ss", "o", "l", "d", "ae", "oe", "O", "L", "D", "Ae", "Oe", "'"}[i]
	}
	return ""
}

// dropAccent keeps the marks of scripts that spell with them.
func dropAccent(r rune) rune {
	if r >= 0x300 && r <= 0x36f || unicode.In(r, unicode.Variation_Selector, unicode.Cf) {
		return -1
	}
	return r
}

func lower(letters []letter) string {
	var b strings.Builder
	b.Grow(len(letters))
	for _, l := range letters {
		b.WriteRune(unicode.ToLower(l.r))
	}
	return b.String()
}

// unspaced reports whether r is of a script in which spaces do not mark each word.
func unspaced(r rune) bool {
	return r >= 0xe00 && (r == 'ー' || unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai))
}

func inWord(r rune) bool {
	return (unicode.IsLetter(r) || unicode.IsDigit(r) || r >= utf8.RuneSelf && unicode.IsMark(r)) && !unspaced(r)
}

// run counts the letters at the start that pass a test.
func run(s []letter, test func(rune) bool) (n int) {
	for n < len(s) && test(s[n].r) {
		n++
	}
	return n
}

func tokens(s []letter) (found []token) {
	l := language()
	for len(s) > 0 {
		n := run(s, unspaced)
		if n > 0 {
			found = l.characters(found, s[:n])
		} else if n = wordEnd(s); n > 0 && !negated(s[n:]) {
			found = l.word(found, s[:n])
		} else if n > 0 {
			n += len("'t")
		}
		s = s[max(n, 1):]
	}
	return found
}

// wordEnd keeps user_id, e-mail, 1,000 and 10.0.0.1 whole.
func wordEnd(s []letter) int {
	n := run(s, inWord)
	for n > 0 && n+1 < len(s) && inWord(s[n+1].r) {
		inNumber := unicode.IsDigit(s[n-1].r) && unicode.IsDigit(s[n+1].r)
		if r := s[n].r; r != '_' && r != '-' && (!inNumber || r != '.' && r != ',') {
			break
		}
		n += 1 + run(s[n+1:], inWord)
	}
	return n
}

// negated spots the end of "won't", which is no form of "win".
func negated(rest []letter) bool {
	return len(rest) > 1 && rest[0].r == '\'' && unicode.ToLower(rest[1].r) == 't' && run(rest[2:], inWord) == 0
}

// word adds a word, and its parts if it has any, so that userId meets user_id and "user".
func (l *lexicon) word(found []token, s []letter) []token {
	add := func(word string, at int32, share float64) {
		if !l.idle[word] {
			found = append(found, token{l.stem(word), int(at), share})
		}
	}
	var parts [][]letter
	start, whole := 0, lower(s)
	for i := 1; i < len(s); i++ {
		switch before, r := s[i-1].r, s[i].r; {
		case r == '_' || r == '-' || r == ',':
			parts, start = append(parts, s[start:i]), i+1
		case i > start && (unicode.IsLower(before) && unicode.IsUpper(r) ||
			unicode.IsLetter(before) && unicode.IsDigit(r) || unicode.IsDigit(before) && unicode.IsLetter(r)):
			parts, start = append(parts, s[start:i]), i
		}
	}
	if parts == nil {
		add(whole, s[0].at, 1)
		return found
	}
	add(strings.Map(dropJoint, whole), s[0].at, 1)
	for _, part := range append(parts, s[start:]) {
		if len(part) > 1 || len(parts) < 3 { // a hash falls into crumbs
			add(lower(part), part[0].at, 0.5)
		}
	}
	return found
}

func dropJoint(r rune) rune {
	if r == '_' || r == '-' || r == ',' {
		return -1
	}
	return r
}

func (l *lexicon) stem(word string) string {
	if base, ok := l.base[word]; ok {
		word = base
	}
	if len(word) > 32 || strings.ContainsFunc(word, func(r rune) bool { return r < 'a' || r > 'z' }) {
		return word
	}
	env := snowballstem.NewEnv(word)
	english.Stem(env)
	return env.Current()
}

// characters needs no dictionary: a pair is likely a word, and so is a character between idle ones.
func (l *lexicon) characters(found []token, s []letter) []token {
	idle := make([]bool, len(s))
	for i := range s {
		idle[i] = idle[i] || l.idle[string(s[i].r)]
		if i+1 < len(s) && l.idle[lower(s[i:i+2])] {
			idle[i], idle[i+1] = true, true
		}
	}
	telling := func(i int) bool { return i >= 0 && i < len(s) && !idle[i] }
	for i, c := range s {
		if telling(i) {
			share := 1.0
			if telling(i-1) || telling(i+1) {
				share = 0.15
			}
			found = append(found, token{string(c.r), int(c.at), share})
		}
		if i+1 < len(s) && (telling(i) || telling(i+1)) {
			share := 0.7
			if idle[i] || idle[i+1] {
				share = 0.15
			}
			found = append(found, token{lower(s[i : i+2]), int(c.at), share})
		}
	}
	return found
}
