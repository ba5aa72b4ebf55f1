package files

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/chela-assistant/chela/workspace/documents"
)

const pageText = PageBytes - 256 // leaves room for the note that says how to go on

// Read shows a page of a text file, or of a document's text.
type Read struct {
	Path   string
	Offset int // the first line, from 1
	Limit  int // lines; 0 for a full page
}

// Run writes the page to out. It reads no further than the page, whatever the file's size.
func (r Read) Run(ctx context.Context, out io.Writer) error {
	file, info, err := open(Local(r.Path))
	if err != nil {
		return err
	}
	defer file.Close()
	text := textOf(ctx, file, info.Size())
	defer text.Close()
	lines := bufio.NewReaderSize(text, pageText)
	switch start, err := lines.Peek(pageText); {
	case err != nil && !errors.Is(err, io.EOF):
		return fmt.Errorf("%s cannot be read: %w", r.Path, err)
	case len(start) == 0:
		fmt.Fprint(out, "[empty file]")
		return nil
	case isBinary(start):
		return fmt.Errorf("%s is not text; inspect it with the shell, starting with `file`", r.Path)
	}

	first, size := max(r.Offset, 1), 0
	for number := 1; ctx.Err() == nil; {
		line, err := lines.ReadSlice('\n')
		partial := errors.Is(err, bufio.ErrBufferFull)
		switch {
		case err != nil && !partial && !errors.Is(err, io.EOF):
			return err
		case len(line) == 0 && size == 0:
			return fmt.Errorf("offset %d is past the end of %s; use a smaller one", first, r.Path)
		case len(line) == 0:
			return nil
		case number < first:
		case size+len(line) > pageText || r.Limit > 0 && number-first == r.Limit:
			fmt.Fprintf(out, "[more follows: use offset %d]", number)
			return nil
		case partial:
			fmt.Fprintf(out, "%s\n[line %d is cut: see the rest with the shell, or go on at offset %d]", line, number, number+1)
			return nil
		default:
			n, _ := out.Write(line)
			size += n
		}
		if !partial {
			number++
		}
	}
	return ctx.Err()
}

func textOf(ctx context.Context, file *os.File, size int64) io.ReadCloser {
	if document, ok := documents.Open(ctx, file, size); ok {
		return document
	}
	return io.NopCloser(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
}
