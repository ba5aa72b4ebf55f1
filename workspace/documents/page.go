package documents

import (
	"bytes"
	"math"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ledongthuc/pdf"
)

const (
	maxForms = 8    // drawn one within another
	maxSaved = 1024 // graphics states
)

// A page gathers text in the order that it is drawn, which nearly always is the order to read it.
type page struct {
	*pdfFile
	text             []byte
	glyphs, unmapped int
	last             placed
	actual           *string // stands for the glyphs being drawn, if the file says so
}

// placed is a glyph on the page. Points are complex numbers, so that dividing turns and scales them.
type placed struct {
	glyph
	start, end complex128
	em         complex128 // along the baseline, as long as the font is large
}

type matrix struct{ x, y, origin complex128 }

func identity() matrix { return matrix{1, 1i, 0} }

func matrixOf(at func(int) pdf.Value) matrix {
	point := func(i int) complex128 { return complex(at(i).Float64(), at(i+1).Float64()) }
	return matrix{point(0), point(2), point(4)}
}

func (m matrix) turn(v complex128) complex128 {
	return m.x*complex(real(v), 0) + m.y*complex(imag(v), 0)
}
func (m matrix) move(x, y float64) matrix { return matrix{m.x, m.y, m.origin + m.turn(complex(x, y))} }
func (m matrix) in(outer matrix) matrix {
	return matrix{outer.turn(m.x), outer.turn(m.y), outer.origin + outer.turn(m.origin)}
}

type state struct {
	space                                    matrix
	font                                     *font
	size, scale, leading, letterGap, wordGap float64
}

func (p *page) read(node, resources pdf.Value) {
	start := state{space: identity(), scale: 1, font: p.font(pdf.Value{})}
	p.draw(node.Key("Contents"), resources, start, 0)
	annotations := node.Key("Annots") // they hold what is filled into a form
	for i := range annotations.Len() {
		if look := annotations.Index(i).Key("AP").Key("N"); look.Kind() == pdf.Stream {
			p.last = placed{}
			p.draw(look, look.Key("Resources"), start, 1)
		}
	}
}

func (p *page) draw(content, resources pdf.Value, s state, depth int) {
	limit(depth <= maxForms)
	var saved []state
	line, pen, fonts := identity(), identity(), map[string]*font{}
	newLine := func(x, y float64) { line = line.move(x, y); pen = line }
	p.interpret(content, func(op string, args []pdf.Value) {
		args = append(args, make([]pdf.Value, max(6-len(args), 0))...)
		first, second := args[0].Float64(), args[1].Float64()
		switch op {
		case "q":
			saved = append(saved, s)
			limit(len(saved) <= maxSaved)
		case "Q":
			if last := len(saved) - 1; last >= 0 {
				s, saved = saved[last], saved[:last]
			}
		case "cm":
			s.space = matrixOf(func(i int) pdf.Value { return args[i] }).in(s.space)
		case "BT":
			line, pen = identity(), identity()
		case "Tm":
			line = matrixOf(func(i int) pdf.Value { return args[i] })
			pen = line
		case "TD":
			s.leading = -second
			fallthrough
		case "Td":
			newLine(first, second)
		case "T*":
			newLine(0, -s.leading)
		case "TL":
			s.leading = first
		case "Tc":
			s.letterGap = first
		case "Tw":
			s.wordGap = first
		case "Tz":
			s.scale = first / 100
		case "Tf":
			name := args[0].Name()
			if fonts[name] == nil {
				remember(fonts, name, p.font(resources.Key("Font").Key(name)))
			}
			s.font, s.size = fonts[name], second
		case `"`:
			s.wordGap, s.letterGap, args = first, second, args[2:]
			fallthrough
		case "'":
			newLine(0, -s.leading)
			fallthrough
		case "Tj":
			pen = p.show(args[0].RawString(), pen, s)
		case "TJ":
			for i := range args[0].Len() {
				item := args[0].Index(i)
				pen = p.show(item.RawString(), pen.move(-item.Float64()/1000*s.size*s.scale, 0), s)
			}
		case "BDC":
			if actual := args[1].Key("ActualText"); !actual.IsNull() {
				p.actual = new(readable(actual.Text()))
			}
		case "EMC":
			p.actual = nil
		case "Do":
			if form := resources.Key("XObject").Key(args[0].Name()); form.Key("Subtype").Name() == "Form" {
				inner, own := s, form.Key("Resources")
				if m := form.Key("Matrix"); m.Len() == 6 {
					inner.space = matrixOf(m.Index).in(s.space)
				}
				if own.IsNull() {
					own = resources
				}
				p.draw(form, own, inner, depth+1)
			}
		}
	})
}

// show adds a string's glyphs, and returns the pen after them.
func (p *page) show(codes string, pen matrix, s state) matrix {
	for ; len(codes) >= s.font.codeSize; codes = codes[s.font.codeSize:] {
		g := s.font.glyph(codes[:s.font.codeSize])
		if p.actual != nil {
			g.text, *p.actual = *p.actual, ""
		}
		// A little letter spacing belongs to the glyph. More is how some writers make a space.
		at, width := pen.in(s.space), g.width*s.size+min(s.letterGap, math.Abs(s.size)/10)
		p.add(placed{g, at.origin, at.move(width*s.scale, 0).origin, at.turn(complex(s.size, 0))})
		advance := g.width*s.size + s.letterGap
		if codes[:s.font.codeSize] == " " {
			advance += s.wordGap
		}
		pen = pen.move(advance*s.scale, 0)
	}
	return pen
}

// add puts before a glyph what its distance from the last one means: a PDF need not hold spaces.
func (p *page) add(g placed) {
	last := p.last
	p.last = g
	em := g.em
	if ratio := last.em / g.em; real(ratio) > 1 {
		em = last.em
	}
	gap, shift := (g.start-last.end)/em, (g.start-last.start)/em
	before, _ := utf8.DecodeLastRune(p.text)
	after, _ := utf8.DecodeRuneInString(g.text)
	space := 0.13
	if spaceless(before) && spaceless(after) {
		space = 0.6
	}
	switch {
	case len(p.text) == 0:
	case last.em == 0 || math.Abs(imag(gap)) > 0.6:
		p.text = append(p.text, '\n')
	case g.text == last.text && g.width > 0.2 && math.Hypot(real(shift), imag(shift)) < 0.08:
		return // drawn twice, to look bold
	case real(gap) > 1.5 && before != '\n':
		p.text = append(bytes.TrimRight(p.text, " \t"), '\t')
	case unicode.IsSpace(before) || unicode.IsSpace(after):
	case real(gap) > space || real(gap) < -1 || last.guessed && real(gap) < -space:
		p.text = append(p.text, ' ')
	}
	p.text = append(p.text, g.text...)
	p.spend(len(g.text) + 1)
	limit(len(p.text) <= maxPiece)
	if strings.TrimSpace(g.text) != "" {
		p.glyphs++
	}
	if g.text == "\ufffd" {
		p.unmapped++
	}
}

// spaceless tells the scripts in which a gap is justification and not the end of a word.
func spaceless(r rune) bool { return r >= 0x2e80 && r <= 0x9fff || r >= 0xff00 && r <= 0xffef }
