// Package workspace is the daemon's only way into a workspace: it saves what people send, and opens
// what goes back. No path or link that a sandbox has made can lead it outside.
package workspace

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"time"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/workspace/files"
)

const (
	incoming     = "incoming"
	drafts       = files.StateDir + "/downloads"
	maxListed    = 5000
	maxStemBytes = 120
	maxExtBytes  = 16
)

// Dir is the absolute path of a workspace on the host.
type Dir string

// Open opens a regular file by the path that the sandbox has for it.
func (d Dir) Open(name string) (*os.File, error) {
	root, err := os.OpenRoot(string(d))
	if err != nil {
		return nil, fmt.Errorf("%s does not exist in the workspace", name)
	}
	defer root.Close()
	file, err := root.OpenFile(files.Local(strings.TrimPrefix(name, string(d)+"/")), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s does not exist in the workspace", name)
	} else if err != nil {
		return nil, fmt.Errorf("%s is outside the workspace, or cannot be read: copy it into the workspace first", name)
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return nil, errors.Join(fmt.Errorf("%s is empty or no file; pack a folder with tar or zip", name), file.Close())
	}
	return file, nil
}

// Excerpt returns the name and the start of the first of some text files that exists.
func (d Dir) Excerpt(limit int, names ...string) (name, text string) {
	root, err := os.OpenRoot(string(d))
	if err != nil {
		return "", ""
	}
	defer root.Close()
	for _, name := range names {
		if file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0); err == nil {
			if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
				text, _ = files.Excerpt(file, limit)
			}
			if _ = file.Close(); text != "" {
				return name, text
			}
		} else if !errors.Is(err, fs.ErrNotExist) {
			return name, "[This file cannot be read, perhaps as a link out of the workspace. Tell the person to put a copy there.]"
		}
	}
	return "", ""
}

// Within lends the workspace for reading, if it exists.
func (d Dir) Within(use func(fs.FS)) {
	if root, err := os.OpenRoot(string(d)); err == nil {
		defer root.Close()
		use(unblocked{root})
	}
}

// unblocked does not wait at a named pipe.
type unblocked struct{ *os.Root }

func (u unblocked) Open(name string) (fs.File, error) {
	return u.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

// Has reports whether the workspace's own folder has an entry.
func (d Dir) Has(name string) bool {
	_, err := os.Lstat(filepath.Join(string(d), name))
	return err == nil
}

// List describes what is in a folder.
func (d Dir) List(name string) (all []fs.FileInfo, err error) {
	root, err := os.OpenRoot(string(d))
	if err != nil {
		return nil, err
	}
	defer root.Close()
	folder, err := root.OpenFile(name, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	if all, _ = folder.Readdir(maxListed + 1); len(all) > maxListed {
		return nil, fmt.Errorf("it has over %d entries", maxListed)
	}
	return all, nil
}

// Real returns the path without symlinks.
func (d Dir) Real() string {
	actual, _ := filepath.EvalSymlinks(string(d))
	return actual
}

// Receive saves what fill writes under incoming/, whole or not at all, and replaces nothing.
// It returns the path in the workspace.
func (d Dir) Receive(name string, fill func(io.Writer) error) (string, error) {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return "", err
	}
	root, err := os.OpenRoot(string(d))
	if err != nil {
		return "", err
	}
	defer root.Close()
	if errors.Join(root.MkdirAll(incoming, 0o755), root.MkdirAll(drafts, 0o755)) != nil {
		return "", message.Unfit("something that is no folder has the name incoming or .chela in the workspace; ask me to move it")
	}
	left, _ := fs.ReadDir(root.FS(), drafts)
	for _, entry := range left {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > time.Hour { // a crash left it
			_ = root.Remove(path.Join(drafts, entry.Name()))
		}
	}
	draft := path.Join(drafts, rand.Text())
	file, err := root.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return "", err
	}
	defer func() { _ = root.Remove(draft) }()
	if err := errors.Join(fill(file), file.Sync(), file.Close()); err != nil {
		return "", err
	}
	stem, extension := safeName(name)
	for n, suffix := 2, ""; ; n, suffix = n+1, fmt.Sprint("-", n) {
		saved := path.Join(incoming, stem+suffix+extension)
		if err := root.Link(draft, saved); !errors.Is(err, fs.ErrExist) {
			return saved, err
		}
	}
}

// Write replaces a file that can be written again, and so does not sync it.
func (d Dir) Write(name, text string) error {
	err := os.MkdirAll(string(d), 0o700)
	root, failure := os.OpenRoot(string(d))
	if failure != nil {
		return errors.Join(err, failure)
	}
	defer root.Close()
	draft := path.Join(drafts, rand.Text())
	if err := errors.Join(root.MkdirAll(drafts, 0o755), root.MkdirAll(path.Dir(name), 0o755)); err != nil {
		return err
	}
	defer func() { _ = root.Remove(draft) }()
	return cmp.Or(root.WriteFile(draft, []byte(text), 0o644), root.Rename(draft, name))
}

// RemoveAll removes a file or a folder.
func (d Dir) RemoveAll(name string) error {
	root, err := os.OpenRoot(string(d))
	if err != nil {
		return err
	}
	defer root.Close()
	return root.RemoveAll(name)
}

// safeName keeps letters and digits of any script. What is left is no path, option or hidden file,
// and needs no quotes in a shell.
func safeName(name string) (stem, extension string) {
	clean := func(s string, limit int) string {
		words := strings.FieldsFunc(norm.NFKC.String(s), func(r rune) bool {
			return !unicode.In(r, unicode.L, unicode.N, unicode.M) && r != '.' && r != '-'
		})
		s = strings.Trim(strings.Join(words, "_"), ".-_")
		return strings.ToValidUTF8(s[:min(len(s), limit)], "")
	}
	name = name[strings.LastIndexAny(name, `/\`)+1:]
	if stem = clean(strings.TrimSuffix(name, path.Ext(name)), maxStemBytes); stem == "" {
		stem = "file"
	}
	return stem, strings.TrimSuffix("."+clean(path.Ext(name), maxExtBytes), ".")
}
