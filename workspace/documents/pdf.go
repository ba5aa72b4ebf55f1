package documents

import (
	"bytes"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/ledongthuc/pdf"
)

const maxPages = 100_000 // counting the tree's branches

type pdfFile struct {
	*conversion
	fonts        map[string]*font
	pages, nodes int
}

// anyVersion shows the library a header that it accepts: it would refuse PDF 2.0, which it can read.
type anyVersion struct{ io.ReaderAt }

func (v anyVersion) ReadAt(p []byte, offset int64) (int, error) {
	n, err := v.ReaderAt.ReadAt(p, offset)
	if offset == 0 {
		copy(p[:n], "%PDF-1.7\n")
	}
	return n, err
}

func (c *conversion) pdf() {
	tail := make([]byte, min(c.size, 4096)) // the library allows nothing after the end mark
	start := c.size - int64(len(tail))
	_, _ = c.ReadAt(tail, start) // if it fails, so does the library
	file, err := pdf.NewReader(anyVersion{c}, start+int64(bytes.LastIndex(tail, []byte("%%EOF"))+len("%%EOF")))
	if err != nil && strings.Contains(err.Error(), "encrypt") {
		panic(errEncrypted)
	}
	check(err)
	c.left = maxWork
	var version int64
	_ = try(func() { version = file.Trailer().Key("Encrypt").Key("V").Int64() }) // under AES, looking can fail
	if version == 1 {                                                            // the library gets 40-bit keys wrong
		panic(errEncrypted)
	}
	f := &pdfFile{conversion: c, fonts: map[string]*font{}}
	if f.walk(file.Trailer().Key("Root").Key("Pages"), pdf.Value{}, 0); f.pages == 0 {
		panic(errDamaged)
	}
}

// walk visits each page once, where the library would search the tree anew for each.
func (f *pdfFile) walk(node, resources pdf.Value, depth int) {
	f.nodes++
	limit(depth <= maxDepth && f.nodes <= maxPages)
	if own := node.Key("Resources"); !own.IsNull() {
		resources = own
	}
	kids := node.Key("Kids")
	for i := range kids.Len() {
		f.walk(kids.Index(i), resources, depth+1)
	}
	if !kids.IsNull() || node.IsNull() {
		return
	}
	f.pages++
	f.note("page %d", f.pages)
	p := &page{pdfFile: f}
	err := try(func() { p.read(node, resources) })
	if p.unmapped*2 > p.glyphs {
		f.note("this page's fonts do not say which characters they draw; it needs OCR or another copy")
		return
	}
	for line := range bytes.Lines(p.text) {
		f.line(line)
	}
	switch {
	case err != nil:
		f.note("the rest of this page cannot be read: %v", err)
	case p.glyphs == 0:
		f.note("this page has no text; it is blank, or a scan or picture that needs OCR")
	case p.unmapped > 0:
		f.note("each \ufffd is a character that its font does not name")
	}
}

// unpack gives the content of a stream, or of an array of them.
func (f *pdfFile) unpack(streams pdf.Value) []byte {
	var data bytes.Buffer
	for i := range max(streams.Len(), 1) {
		stream := streams
		if streams.Kind() == pdf.Array {
			stream = streams.Index(i)
		}
		if stream.Kind() == pdf.Stream {
			n, err := data.ReadFrom(io.LimitReader(stream.Reader(), maxPiece))
			f.spend(int(n) + 32<<10) // and the unpacker's window
			limit(data.Len() < maxPiece)
			if !errors.Is(err, zlib.ErrChecksum) { // some writers get only that wrong
				check(err)
			}
			data.WriteByte('\n')
		}
	}
	return data.Bytes()
}

// interpret runs a copy of the streams: on its own the library has no limit on their size, takes
// an inline image's bytes for operators, and never returns from a "<" that has no ">".
func (f *pdfFile) interpret(streams pdf.Value, do func(op string, args []pdf.Value)) {
	code := withoutImages(f.unpack(streams))
	var args []pdf.Value
	pdf.Interpret(object(fmt.Sprintf("<</Length %d>>stream\n%s%%%%>\nendstream", len(code)+4, code)), func(stack *pdf.Stack, op string) {
		f.spend(1)
		args = append(args[:0], make([]pdf.Value, stack.Len())...)
		for i := range args {
			args[len(args)-1-i] = stack.Pop()
		}
		if op == "findresource" { // a character map goes on to "begin" what this finds
			stack.Push(object("<<>>"))
		}
		do(op, args)
	})
}

// withoutImages cuts out the data of each "BI ... ID data EI".
func withoutImages(code []byte) (kept []byte) {
	for {
		begin := findWord(code, "BI")
		header := code[begin:min(begin+512, len(code))]
		data := findWord(header, "ID")
		switch {
		case len(header) == 0:
			return append(kept, code...)
		case data == len(header) || !bytes.HasPrefix(bytes.TrimSpace(header[2:]), []byte("/")): // a word in a string
			kept, code = append(kept, code[:begin+2]...), code[begin+2:]
		default:
			kept, code = append(kept, code[:begin]...), code[begin+data:]
			code = code[findWord(code, "EI"):]
		}
	}
}

// findWord gives the place of an operator, or else the end.
func findWord(code []byte, word string) int {
	for at := 0; ; at++ {
		next := bytes.Index(code[at:], []byte(word))
		if next < 0 {
			return len(code)
		}
		at += next
		if end := at + len(word); (at == 0 || strings.IndexByte(" \r\n\t>]", code[at-1]) >= 0) && end < len(code) && strings.IndexByte(" \r\n\t/", code[end]) >= 0 {
			return at
		}
	}
}

// object parses a value. The library makes them only from files, so this wraps it in one.
func object(source string) pdf.Value {
	body := "%PDF-1.7\n1 0 obj " + source + "\nendobj\n"
	body += fmt.Sprintf("xref\n1 1\n0000000009 00000 n \ntrailer\n<</Size 2/Root 1 0 R>>\nstartxref\n%020d\n%%%%EOF", len(body))
	file, err := pdf.NewReader(strings.NewReader(body), int64(len(body)))
	check(err)
	return file.Trailer().Key("Root")
}
