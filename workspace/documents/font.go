package documents

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"sort"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/ledongthuc/pdf"
)

const (
	maxFonts = 128     // remembered at a time
	maxSpans = 1 << 17 // in a font's table of characters or of widths
	maxGlyph = 512     // bytes of text for one glyph
)

type glyph struct {
	text    string
	width   float64 // in ems
	guessed bool    // the width
}

// A font says which text each code stands for, and how wide it is.
type font struct {
	codeSize      int
	unit          float64 // of widths; only Type 3 fonts choose it
	defaultWidth  float64
	widths, texts spans
	names         map[int]string   // of glyphs
	base          pdf.TextEncoding // nil if codes mean nothing by themselves
	utf16         bool             // codes are characters
	seen          map[string]glyph
}

// A span gives a range of codes one value, or each its own from an array.
type span struct {
	first, last int
	value       pdf.Value
}

type spans []span

func (s *spans) add(first, last int, value pdf.Value) {
	*s = append(*s, span{first, last, value})
	limit(len(*s) <= maxSpans)
}

// find gives a code's value, and how far the code is past the one that the value was given for.
func (s spans) find(code int) (pdf.Value, int) {
	i := sort.Search(len(s), func(i int) bool { return s[i].first > code }) - 1
	switch {
	case i < 0 || code > s[i].last:
		return pdf.Value{}, 0
	case s[i].value.Kind() == pdf.Array:
		return s[i].value.Index(code - s[i].first), 0
	}
	return s[i].value, code - s[i].first
}

func remember(fonts map[string]*font, key string, f *font) {
	if len(fonts) >= maxFonts {
		clear(fonts)
	}
	fonts[key] = f
}

func (p *pdfFile) font(v pdf.Value) *font {
	key := v.String()
	if p.spend(len(key)); p.fonts[key] != nil {
		return p.fonts[key]
	}
	f := &font{codeSize: 1, unit: 0.001, names: map[int]string{}, seen: map[string]glyph{}}
	if v.Key("Subtype").Name() == "Type0" {
		f.readComposite(v)
	} else {
		p.readSimple(f, v)
	}
	// What a broken map gave before it broke is still good.
	_ = try(func() {
		p.interpret(v.Key("ToUnicode"), func(op string, args []pdf.Value) {
			for ; op == "endbfchar" && len(args) >= 2; args = args[2:] {
				f.texts.add(number(args[0].RawString()), number(args[0].RawString()), args[1])
			}
			for ; op == "endbfrange" && len(args) >= 3; args = args[3:] {
				f.texts.add(number(args[0].RawString()), number(args[1].RawString()), args[2])
			}
		})
	})
	for _, table := range []spans{f.widths, f.texts} {
		slices.SortStableFunc(table, func(a, b span) int { return cmp.Compare(a.first, b.first) })
	}
	remember(p.fonts, key, f)
	return f
}

func (f *font) readComposite(v pdf.Value) {
	encoding, glyphs := v.Key("Encoding").Name(), v.Key("DescendantFonts").Index(0)
	f.codeSize, f.defaultWidth = 2, 1000
	if f.utf16 = strings.Contains(encoding, "-UCS2-") || strings.Contains(encoding, "-UTF16-"); f.utf16 {
		return // its widths go by glyph numbers, which only Adobe's tables give
	}
	if width := glyphs.Key("DW"); !width.IsNull() {
		f.defaultWidth = width.Float64()
	}
	for w, i := glyphs.Key("W"), 0; i < w.Len(); i += 2 {
		if first, next := int(w.Index(i).Int64()), w.Index(i+1); next.Kind() == pdf.Array {
			f.widths.add(first, first+next.Len()-1, next)
		} else {
			f.widths.add(first, int(next.Int64()), w.Index(i+2))
			i++
		}
	}
}

