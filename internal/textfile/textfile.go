// Package textfile reads text as people's editors save it, and replaces it without a moment at
// which it is half written.
package textfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read returns up to limit bytes, with no byte order mark and plain line ends, and whether that is all.
func Read(from io.Reader, limit int) (text string, whole bool, err error) {
	content, err := io.ReadAll(io.LimitReader(transform.NewReader(from, unicode.BOMOverride(transform.Nop)), int64(limit)+1))
	return strings.ReplaceAll(string(content[:min(len(content), limit)]), "\r\n", "\n"), len(content) <= limit, err
}

// Replace writes a private file, and its folder. It writes through a symlink.
func Replace(path, text string) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(Swap(path, text), folder.Sync(), folder.Close())
}

// Swap puts a private file in the place of whatever is at path, whole or not at all. It does not
// wait for the folder to reach the disk.
func Swap(path, text string) error {
	draft, err := os.CreateTemp(filepath.Dir(path), ".chela-")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.WriteString(text)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}
