package documents

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync/atomic"
	"testing"
	"unicode/utf8"
)

func read(t testing.TB, file string) string {
	text, ok := Open(t.Context(), strings.NewReader(file), int64(len(file)))
	if !ok {
		return "not a document"
	}
	defer text.Close()
	all, err := io.ReadAll(text)
	if err != nil {
		return string(all) + "error: " + err.Error()
	}
	return string(all)
}

type example struct{ name, file, want string }

func expect(t *testing.T, examples []example) {
	for _, e := range examples {
		if got := read(t, e.file); got != e.want {
			t.Errorf("%s:\n got %.500q\nwant %.500q", e.name, got, e.want)
		}
	}
}

func failure(cause refusal) string { return "error: " + string(cause) }

func TestWhatCannotBeReadIsSaid(t *testing.T) {
	locked := "/ID[(a)(a)]/Encrypt<</Filter/Standard/V 2/R 3/Length 128/O(" + strings.Repeat("o", 32) + ")/U(" + strings.Repeat("u", 32) + ")>>"
	expect(t, []example{
		{"text", "PK is a name", "not a document"},
		{"old", "\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", failure(errOldOffice)},
		{"zip", zipOf("a.txt", "a"), failure(errArchive)},
		{"cut zip", docx("")[:99], failure(errDamaged)},
		{"cut PDF", onePage("", "")[:200], failure(errDamaged)},
		{"locked PDF", strings.Replace(onePage("", ""), "/Root", locked+"/Root", 1), failure(errEncrypted)},
		{"locked odt", zipOf("META-INF/manifest.xml", "<m:encryption-data/>"), failure(errEncrypted)},
		{"empty", docx("<w:p/>"), "[the document has no text; it is empty or holds only pictures]\n"},
		{"cut XML", docx("<p><t>a</t></p><p>"), "a\n[the rest of the file cannot be read: " + string(errDamaged) + "]\n"},
		{"deep XML", docx(strings.Repeat("<a>", maxDepth)), failure(errTooLarge)},
		{"zip bomb", docx(strings.Repeat("a", 2*maxPiece)), failure(errTooLarge)},
		{"circle of pages", pdfOf("<</Pages 2 0 R>>", "<</Kids[2 0 R]>>"), failure(errTooLarge)},
	})
}

type countingFile struct {
	io.ReaderAt
	bytes atomic.Int64
}

func (f *countingFile) ReadAt(p []byte, offset int64) (int, error) {
	f.bytes.Add(int64(len(p)))
	return f.ReaderAt.ReadAt(p, offset)
}

func TestConvertsOnlyWhatIsReadAndStopsWhenCancelled(t *testing.T) {
	content := xlsx("", strings.Repeat(`<row><c t="s"><v>0</v></c></row>`, 100_000), strings.Repeat("<si><t>word</t></si>", 100_000))
	file := &countingFile{ReaderAt: strings.NewReader(content)}
	ctx, cancel := context.WithCancel(t.Context())
	text, _ := Open(ctx, file, int64(len(content)))
	defer text.Close()
	if _, err := io.CopyN(io.Discard, text, 1000); err != nil || file.bytes.Load() > int64(len(content)/20) {
		t.Errorf("read %d of %d bytes: %v", file.bytes.Load(), len(content), err)
	}
	cancel()
	if _, err := io.Copy(io.Discard, text); !errors.Is(err, context.Canceled) {
		t.Errorf("ended with %v", err)
	}
}

// FuzzParts varies what is inside the containers, which random bytes would seldom get through.
func FuzzParts(f *testing.F) {
	f.Add("BT/F 9 Tf[(a)-300<62>]TJ/X Do BI/W 1 ID ( EI ET", "1 beginbfrange<61><62><4e2d>endbfrange")
	f.Add(`<row><c r="B1" s="1"><v>1.5</v></c><c t="s"><v>0</v></c></row>`, "<si><t>a</t></si>")
	f.Add(`<tr><tc><gridSpan val="2"/><p><t>a</t></p></tc></tr>`, `<table-row><table-cell><p>a<s c="2"/></p></table-cell></table-row>`)
	f.Fuzz(func(t *testing.T, a, b string) {
		for _, file := range []string{onePage(a, "/ToUnicode 5 0 R", stream("", b)), xlsx("", a, b), docx(a), odf(b)} {
			text, _ := Open(t.Context(), strings.NewReader(file), int64(len(file)))
			start, err := io.ReadAll(io.LimitReader(text, 1<<20))
			if len(start) == 0 && err == nil || len(start) < 1<<20 && !utf8.Valid(start) {
				t.Errorf("silence or garbage: %q", start)
			}
			text.Close()
		}
	})
}
