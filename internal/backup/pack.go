package backup

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/chela-assistant/chela/internal/message"
)

const (
	maxDepth     = 200
	maxFileBytes = 16 << 30 // a run can make a sparse file of any size in an instant
	maxNamed     = 5
)

// packer writes files that runs may be changing. What it cannot read it reports, and goes on; its errors are the archive's.
type packer struct {
	Report
	ctx    context.Context
	out    *tar.Writer
	buffer []byte
}

// list gives names in reverse order, so a checkpoint's log is read before the contents that it names.
func list(folder *os.Root) ([]string, error) {
	opened, err := folder.Open(".")
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	names, err := opened.Readdirnames(-1)
	slices.Sort(names)
	slices.Reverse(names)
	return names, err
}

func (p *packer) entries(in *os.Root, prefix string, names []string) error {
	for _, name := range names {
		info, err := in.Lstat(name)
		switch path := prefix + name; {
		case err != nil:
			err = p.miss(path, err)
		case info.IsDir():
			err = p.folder(in, path, info)
		case info.Mode().IsRegular():
			err = p.file(in, path, info)
		case info.Mode().Type() == fs.ModeSymlink:
			err = p.link(in, path, info)
		}
		if err := cmp.Or(err, context.Cause(p.ctx)); err != nil {
			return err
		}
	}
	return nil
}

func (p *packer) folder(in *os.Root, path string, info fs.FileInfo) error {
	if strings.Count(path, "/") >= maxDepth {
		return p.miss(path, fmt.Errorf("over %d folders deep", maxDepth))
	}
	folder, err := in.OpenRoot(info.Name() + "/.") // which opens nothing but a folder
	if err != nil {
		return p.miss(path, err)
	}
	defer folder.Close()
	names, err := list(folder)
	if err != nil {
		return p.miss(path, err)
	} else if err := p.header(path+"/", info, ""); err != nil {
		return err
	}
	return p.entries(folder, path+"/", names)
}

func (p *packer) link(in *os.Root, path string, info fs.FileInfo) error {
	target, err := in.Readlink(info.Name())
	if err != nil {
		return p.miss(path, err)
	} else if strings.Count(path, "/") < 2 && !filepath.IsLocal(target) { // such as a workspace on another disk
		_ = p.miss(path, errors.New("kept as a link, without what it leads to"))
	}
	return p.header(path, info, target)
}

func (p *packer) file(in *os.Root, path string, listed fs.FileInfo) error {
	file, err := in.OpenFile(listed.Name(), carefully, 0)
	if err != nil {
		return p.miss(path, err)
	}
	defer file.Close()
	info, err := file.Stat()
	switch {
	case err != nil || !info.Mode().IsRegular():
		return p.miss(path, err)
	case info.Size() > maxFileBytes:
		return p.miss(path, fmt.Errorf("over %d GiB", maxFileBytes>>30))
	}
	if err := p.header(path, info, ""); err != nil {
		return err
	}
	content := &padded{from: file}
	if _, err := io.CopyBuffer(p.out, io.LimitReader(content, info.Size()), p.buffer); err != nil {
		return err
	} else if p.Files++; errors.Is(content.err, io.EOF) {
		content.err = errors.New("it shrank while it was read")
	}
	return p.miss(path, content.err)
}

// header names no user, as the files will be those of whoever restores them.
func (p *packer) header(path string, info fs.FileInfo, target string) error {
	h := &tar.Header{Name: path, Mode: int64(info.Mode().Perm()), ModTime: info.ModTime(), Linkname: target, Format: tar.FormatPAX}
	switch {
	case info.IsDir():
		h.Typeflag = tar.TypeDir
	case target != "":
		h.Typeflag = tar.TypeSymlink
	default:
		h.Typeflag, h.Size = tar.TypeReg, info.Size()
	}
	return p.out.WriteHeader(h)
}

// miss reports a path, unless it is simply gone. A lack of the process's own fails the backup.
func (p *packer) miss(path string, cause error) error {
	if errors.Is(cause, syscall.EMFILE) || errors.Is(cause, syscall.ENOMEM) {
		return cause
	} else if cause != nil && !errors.Is(cause, fs.ErrNotExist) {
		if p.Missed++; p.Missed <= maxNamed {
			p.First = append(p.First, fmt.Sprintf("%s (%v)", message.Code(path), cmp.Or(errors.Unwrap(cause), cause)))
		}
	}
	return nil
}

// padded gives zeros after an error, since a header has promised a size.
type padded struct {
	from io.Reader
	err  error
}

func (r *padded) Read(p []byte) (n int, _ error) {
	if r.err == nil {
		n, r.err = r.from.Read(p)
		return n, nil
	}
	clear(p)
	return len(p), nil
}