func (p *pdfFile) readSimple(f *font, v pdf.Value) {
	first, widths, encoding := int(v.Key("FirstChar").Int64()), v.Key("Widths"), v.Key("Encoding")
	f.widths.add(first, first+widths.Len()-1, widths)
	if unit := v.Key("FontMatrix").Index(0).Float64(); unit != 0 {
		f.unit = unit
	}
	f.base = decoder("/WinAnsiEncoding")
	if cmp.Or(encoding.Name(), encoding.Key("BaseEncoding").Name()) == "MacRomanEncoding" {
		f.base = decoder("/MacRomanEncoding")
	}
	if encoding.IsNull() { // TeX's fonts name their glyphs only in the font program
		program, _, _ := bytes.Cut(p.unpack(v.Key("FontDescriptor").Key("FontFile")), []byte("eexec"))
		for entry := range strings.SplitSeq(string(program[:min(len(program), 32<<10)]), "dup ") {
			code, name := 0, ""
			if _, err := fmt.Sscanf(entry, "%d /%s put", &code, &name); err == nil {
				f.names[code&0xff] = name
			}
		}
	}
	for list, code, i := encoding.Key("Differences"), 0, 0; i < min(list.Len(), 1024); i++ {
		if item := list.Index(i); item.Kind() == pdf.Name {
			f.names[code&0xff] = item.Name()
			code++
		} else {
			code = int(item.Int64())
		}
	}
}

func (f *font) glyph(codes string) glyph {
	g, ok := f.seen[codes]
	if ok {
		return g
	}
	code := number(codes)
	switch text, past := f.texts.find(code); {
	case len(text.RawString()) > maxGlyph:
	case text.RawString() != "":
		var units []uint16
		for pair := range slices.Chunk([]byte(text.RawString()), 2) {
			units = append(units, uint16(number(string(pair))))
		}
		units[len(units)-1] += uint16(past)
		g.text = string(utf16.Decode(units))
	case f.utf16:
		g.text = string(rune(code))
	case f.names[code] != "":
		g.text = named(f.names[code])
	case f.base != nil:
		g.text = f.base.Decode(codes)
	}
	g.text = cmp.Or(readable(g.text), "\ufffd")
	if width, _ := f.widths.find(code); !width.IsNull() {
		g.width = width.Float64() * f.unit
	} else if f.codeSize == 1 || f.utf16 && code < 0x100 { // the standard fonts come without widths
		g.width, g.guessed = 0.5, true
	} else {
		g.width = f.defaultWidth * f.unit
	}
	f.seen[codes] = g
	return g
}

// named gives the text for a glyph's name, such as eacute, uni4E2D or f_i.alt.
func named(name string) (text string) {
	name, _, _ = strings.Cut(name[:min(len(name), 64)], ".")
	for part := range strings.SplitSeq(name, "_") {
		if code, err := strconv.ParseUint(strings.TrimPrefix(strings.TrimPrefix(part, "u"), "ni"), 16, 21); err == nil && len(part) > 4 && part[0] == 'u' {
			text += string(rune(code))
		} else if part != "" {
			text += decoder("<</Differences[0/#" + strings.ReplaceAll(fmt.Sprintf("% x", part), " ", "#") + "]>>").Decode("\x00")
		}
	}
	return text
}

// decoder reaches the library's tables of encodings and glyph names, which it does not export.
func decoder(encoding string) pdf.TextEncoding {
	return (&pdf.Font{V: object("<</Encoding " + encoding + ">>")}).Encoder()
}

// readable spells out ligatures, and marks what is no character.
func readable(text string) string {
	var out strings.Builder
	for _, r := range text {
		switch {
		case r >= 'ﬀ' && r <= 'ﬄ':
			out.WriteString([]string{"ff", "fi", "fl", "ffi", "ffl"}[r-'ﬀ'])
		case r == 0xf0b7: // Word's bullet
			out.WriteRune('•')
		case r == '\t' || unicode.Is(unicode.Zs, r):
			out.WriteByte(' ')
		case unicode.In(r, unicode.Cc, unicode.Co):
			out.WriteRune('\ufffd')
		default:
			out.WriteRune(r)
		}
	}
	return out.String()
}

func number(codes string) (n int) {
	for _, b := range []byte(codes) {
		n = n<<8 | int(b)
	}
	return n
}
