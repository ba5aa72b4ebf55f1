package main

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"

	"github.com/chela-assistant/chela/internal/message"
)

// The limits of one skill that moves in or out.
const (
	maxCopiedEntries = 10_000
	maxCopiedBytes   = 100 << 20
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

// copyFolder copies a folder but for .git. It returns what it left: all that is no file inside from.
func copyFolder(from *os.Root, folder string, to *os.Root, name string, replace bool) (left []string, err error) {
	entries, room := 0, int64(maxCopiedBytes)
	err = place(to, name, replace, func(draft string) error {
		inner, _ := fs.Sub(from.FS(), folder) // a bad name fails in the walk
		return fs.WalkDir(inner, ".", func(name string, entry fs.DirEntry, err error) error {
			switch entries++; {
			case err != nil:
				return err
			case entry.IsDir() && entry.Name() == ".git":
				return fs.SkipDir
			case entry.IsDir():
				err = to.Mkdir(path.Join(draft, name), 0o755)
			default:
				var size int64
				if size, err = copyFile(from, path.Join(folder, name), to, path.Join(draft, name), room+1); errors.Is(err, errNoFile) {
					left, err = append(left, name), nil
				}
				room -= size
			}
			if entries > maxCopiedEntries || room < 0 {
				return fmt.Errorf("it has over %d files or %d MiB: copy it by hand", maxCopiedEntries, maxCopiedBytes>>20)
			}
			return err
		})
	})
	return left, err
}

var errNoFile = errors.New("it is a link that leads out, unreadable, or no file")

func copyFile(from *os.Root, source string, to *os.Root, name string, limit int64) (size int64, err error) {
	in, err := from.OpenFile(source, os.O_RDONLY|syscall.O_NONBLOCK, 0) // a pipe would wait for a writer
	if err != nil {
		return 0, errNoFile
	}
	defer in.Close()
	info, err := in.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return 0, errNoFile
	}
	out, err := to.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644|info.Mode()&0o111)
	if err != nil {
		return 0, err
	}
	size, err = io.Copy(out, io.LimitReader(in, limit))
	return size, errors.Join(err, out.Close())
}

// without words what copyFolder left.
func without(left []string) string {
	if left == nil {
		return ""
	}
	return ", without what is a link out of it or no file (" + message.Clip(strings.Join(left, ", "), 200) + ")"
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
