// Package files is what the file tools do. It runs inside a sandbox, never in the daemon, so the
// operating system decides what a path or a symlink may reach. Its errors are written for the model.
package files

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"
)

const (
	// PageBytes is the most that one call shows the model.
	PageBytes = 20 << 10
	// StateDir is the folder in a workspace that Chela fills. Searches skip it.
	StateDir = ".chela"

	maxFileBytes = 64 << 20 // for what is held whole: a file to edit or to search
)

var errSpecial = errors.New("a folder or a special file")

// Local makes a path under /workspace relative, for the sandbox that has no such folder.
// The working directory is the workspace, which is also the home directory.
func Local(path string) string {
	for _, root := range []string{"/workspace", "~"} {
		if rest, ok := strings.CutPrefix(path+"/", root+"/"); ok {
			path = strings.TrimLeft(strings.TrimSuffix(rest, "/"), "/")
		}
	}
	if path == "" {
		return "."
	}
	return path
}

// open refuses all but regular files: a pipe or a device could block or never end.
func open(path string) (*os.File, fs.FileInfo, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, explain(path, err)
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is %w; list a folder with the shell", path, errSpecial)
	}
	if err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	return file, info, nil
}

// load replaces the content of buffer with a file's.
func load(path string, buffer *bytes.Buffer) error {
	file, info, err := open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if info.Size() > maxFileBytes {
		return fmt.Errorf("%s is over %d MiB; use the shell for it", path, maxFileBytes>>20)
	}
	buffer.Reset()
	buffer.Grow(int(info.Size()) + bytes.MinRead)
	_, err = buffer.ReadFrom(file)
	return err
}

func isBinary(content []byte) bool { return bytes.IndexByte(content[:min(len(content), 8192)], 0) >= 0 }

func explain(path string, err error) error {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%s does not exist in the sandbox; paths start at the workspace, and glob finds files", path)
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS):
		return fmt.Errorf("no access to %s; work inside the workspace", path)
	}
	return err
}
