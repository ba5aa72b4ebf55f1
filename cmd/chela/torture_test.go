//go:build linux

package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/chela-assistant/chela/internal/testkit"
)

var kills = flag.Int("kills", 25, "how often the torture run kills the daemon")

const diskBytes = 1 << 30

// torture is a crowd whose machine and network keep failing.
type torture struct {
	*crowd
	weather  *weather
	deck     []func() // the mishaps that are yet to come, so that a short run has each
	diskFull bool
}

func TestTorture(t *testing.T) {
	r := &torture{crowd: newCrowd(t), weather: newWeather()}
	t.Logf("-seed %d -kills %d", *seed, *kills)
	r.mountDisk()
	r.open()
	r.stop(syscall.SIGTERM)
	r.script = r.weather.over(r.script)
	for _, p := range r.platforms {
		p.Chats().Intercept(r.weather.network)
	}
	for range *kills {
		r.live()
		r.kill()
	}
	r.live() // the last daemon must get over its faults without a restart
	r.mend()
	t.Log(r.weather.clear())
	r.close()
}

// live starts a daemon and returns at a random instant: in its start-up, early in its work, or well into it.
func (r *torture) live() {
	if r.random.IntN(2) == 0 { // else the last one's troubles meet this one's start
		r.mend()
	}
	r.use([]string{"containerd", "builtin"}[r.random.IntN(2)])
	r.launch()
	longest := []time.Duration{20, 100, 200, 400, 800}[r.random.IntN(5)] * time.Millisecond
	for _, event := range []func(){r.burst, r.mishap, r.burst, r.mend, r.burst} {
		if r.random.IntN(4) > 0 {
			r.linger(longest)
			event()
		}
	}
	r.linger(time.Millisecond << r.random.IntN(8)) // a message's whole way takes only milliseconds
}

// linger picks a random instant. It waits for nothing.
func (r *torture) linger(longest time.Duration) {
	time.Sleep(time.Duration(r.random.Int64N(int64(longest))))
}

func (r *torture) burst() {
	for range 1 + r.random.IntN(2) {
		r.act()
	}
}

func (r *torture) kill() {
	process := r.process
	r.stop(syscall.SIGKILL)
	if r.weather.count("kill -9"); process.ProcessState.Exited() {
		r.t.Errorf("the daemon ended by itself, with %v (full disk: %t)", process.ProcessState, r.diskFull)
	}
}

func (r *torture) mishap() {
	if len(r.deck) == 0 {
		r.deck = []func(){r.disconnect, r.disconnect, r.killSandbox, r.killSandbox, r.killSandbox, r.killContainerd, r.fillDisk}
		r.random.Shuffle(len(r.deck), func(i, j int) { r.deck[i], r.deck[j] = r.deck[j], r.deck[i] })
	}
	r.deck[0]()
	r.deck = r.deck[1:]
}

func (r *torture) mend() {
	r.containerd.Launch()
	testkit.Must(r.t, r.resizeDisk(diskBytes))
	r.diskFull = false
}

func (r *torture) disconnect() {
	r.platforms[r.random.IntN(len(r.platforms))].Disconnect()
	r.weather.count("broken connections")
}

func (r *torture) killContainerd() {
	r.containerd.Kill()
	r.weather.count("containerd killed")
}

// killSandbox kills the first process of a sandbox: a child of this daemon, or of this containerd's shims.
func (r *torture) killSandbox() {
	parents, choice := append(r.containerd.Shims(), r.process.Process.Pid), r.random.Int()
	sandboxes := slices.DeleteFunc(runningBinary(), func(pid int) bool { return !slices.Contains(parents, testkit.ProcessStatus(pid, "PPid")) })
	if len(sandboxes) > 0 && syscall.Kill(sandboxes[choice%len(sandboxes)], syscall.SIGKILL) == nil {
		r.weather.count("sandboxes killed")
	}
}

// mountDisk puts the home on a disk of its own, but for config.toml, which each launch writes.
func (r *torture) mountDisk() {
	testkit.Need(r.t, "the right to mount a disk", syscall.Mount("tmpfs", r.home, "tmpfs", 0, fmt.Sprint("size=", diskBytes)))
	r.t.Cleanup(func() { testkit.Must(r.t, syscall.Unmount(r.home, syscall.MNT_DETACH)) })
	testkit.Must(r.t, os.Symlink("../config.toml", filepath.Join(r.home, "config.toml")))
}

// fillDisk shrinks the disk to what it holds, which fails if that has grown meanwhile.
func (r *torture) fillDisk() {
	testkit.Eventually(r.t, "the disk is full", func() bool {
		var disk syscall.Statfs_t
		return syscall.Statfs(r.home, &disk) == nil && r.resizeDisk((disk.Blocks-disk.Bfree)*uint64(disk.Bsize)) == nil
	})
	r.diskFull = true
	r.weather.count("disk filled")
}

func (r *torture) resizeDisk(bytes uint64) error {
	return syscall.Mount("tmpfs", r.home, "tmpfs", syscall.MS_REMOUNT, fmt.Sprint("size=", bytes))
}
