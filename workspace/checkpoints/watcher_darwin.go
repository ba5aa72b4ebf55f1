package checkpoints

import (
	"os"
	"syscall"
)

// watcher on macOS always says that any path may have changed.
type watcher struct{}

func newWatcher(string) *watcher                     { return nil }
func (*watcher) add(*os.File, string)                {}
func (*watcher) addFile(string)                      {}
func (*watcher) drain() (paths []string, whole bool) { return nil, true }
func (*watcher) close()                              {}

func syncDisk(int) error { return syscall.Sync() }
