package testkit

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	landlock "github.com/landlock-lsm/go-landlock/landlock/syscall"
)

// Nobody is the user and group that a test takes when it must not be root.
const Nobody = 65534

// Need skips a test whose machine lacks something. In CI it fails the test.
func Need(t testing.TB, what string, missing error) {
	t.Helper()
	if missing != nil && os.Getenv("CI") != "" {
		t.Fatalf("CI needs %s: %v", what, missing)
	} else if missing != nil {
		t.Skipf("needs %s: %v", what, missing)
	}
}

// NeedNamespaces skips a test where this user cannot set up namespaces.
func NeedNamespaces(t testing.TB) {
	t.Helper()
	Need(t, "user namespaces", exec.CommandContext(t.Context(), "unshare", "--map-root-user", "--pid", "--fork", "--mount-proc", "true").Run())
}

// NeedLandlock skips a test where the kernel's Landlock is too old for a sandbox.
func NeedLandlock(t testing.TB) {
	t.Helper()
	if abi, _ := landlock.LandlockGetABIVersion(); abi < 3 {
		Need(t, "Landlock", fmt.Errorf("its version is %d", abi))
	}
}

// Processes returns the live processes whose command line ends in args.
func Processes(args ...string) []int {
	return ProcessesWhere(func(_ int, line string) bool { return strings.HasSuffix(line, strings.Join(args, "\x00")+"\x00") })
}

// ProcessesWhere returns the live processes that are chosen. Each argument in line ends with a zero byte.
func ProcessesWhere(chosen func(pid int, line string) bool) (pids []int) {
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range paths {
		pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
		if line, _ := os.ReadFile(path); len(line) > 0 && chosen(pid, string(line)) {
			pids = append(pids, pid)
		}
	}
	return pids
}

// ProcessStatus returns the number in a field of a process's status, such as PPid or VmHWM (in KiB).
func ProcessStatus(pid int, field string) (value int) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "\n"+field+":")
	_, _ = fmt.Sscan(rest, &value)
	return value
}
