package containerdtest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/containerd/containerd/v2/client"

	"github.com/chela-assistant/chela/container/containerd"
	"github.com/chela-assistant/chela/internal/testkit"
)

const privateConfig = `version = 2
root = "%[1]s/root"
state = "%[1]s/state"
disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]
[grpc]
address = "%[1]s/containerd.sock"
`

var containerID = regexp.MustCompile(`chela-\w+`)

// Private is a containerd that one test has to itself, and so may kill.
type Private struct {
	Address string

	t       testing.TB
	dir     string
	log     string
	process *exec.Cmd
}

// StartPrivate returns a containerd that serves until the test ends, or skips the test.
func StartPrivate(t testing.TB) *Private {
	t.Helper()
	_, missing := exec.LookPath("containerd")
	if os.Getuid() != 0 {
		missing = errors.New("this user is not root")
	}
	testkit.Need(t, "a containerd of its own", missing)
	dir, err := os.MkdirTemp("", "containerd") // t.TempDir is too long for a socket
	testkit.Must(t, err)
	p := &Private{Address: filepath.Join(dir, "containerd.sock"), t: t, dir: dir, log: filepath.Join(t.ArtifactDir(), "containerd.log")}
	testkit.Must(t, os.WriteFile(filepath.Join(dir, "config.toml"), fmt.Appendf(nil, privateConfig, dir), 0o600))
	t.Cleanup(p.remove)
	p.Launch()
	p.Containers()
	return p
}

// Launch starts it unless it runs, and does not wait.
func (p *Private) Launch() {
	if p.process == nil {
		p.process = exec.CommandContext(context.Background(), "containerd", "--config", filepath.Join(p.dir, "config.toml"))
		log, err := os.OpenFile(p.log, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
		testkit.Must(p.t, err)
		defer log.Close()
		p.process.Stderr, p.process.SysProcAttr = log, testkit.Child(nil)
		testkit.Must(p.t, p.process.Start())
	}
}

// Kill ends it at once. Its containers run on.
func (p *Private) Kill() {
	if p.process != nil {
		_, _ = p.process.Process.Kill(), p.process.Wait()
		p.process = nil
	}
}

// Containers returns how many it has, once it serves.
func (p *Private) Containers() int { return p.each(func(context.Context, client.Container) {}) }

// Shims returns the processes that it has started, each the parent of a container's first.
func (p *Private) Shims() []int {
	return testkit.ProcessesWhere(func(_ int, line string) bool { return strings.Contains(line, "\x00-address\x00"+p.Address+"\x00") })
}

// Unborn returns the first processes of containers that runc began for it, and has not started.
func (p *Private) Unborn() []int {
	return testkit.ProcessesWhere(func(pid int, line string) bool {
		if !strings.HasSuffix(line, "runc\x00init\x00") {
			return false
		}
		groups, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", pid))
		log, _ := os.ReadFile(p.log)
		id := containerID.Find(groups)
		return id != nil && bytes.Contains(log, id)
	})
}

func (p *Private) each(visit func(context.Context, client.Container)) int {
	testkit.Eventually(p.t, "containerd has a socket", func() bool { _, err := os.Stat(p.Address); return err == nil })
	ctx, cancel := context.WithTimeout(context.Background(), testkit.Patience)
	defer cancel()
	daemon, err := client.New(p.Address, client.WithDefaultNamespace(containerd.Namespace))
	testkit.Must(p.t, err)
	defer daemon.Close()
	_, err = daemon.IsServing(ctx)
	testkit.Must(p.t, err)
	containers, err := daemon.Containers(ctx)
	testkit.Must(p.t, err)
	for _, c := range containers {
		visit(ctx, c)
	}
	return len(containers)
}

func (p *Private) remove() {
	p.Launch()
	p.each(func(ctx context.Context, c client.Container) {
		if task, err := c.Task(ctx, nil); err == nil {
			_, _ = task.Delete(ctx, client.WithProcessKill)
		}
	})
	p.Kill()
	for _, pid := range append(p.Unborn(), p.Shims()...) {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
	testkit.Must(p.t, os.RemoveAll(p.dir))
}
