package container

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"hash/fnv"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/chela-assistant/chela/container/executor"
	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/message"
)

// A process tag is 27 bits for the home, 16 for the sandbox and 20 for the shell.
const (
	tagsPerHome      = 1 << 36
	sandboxesPerHome = 1 << 16
)

const onLinux = runtime.GOOS == "linux"

var baseEnv = []string{
	"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:" + WorkspacePath + "/.local/bin", // last, so that nothing there can pose as a system program
	"HOME=" + WorkspacePath, "TMPDIR=/tmp", "LANG=C.UTF-8", "TERM=dumb",
	"GIT_CONFIG_NOSYSTEM=1", "EMAIL=chela@localhost", // git stops at a file it may not read, and without an address
	"PIP_BREAK_SYSTEM_PACKAGES=1", "PIP_ROOT_USER_ACTION=ignore", "PIP_DISABLE_PIP_VERSION_CHECK=1", // pip then installs under $HOME
	"npm_config_prefix=" + WorkspacePath + "/.local", "npm_config_update_notifier=false", "NODE_USE_ENV_PROXY=1",
	"TAR_OPTIONS=--no-same-owner", // root has no right to chown here
}

// launcher chooses the backend and starts sandboxes on it.
type launcher struct {
	Options
	ctx       context.Context
	processes *executor.ProcessTable
	tags      executor.Tags
	launched  atomic.Uint64
	proven    atomic.Bool // the chosen backend has started a sandbox
	state     atomic.Pointer[state]

	mu     sync.Mutex // held while choosing, which may pull an image
	chosen Backend
}

type state struct {
	backend string
	problem error
}

func newLauncher(ctx context.Context, options Options) (*launcher, error) {
	processes, err := executor.OpenProcessTable()
	if err != nil && onLinux { // elsewhere the table is empty
		return nil, err
	}
	hash := fnv.New64a()
	hash.Write([]byte(options.Home))
	l := &launcher{Options: options, ctx: ctx, processes: processes}
	l.tags = executor.Tags{First: (hash.Sum64()%(1<<27-1) + 1) * tagsPerHome, Count: tagsPerHome}
	l.state.Store(&state{backend: "starting"})
	processes.Kill(l.tags)
	RemoveAll(options.Home.Scratch())
	return l, nil
}

func (l *launcher) status() (backend string, problem error) {
	s := l.state.Load()
	return s.backend, s.problem
}

