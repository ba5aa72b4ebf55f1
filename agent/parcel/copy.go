package parcel

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chela-assistant/chela/internal/message"
)

const (
	maxFiles = 50_000
	maxBytes = 500 << 20
)

// tally is what has been copied of one source.
type tally struct {
	files int
	bytes int64
}

// folder copies one, and says what it holds. A link to a file of the source becomes that file; any other is left out.
func (t *tally) folder(root *os.Root, from, to string) (held string, err error) {
	before := *t
	var scripts, left []string
	err = fs.WalkDir(root.FS(), from, func(name string, entry fs.DirEntry, err error) error {
		relative, _ := filepath.Rel(from, name)
		if err != nil {
			return err
		} else if entry.IsDir() && entry.Name() == ".git" {
			return fs.SkipDir
		} else if entry.IsDir() {
			return os.MkdirAll(filepath.Join(to, relative), 0o755)
		}
		info, err := root.Stat(name)
		if err != nil || !info.Mode().IsRegular() || entry.Name() == ".env" { // which would be in everyone's sandbox
			left = append(left, relative)
			return nil
		}
		if t.files, t.bytes = t.files+1, t.bytes+info.Size(); t.files > maxFiles || t.bytes > maxBytes {
			return message.Unfit("it has over 50,000 files or 500 MiB; name a smaller part with --path")
		} else if info.Mode()&0o100 != 0 || slices.Contains([]string{".py", ".sh", ".js", ".mjs", ".ts", ".rb"}, path.Ext(name)) {
			scripts = append(scripts, relative)
		}
		return copyFile(root, name, filepath.Join(to, relative), info.Mode()&0o111|0o644)
	})
	return fmt.Sprintf("files: %d, %d KB", t.files-before.files, (t.bytes-before.bytes+999)/1000) + some("scripts", scripts) + some("left out", left), err
}

func some(label string, names []string) string {
	if len(names) == 0 {
		return ""
	}
	return fmt.Sprintf("; %s: %d, such as %s", label, len(names), message.Code(strings.Join(names[:min(len(names), maxNamed)], ", ")))
}

func copyFile(root *os.Root, name, to string, mode fs.FileMode) error {
	source, err := root.Open(name)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}
