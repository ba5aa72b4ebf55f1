package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
)

const (
	bufferBytes = 128 << 10
	spareBytes  = 1 << 30 // or a twentieth of a small disk, stay free for the database
	lookEvery   = 4 << 20 // bytes

	// carefully opens what may have become a pipe since it was listed.
	carefully = os.O_RDONLY | syscall.O_NONBLOCK
)

var (
	errFull  = errors.New("too little disk space is left")
	errLarge = errors.New("it would be larger than backup.max_mb")
)

// room says why a folder's disk cannot take so many more bytes.
func room(folder string, bytes int64) error {
	_, err := roomLeft(folder, bytes)
	return err
}

// Free returns the bytes that a folder's disk has free, and an error if they are too few.
func Free(folder string) (int64, error) { return roomLeft(folder, 0) }

func roomLeft(folder string, bytes int64) (free int64, err error) {
	var disk syscall.Statfs_t
	if syscall.Statfs(folder, &disk) != nil || disk.Blocks == 0 { // it does not say
		return 0, nil
	}
	free, spare := int64(disk.Bavail*uint64(disk.Bsize)), min(spareBytes, int64(disk.Blocks*uint64(disk.Bsize)/20))
	if free-bytes < spare {
		return free, fmt.Errorf("%w for %s, where %d MiB must stay free: make room there", errFull, folder, spare>>20)
	}
	return free, nil
}

// meter stops writing at a limit, before the disk is full, and when ctx ends.
type meter struct {
	ctx    context.Context
	folder string
	limit  int64
	to     io.Writer

	written, cleared int64
}

func (m *meter) Write(p []byte) (int, error) {
	if m.written += int64(len(p)); m.ctx.Err() != nil {
		return 0, context.Cause(m.ctx)
	} else if m.limit > 0 && m.written > m.limit {
		return 0, errLarge
	} else if m.written > m.cleared {
		if err := room(m.folder, lookEvery); err != nil {
			return 0, err
		}
		m.cleared = m.written + lookEvery
	}
	return m.to.Write(p)
}

func lock(file *os.File) bool {
	return syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil
}
