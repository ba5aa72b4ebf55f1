// Package builtin makes sandboxes with no daemon and no root: Chela's binary starts itself and
// gives up its rights. docs/sandbox.md says what each tier does and does not stop.
package builtin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/chela-assistant/chela/container"
	"github.com/chela-assistant/chela/container/executor"
)

// Entry is the first argument with which Chela's binary must call Main.
const Entry = "sandbox-builtin"

// Tier is a backend.
type Tier string

// The tiers, strongest first.
const (
	Namespaces Tier = "namespaces" // its own files, processes and network, then Landlock and seccomp
	Landlock   Tier = "landlock"   // Landlock and seccomp alone, on real paths
)

var remedies = map[Tier]string{
	Namespaces: "it needs Linux 5.12 and unprivileged user namespaces (on Ubuntu: sysctl kernel.apparmor_restrict_unprivileged_userns=0)",
	Landlock:   "it needs Linux 6.2 with Landlock enabled (the lsm= boot option)",
}

// Name names the tier.
func (t Tier) Name() string { return "builtin (" + string(t) + ")" }

// RealPaths reports whether the tier has no file system of its own.
func (t Tier) RealPaths() bool { return t == Landlock }

// Prepare starts a sandbox and ends it. Nothing less is proof: Ubuntu lets anyone create a user
// namespace, and then denies what one is for.
func (t Tier) Prepare(ctx context.Context, probe container.Spec, _ func(string)) error {
	if _, err := probe.HostPaths(); err != nil {
		return err
	}
	if err := container.Probe(ctx, t, probe); err != nil {
		return fmt.Errorf("%w: %s", err, remedies[t])
	}
	return nil
}

type setup struct {
	Tier Tier
	Spec container.Spec
}

// Start runs Main in a new process.
func (t Tier) Start(_ context.Context, spec container.Spec) (io.ReadWriteCloser, func(), error) {
	argument, err := json.Marshal(setup{t, spec})
	if err != nil {
		return nil, nil, err
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "sandbox"), os.NewFile(uintptr(pair[1]), "daemon")
	defer theirs.Close()
	process := &exec.Cmd{
		Path: spec.Binary, Args: []string{"chela", Entry, string(argument)},
		Env: spec.Env, Dir: spec.Workspace, Stdin: theirs,
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if t == Namespaces {
		inNamespaces(process.SysProcAttr)
	}
	if err := process.Start(); err != nil {
		return nil, nil, errors.Join(err, ours.Close())
	}
	return ours, func() { _, _ = process.Process.Kill(), process.Wait() }, nil
}

// Main is a sandbox's first process.
func Main(args []string) error {
	var s setup
	if len(args) != 1 || json.Unmarshal([]byte(args[0]), &s) != nil {
		return errors.New("only Chela's daemon runs this")
	}
	// Whatever started the daemon may have left descriptors open in it.
	err := os.NewSyscallError("close_range", unix.CloseRange(3, ^uint(0), unix.CLOSE_RANGE_CLOEXEC))
	if err == nil && s.Tier == Namespaces {
		err = enterRoot(s.Spec)
	}
	return executor.Serve(os.Stdin, s.Spec.Tags, func() error {
		if err != nil {
			return err
		}
		return confine(s.Tier, s.Spec)
	})
}
