package index

import (
	"bytes"
	"strings"
	"unicode/utf8"
)

const passageBytes = 600

// breaks are the places to cut a text, the best first.
const breaks = "\n|。|. |？|! |? |，| "

// passageEnd returns where a passage that starts at some offset is best ended.
func passageEnd(text []byte, start int) int {
	end := start + passageBytes
	if end >= len(text) {
		return len(text)
	}
	half := start + passageBytes/2
	for mark := range strings.SplitSeq(breaks, "|") {
		if i := bytes.LastIndex(text[half:end], []byte(mark)); i >= 0 {
			return half + i + len(mark)
		}
	}
	return runeStart(text, end)
}

// passage returns the text around the words that start from one offset to another.
func passage(text []byte, from, to int) string {
	start, end := 0, len(text)
	if end > passageBytes {
		const lastWord = 30
		to = min(to+lastWord, end)
		start = passageStart(text, min(from, max(0, to-passageBytes, from-passageBytes/2)), from)
		if end = passageEnd(text, start); end < to {
			end = runeStart(text, min(start+passageBytes, len(text)))
		}
	}
	return string(bytes.TrimSpace(text[start:end]))
}

// passageStart returns the best place to start between two offsets.
func passageStart(text []byte, low, high int) int {
	if i := bytes.LastIndexByte(text[low:high], '\n'); i >= 0 {
		return low + i + 1
	} else if low == 0 {
		return 0
	}
	for mark := range strings.SplitSeq(breaks, "|") {
		if i := bytes.Index(text[low:high], []byte(mark)); i >= 0 {
			return low + i + len(mark)
		}
	}
	return high
}

func runeStart(text []byte, at int) int {
	for least := max(0, at-utf8.UTFMax); at > least && at < len(text) && !utf8.RuneStart(text[at]); {
		at--
	}
	return at
}
