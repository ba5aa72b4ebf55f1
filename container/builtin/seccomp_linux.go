package builtin

import (
	"fmt"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Calls newer than this are reported as missing, until someone has judged them. So is the x32 ABI.
const newestSyscall = unix.SYS_MSEAL

var architectures = map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}

// What no sandbox needs, and what has been the way into kernels.
var forbidden = []uint32{
	unix.SYS_MOUNT, unix.SYS_UMOUNT2, unix.SYS_PIVOT_ROOT, unix.SYS_CHROOT, unix.SYS_FSOPEN, unix.SYS_FSCONFIG,
	unix.SYS_FSMOUNT, unix.SYS_FSPICK, unix.SYS_MOVE_MOUNT, unix.SYS_OPEN_TREE, unix.SYS_MOUNT_SETATTR,
	unix.SYS_UNSHARE, unix.SYS_SETNS, unix.SYS_OPEN_BY_HANDLE_AT, unix.SYS_QUOTACTL, unix.SYS_QUOTACTL_FD,
	unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN,
	unix.SYS_USERFAULTFD, unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_ENTER, unix.SYS_IO_URING_REGISTER,
	unix.SYS_FANOTIFY_INIT, unix.SYS_SYSLOG, unix.SYS_KEXEC_LOAD, unix.SYS_INIT_MODULE, unix.SYS_FINIT_MODULE,
}

// What reaches the host past Landlock when no namespace is in between: the network and the
// daemon's socket, shared memory and queues, and the names of files that change.
var forbiddenOnHost = []uint32{
	unix.SYS_SOCKET, unix.SYS_INOTIFY_ADD_WATCH, unix.SYS_MQ_OPEN, unix.SYS_MQ_UNLINK,
	unix.SYS_SHMGET, unix.SYS_SHMAT, unix.SYS_SHMCTL, unix.SYS_SEMGET, unix.SYS_SEMOP, unix.SYS_SEMTIMEDOP, unix.SYS_SEMCTL,
	unix.SYS_MSGGET, unix.SYS_MSGSND, unix.SYS_MSGRCV, unix.SYS_MSGCTL,
}

type program = []unix.SockFilter

func filter(tier Tier, architecture uint32) program {
	allow, deny, missing := verdict(unix.SECCOMP_RET_ALLOW), fail(unix.EPERM), fail(unix.ENOSYS)
	rules := []program{
		load(archOffset), unless(unix.BPF_JEQ, architecture, verdict(unix.SECCOMP_RET_KILL_PROCESS)),
		load(numberOffset), when(unix.BPF_JGT, newestSyscall, missing),
		on(unix.SYS_CLONE3, missing), // its flags cannot be seen; libc falls back to clone
		on(unix.SYS_CLONE, argument(0), when(unix.BPF_JSET, namespaceFlags, deny), allow),
	}
	denied := forbidden
	if tier == Namespaces {
		rules = append(rules, on(unix.SYS_SOCKET, argument(0), // other families, such as vsock, ignore namespaces
			on(unix.AF_UNIX, allow), on(unix.AF_INET, allow), on(unix.AF_INET6, allow), on(unix.AF_NETLINK, allow), deny))
	} else {
		denied = slices.Concat(forbidden, forbiddenOnHost)
		rules = append(rules,
			// Either end of a datagram pair can still write to any socket by its path.
			on(unix.SYS_SOCKETPAIR, argument(1), mask(0xf), on(unix.SOCK_STREAM, allow), on(unix.SOCK_SEQPACKET, allow), deny),
			// Another process's limits may be read, not set: the new value, a pointer, must be null.
			on(unix.SYS_PRLIMIT64, argument(0), on(0, allow),
				argument(2), unless(unix.BPF_JEQ, 0, deny), load(argumentOffset+2*8+4), on(0, allow), deny))
	}
	for _, number := range denied {
		rules = append(rules, on(number, deny))
	}
	return slices.Concat(append(rules, allow)...)
}

func installFilter(tier Tier) error {
	architecture, ok := architectures[runtime.GOARCH]
	if !ok {
		return fmt.Errorf("there is no seccomp filter for %s", runtime.GOARCH)
	}
	code := filter(tier, architecture)
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("set no_new_privs: %w", err)
	}
	const everyThread = unix.SECCOMP_FILTER_FLAG_TSYNC | unix.SECCOMP_FILTER_FLAG_TSYNC_ESRCH
	header := unix.SockFprog{Len: uint16(len(code)), Filter: &code[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, everyThread, uintptr(unsafe.Pointer(&header))); errno != 0 {
		return fmt.Errorf("install the seccomp filter: %w", errno)
	}
	return nil
}

// Offsets in the kernel's struct seccomp_data.
const numberOffset, archOffset, argumentOffset = 0, 4, 16

func load(offset uint32) program {
	return program{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}}
}

func argument(i uint32) program     { return load(argumentOffset + 8*i) } // its low half
func mask(bits uint32) program      { return program{{Code: unix.BPF_ALU | unix.BPF_AND, K: bits}} }
func verdict(v uint32) program      { return program{{Code: unix.BPF_RET, K: v}} }
func fail(errno unix.Errno) program { return verdict(unix.SECCOMP_RET_ERRNO | uint32(errno)) }

// on runs a block, which must end in a verdict, if the loaded word is value.
func on(value uint32, block ...program) program {
	return when(unix.BPF_JEQ, value, slices.Concat(block...))
}

func when(test uint16, value uint32, block program) program {
	return append(program{{Code: unix.BPF_JMP | test, K: value, Jf: uint8(len(block))}}, block...)
}

func unless(test uint16, value uint32, block program) program {
	return append(program{{Code: unix.BPF_JMP | test, K: value, Jt: uint8(len(block))}}, block...)
}
