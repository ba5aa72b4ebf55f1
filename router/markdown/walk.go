package markdown

import (
	"iter"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Writer is told of a text from left to right. Spans open and close as they nest.
type Writer interface {
	Open(Span)
	Words(words string, within []Span)
	Close(Span)
}

// Walk tells w of t.
func (t Text) Walk(w Writer) {
	var open []Span
	written := 0
	writeUpTo := func(end int) {
		if end > written {
			w.Words(t.Content[written:end], open)
			written = end
		}
	}
	closeUpTo := func(end int) {
		for len(open) > 0 && open[len(open)-1].End <= end {
			last := open[len(open)-1]
			writeUpTo(last.End)
			w.Close(last)
			open = open[:len(open)-1]
		}
		writeUpTo(end)
	}
	for _, span := range t.Spans {
		closeUpTo(span.Start)
		w.Open(span)
		open = append(open, span)
	}
	closeUpTo(len(t.Content))
}

// Has reports whether one of the spans has a style.
func Has(spans []Span, style Style) bool {
	return slices.ContainsFunc(spans, func(s Span) bool { return s.Style == style })
}

var address = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`https?://[\w-]+(?:[.:][\w-]+)+(?:[/?#](?:[\w\pL\pM~!$&+,;=:@%/?#.-]|\([\w\pL\pM%-]*\))*)?`)
})

// Addresses yields words in pieces that are not empty, and whether each is a web address.
func Addresses(words string) iter.Seq2[string, bool] {
	return func(yield func(string, bool) bool) {
		done := 0
		for _, at := range address().FindAllStringIndex(words, -1) {
			found := strings.TrimRight(words[at[0]:at[1]], ".,;:!?")
			if at[0] > done && !yield(words[done:at[0]], false) || !yield(found, true) {
				return
			}
			done = at[0] + len(found)
		}
		if done < len(words) {
			yield(words[done:], false)
		}
	}
}
