package builtin

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/chela-assistant/chela/container"
	"github.com/chela-assistant/chela/container/executor"
)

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
