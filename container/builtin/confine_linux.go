package builtin

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"unsafe"

	"github.com/landlock-lsm/go-landlock/landlock"
	landlocksys "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
	"kernel.org/pub/linux/libs/security/libcap/psx"

	"github.com/chela-assistant/chela/container"
)

// Before this version Landlock lets any file be truncated.
const leastLandlockABI = 3

// confine gives up, for good and on every thread, all that a sandbox does not need.
func confine(tier Tier, spec container.Spec) error {
	limits := map[int]uint64{unix.RLIMIT_DATA: uint64(spec.MemoryMB) << 20, unix.RLIMIT_CORE: 0}
	restrictFiles := restrictRealPaths
	if tier == Namespaces {
		limits[unix.RLIMIT_NPROC] = uint64(spec.Pids) // outside a user namespace it counts all the user's processes
		restrictFiles = restrictOwnRoot
	}
	// In this order: in a cgo build, reaching every thread needs /proc.
	if err := errors.Join(dropCapabilities(), restrictFiles(spec)); err != nil {
		return err
	}
	for resource, limit := range limits {
		// This fails only if the limit in force is lower.
		_ = unix.Setrlimit(resource, &unix.Rlimit{Cur: limit, Max: limit})
	}
	return installFilter(tier)
}

// restrictOwnRoot is a second wall behind the mounts, where the kernel has Landlock.
func restrictOwnRoot(spec container.Spec) error {
	return landlock.V9.BestEffort().RestrictPaths(append(mountRules(spec),
		landlock.RODirs("/"),
		landlock.RWDirs("/dev").WithIoctlDev(),
		landlock.RWDirs(container.WorkspacePath, "/tmp", "/dev/shm").WithRefer().WithResolveUnix(),
	)...)
}

func mountRules(spec container.Spec) (rules []landlock.Rule) {
	for _, m := range spec.Mounts {
		if rules = append(rules, landlock.RODirs(m.Path)); m.Writable {
			rules = append(rules, landlock.RWDirs(m.Path).WithRefer())
		}
	}
	return rules
}

// restrictRealPaths is the only wall around the host's files. /proc stays shut but for a few
// figures, since it shows other processes' command lines.
func restrictRealPaths(spec container.Spec) error {
	if abi, _ := landlocksys.LandlockGetABIVersion(); abi < leastLandlockABI {
		return errors.New("the kernel's Landlock is missing or too old")
	}
	hostPaths, err := spec.HostPaths()
	temporary := filepath.Join(spec.Scratch, "tmp")
	if err := errors.Join(err, os.Mkdir(temporary, 0o700), os.Setenv("TMPDIR", temporary), os.Setenv("HOME", spec.Workspace)); err != nil {
		return err
	}
	writable := []string{temporary}
	if !spec.ReadOnly {
		writable = append(writable, spec.Workspace)
	}
	rules := []landlock.Rule{
		landlock.RODirs(spec.Workspace),
		landlock.RWDirs(writable...).WithRefer(),
		landlock.RWFiles(devices...),
		landlock.ROFiles("/etc/passwd", "/etc/group", "/proc/cpuinfo", "/proc/meminfo", "/proc/stat", "/sys/devices/system/cpu/online").IgnoreIfMissing(),
	}
	for _, path := range hostPaths {
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			rules = append(rules, landlock.RODirs(path))
		} else {
			rules = append(rules, landlock.ROFiles(path))
		}
	}
	return landlock.V9.BestEffort().Restrict(append(rules, mountRules(spec)...)...)
}

func dropCapabilities() error {
	// Without CAP_SETPCAP the bounding set stays, which is harmless: no_new_privs keeps exec from granting any of it.
	for capability := uintptr(0); ; capability++ {
		if _, _, errno := psx.Syscall3(unix.SYS_PRCTL, unix.PR_CAPBSET_DROP, capability, 0); errno != 0 {
			break
		}
	}
	header, none := &unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &[2]unix.CapUserData{}
	var pinner runtime.Pinner
	defer pinner.Unpin()
	pinner.Pin(header)
	pinner.Pin(none)
	if _, _, errno := psx.Syscall3(unix.SYS_CAPSET, uintptr(unsafe.Pointer(header)), uintptr(unsafe.Pointer(none)), 0); errno != 0 {
		return fmt.Errorf("drop capabilities: %w", errno)
	}
	return nil
}
