package checkpoints

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

const (
	watched = unix.IN_MODIFY | unix.IN_CLOSE_WRITE | unix.IN_ATTRIB | unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_MOVE_SELF | unix.IN_DELETE_SELF
	zfs     = 0x2fc12fc1

	maxWatchedFiles = 2000 // in a root, as all of a user's programs share the kernel's limit
)

// watcher says which paths the kernel has seen change. It is asked, and runs nothing meanwhile.
// A nil one, or one that has lost track, says that any may have.
type watcher struct {
	fd      int
	root    string
	folders map[int32]string
	files   map[int32][]string
	blind   bool
}

// newWatcher returns nil for a file system that others may change unseen, such as one on a network.
func newWatcher(root string) *watcher {
	var system unix.Statfs_t
	local := []int64{unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, zfs}
	if unix.Statfs(root, &system) != nil || !slices.Contains(local, system.Type) {
		return nil
	}
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		return nil
	}
	return &watcher{fd: fd, root: root, folders: map[int32]string{}, files: map[int32][]string{}}
}

func (w *watcher) add(folder *os.File, path string) {
	if w != nil {
		id, err := unix.InotifyAddWatch(w.fd, fmt.Sprint("/proc/self/fd/", folder.Fd()), watched)
		w.folders[int32(id)], w.blind = path, w.blind || err != nil
	}
}

// addFile watches a file itself: its folder hears nothing of a change made through another hard link.
func (w *watcher) addFile(path string) {
	if w != nil && len(w.files) < maxWatchedFiles {
		id, err := unix.InotifyAddWatch(w.fd, path, unix.IN_ATTRIB|unix.IN_CLOSE_WRITE|unix.IN_DONT_FOLLOW|unix.IN_MASK_ADD)
		if err == nil && !slices.Contains(w.files[int32(id)], path) {
			w.files[int32(id)] = append(w.files[int32(id)], path)
		}
	}
}

// drain returns the changed paths, each folder before what is in it, or that all must be looked at.
func (w *watcher) drain() (paths []string, whole bool) {
	if w == nil {
		return nil, true
	}
	changed := map[string]bool{}
	var buffer [8192]byte
	for !w.blind {
		n, _ := unix.Read(w.fd, buffer[:])
		if n <= 0 {
			break
		}
		for events := buffer[:n]; len(events) > 0; {
			id, mask := int32(binary.NativeEndian.Uint32(events)), binary.NativeEndian.Uint32(events[4:])
			end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(events[12:])
			folder, name := w.folders[id], bytes.TrimRight(events[unix.SizeofInotifyEvent:end], "\x00")
			switch events = events[end:]; {
			case mask&unix.IN_Q_OVERFLOW != 0 || len(name) == 0 && folder == w.root:
				w.blind = true
			case mask&unix.IN_IGNORED != 0:
				delete(w.folders, id)
				delete(w.files, id)
			case len(name) > 0 && folder != "":
				changed[filepath.Join(folder, string(name))] = true
			default:
				for _, path := range w.files[id] {
					changed[path] = true
				}
			}
		}
	}
	return slices.Sorted(maps.Keys(changed)), w.blind
}

// close does not wait: the kernel takes milliseconds to let go.
func (w *watcher) close() {
	if w != nil {
		go unix.Close(w.fd)
	}
}

func syncDisk(fd int) error { return unix.Syncfs(fd) }
