// Package forget takes the sentences that hold some words out of texts and stored records.
package forget

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/chela-assistant/chela/internal/store"
)

const (
	mark        = "[forgotten]"
	manyPhrases = 100
)

var stops = []string{"\n", ". ", "! ", "? ", "。", "！", "？"}

// prose are the fields of a record that hold what somebody wrote. Any other holds its structure.
var prose = strings.Fields("content text arguments title task answer output diff detail quote thinking reasoning reasoning_content command new old reason words failure call")

// Words finds some phrases, in any letter case and spacing, but not inside a longer word or number.
type Words struct {
	phrase, field *regexp.Regexp
	clues         [][]byte // a word of each phrase that JSON leaves as it is
}

// New returns what finds any of some phrases.
func New(phrases ...string) Words {
	w := Words{field: regexp.MustCompile(`"(\w+)":\s*("(?:[^"\\]|\\.)*")`)}
	var patterns []string
	if len(phrases) > manyPhrases {
		phrases = distinct(phrases)
	}
	for _, phrase := range phrases {
		phrase = strings.TrimRight(strings.ToValidUTF8(phrase, ""), ".。!！… ")
		words := strings.FieldsFunc(strings.ToLower(phrase), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
		if len(words) > 0 {
			w.clues = append(w.clues, []byte(slices.MaxFunc(words, func(a, b string) int { return len(a) - len(b) })))
			patterns = append(patterns, edge(phrase[0], `|\\[nrt]`)+strings.Join(strings.Fields(regexp.QuoteMeta(phrase)), `[\s\pZ]+`)+edge(phrase[len(phrase)-1], `|s\b`))
		}
	}
	w.phrase = regexp.MustCompile(`(?i)` + strings.Join(append(patterns, `[^\x00-\x{10FFFF}]`), "|"))
	return w
}

// distinct drops the single sentences that hold the shortest phrase, and so go with it. Each
// phrase slows every match.
func distinct(phrases []string) []string {
	shortest := slices.MinFunc(phrases, func(a, b string) int { return len(a) - len(b) })
	w := New(shortest)
	return append(slices.DeleteFunc(slices.Clone(phrases), func(phrase string) bool {
		return w.Text(strings.TrimRight(phrase, ".。!！… ")) == mark
	}), shortest)
}

// edge matches where a word or number with some outer byte ends. A word may also have an escape before it, or a plural.
func edge(outer byte, also string) string {
	switch {
	case '0' <= outer && outer <= '9':
		return `(?:\b|[_a-z])`
	case 'a' <= outer|0x20 && outer|0x20 <= 'z':
		return `(?:\b|[_\d]` + also + `)`
	}
	return ""
}

// In reports whether a text holds a phrase.
func (w Words) In(text string) bool { return w.hinted([]byte(text)) && w.phrase.MatchString(text) }

// hinted is far quicker than the pattern, which most texts can thus be spared.
func (w Words) hinted(text []byte) bool {
	lower := bytes.ToLower(text)
	return slices.ContainsFunc(w.clues, func(clue []byte) bool { return bytes.Contains(lower, clue) })
}

// Text replaces each sentence that holds a phrase.
func (w Words) Text(text string) string {
	var kept strings.Builder
	for at := w.phrase.FindStringIndex(text); at != nil; at = w.phrase.FindStringIndex(text) {
		start, end := 0, at[1]
		for _, stop := range stops {
			if i := strings.LastIndex(text[:at[0]], stop); i >= 0 {
				start = max(start, i+len(stop))
			}
		}
		// A search for each stop in turn would read all the rest for one that the text lacks.
		for end < len(text) && !slices.ContainsFunc(stops, func(stop string) bool { return strings.HasPrefix(text[end:], stop) }) {
			end++
		}
		kept.WriteString(text[:start] + mark)
		text = text[end:]
	}
	return kept.String() + text
}

// JSON is Text for a record's prose. All else stays byte for byte.
func (w Words) JSON(record []byte) []byte { return w.fields(record, false) }

func (w Words) fields(record []byte, all bool) []byte {
	if !w.hinted(record) {
		return record
	}
	return w.field.ReplaceAllFunc(record, func(field []byte) []byte {
		var text string
		parts := w.field.FindSubmatch(field)
		if json.Unmarshal(parts[2], &text) != nil || !all && !slices.Contains(prose, string(parts[1])) {
			return field
		}
		changed := w.Text(text)
		if string(parts[1]) == "arguments" && json.Valid([]byte(text)) {
			changed = string(w.fields([]byte(text), true))
		}
		if changed == text {
			return field
		}
		encoded, _ := json.Marshal(changed) // a string
		return slices.Concat([]byte(`"`), parts[1], []byte(`":`), encoded)
	})
}

// Records applies JSON to the records of a bucket that have a prefix, past a header, and returns how many it changed.
func (w Words) Records(tx *store.Tx, bucket store.Bucket, prefix []byte, header int) (int, error) {
	changed := map[string][]byte{}
	for key, value := range bucket.Range(tx, prefix, prefix) {
		if clean := w.JSON(value[header:]); !bytes.Equal(clean, value[header:]) {
			changed[string(key)] = slices.Concat(value[:header], clean)
		}
	}
	for key, value := range changed {
		if err := bucket.Write(tx, []byte(key), value); err != nil {
			return 0, err
		}
	}
	return len(changed), nil
}
