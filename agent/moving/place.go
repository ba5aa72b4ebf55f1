package moving

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"

	"github.com/chela-assistant/chela/agent/parcel"
	"github.com/chela-assistant/chela/internal/message"
)

// place makes name in a folder from the draft that fill writes, so that it is there whole or not at all.
// Unless it may replace what has that name, it then returns fs.ErrExist.
func place(to *os.Root, name string, replace bool, fill func(draft string) error) error {
	if _, err := to.Lstat(name); err == nil && !replace {
		return fs.ErrExist
	}
	draft := ".chela-" + rand.Text()
	defer func() { _ = to.RemoveAll(draft) }()
	if err := fill(draft); err != nil {
		return err
	}
	return cmp.Or(to.MkdirAll(path.Dir(name), 0o755), to.RemoveAll(name), to.Rename(draft, name))
}

// copyFolder places a copy of a folder, and returns what that lacks.
func copyFolder(from *os.Root, folder string, to *os.Root, name string, replace bool) (left []string, err error) {
	err = place(to, name, replace, func(draft string) (err error) {
		left, err = new(parcel.Tally).Copy(from, folder, to, draft)
		return err
	})
	if errors.Is(err, parcel.ErrTooLarge) {
		err = fmt.Errorf("%w: copy it by hand", err)
	}
	return left, err
}

// without words what copyFolder left.
func without(left []string) string {
	if left == nil {
		return ""
	}
	return ", without what is .env, a link out of it or no file (" + message.Clip(strings.Join(left, ", "), 200) + ")"
}

func readFolder(root *os.Root, name string) ([]fs.DirEntry, error) {
	if info, err := root.Stat(name); err != nil || !info.IsDir() { // opening a pipe would wait
		return nil, cmp.Or[error](err, syscall.ENOTDIR)
	}
	return fs.ReadDir(root.FS(), name)
}

// openFolder opens a folder, which it makes if need be.
func openFolder(dir string) (*os.Root, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("%w: name a folder in which you may write", err)
	}
	return os.OpenRoot(dir)
}
