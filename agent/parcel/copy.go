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
	"syscall"

	"github.com/chela-assistant/chela/internal/message"
)

const (
	maxFiles = 50_000
	maxBytes = 500 << 20
)

// ErrTooLarge ends a copy that is over the limits.
var ErrTooLarge = errors.New("it has over 50,000 files or 500 MiB")

// Tally is what has been copied of one source.
type Tally struct {
	files   int
	bytes   int64
	scripts []string
}

// Copy copies a folder but for .git, and returns what it left. A link to a file of the source becomes that
// file. Any other is left, as are pipes and .env, whose keys would be in a sandbox.
func (t *Tally) Copy(from *os.Root, folder string, to *os.Root, target string) (left []string, err error) {
	err = fs.WalkDir(from.FS(), folder, func(name string, entry fs.DirEntry, err error) error {
		relative, _ := filepath.Rel(folder, name)
		switch {
		case err != nil:
			return err
		case entry.IsDir() && entry.Name() == ".git":
			return fs.SkipDir
		case entry.IsDir():
			return to.MkdirAll(path.Join(target, relative), 0o755)
		}
		source, err := from.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0) // a pipe would wait for a writer
		var info fs.FileInfo
		if err == nil {
			defer source.Close()
			info, err = source.Stat()
		}
		if err != nil || !info.Mode().IsRegular() || entry.Name() == ".env" {
			left = append(left, relative)
			return nil
		}
		if t.files, t.bytes = t.files+1, t.bytes+info.Size(); t.files > maxFiles || t.bytes > maxBytes {
			return ErrTooLarge
		} else if info.Mode()&0o100 != 0 || slices.Contains([]string{".py", ".sh", ".js", ".mjs", ".ts", ".rb"}, path.Ext(name)) {
			t.scripts = append(t.scripts, relative)
		}
		made, err := to.OpenFile(path.Join(target, relative), os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode()&0o111|0o644)
		if err != nil {
			return err
		}
		_, err = io.Copy(made, io.LimitReader(source, info.Size()))
		return errors.Join(err, made.Close())
	})
	return left, err
}

// stage copies a folder to a new one, and says what it holds.
func (t *Tally) stage(from *os.Root, folder, dir string) (held string, err error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	to, err := os.OpenRoot(dir)
	if err != nil {
		return "", err
	}
	defer to.Close()
	before := *t
	left, err := t.Copy(from, folder, to, ".")
	if errors.Is(err, ErrTooLarge) {
		err = message.Unfit(err.Error() + "; name a smaller part with --path")
	}
	return fmt.Sprintf("files: %d, %d KB", t.files-before.files, (t.bytes-before.bytes+999)/1000) + some("scripts", t.scripts[len(before.scripts):]) + some("left out", left), err
}

func some(label string, names []string) string {
	if len(names) == 0 {
		return ""
	}
	return fmt.Sprintf("; %s: %d, such as %s", label, len(names), message.Code(strings.Join(names[:min(len(names), maxNamed)], ", ")))
}
