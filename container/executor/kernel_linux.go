package executor

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

const countUnread, closeOnExec = unix.TIOCINQ, unix.MSG_CMSG_CLOEXEC

// takeCharge adopts orphans, and keeps commands, which run as the same user, out of the executor's memory and stream.
func takeCharge() error {
	return os.NewSyscallError("prctl", errors.Join(unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0), unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)))
}

// tagChildren gives a tag to the processes that are started from now on.
func tagChildren(tag uint64) error {
	return os.NewSyscallError("set RLIMIT_LOCKS", unix.Setrlimit(unix.RLIMIT_LOCKS, &unix.Rlimit{Cur: tag, Max: unix.RLIM_INFINITY}))
}

func (t Tags) cover(pid int) bool {
	var limit unix.Rlimit
	return unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit) == nil && limit.Cur-t.First < t.Count
}

func memoryFile() (*os.File, error) {
	fd, err := unix.MemfdCreate("script", unix.MFD_CLOEXEC)
	return os.NewFile(uintptr(fd), "script"), err
}
