package workspace

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chela-assistant/chela/internal/testkit"
)

func nothing(io.Writer) error { return nil }

func TestNamesAreMadeSafe(t *testing.T) {
	dir := Dir(t.TempDir())
	for name, want := range map[string]string{
		"季度 报告（终）.PDF": "季度_报告_终.PDF", `C:\Users\x\a.tar.gz`: "a.tar.gz", "..": "file", ".bashrc": "file.bashrc", "--help": "help",
		"cafe\u0301\n\u202e;rm.txt": "café_rm.txt", strings.Repeat("字", 500) + ".md": strings.Repeat("字", 40) + ".md",
	} {
		if got, err := dir.Receive(name, nothing); got != "incoming/"+want || err != nil {
			t.Errorf("%q became %q, %v", name, got, err)
		}
	}
}

func TestAFailedDownloadLeavesNothingAndALinkLeadsNowhere(t *testing.T) {
	dir, outside := t.TempDir(), t.TempDir()
	_, err := Dir(dir).Receive("a", func(io.Writer) error { return io.ErrUnexpectedEOF })
	if !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Error(err)
	}
	testkit.Must(t, os.Remove(filepath.Join(dir, incoming))) // which works only if it is empty
	testkit.Must(t, os.Symlink(outside, filepath.Join(dir, incoming)))
	_, err = Dir(dir).Receive("a", nothing)
	if escaped, _ := os.ReadDir(outside); err == nil || len(escaped) > 0 {
		t.Errorf("wrote %v outside, with %v", escaped, err)
	}
}
