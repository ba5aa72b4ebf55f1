package testkit

import (
	"syscall"
	"testing"
)

// Child describes a process of a user's.
func Child(user *syscall.Credential) *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Credential: user}
}

// SmallDisk skips the test.
func SmallDisk(t testing.TB, _ string) { t.Skip("needs Linux") }
