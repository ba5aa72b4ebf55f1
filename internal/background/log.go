package background

import (
	"io"
	"os"

	"github.com/chela-assistant/chela/internal/config"
)

const maxLogBytes = 1 << 20

// Log returns the daemon's standard error, kept within bounds if it is the home's log.
func Log(home config.Home) io.Writer {
	ours, _ := os.Stderr.Stat()
	if homes, err := os.Stat(home.Log()); err == nil && os.SameFile(ours, homes) {
		return bounded{os.Stderr, home}
	}
	return os.Stderr
}

type bounded struct {
	file *os.File
	home config.Home
}

func (b bounded) Write(p []byte) (int, error) {
	rotate(b.file, b.home)
	return b.file.Write(p)
}

// rotate moves a full log's content to the older file, and returns the size that is left. It copies,
// since a crash's report goes to the descriptor that the daemon started with.
func rotate(log *os.File, home config.Home) (size int64) {
	if size, _ = log.Seek(0, io.SeekEnd); size < maxLogBytes {
		return size
	}
	if older, err := os.OpenFile(home.Log()+".1", os.O_CREATE|os.O_WRONLY|os.O_TRUNC, 0o600); err == nil {
		_, _ = io.Copy(older, io.NewSectionReader(log, 0, size))
		_ = older.Close()
	}
	_ = log.Truncate(0)
	return 0
}
