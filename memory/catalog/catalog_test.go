package catalog

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"

	"github.com/chela-assistant/chela/container/executor"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/internal/testkit"
	"github.com/chela-assistant/chela/memory/index"
)

const scope = "ada"

type fixture struct {
	Catalog
	t      *testing.T
	client *executor.Client
	read   []string
	clock  time.Time
}

func start(t *testing.T) *fixture {
	t.Chdir(t.TempDir())
	db, err := store.Open(filepath.Join(t.TempDir(), "db"))
	testkit.Must(t, err)
	ours, theirs := net.Pipe()
	go func() { _ = executor.Serve(theirs, executor.Tags{}, nil) }()
	client, err := executor.Connect(t.Context(), ours)
	testkit.Must(t, err)
	t.Cleanup(func() { client.Close(); _ = db.Close() })
	return &fixture{
		Catalog: Catalog{db, &index.Index{DB: db}, strings.NewReplacer("sk-secret", "[key]").Replace},
		t:       t, client: client, clock: time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC),
	}
}

func (f *fixture) do(ctx context.Context, r executor.Request) (executor.Result, error) {
	if r.Extract != nil {
		f.read = append(f.read, r.Extract.Path)
	}
	return f.client.Do(ctx, r)
}

// write makes each file newer than the one before.
func (f *fixture) write(name, text string) {
	f.clock = f.clock.Add(time.Hour)
	testkit.Must(f.t, errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(text), 0o600), os.Chtimes(name, f.clock, f.clock)))
}

func (f *fixture) refresh(want int, mounts ...string) {
	f.t.Helper()
	f.read = nil
	if changed, err := f.Refresh(f.t.Context(), scope, append(mounts, "/workspace"), f.do); changed != want || err != nil {
		f.t.Fatalf("%d changed, not %d: %v; read %q", changed, want, err, f.read)
	}
}

func (f *fixture) doc(path string) index.Doc {
	doc, err := store.Read(f.DB, func(tx *store.Tx) (index.Doc, error) { return f.Index.Get(tx, scope, path) })
	testkit.Must(f.t, err)
	return doc
}

func (f *fixture) describes(name, want string) {
	f.t.Helper()
	if got, _ := store.Read(f.DB, func(tx *store.Tx) (string, error) { return f.Describe(tx, scope, "/workspace/"+name), nil }); got != want {
		f.t.Errorf("%s is %q, not %q", name, got, want)
	}
}

func docx(text string) string {
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	part, _ := archive.Create("_rels/.rels")
	fmt.Fprint(part, `<Relationships><Relationship Id="r" Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/officeDocument" Target="word/document.xml"/></Relationships>`)
	part, _ = archive.Create("word/document.xml")
	fmt.Fprintf(part, `<w:document xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"><w:body><w:p><w:r><w:t>%s</w:t></w:r></w:p></w:body></w:document>`, text)
	_ = archive.Close()
	return file.String()
}

func TestDocumentsAreReadAsPeopleSaveThem(t *testing.T) {
	f := start(t)
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("预算\r\n")
	gbk, _ := simplifiedchinese.GBK.NewEncoder().String("中文\r\nBudget\r\n")
	documents := []struct{ name, content, text, subject string }{
		{"笔记/会议.MD", "\ufeff草稿\r\n# 周会\r\n", "草稿\n# 周会\n", "周会"},
		{"wide.txt", wide, "预算\n", "预算"},
		{"gbk.txt", gbk, strings.Repeat("\uFFFD", 4) + "\nBudget\n", "Budget"},
		{"cv/skills/a.md", "---\ntitle: \"Welding\"\n---\nx", "---\ntitle: \"Welding\"\n---\nx", "Welding"},
		{"合同.docx", docx("租赁合同"), "租赁合同\n", "租赁合同"},
		{"keys.txt", "use sk-secret", "use [key]", "use [key]"},
		{"long.txt", "Long\n" + strings.Repeat("<", 65525) + " sk-secret", "Long\n" + strings.Repeat("<", 65525), "Long"},
		{"empty.txt", "", "", ""},
		{"binary.txt", "a\x00b", "", "not read: it is not text"},
	}
	for _, d := range documents {
		f.write(d.name, d.content)
	}
	for _, name := range []string{"main.go", ".git/a.md", ".chela/a.md", "a/node_modules/a.md", "goals/a.md", "skills/a/SKILL.md", "build/a.md", "~$合同.docx", "\xd6\xd0.txt"} {
		f.write(name, "left out")
	}
	f.write(".gitignore", "build/\r\n")
	testkit.Must(t, os.Symlink("wide.txt", "link.txt"))
	f.refresh(len(documents))
	for _, d := range documents {
		info, _ := os.Stat(d.name)
		if got := f.doc("/workspace/" + d.name); got.Text != filepath.Base(d.name)+"\n"+d.text || got.Kind != Kind || !got.Time.Equal(info.ModTime()) {
			t.Errorf("%s: got %.80q of %v", d.name, got.Text, got.Time)
		}
		f.describes(d.name, d.subject)
	}
}

