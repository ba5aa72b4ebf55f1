package testkit

import (
	"syscall"
	"testing"
)

// Child describes a process that dies with the test, even if that times out.
func Child(user *syscall.Credential) *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Credential: user, Pdeathsig: syscall.SIGKILL}
}

// SmallDisk mounts a disk of 2 MiB on a folder.
func SmallDisk(t testing.TB, dir string) {
	t.Helper()
	Need(t, "the right to mount a small disk", syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=2m"))
	t.Cleanup(func() { Must(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
}
