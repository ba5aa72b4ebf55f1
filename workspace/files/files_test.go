package files

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/chela-assistant/chela/internal/testkit"
)

type operation interface {
	Run(context.Context, io.Writer) error
}

func run(t testing.TB, op operation) string {
	var out strings.Builder
	if err := op.Run(t.Context(), &out); err != nil {
		return "error: " + err.Error()
	}
	return out.String()
}

func workspace(t testing.TB, files map[string]string) {
	t.Chdir(t.TempDir())
	for path, content := range files {
		testkit.Must(t, Write{path, content}.Run(t.Context(), io.Discard))
	}
}

func TestOperations(t *testing.T) {
	long := strings.Repeat("x", 3*PageBytes)
	workspace(t, map[string]string{
		"a.txt": "one\ntwo\nthree", "src/deep/b.go": "\ufeff包 main\r\nfunc Two()\r\n", "empty": "", "image": "two\x00",
		"long": long + "needle\nafter\n", ".git/config": "two", "wide.txt": "\xff\xfeh\x00i\x00",
	})
	outside := t.TempDir()
	testkit.Must(t, errors.Join(syscall.Mkfifo("pipe", 0o600), os.WriteFile("locked", nil, 0o400), os.WriteFile(outside+"/x.h", nil, 0o600)))
	for _, test := range []struct {
		op   operation
		want string // the start, after "error: "; else the whole
	}{
		{Read{Path: "/workspace/a.txt"}, "one\ntwo\nthree"},
		{Read{Path: "~/a.txt", Offset: 2, Limit: 1}, "two\n[more follows: use offset 3]"},
		{Read{Path: "a.txt", Offset: 9}, "error: offset 9 is past the end"},
		{Read{Path: "wide.txt"}, "hi"},
		{Read{Path: "empty"}, "[empty file]"},
		{Read{Path: "long"}, long[:pageText] + "\n[line 1 is cut: see the rest with the shell, or go on at offset 2]"},
		{Read{Path: "long", Offset: 2}, "after\n"},
		{Read{Path: "image"}, "error: image is not text"},
		{Read{Path: "pipe"}, "error: pipe is a folder or a special file"},
		{Read{Path: "absent"}, "error: absent does not exist"},
		{Write{Path: "src"}, "error: src is a folder"},
		{Edit{Path: "a.txt", Old: "t", New: "T"}, "error: old occurs 2 times"},
		{Edit{Path: "a.txt", Old: "four"}, "error: old does not occur"},
		{Edit{Path: "a.txt"}, "error: old is empty"},
		{Grep{Pattern: "two", IgnoreCase: true}, "a.txt:2:two\nsrc/deep/b.go:2:func Two()\n"},
		{Grep{Pattern: `^包 \w+$`, Path: "src", Glob: "*.go"}, "src/deep/b.go:1:包 main\n"},
		{Grep{Pattern: "^t", Path: "a.txt"}, "a.txt:2:two\na.txt:3:three\n"},
		{Grep{Pattern: `one\stwo`}, noMatches},
		{Grep{Pattern: "needle"}, "long:1:…" + long[:100] + "needle…\n"},
		{Grep{Pattern: "^hi"}, "wide.txt:1:hi\n"},
		{Write{Path: "/workspace/new/"}, "error: new/ is a folder"},
		{Write{Path: "locked"}, "error: locked is read-only"},
		{Glob{Pattern: outside + "/*.h"}, outside + "/x.h\n"},
		{Grep{Pattern: `\w+ (?i:TWO)\(|absent`}, "src/deep/b.go:2:func Two()\n"},
		{Grep{Pattern: `\w+ (?i:TWO)\(`}, "src/deep/b.go:2:func Two()\n"},
		{Grep{Pattern: "("}, "error: pattern is not valid"},
		{Grep{Pattern: "x", Path: "absent"}, "error: absent does not exist"},
		{Glob{Pattern: "*.{go,txt}"}, "a.txt\nsrc/deep/b.go\nwide.txt\n"},
		{Glob{Pattern: "./src/**/*.go"}, "src/deep/b.go\n"},
		{Glob{Pattern: "deep/*", Path: "/workspace/src"}, "src/deep/b.go\n"},
		{Glob{Pattern: "[a"}, "error: the glob"},
	} {
		if got := run(t, test.op); got != test.want && (!strings.HasPrefix(test.want, "error") || !strings.HasPrefix(got, test.want)) {
			t.Errorf("%T%+[1]v gave %.200q", test.op, got)
		}
	}
}

func TestAnEditKeepsLineEndsModeAndSymlinks(t *testing.T) {
	workspace(t, map[string]string{"script": "\ufeffa\r\nb\r\n\xb5\r\n"})
	testkit.Must(t, os.Chmod("script", 0o750))
	testkit.Must(t, os.Symlink("script", "link"))
	run(t, Edit{Path: "link", Old: "a\nb", New: "c\nd"})
	content, _ := os.ReadFile("script")
	if info, _ := os.Stat("script"); string(content) != "\ufeffc\r\nd\r\n\xb5\r\n" || info.Mode() != 0o750 {
		t.Errorf("got %q with mode %v", content, info.Mode())
	}
}

func TestPagesAddUpToTheFile(t *testing.T) {
	content := strings.Repeat("一行文字 a line\n", 5000)
	workspace(t, map[string]string{"f": content})
	var read string
	for offset, more := 1, true; more; {
		var page, note string
		page, note, more = strings.Cut(run(t, Read{Path: "f", Offset: offset}), "[more follows: use offset ")
		_, _ = fmt.Sscanf(note, "%d", &offset)
		read += page
	}
	if read != content {
		t.Errorf("read %d of %d bytes", len(read), len(content))
	}
}

func TestADocumentIsPagedLikeText(t *testing.T) {
	var docx strings.Builder
	archive := zip.NewWriter(&docx)
	for name, content := range map[string]string{
		"_rels/.rels":       `<Relationship Type="x/officeDocument" Target="word/document.xml"/>`,
		"word/document.xml": strings.Repeat("<p><t>one</t></p><p><t>二</t></p><p><t>three</t></p>", 10_000),
	} {
		part, err := archive.Create(name)
		testkit.Must(t, err)
		fmt.Fprint(part, content)
	}
	testkit.Must(t, archive.Close())
	workspace(t, map[string]string{"report": docx.String(), "cut.pdf": "%PDF-1.4\n", "plain.docx": "text"})
	for read, want := range map[Read]string{
		{Path: "report", Offset: 2, Limit: 2}: "二\nthree\n[more follows: use offset 4]",
		{Path: "report", Offset: 30_000}:      "three\n",
		{Path: "report", Offset: 30_001}:      "error: offset 30001 is past the end",
		{Path: "cut.pdf"}:                     "error: cut.pdf cannot be read: it is damaged",
		{Path: "plain.docx"}:                  "text",
	} {
		if got := run(t, read); !strings.HasPrefix(got, want) {
			t.Errorf("%+v gave %.200q", read, got)
		}
	}
}
