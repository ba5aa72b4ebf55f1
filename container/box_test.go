//go:build linux

package container_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"math/big"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/chela-assistant/chela/container"
	"github.com/chela-assistant/chela/container/builtin"
	"github.com/chela-assistant/chela/container/containerd"
	"github.com/chela-assistant/chela/container/executor"
	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/testkit"
	"github.com/chela-assistant/chela/internal/testkit/containerdtest"
)

const (
	canary      = "only-the-daemon-has-this"
	builtBinary = "CHELA_TEST_BINARY" // for a second run of these tests as another user
)

var (
	binary string
	limits = container.Limits{MemoryMB: 256, Pids: 64, CPUs: 1}
)

var backends = map[string]func(*testing.T) container.Backend{
	"containerd": func(t *testing.T) container.Backend {
		return &containerd.Backend{Address: containerdtest.Address(t)}
	},
	"containerd with an image": func(t *testing.T) container.Backend {
		return &containerd.Backend{Address: containerdtest.Address(t), Image: containerdtest.Image(t)}
	},
	"builtin namespaces": func(t *testing.T) container.Backend {
		testkit.NeedNamespaces(t)
		return builtin.Namespaces
	},
	"builtin landlock": func(t *testing.T) container.Backend {
		testkit.NeedLandlock(t)
		return builtin.Landlock
	},
}

// TestMain also makes a static copy of these tests, the probe, which can run inside any sandbox.
func TestMain(m *testing.M) {
	if len(os.Args) > 2 && os.Args[1] == "probe" {
		probe(os.Args[2], os.Args[3:])
		return
	}
	_ = os.Setenv("CANARY", canary)
	if binary = os.Getenv(builtBinary); binary == "" {
		defer testkit.MustBuild(&binary)()
		build := exec.CommandContext(context.Background(), "go", "test", "-c", "-ldflags=-s -w", "-o", filepath.Join(filepath.Dir(binary), "probe"))
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		if output, err := build.CombinedOutput(); err != nil {
			panic(string(output))
		}
	}
	m.Run()
}

func probe(what string, args []string) {
	switch what {
	case "dial":
		if _, err := new(net.Dialer).DialContext(context.Background(), args[0], args[1]); err != nil {
			fmt.Println("refused:", err)
		}
	case "allocate":
		megabytes, _ := strconv.Atoi(args[0])
		if _, err := unix.Mmap(-1, 0, megabytes<<20, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_POPULATE); err == nil {
			fmt.Println("allocated")
		}
	case "rights":
		var sets [2]unix.CapUserData
		_ = unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
		noNewPrivs, _ := unix.PrctlRetInt(unix.PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0)
		seccomp, _ := unix.PrctlRetInt(unix.PR_GET_SECCOMP, 0, 0, 0, 0)
		_, keyctl := unix.KeyctlGetKeyringID(unix.KEY_SPEC_SESSION_KEYRING, false)
		_, userns := syscall.ForkExec("/bin/true", []string{"true"}, &syscall.ProcAttr{Sys: &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER}})
		fmt.Printf("capabilities=%d no_new_privs=%d seccomp=%d keyctl=%v userns=%v\n", sets[0].Permitted|sets[1].Permitted, noNewPrivs, seccomp, keyctl, userns == nil)
	}
}

// box is a pool under test.
type box struct {
	t    *testing.T
	home config.Home
	pool *container.Pool
	mark string // digits that make a sleep's argument unique on the machine
}

func newBox(t *testing.T, idle time.Duration, backends ...container.Backend) *box {
	n, _ := rand.Int(rand.Reader, big.NewInt(90_000))
	b := &box{t: t, home: config.Home(t.TempDir()), mark: fmt.Sprint(n.Int64() + 10_000)}
	var err error
	b.pool, err = container.NewPool(container.Options{Home: b.home, Binary: binary, Backends: backends, Limits: limits, Idle: idle})
	testkit.Must(t, err)
	t.Cleanup(b.pool.Close)
	return b
}

func shell(command string) executor.Request {
	return executor.Request{Shell: &executor.Shell{Command: command}, Timeout: testkit.Patience}
}

func (b *box) path(workspace, name string) string {
	return filepath.Join(b.home.Workspaces(), workspace, name)
}

func (b *box) doIn(workspace string, request executor.Request) executor.Result {
	b.t.Helper()
	result, err := b.pool.Do(b.t.Context(), workspace, request)
	testkit.Must(b.t, err)
	return result
}

func (b *box) do(request executor.Request) executor.Result { return b.doIn("ada", request) }

func (b *box) in(workspace, command string) executor.Result { return b.doIn(workspace, shell(command)) }

// start runs a command in the background.
func (b *box) start(ctx context.Context, command string) (wait func() (executor.Result, error)) {
	wait = sync.OnceValues(func() (executor.Result, error) { return b.pool.Do(ctx, "ada", shell(command)) })
	go func() { _, _ = wait() }()
	return wait
}

func (b *box) want(command, output string) {
	b.t.Helper()
	if got := b.in("ada", command).Text; got != output {
		b.t.Errorf("%.80s\n got %q\nwant %q", command, got, output)
	}
}

func (b *box) refused(command string) {
	b.t.Helper()
	if result := b.in("ada", command); !result.Failed {
		b.t.Errorf("%s worked: %s", command, result.Text)
	}
}

func (b *box) probe(args string) string {
	program, err := os.ReadFile(filepath.Join(filepath.Dir(binary), "probe"))
	testkit.Must(b.t, err)
	testkit.Must(b.t, os.MkdirAll(b.path("ada", ""), 0o700))
	testkit.Must(b.t, os.WriteFile(b.path("ada", "probe"), program, 0o700))
	return b.in("ada", "./probe probe "+args).Text
}

func (b *box) sleeping(seconds string) int { return len(testkit.Processes("sleep", seconds+b.mark)) }

// executorOf climbs from a sleep, past its subshell and shell.
func (b *box) executorOf(seconds string) int {
	pid := testkit.Processes("sleep", seconds+b.mark)[0]
	for range 3 {
		pid = testkit.ProcessStatus(pid, "PPid")
	}
	return pid
}
