// Package documents turns PDF, Office and OpenDocument files into lines of text, and converts only
// as far as its reader reads. What it cannot read it says in a sentence, written for the model.
package documents

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"
)

const (
	maxWork  = 1 << 30  // bytes read, unpacked and written for one document
	maxPiece = 16 << 20 // what is held whole: a file's index, a PDF stream or page, an XML token, a row
	maxDepth = 200      // of XML elements and of a PDF's tree of pages
	maxLine  = 16 << 10 // longer lines are wrapped, so that each fits a page
)

// A refusal is a cause and a next step. The PDF library fails by panic, so this package does too,
// and any other value of a panic means damage.
type refusal string

func (r refusal) Error() string { return string(r) }

const (
	errDamaged   = refusal("it is damaged, or in a form that is not supported; ask for a new copy, or try a converter in the shell")
	errTooLarge  = refusal("it is too large or too deeply nested; split it, or try a converter in the shell")
	errEncrypted = refusal("it is encrypted or password-protected; ask for a copy without protection")
	errOldOffice = refusal("it is an old binary or a password-protected Office file; ask for it saved as .docx, .xlsx, .pptx or PDF, with no password")
	errArchive   = refusal("it is a zip archive and not a document; unpack it with the shell")
)

// Open returns the text of a document, or false if the file starts like none. A failure is an error
// from Read if it comes before any text, and else a last line in brackets. Close stops the work.
func Open(ctx context.Context, file io.ReaderAt, size int64) (io.ReadCloser, bool) {
	var convert func(*conversion)
	head := make([]byte, 8)
	switch n, _ := file.ReadAt(head, 0); {
	case bytes.HasPrefix(head, []byte("%PDF-")):
		convert = (*conversion).pdf
	case bytes.HasPrefix(head, []byte("PK\x03\x04")):
		convert = (*conversion).office
	case string(head[:n]) == "\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1":
		convert = func(*conversion) { panic(errOldOffice) }
	default:
		return nil, false
	}
	ctx, cancel := context.WithCancel(ctx)
	reader, writer := io.Pipe()
	context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })
	c := &conversion{ctx: ctx, file: file, size: size, out: bufio.NewWriter(writer), left: maxPiece}
	go func() {
		err := try(func() { convert(c) })
		switch {
		case ctx.Err() != nil:
			return
		case err != nil && c.wrote:
			fmt.Fprintf(c.out, "[the rest of the file cannot be read: %v]\n", err)
			err = nil
		case err == nil && !c.wrote:
			fmt.Fprintln(c.out, "[the document has no text; it is empty or holds only pictures]")
		}
		writer.CloseWithError(errors.Join(err, c.out.Flush()))
	}()
	return text{reader, cancel}, true
}

type text struct {
	io.Reader
	cancel func()
}

func (t text) Close() error { t.cancel(); return nil }

type conversion struct {
	ctx   context.Context
	file  io.ReaderAt
	size  int64
	out   *bufio.Writer
	left  int // bytes of work: maxPiece until the file's index is read, then maxWork
	wrote bool
}

// spend is where every loop meets the limit on work, and cancellation.
func (c *conversion) spend(n int) {
	c.left -= n
	limit(c.left >= 0 && c.ctx.Err() == nil)
}

func (c *conversion) ReadAt(p []byte, offset int64) (int, error) {
	c.spend(len(p))
	return c.file.ReadAt(p, offset)
}

// line writes a line, unless it is blank.
func (c *conversion) line(line []byte) {
	c.spend(len(line) + 1)
	for line = bytes.TrimRight(line, " \t\n"); len(line) > 0; c.wrote = true {
		end := min(len(line), maxLine)
		for end < len(line) && end > maxLine-utf8.UTFMax && !utf8.RuneStart(line[end]) {
			end--
		}
		_, err := fmt.Fprintf(c.out, "%s\n", line[:end])
		check(err)
		line = line[end:]
	}
}

func (c *conversion) note(format string, args ...any) {
	c.line(fmt.Appendf(nil, "["+format+"]", args...))
}

func try(work func()) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			if err, _ = cause.(error); !errors.As(err, new(refusal)) {
				err = errDamaged
			}
		}
	}()
	work()
	return nil
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func limit(within bool) {
	if !within {
		panic(errTooLarge)
	}
}
