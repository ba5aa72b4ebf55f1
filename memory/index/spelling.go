package index

import (
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// A piece is a number, a word or a sign.
type piece struct {
	text       string
	start, end int
	value      int // of a number, else -1
	month      int // of a month's name, else 0
}

func pieces(s []letter) (found []piece) {
	for len(s) > 0 {
		n := max(1, run(s, unicode.IsDigit), run(s, func(r rune) bool { return r < 0x250 && unicode.IsLetter(r) }),
			run(s, func(r rune) bool { return strings.ContainsRune(numerals+"十两", r) }))
		text, start, end := lower(s[:n]), int(s[0].at), int(s[n-1].at)+1
		s = s[n:]
		switch text {
		case " ", "\t", ",", "of", "the":
		case "st", "nd", "rd", "th":
			if len(found) > 0 {
				found[len(found)-1].end = end
			}
		default:
			if text != "." || len(found) == 0 || found[len(found)-1].month == 0 { // "Jan. 5"
				found = append(found, piece{text, start, end, valueOf(text), monthOf(text)})
			}
		}
	}
	return found
}

const numerals = "〇一二三四五六七八九"

func valueOf(text string) int {
	if text[0] >= '0' && text[0] <= '9' && len(text) <= 14 {
		if n, err := strconv.Atoi(text); err == nil {
			return n
		}
	}
	n, tens := 0, 0
	for _, r := range strings.ReplaceAll(text, "两", "二") {
		if i := strings.IndexRune(numerals, r); i >= 0 && len(text) <= 12 {
			n = n*10 + i/len("一")
		} else if r == '十' {
			n, tens = 0, 10*max(n, 1)
		} else {
			return -1
		}
	}
	return tens + n
}

func monthOf(text string) int {
	for m := time.January; m <= time.December && len(text) >= 3; m++ {
		if name := m.String(); strings.EqualFold(text, name) || strings.EqualFold(text, name[:3]) || m == 9 && text == "sept" {
			return int(m)
		}
	}
	return 0
}

// fields is what a spelling's letters stood for.
type fields struct {
	year, month, day, count, weekday int
	unit                             byte
}

// take reports whether a piece fits a part of a spelling.
func (f *fields) take(part string, p piece) bool {
	switch part {
	case "Y":
		f.year = p.value
		return p.value >= 1900 && p.value < 2200
	case "M":
		f.month = p.value
		return p.value >= 1 && p.value <= 12
	case "D":
		f.day = p.value
		return p.value >= 1 && p.value <= 31
	case "N":
		f.month = p.month
		return p.month > 0
	case "C":
		n := p.value
		for range (len(p.text) - 8) / 2 { // the time of day
			n /= 100
		}
		return (len(p.text) == 8 || len(p.text) == 12 || len(p.text) == 14) &&
			f.take("Y", piece{value: n / 10000}) && f.take("M", piece{value: n / 100 % 100}) && f.take("D", piece{value: n % 100})
	case "#":
		words := []string{"a", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"}
		f.count = max(p.value, 1+slices.Index(words, p.text))
		return f.count > 0 && f.count < 1000
	case "U":
		i := slices.Index([]string{"day", "week", "month", "year", "天", "周", "月", "年"}, strings.TrimSuffix(p.text, "s"))
		f.unit = "dwmy"[(i+4)%4]
		return i >= 0
	case "W":
		days := []string{"monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday", "一", "二", "三", "四", "五", "六", "日"}
		f.weekday = slices.Index(days, p.text)
		return f.weekday >= 0
	case "_":
		return len(p.text) == 1 && strings.ContainsAny(p.text, "-/._")
	}
	return part == p.text
}

// fit tries spellings on the first pieces, and says how many the first to fit took.
func fit(spellings string, ps []piece) (fields, int) {
	for spelling := range strings.SplitSeq(spellings, "|") {
		var f fields
		for n := 0; n < len(ps); {
			part, rest, more := strings.Cut(spelling, " ")
			if !f.take(part, ps[n]) {
				break
			}
			if n, spelling = n+1, rest; !more {
				return f, n
			}
		}
	}
	return fields{}, 0
}

// opens reports whether any spelling starts so, which spares most words the trial of each.
func (p piece) opens() bool {
	switch p.text {
	case "in", "during", "last", "past", "this", "on", "day", "yesterday", "today", "tonight",
		"前", "昨", "今", "上", "这", "本", "去", "最", "过":
		return true
	}
	return p.month > 0 || p.value > 0 || new(fields).take("#", p)
}