// backend returns the chosen backend. While none works, each call looks again.
func (l *launcher) backend() (Backend, error) {
	if !onLinux { // not even a VM's containerd, since a sandbox runs this binary
		l.state.Store(&state{"none", ErrNotLinux})
		return nil, ErrNotLinux
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.chosen != nil {
		return l.chosen, nil
	}
	var problems error
	for _, backend := range l.Backends {
		err := l.prepare(backend)
		if err == nil {
			l.chosen = backend
			l.state.Store(&state{backend: backend.Name()})
			if problems != nil {
				slog.Info("passed over a sandbox backend", "reason", problems)
			}
			slog.Info("sandbox ready", "backend", backend.Name())
			return backend, nil
		}
		if problems = errors.Join(problems, fmt.Errorf("%s: %w", backend.Name(), err)); l.diskFull() {
			break
		}
	}
	l.state.Store(&state{"none", problems})
	if l.ctx.Err() == nil {
		slog.Error("no sandbox works, so tools are refused", "error", problems)
	}
	return nil, problems
}

// diskFull explains a failure that passes, and so is no reason to take a weaker backend. The error
// cannot tell: barred namespaces give the same.
func (l *launcher) diskFull() bool {
	var disk syscall.Statfs_t
	return syscall.Statfs(string(l.Home), &disk) == nil && disk.Blocks > 0 && disk.Bavail < 64
}

func (l *launcher) prepare(backend Backend) error {
	probe, cleanUp, err := l.spec("")
	defer cleanUp()
	if err != nil {
		return err
	}
	return backend.Prepare(l.ctx, probe, func(progress string) {
		l.state.Store(&state{backend: backend.Name() + ", " + progress})
		slog.Info(progress)
	})
}

// launch starts a workspace's sandbox.
func (l *launcher) launch(name string) (*executor.Client, func(), error) {
	workspace := message.WorkspaceOf(name)
	return l.start(workspace, func(spec *Spec, backend Backend) error {
		if workspace == l.Owner {
			spec.Mounts = l.mounts(backend, l.Folders)
		}
		if strings.Contains(name, "/hooks") { // the owner's scripts may hold keys, so no model's sandbox has them
			spec.Mounts = append(spec.Mounts, l.library(backend, l.Home.Hooks())...)
			if l.Guest != nil && l.Guest(workspace) { // a plugin's guards hold for them too
				spec.Mounts = append(spec.Mounts, l.library(backend, l.Home.Plugins())...)
			}
		}
		spec.ReadOnly = spec.ReadOnly || strings.HasSuffix(name, message.ReadOnly)
		for i := range spec.Mounts {
			spec.Mounts[i].Writable = spec.Mounts[i].Writable && !spec.ReadOnly
		}
		if l.Gateway != nil {
			spec.Env = append(spec.Env, executor.CertificateVariable+"="+l.Gateway.Certificate(name))
		}
		return nil
	})
}

// start starts a sandbox, with what furnish adds to its spec.
func (l *launcher) start(workspace string, furnish func(*Spec, Backend) error) (*executor.Client, func(), error) {
	backend, err := l.backend()
	if err != nil {
		return nil, nil, err
	}
	spec, cleanUp, err := l.spec(workspace)
	if err == nil {
		err = furnish(&spec, backend)
	}
	if err != nil {
		cleanUp()
		return nil, nil, fmt.Errorf("make the workspace: %w", err)
	}
	if spec.Mounts = slices.DeleteFunc(spec.Mounts, func(m Mount) bool { return m.Path == "" }); l.Guest == nil || !l.Guest(workspace) {
		spec.Mounts = append(spec.Mounts, l.library(backend, l.Home.Skills(), l.Home.Plugins())...)
	}
	client, destroy, err := connect(l.ctx, backend, spec)
	l.state.Store(&state{backend.Name(), err})
	if err != nil {
		cleanUp()
		slog.Error("a sandbox did not start", "backend", backend.Name(), "workspace", workspace, "error", err)
		if !errors.Is(err, ErrDown) && !l.diskFull() && l.passOver(backend) {
			return l.start(workspace, furnish)
		}
		return nil, nil, fmt.Errorf("%s: %w", backend.Name(), err)
	}
	l.proven.Store(true)
	return client, func() {
		destroy()
		cleanUp()
	}, nil
}

func (l *launcher) mounts(backend Backend, folders []config.Mount) (all []Mount) {
	for _, folder := range folders {
		if l.ReadOnly {
			folder.Mode = config.ReadOnly
		}
		all = append(all, newMount(l.Home, folder, hasRealPaths(backend)))
	}
	return all
}

// passOver gives up a backend that answers but cannot start even an empty sandbox, such as a
// containerd that sees other paths. Finding that out at each start would cost every restart a container.
func (l *launcher) passOver(backend Backend) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.chosen != backend {
		return true // another launch did
	}
	rest := l.Backends[slices.Index(l.Backends, backend)+1:]
	if len(rest) == 0 || l.proven.Load() {
		return false
	}
	probe, cleanUp, err := l.spec("")
	defer cleanUp()
	if err != nil || Probe(l.ctx, backend, probe) == nil {
		return false
	}
	l.Backends, l.chosen = rest, nil
	return true
}

// spec describes a new sandbox and makes its folders. With no workspace it gets an empty one.
func (l *launcher) spec(workspace string) (spec Spec, cleanUp func(), err error) {
	id := "chela-" + strings.ToLower(rand.Text()[:12])
	spec = Spec{
		ID:        id,
		Home:      string(l.Home),
		Workspace: filepath.Join(l.Home.Workspaces(), workspace),
		Scratch:   filepath.Join(l.Home.Scratch(), id),
		Binary:    l.Binary,
		Env:       slices.Concat(baseEnv, l.Env),
		Tags:      l.tags.Part(l.launched.Add(1), sandboxesPerHome),
		Limits:    l.Limits,
		ReadOnly:  l.ReadOnly,
	}
	if workspace == "" {
		spec.Workspace = filepath.Join(spec.Scratch, "workspace")
	}
	cleanUp = func() {
		l.processes.Kill(spec.Tags) // where no PID namespace has
		RemoveAll(spec.Scratch)
	}
	return spec, cleanUp, errors.Join(os.MkdirAll(spec.Scratch, 0o700), os.MkdirAll(spec.Workspace, 0o700))
}

// RemoveAll also takes folders that a command made read-only. What stays is in nobody's way.
func RemoveAll(dir string) {
	if root, err := os.OpenRoot(dir); err == nil {
		_ = fs.WalkDir(root.FS(), ".", func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				_ = root.Chmod(path, 0o700)
			}
			return nil
		})
		_ = root.Close()
	}
	_ = os.RemoveAll(dir)
}
