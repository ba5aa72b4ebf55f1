package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/chela-assistant/chela/internal/testkit"
	"github.com/chela-assistant/chela/internal/testkit/containerdtest"
	"github.com/chela-assistant/chela/internal/testkit/modeltest"
	"github.com/chela-assistant/chela/internal/testkit/telegramtest"
)

var label = regexp.MustCompile(`job\d+`)

// worker is a model that runs one command for each labelled message, in order, and then names the
// labels that it has not named before. It keeps no state, so it trusts the history alone.
func worker(_ context.Context, request modeltest.Request) modeltest.Reply {
	var heard, called, named []string
	for _, m := range request.Messages {
		switch {
		case m.Role == "user":
			heard = append(heard, label.FindString(m.Text()))
		case len(m.Calls) > 0:
			called = append(called, label.FindString(m.Calls[0].Function.Arguments))
		case m.Role == "assistant":
			named = append(named, label.FindAllString(m.Text(), -1)...)
		}
	}
	if len(called) < len(heard) {
		return modeltest.Shell("echo " + heard[len(called)] + " >> ran")
	}
	return modeltest.Say("did " + strings.Join(heard[len(named):], " "))
}

func TestNothingIsLostReorderedOrRepeatedThroughKills(t *testing.T) {
	for backend, setUp := range setups {
		t.Run(backend, func(t *testing.T) {
			const people, each, kills = 10, 20, 10
			random := rand.New(rand.NewPCG(1, uint64(len(backend))))
			d := newDaemon(t, worker)
			setUp(d)
			var want []string
			for i := range each {
				want = append(want, fmt.Sprint("job", i))
			}
			for round := range kills {
				d.launch()
				before := len(d.requests())
				for _, text := range want[round*each/kills : (round+1)*each/kills] {
					for person := range int64(people) {
						d.telegram.Say(owner+person, text)
					}
				}
				// Every round brings at least 30 requests. The pause is the random instant, and waits for nothing.
				d.model.Await(d.ctx, before+random.IntN(30))
				time.Sleep(time.Duration(random.IntN(3000)) * time.Microsecond)
				d.stop(syscall.SIGKILL)
			}
			d.start()

			repeats, unknown := 0, 0
			for person := range int64(people) {
				name := fmt.Sprint("m", owner+person)
				if person == 0 {
					name = "ada"
				}
				var answered []string
				for last := ""; len(answered) < each; {
					text, marked := strings.CutPrefix(d.next(owner+person).Text, "(possible repeat)\n")
					if marked && text == last {
						repeats++
						continue
					}
					last, answered = text, append(answered, label.FindAllString(text, -1)...)
				}
				if !slices.Equal(answered, want) {
					t.Errorf("%s was answered %v", name, answered)
				}
				ran := strings.Fields(d.workspaceFile(name, "ran"))
				if !slices.Equal(ran, slices.DeleteFunc(slices.Clone(want), func(job string) bool { return !slices.Contains(ran, job) })) {
					t.Errorf("%s's commands ran as %v", name, ran)
				}
				hidden := 0
				for _, request := range d.requests() {
					if strings.Contains(request.Messages[0].Text(), name) {
						hidden = strings.Count(string(request.Body), "Outcome unknown")
					}
				}
				if unknown += hidden; len(ran)+hidden < each {
					t.Errorf("%s: %d commands ran, and only %d were reported as unknown", name, len(ran), hidden)
				}
			}
			t.Logf("%d marked repeats, %d calls with an unknown outcome", repeats, unknown)
			if d.stop(syscall.SIGTERM); backend == "containerd" {
				d.start()
				testkit.Eventually(t, "no container is left", func() bool { return len(containerdtest.Containers(t, d.home)) == 0 })
			}
		})
	}
}

func TestRedeliveredUpdatesAndRestartedIDsAreHandledOnce(t *testing.T) {
	d := newDaemon(t, obey).start()
	first := d.telegram.Say(owner, "one")
	d.next(owner)
	d.telegram.Deliver(first)
	contains(t, d.say(owner, "two"), "echo: two")

	d.telegram.AwaitConfirmed(d.ctx)
	d.telegram.RestartIDs(5)
	contains(t, d.say(owner, "three"), "echo: three")

	d.stop(syscall.SIGTERM)
	polls := len(d.telegram.AwaitCalls(d.ctx, "getUpdates", 0))
	d.telegram.RestartIDs(1)
	d.telegram.Deliver(first)
	contains(t, d.start().say(owner, "four"), "echo: four")
	if poll := d.telegram.AwaitCalls(d.ctx, "getUpdates", polls+1)[polls]; poll.Params["offset"] != "" {
		t.Errorf("the first poll sent %v", poll.Params)
	}
	if requests := d.requests(); len(requests) != 4 || len(requests[3].Texts("user")) != 4 {
		t.Errorf("%d requests", len(requests))
	}
}