func TestRefreshFollowsTheFiles(t *testing.T) {
	f, mount := start(t), t.TempDir()
	for _, name := range []string{"a.md", "b.md", "c.md", mount + "/d.md"} {
		f.write(name, "same")
	}
	f.refresh(4, mount, mount+"/absent")
	f.describes("a.md", "same; identical to "+mount+"/d.md, b.md, 1 more")
	f.write("a.md", "other")
	testkit.Must(t, os.Remove("b.md"))
	if f.refresh(3); !slices.Equal(f.read, []string{"/workspace/a.md"}) || f.doc(mount+"/d.md").Text+f.doc("/workspace/b.md").Text != "" {
		t.Errorf("read %q, or kept too much", f.read)
	}
	f.describes("c.md", "same")

	down := func(context.Context, executor.Request) (executor.Result, error) {
		return executor.Result{}, errors.New("no sandbox")
	}
	if changed, err := f.Refresh(t.Context(), scope, []string{"/workspace"}, down); changed != 0 || err == nil {
		t.Errorf("with no sandbox, %d changed: %v", changed, err)
	}
	f.refresh(0)
}

func TestAnEarlyEndKeepsProgressAndAFatalFileIsTriedOnce(t *testing.T) {
	f := start(t)
	for _, name := range []string{"a.md", "b.md", "c.md", "fatal.pdf"} {
		f.write(name, name)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	changed, err := f.Refresh(ctx, scope, []string{"/workspace"}, func(ctx context.Context, r executor.Request) (executor.Result, error) {
		if r.Extract == nil || r.Extract.Path == "/workspace/c.md" {
			return f.do(ctx, r)
		} else if r.Extract.Path == "/workspace/b.md" {
			cancel()
		}
		return executor.Result{}, executor.ErrLost
	})
	if changed != 2 || !errors.Is(err, context.Canceled) {
		t.Fatalf("%d changed: %v", changed, err)
	}
	f.refresh(2)
	f.describes("b.md", "b.md")
	f.describes("fatal.pdf", "not read: the sandbox ended while reading it")
	f.write("fatal.pdf", "mended")
	f.refresh(1)
	f.describes("fatal.pdf", "mended")
}

func TestCheck(t *testing.T) {
	f := start(t)
	f.write("a.md", "one")
	f.refresh(1)
	check := func(want bool, text string) {
		t.Helper()
		if current, err := f.Check(t.Context(), scope, "/workspace/a.md", f.do); current != want || err != nil || f.doc("/workspace/a.md").Text != text {
			t.Errorf("got %v, %v and %q", current, err, f.doc("/workspace/a.md").Text)
		}
	}
	check(true, "a.md\none")
	f.write("a.md", "one")
	check(true, "a.md\none")
	f.write("a.md", "three")
	check(false, "a.md\nthree")
	testkit.Must(t, os.Remove("a.md"))
	check(false, "")
	check(false, "")
}

func TestALongListComesInPages(t *testing.T) {
	f, long := start(t), strings.Repeat("&", 240)
	const count = 800 // whose names, encoded, pass the limit of a result
	for i := range count {
		f.write(fmt.Sprintf("%s/%s%d.md", []string{"a", "a/b", "a-b", "a b", "."}[i%5], long, i), "")
	}
	found := map[string]record{}
	if err := list(t.Context(), "/workspace", f.do, found); len(found) != count || err != nil {
		t.Errorf("found %d: %v", len(found), err)
	}
}

func TestVersions(t *testing.T) {
	for _, names := range [][]string{ // each later than the one before
		{"report_draft.docx", "Copy of report.docx", "report (1).docx", "Report v2.docx", "report_v2.1.docx", "report v10.docx", "report-final.docx", "report (final) v2.docx"},
		{"报告初稿.docx", "报告 副本.docx", "报告 - 副本 （2）.docx", "报告v2.docx", "报告第3版.docx", "报告_最终版.docx", "报告最终版2.docx"},
		{"plan 2024-9-30.md", "20241001_plan.md", "plan2024年11月2日.md", "plan (2024.12.01).md"},
	} {
		for i, name := range names[1:] {
			if a, b := versionOf(record{Path: "/" + names[i]}), versionOf(record{Path: "/" + name}); a.family != b.family || a.family == "" || a.compare(b) >= 0 {
				t.Errorf("%+v is not before %+v", a, b)
			}
		}
	}
	for a, b := range map[string]string{"chapter 1.md": "chapter 2.md", "semifinal.md": "semi.md", "final exam.md": "exam.md", "a/x.md": "b/x.md", "2024-01-01.md": "2024-01-02.md", "tax (2023).pdf": "tax (2024).pdf", "q1v2.md": "q2v2.md"} {
		if family := versionOf(record{Path: a}).family; family != "" && family == versionOf(record{Path: b}).family {
			t.Errorf("%s is a version of %s", a, b)
		}
	}

	f := start(t)
	f.write("报告.txt", "一")
	f.write("报告_最终版.txt", "二")
	f.refresh(2)
	f.describes("报告.txt", "一; the latest of 2 versions is 报告_最终版.txt")
	f.write("报告 副本.txt", "二")
	f.refresh(1)
	f.describes("报告_最终版.txt", "二; identical to 报告 副本.txt; the latest of 3 versions, though 报告 副本.txt was changed later")
}
