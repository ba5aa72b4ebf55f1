package files

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"
)

// Write creates or replaces a file.
type Write struct {
	Path    string
	Content string
}

// Run writes the file, and its folders if they are missing.
func (w Write) Run(_ context.Context, out io.Writer) error {
	if err := replace(Local(w.Path), w.Content); err != nil {
		return explain(w.Path, err)
	}
	fmt.Fprintf(out, "Wrote %d bytes to %s.", len(w.Content), w.Path)
	return nil
}

// Edit replaces text in a file.
type Edit struct {
	Path     string
	Old, New string
	All      bool
}

// Run makes the edit, or changes nothing.
func (e Edit) Run(_ context.Context, out io.Writer) error {
	var buffer bytes.Buffer
	if err := load(Local(e.Path), &buffer); err != nil {
		return err
	}
	content := buffer.String()
	// Models write \n whatever the file has.
	if crlf := strings.Count(content, "\r\n"); crlf > 0 && crlf == strings.Count(content, "\n") {
		toCRLF := strings.NewReplacer("\r\n", "\r\n", "\n", "\r\n")
		e.Old, e.New = toCRLF.Replace(e.Old), toCRLF.Replace(e.New)
	}
	found := strings.Count(content, e.Old)
	switch {
	case e.Old == "":
		return errors.New("old is empty: give the exact text to replace, or use write_file")
	case found == 0 && (isBinary(buffer.Bytes()) || !utf8.ValidString(content)):
		return fmt.Errorf("old does not occur in %s, which is not UTF-8: convert the file with iconv, or edit it with the shell", e.Path)
	case found == 0 && strings.Contains(strings.ReplaceAll(content, "\r\n", "\n"), e.Old):
		return fmt.Errorf("%s has mixed line ends: edit one line at a time", e.Path)
	case found == 0:
		return fmt.Errorf("old does not occur in %s: read the file and copy the text exactly, with its spaces", e.Path)
	case found > 1 && !e.All:
		return fmt.Errorf("old occurs %d times in %s: add nearby lines to make it unique, or set all to true", found, e.Path)
	case len(content)+found*(len(e.New)-len(e.Old)) > maxFileBytes:
		return fmt.Errorf("this edit would take %s over %d MiB; use the shell for it", e.Path, maxFileBytes>>20)
	}
	if err := replace(Local(e.Path), strings.ReplaceAll(content, e.Old, e.New)); err != nil {
		return explain(e.Path, err)
	}
	fmt.Fprintf(out, "Replaced %d in %s.", found, e.Path)
	return nil
}

// replace swaps in a new file, so that a crash or a full disk leaves the old one whole.
// It keeps a file's mode and writes through a symlink.
func replace(path, content string) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	} else if _, err := os.Readlink(path); err == nil {
		return fmt.Errorf("%s is a symlink to something that the sandbox lacks; remove it or choose another path", path)
	}
	old, err := os.Stat(path)
	if strings.HasSuffix(path, "/") || err == nil && !old.Mode().IsRegular() {
		return fmt.Errorf("%s is a folder or a special file; give a file's path", path)
	} else if err == nil && old.Mode()&0o200 == 0 {
		return fmt.Errorf("%s is read-only; if it is meant to change, chmod it first", path)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	draft, err := os.OpenFile(filepath.Join(filepath.Dir(path), ".chela-"+rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.WriteString(content)
	if old != nil {
		err = errors.Join(err, draft.Chmod(old.Mode().Perm()))
	}
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}
