package router

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/store"
)

// PostFile queues a file, as it is now, for each chat that asked. A chat that cannot take it is
// told so, and the error says the same.
func (r *Router) PostFile(ctx context.Context, asked []message.Message, source *os.File) error {
	info, err := source.Stat()
	if err != nil {
		return err
	}
	letters, err := store.Read(r.db, func(tx *store.Tx) ([]letter, error) { return address(tx, asked) })
	var refusals error
	for i := 0; i < len(letters) && err == nil; i++ {
		l, limit := &letters[i], int64(0)
		if gateway, ok := r.gateways[cmp.Or(append([]message.Chat{l.Chat}, l.Else...)...).Gateway]; ok {
			limit = gateway.Limits().FileBytes
		}
		switch l.Keys, l.Asked = nil, nil; { // the answer is still to come
		case limit == 0:
			l.Text = "File: " + source.Name()
		case info.Size() > limit:
			l.Text = fmt.Sprintf("I cannot send `%s` here: it has %.1f MiB, and the limit is %d MiB.", info.Name(), float64(info.Size())/(1<<20), limit>>20)
			refusals = errors.Join(refusals, fmt.Errorf("not sent: %s takes files up to %d MiB; compress or split it", l.Chat.Gateway, limit>>20))
		default:
			l.File, err = r.keep(info.Name(), io.NewSectionReader(source, 0, info.Size()))
		}
	}
	if err != nil {
		return err
	}
	return errors.Join(refusals, r.db.Persist(ctx, func(tx *store.Tx) (err error) {
		for _, l := range letters {
			err = errors.Join(err, r.enqueue(tx, l))
		}
		return err
	}))
}

// keep copies content to where no sandbox can change it.
func (r *Router) keep(name string, content io.Reader) (*File, error) {
	if err := os.MkdirAll(r.spool, 0o700); err != nil {
		return nil, err
	}
	kept, err := os.CreateTemp(r.spool, "")
	if err != nil {
		return nil, err
	}
	size, err := io.Copy(kept, content)
	if err := errors.Join(err, kept.Sync(), kept.Close()); err != nil {
		return nil, errors.Join(err, os.Remove(kept.Name()))
	}
	return &File{Name: name, Size: size, Path: kept.Name()}, nil
}

// sweep removes the copies that no letter names, which a crash can leave.
func (r *Router) sweep(letters []letter) {
	entries, _ := os.ReadDir(r.spool)
	for _, entry := range entries {
		if !slices.ContainsFunc(letters, func(l letter) bool { return l.File != nil && filepath.Base(l.File.Path) == entry.Name() }) {
			_ = os.Remove(filepath.Join(r.spool, entry.Name()))
		}
	}
}

// Open returns the file's content. Without it no attempt can work.
func (f *File) Open() (*os.File, error) {
	content, err := os.Open(f.Path)
	if errors.Is(err, os.ErrNotExist) {
		return nil, &SendError{Outcome: Refused, Err: errors.New("its copy is gone")}
	}
	return content, err
}
