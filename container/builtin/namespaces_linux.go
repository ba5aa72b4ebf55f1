package builtin

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/chela-assistant/chela/container"
)

const namespaceFlags = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET |
	unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWCGROUP

var devices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"}

// inNamespaces keeps the user's ids, so files get their owner, and lends what enterRoot needs.
func inNamespaces(attributes *syscall.SysProcAttr) {
	attributes.Cloneflags = namespaceFlags
	attributes.UidMappings = []syscall.SysProcIDMap{{ContainerID: os.Getuid(), HostID: os.Getuid(), Size: 1}}
	attributes.GidMappings = []syscall.SysProcIDMap{{ContainerID: os.Getgid(), HostID: os.Getgid(), Size: 1}}
	attributes.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_SETPCAP}
}

// enterRoot builds the sandbox's file system and leaves the host's behind.
func enterRoot(spec container.Spec) error {
	root, hostPaths, err := spec.HostRoot()
	binds, failure := spec.Binds()
	if err := errors.Join(err, failure); err != nil {
		return err
	}
	// The first failure stops the rest.
	do := func(what string, step func() error) {
		if err == nil {
			if err = step(); err != nil {
				err = fmt.Errorf("%s: %w", what, err)
			}
		}
	}
	mount := func(source, target, kind string, flags uintptr, data string) {
		do("mount "+target, func() error { return unix.Mount(source, root+target, kind, flags, data) })
	}
	bind := func(source, target string) { mount(source, target, "", unix.MS_BIND|unix.MS_REC, "") }
	restrict := func(target string, attributes uint64) {
		do("restrict "+target, func() error {
			return unix.MountSetattr(unix.AT_FDCWD, root+target, unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: attributes | unix.MOUNT_ATTR_NOSUID})
		})
	}
	tmpfs := func(target string, megabytes int) {
		mount("tmpfs", target, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, fmt.Sprintf("mode=1777,size=%dm", megabytes))
	}

	do("unshare mounts", func() error { return unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, "") })
	do("lay out /dev", func() error { return layOutDev(root) })
	bind(root, "/")
	for _, path := range append(hostPaths, devices...) {
		bind(path, path)
	}
	restrict("/", unix.MOUNT_ATTR_RDONLY)
	for _, b := range binds {
		if bind(b.Source, b.Target); b.Writable {
			restrict(b.Target, unix.MOUNT_ATTR_NODEV)
		} else {
			restrict(b.Target, unix.MOUNT_ATTR_NODEV|unix.MOUNT_ATTR_RDONLY)
		}
	}
	if bind(spec.Workspace, container.WorkspacePath); spec.ReadOnly {
		restrict(container.WorkspacePath, unix.MOUNT_ATTR_RDONLY)
	}
	tmpfs("/tmp", spec.MemoryMB/2)
	tmpfs("/dev/shm", 64)
	mount("devpts", "/dev/pts", "devpts", unix.MS_NOSUID|unix.MS_NOEXEC, "newinstance,ptmxmode=0666")
	// Read-only, because root needs no capability to write the host's settings in /proc/sys.
	mount("proc", "/proc", "proc", unix.MS_RDONLY|unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, "")
	do("enter the root", func() error { return os.Chdir(root) })
	do("pivot_root", func() error { return unix.PivotRoot(".", ".") })
	do("detach the host's root", func() error { return unix.Unmount(".", unix.MNT_DETACH) })
	do("enter the workspace", func() error { return os.Chdir(container.WorkspacePath) })
	do("set the host name", func() error { return unix.Sethostname([]byte("sandbox")) })
	do("raise loopback", raiseLoopback)
	return err
}

func layOutDev(root string) error {
	err := errors.Join(os.Mkdir(root+"/dev/shm", 0o755), os.Mkdir(root+"/dev/pts", 0o755))
	for _, device := range devices {
		err = errors.Join(err, os.WriteFile(root+device, nil, 0o600))
	}
	for name, target := range map[string]string{"fd": "/proc/self/fd", "stdin": "fd/0", "stdout": "fd/1", "stderr": "fd/2", "ptmx": "pts/ptmx"} {
		err = errors.Join(err, os.Symlink(target, root+"/dev/"+name))
	}
	return err
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}
