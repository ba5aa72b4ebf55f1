//go:build linux

package container_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chela-assistant/chela/container"
	"github.com/chela-assistant/chela/container/builtin"
	"github.com/chela-assistant/chela/container/containerd"
	"github.com/chela-assistant/chela/container/executor"
	"github.com/chela-assistant/chela/internal/testkit"
	"github.com/chela-assistant/chela/internal/testkit/containerdtest"
	"github.com/chela-assistant/chela/workspace/files"
)

func absentContainerd(t *testing.T) container.Backend {
	return &containerd.Backend{Address: filepath.Join(t.TempDir(), "absent.sock")}
}

func TestTheFirstBackendThatWorksIsTaken(t *testing.T) {
	b := newBox(t, time.Hour, absentContainerd(t), backends["builtin namespaces"](t))
	b.want("pwd", "/workspace\n")
	if name, live, problem := b.pool.Status(); name != "builtin (namespaces)" || problem != nil || live != 1 {
		t.Errorf("status: %s, %v, %d", name, problem, live)
	}
}

func TestOneBrokenWorkspaceDoesNotWeakenTheBackend(t *testing.T) {
	b := newBox(t, time.Hour, backends["builtin namespaces"](t), backends["builtin landlock"](t))
	testkit.Must(t, os.MkdirAll(b.home.Workspaces(), 0o700))
	testkit.Must(t, os.Symlink("absent", b.path("bob", "")))
	if _, err := b.pool.Do(t.Context(), "bob", shell("true")); err == nil {
		t.Error("no error")
	}
	b.want("pwd", "/workspace\n")
}

// unfit answers, but starts nothing.
type unfit struct{ builtin.Tier }

func (unfit) Prepare(context.Context, container.Spec, func(string)) error { return nil }

func (unfit) Start(context.Context, container.Spec) (io.ReadWriteCloser, func(), error) {
	return nil, nil, errors.New("no runtime")
}

func TestABackendThatStartsNothingIsPassedOver(t *testing.T) {
	newBox(t, time.Hour, unfit{}, backends["builtin namespaces"](t)).want("pwd", "/workspace\n")
}

func TestASandboxOutlivesCommandsThatUseUpItsMemoryOrProcesses(t *testing.T) {
	b := newBox(t, time.Hour, backends["containerd"](t))
	b.want("echo kept > /tmp/note", "")
	b.in("ada", "for i in $(seq 20); do dd if=/dev/zero of=/dev/null bs=15M count=200 2>/dev/null & done; wait")
	b.in("ada", fmt.Sprintf("sh -c 'for i in $(seq %d); do sleep 600 & done'", 2*limits.Pids))
	if got := b.do(executor.Request{Grep: &files.Grep{Pattern: "kept", Path: "/tmp"}}).Text; got != "/tmp/note:1:kept\n" {
		t.Errorf("got %q", got)
	}
}

func TestWithNoBackendNothingRuns(t *testing.T) {
	b := newBox(t, time.Hour, absentContainerd(t))
	proof := filepath.Join(t.TempDir(), "ran")
	if _, err := b.pool.Do(t.Context(), "ada", shell("touch "+proof)); err == nil || !strings.Contains(err.Error(), "start containerd") {
		t.Errorf("got %v", err)
	}
	if _, err := os.Stat(proof); err == nil {
		t.Error("the command ran bare")
	}
}

func TestASandboxStopsWhenIdleButNotWhileAProcessRuns(t *testing.T) {
	b := newBox(t, 40*time.Millisecond, backends["containerd"](t))
	b.want("sleep 7004"+b.mark+" &", "")
	b.in("bob", "true")
	testkit.Eventually(t, "one container is left", func() bool { return len(containerdtest.Containers(t, string(b.home))) == 1 })
	if b.sleeping("7004") != 1 {
		t.Error("the busy sandbox was stopped")
	}
	if got := b.in("bob", "echo back").Text; got != "back\n" {
		t.Errorf("got %q", got)
	}
}

func TestAnImageIsPulledWithProgress(t *testing.T) {
	backend := backends["containerd with an image"](t)
	var progress []string
	testkit.Must(t, backend.Prepare(t.Context(), container.Spec{}, func(line string) { progress = append(progress, line) }))
	if len(progress) == 0 || !strings.HasPrefix(progress[0], "pulling ") {
		t.Errorf("progress: %q", progress)
	}
	newBox(t, time.Hour, backend).want("echo $FROM_IMAGE $HOME; test ! -e /usr", "yes /workspace\n")
}

func TestAMissingImageNamesTheRemedy(t *testing.T) {
	b := newBox(t, time.Hour, &containerd.Backend{Address: containerdtest.Address(t), Image: containerdtest.Image(t) + "-absent"})
	if _, err := b.pool.Do(t.Context(), "ada", shell("true")); err == nil || !strings.Contains(err.Error(), "check sandbox.image") {
		t.Errorf("got %v", err)
	}
}

func TestAContainerIsInACgroupWithTheLimits(t *testing.T) {
	b := newBox(t, time.Hour, backends["containerd"](t))
	b.want("true", "")
	id := containerdtest.Containers(t, string(b.home))[0]
	for _, limit := range []struct{ v1, v2, want string }{
		{"memory/chela/%/memory.limit_in_bytes", "chela/%/memory.max", "268435456"},
		{"pids/chela/%/pids.max", "chela/%/pids.max", "64"},
		{"cpu/chela/%/cpu.cfs_quota_us", "chela/%/cpu.max", "100000"},
	} {
		var got []byte
		for _, path := range []string{limit.v1, limit.v2} {
			content, _ := os.ReadFile("/sys/fs/cgroup/" + strings.Replace(path, "%", id, 1))
			got = append(got, content...)
		}
		if !strings.HasPrefix(string(got), limit.want) {
			t.Errorf("%s is %q", limit.v2, got)
		}
	}
}

func TestAHomeThatSandboxesCouldReadIsRefused(t *testing.T) {
	if _, err := (container.Spec{Home: "/usr/share"}).HostPaths(); err == nil {
		t.Error("accepted")
	}
}
