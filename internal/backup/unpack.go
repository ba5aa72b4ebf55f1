package backup

import (
	"archive/tar"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"
)

const maxManifestBytes = 64 << 10

var errForeign = errors.New("it is not a backup of Chela's: give a file that `chela backup` wrote")

// source marks the errors of reading an archive, apart from those of writing what it holds.
type source struct{ io.Reader }

func (s source) Read(p []byte) (int, error) {
	n, err := s.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = damaged(err)
	}
	return n, err
}

func damaged(cause error) error {
	return fmt.Errorf("it is damaged (%s): copy it again, or take another backup", cause.Error())
}

func unsafe(h *tar.Header) error {
	return fmt.Errorf("its entry %.200q is not one that `chela backup` writes: take another backup", h.Name)
}

// unpacker reads an archive in the order in which it was packed: each folder, and then what is in it.
// So an entry can only be made in a folder that the archive has just made, never through a link.
type unpacker struct {
	Manifest
	zipped  *gzip.Reader
	entries *tar.Reader
	open    []level
	out     meter
	buffer  []byte
}

type level struct {
	*os.Root
	path   string // ends in a slash, but for the home's
	header *tar.Header
}

func newUnpacker(archive io.Reader) (*unpacker, error) {
	zipped, err := gzip.NewReader(archive)
	if err != nil {
		return nil, errForeign
	}
	u := &unpacker{zipped: zipped, entries: tar.NewReader(zipped), buffer: make([]byte, bufferBytes)}
	first, err := u.entries.Next()
	if err != nil || first.Name != manifestName || json.NewDecoder(io.LimitReader(u.entries, maxManifestBytes)).Decode(&u.Manifest) != nil || u.Version < 1 {
		return nil, errForeign
	} else if u.Version > version {
		return nil, fmt.Errorf("it has format %d and this Chela reads up to %d: upgrade Chela", u.Version, version)
	}
	return u, nil
}

func (u *unpacker) unpack(into *os.Root) (err error) {
	u.open = []level{{Root: into}}
	defer func() { err = errors.Join(err, u.leave(0)) }()
	for {
		h, err := u.entries.Next()
		if errors.Is(err, io.EOF) { // the checksum is at the very end
			_, err = io.Copy(io.Discard, source{u.zipped})
			return err
		} else if err != nil {
			return damaged(err)
		} else if err := u.entry(h); err != nil {
			return err
		}
	}
}

func (u *unpacker) entry(h *tar.Header) (err error) {
	folder, name := path.Split(strings.TrimSuffix(h.Name, "/"))
	depth := slices.IndexFunc(u.open, func(l level) bool { return l.path == folder })
	if depth < 0 || depth > maxDepth || name == "" || name == "." || name == ".." || depth == 0 && (!u.covers(name) || name == databaseName && h.Typeflag != tar.TypeReg) {
		return unsafe(h)
	} else if err := u.leave(depth); err != nil {
		return err
	}
	switch in := u.open[depth].Root; h.Typeflag {
	case tar.TypeReg:
		err = u.file(in, name, h)
	case tar.TypeSymlink:
		err = in.Symlink(h.Linkname, name)
	case tar.TypeDir:
		if err = in.Mkdir(name, 0o700); err == nil {
			in, err = in.OpenRoot(name)
		}
		if err == nil {
			u.open = append(u.open, level{in, folder + name + "/", h})
		}
	default:
		return unsafe(h)
	}
	if errors.Is(err, fs.ErrExist) {
		return unsafe(h)
	}
	return err
}

func (u *unpacker) file(in *os.Root, name string, h *tar.Header) error {
	file, err := in.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	u.out.to = file
	_, err = io.CopyBuffer(&u.out, source{u.entries}, u.buffer)
	return errors.Join(err, file.Chmod(fs.FileMode(h.Mode).Perm()), file.Close(), in.Chtimes(name, time.Time{}, h.ModTime))
}

// leave closes the folders below a depth. They get their modes only now, as those may forbid writing.
func (u *unpacker) leave(depth int) (err error) {
	for ; len(u.open) > depth+1; u.open = u.open[:len(u.open)-1] {
		l, parent := u.open[len(u.open)-1], u.open[len(u.open)-2]
		name := path.Base(l.path)
		err = errors.Join(err, l.Close(), parent.Chtimes(name, time.Time{}, l.header.ModTime), parent.Chmod(name, fs.FileMode(l.header.Mode).Perm()))
	}
	return err
}
