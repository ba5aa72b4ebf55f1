package containerd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/containerd/containerd/v2/client"
	"github.com/containerd/containerd/v2/contrib/seccomp"
	"github.com/containerd/containerd/v2/pkg/oci"
	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/chela-assistant/chela/container"
	"github.com/chela-assistant/chela/container/executor"
	"github.com/chela-assistant/chela/internal/socket"
)

// Entry is the first argument with which Chela's binary must call Main.
const Entry = "sandbox-containerd"

const (
	binaryPath = container.OwnPath + "/chela"
	socketPath = container.OwnPath + "/socket"
	cpuPeriod  = 100_000 // microseconds
	openFiles  = 8192
)

// Main is a container's first process.
func Main(args []string) error {
	var tags executor.Tags
	if len(args) != 1 || json.Unmarshal([]byte(args[0]), &tags) != nil {
		return errors.New("only Chela's daemon runs this")
	}
	stream, err := socket.Dial(context.Background(), socketPath)
	if err != nil {
		return err
	}
	return executor.Serve(stream, tags, nil)
}

// options starts from containerd's default, which has a namespace of each kind and no network but loopback.
func (b *Backend) options(spec container.Spec, callback string) ([]client.NewContainerOpts, error) {
	tags, err := json.Marshal(spec.Tags)
	if err != nil {
		return nil, err
	}
	memory := int64(spec.MemoryMB) << 20
	mounts := []specs.Mount{
		bind(spec.Workspace, container.WorkspacePath, map[bool]string{false: "rw", true: "ro"}[spec.ReadOnly]),
		bind(spec.Binary, binaryPath, "ro"),
		bind(callback, socketPath, "ro"),
		{Destination: "/tmp", Type: "tmpfs", Source: "tmpfs", Options: []string{"nosuid", "nodev", "mode=1777", fmt.Sprint("size=", memory/2)}},
	}
	binds, err := spec.Binds()
	if err != nil {
		return nil, err
	}
	for _, b := range binds {
		if b.Writable {
			mounts = append(mounts, bind(b.Source, b.Target, "rw"))
		} else {
			mounts = append(mounts, bind(b.Source, b.Target, "ro", "rro"))
		}
	}
	options := []client.NewContainerOpts{client.WithContainerLabels(map[string]string{HomeLabel: spec.Home})}
	settings := []oci.SpecOpts{
		oci.WithProcessArgs(binaryPath, Entry, string(tags)),
		oci.WithProcessCwd(container.WorkspacePath),
		oci.WithEnv(spec.Env),
		oci.WithHostname("sandbox"),
		oci.WithUIDGID(uint32(os.Getuid()), uint32(os.Getgid())),
		oci.WithCapabilities(nil),
		seccomp.WithDefaultProfile(), // after the capabilities, from which it is derived
		oci.WithRlimit(&specs.POSIXRlimit{Type: "RLIMIT_NOFILE", Soft: openFiles, Hard: openFiles}),
		oci.WithMemoryLimit(uint64(memory)),
		oci.WithPidsLimit(int64(spec.Pids)),
		oci.WithCPUCFS(int64(spec.CPUs*cpuPeriod), cpuPeriod),
		oci.WithoutRunMount,
	}
	if b.image != nil {
		options = append(options, client.WithImage(b.image), client.WithNewSnapshot(spec.ID, b.image))
		settings = append(settings, oci.WithEnv(b.image.env), oci.WithEnv([]string{"HOME=" + container.WorkspacePath}))
	} else {
		root, paths, err := spec.HostRoot()
		if err != nil {
			return nil, err
		}
		for _, path := range paths {
			mounts = append(mounts, bind(path, path, "ro", "rro"))
		}
		settings = append(settings, oci.WithRootFSPath(root))
	}
	settings = append(settings, oci.WithRootFSReadonly(), oci.WithMounts(mounts))
	return append(options, client.WithNewSpec(settings...)), nil
}

func bind(source, destination string, options ...string) specs.Mount {
	return specs.Mount{Type: "bind", Source: source, Destination: destination, Options: append(options, "rbind", "nosuid", "nodev")}
}