func TestAFullDiskAcknowledgesNothing(t *testing.T) {
	d := newDaemon(t, obey)
	d.config["model"] += "\ncontext_window = 1000000"
	testkit.SmallDisk(t, d.home)
	d.start().say(owner, "before")
	filler, err := os.Create(filepath.Join(d.home, "filler"))
	testkit.Must(t, err)
	if _, err := io.Copy(filler, rand.NewChaCha8([32]byte{})); !errors.Is(err, syscall.ENOSPC) {
		t.Fatal(err)
	}

	long := strings.Repeat("x", 200_000) // more than the database has room for inside
	polls := len(d.telegram.AwaitCalls(d.ctx, "getUpdates", 0))
	d.telegram.Say(owner, long+" kept")
	d.telegram.AwaitCalls(d.ctx, "getUpdates", polls+3)
	if output, code := d.shell(long, "ask"); code != 1 || !strings.Contains(output, "free some disk space") {
		t.Errorf("ask gave %d: %.200s", code, output)
	}
	if d.telegram.Unconfirmed() != 1 || len(d.requests()) != 1 {
		t.Error("a message that is not stored was confirmed or run")
	}

	testkit.Must(t, errors.Join(filler.Close(), os.Remove(filler.Name())))
	contains(t, d.model.Await(d.ctx, 2)[1].Last().Text(), long+" kept")
}

func TestRepliesOutlastAnOutageAndARestart(t *testing.T) {
	d := newDaemon(t, obey)
	d.telegram.SetFault(onSend(func(w http.ResponseWriter, _ telegramtest.Call, _ func()) bool {
		telegramtest.Refuse(w, http.StatusServiceUnavailable, "Service Unavailable", 0)
		return true
	}))
	d.start().telegram.Say(owner, "one")
	d.telegram.AwaitCalls(d.ctx, "sendMessage", 2)
	d.telegram.Say(owner, "two")
	testkit.Eventually(t, "both replies wait", func() bool { return strings.Contains(d.ask("/status"), "replies to send: 2") })
	contains(t, d.ask("/status"), "held up: telegram", "503")
	d.stop(syscall.SIGTERM)
	d.telegram.SetFault(nil)
	d.start()
	if first, second := d.next(owner).Text, d.next(owner).Text; first != "echo: one" || second != "echo: two" {
		t.Errorf("got %q and %q", first, second)
	}
}

func TestAskIsAnsweredAcrossACrash(t *testing.T) {
	d := newDaemon(t, obey).start()
	_, wait := d.background("ask", "run: sleep "+d.mark()+"; true")
	d.awaitSleeping(1)
	d.stop(syscall.SIGKILL)
	d.start()
	if output, code := wait(); code != 0 || strings.Count(output, "Outcome unknown") != 1 {
		t.Errorf("ask gave %d: %s", code, output)
	}
}

func TestAShimThatACrashLeftWithoutATaskIsEnded(t *testing.T) {
	runc, err := exec.LookPath("runc")
	testkit.Need(t, "runc", err)
	d, dir := newDaemon(t, obey), t.TempDir()
	hangs := fmt.Sprintf("#!/bin/sh\ncase \"$*\" in *' create '*) exec sleep %s;; esac\nexec %s \"$@\"\n", d.mark(), runc)
	testkit.Must(t, os.WriteFile(filepath.Join(dir, "runc"), []byte(hangs), 0o755))
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	containerd := containerdtest.StartPrivate(t)
	d.config["sandbox"] = fmt.Sprintf("backend = \"containerd\"\naddress = %q", containerd.Address)
	d.start().telegram.Say(owner, "run: true")
	d.awaitSleeping(1)
	containerd.Kill()
	d.stop(syscall.SIGKILL)
	for _, pid := range testkit.Processes("sleep", d.mark()) {
		_ = syscall.Kill(pid, syscall.SIGKILL) // the shim may have done it
	}
	containerd.Launch()
	equal(t, containerd.Containers(), 1)

	d.start()
	testkit.Eventually(t, "no container or shim is left", func() bool { return containerd.Containers()+len(containerd.Shims()) == 0 })
}
