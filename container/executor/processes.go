package executor

import (
	"io"
	"os"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"
)

// Tags is a range of process tags.
//
// A tag is the value of RLIMIT_LOCKS, which Linux no longer enforces but still hands down through
// fork, exec, setsid and env -i. So it finds a command's whole tree, daemons included, with no
// cgroup, no root and no access to the files under /proc.
type Tags struct{ First, Count uint64 }

// Part returns the i-th of n equal parts of the range, wrapping around.
func (t Tags) Part(i, n uint64) Tags { return Tags{t.First + i%n*(t.Count/n), t.Count / n} }

// ProcessTable finds processes by tag.
type ProcessTable struct {
	mu   sync.Mutex
	proc *os.File
}

// OpenProcessTable opens /proc.
func OpenProcessTable() (*ProcessTable, error) {
	proc, err := os.Open("/proc")
	return &ProcessTable{proc: proc}, err
}

// Close releases the table.
func (t *ProcessTable) Close() error { return t.proc.Close() }

// Kill kills every process with one of the tags, and those that they start meanwhile.
func (t *ProcessTable) Kill(tags Tags) {
	killed := map[int]bool{}
	for before := -1; len(killed) > before; {
		before = len(killed)
		for _, pid := range t.find(tags) {
			_ = unix.Kill(pid, unix.SIGKILL) // it may have ended by itself
			killed[pid] = true
		}
	}
}

func (t *ProcessTable) find(tags Tags) (pids []int) {
	t.mu.Lock()
	_, _ = t.proc.Seek(0, io.SeekStart)
	names, _ := t.proc.Readdirnames(-1)
	t.mu.Unlock()
	for _, name := range names {
		pid, err := strconv.Atoi(name)
		if err == nil && pid != os.Getpid() && tags.cover(pid) {
			pids = append(pids, pid)
		}
	}
	return pids
}
