//go:build linux

package main

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/chela-assistant/chela/internal/testkit"
	"github.com/chela-assistant/chela/internal/testkit/containerdtest"
)

var soak = flag.Duration("soak", 0, "how long the soak lasts; without it there is none")

const (
	soakPeriods = 6
	reloadEvery = 60 // tasks
)

// gauge is something that must stay flat: from the second period to the last, its median may grow by slack.
type gauge struct {
	name    string
	slack   int
	read    func() int
	periods [soakPeriods][]int
}

func TestSoak(t *testing.T) {
	if *soak == 0 {
		t.Skip("needs a length, such as -soak 30m -timeout 40m")
	}
	c := newCrowd(t)
	get := c.withMetrics()
	metric := func(name string, unit int) func() int {
		return func() (value int) {
			_, rest, _ := strings.Cut(get("/metrics"), "\n"+name+" ")
			_, err := fmt.Sscan(rest, &value)
			testkit.Must(t, err)
			return value / unit
		}
	}
	gauges := []*gauge{
		{name: "live heap, KiB", slack: 2 << 10, read: metric("chela_live_heap_bytes", 1<<10)}, // undo fills up to its limit
		{name: "anonymous memory, KiB", slack: 4 << 10, read: func() int { return testkit.ProcessStatus(c.process.Process.Pid, "RssAnon") }},
		{name: "goroutines", slack: 20, read: metric("go_goroutines", 1)},
		{name: "descriptors", slack: 10, read: metric("process_open_fds", 1)},
		{name: "containers", slack: 4, read: c.containerd.Containers},
	}
	c.open()
	pace := time.NewTicker(time.Second)
	defer pace.Stop()
	for period := range soakPeriods {
		for end := time.Now().Add(*soak / soakPeriods); time.Now().Before(end); <-pace.C {
			// A reload builds every part anew, which would hide what one of them hoards: the second half has none.
			if c.act(); c.tasks%reloadEvery == 0 && period < soakPeriods/2 {
				c.config["limits"] = fmt.Sprint("steps = ", 100+c.tasks/reloadEvery)
				c.edit("msg=serving")
			} else if c.tasks%5 == 1 {
				for _, g := range gauges {
					g.periods[period] = append(g.periods[period], g.read())
				}
			}
		}
		for _, g := range gauges {
			t.Logf("period %d: %6d %s", period+1, g.median(period), g.name)
		}
	}
	for _, g := range gauges {
		if early, late := g.median(1), g.median(soakPeriods-1); late > early+g.slack {
			t.Errorf("%s grew from %d to %d", g.name, early, late)
		}
	}
	c.close()
}

func (g *gauge) median(period int) int {
	if samples := slices.Sorted(slices.Values(g.periods[period])); len(samples) > 0 {
		return samples[len(samples)/2]
	}
	return 0
}

func TestAReloadClosesItsConnectionToContainerd(t *testing.T) {
	t.Parallel()
	d, containerd := newDaemon(t, obey), containerdtest.StartPrivate(t)
	d.config["sandbox"] = fmt.Sprintf("backend = \"containerd\"\naddress = %q", containerd.Address)
	connections := func() int { // as containerd's side shows them, beside its listener
		sockets, _ := os.ReadFile("/proc/net/unix")
		return strings.Count(string(sockets), containerd.Address+"\n") - 1
	}
	d.start()
	for wirings := range 3 {
		testkit.Eventually(t, "it has connected", func() bool { return strings.Count(d.logged(), "sandbox ready") > wirings })
		testkit.Eventually(t, "it has one connection", func() bool { return connections() == 1 })
		testkit.Must(t, d.process.Process.Signal(syscall.SIGHUP))
	}
}
