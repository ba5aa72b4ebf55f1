package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/chela-assistant/chela/channels/terminal"
	"github.com/chela-assistant/chela/internal/testkit"
	"github.com/chela-assistant/chela/internal/testkit/modeltest"
	"github.com/chela-assistant/chela/internal/testkit/telegramtest"
)

// edit saves the settings, and returns once the log has one more line with some words.
func (d *daemon) edit(words string) {
	before := strings.Count(d.logged(), words)
	d.configure()
	testkit.Eventually(d.t, "the log says "+words, func() bool { return strings.Count(d.logged(), words) > before })
}

func (d *daemon) withMetrics() (get func(path string) string) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	testkit.Must(d.t, err)
	defer listener.Close()
	d.config["metrics"] = fmt.Sprintf("listen = %q", listener.Addr())
	return func(path string) string {
		request, _ := http.NewRequestWithContext(d.ctx, http.MethodGet, "http://"+listener.Addr().String()+path, nil)
		response, err := http.DefaultClient.Do(request)
		testkit.Must(d.t, err)
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		return response.Status + "\n" + string(body)
	}
}

func TestAnEditHoldsWithoutARestartAndABadOneChangesNothing(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, obey).start()
	contains(t, d.say(owner, "run: echo before"), "result: before")
	_, wait := d.background("ask", "run: touch began; until [ -e go ]; do sleep 0.05; done; echo whole")
	testkit.Eventually(t, "the call begins", func() bool { _, err := os.Stat(filepath.Join(d.home, "workspaces/ada/began")); return err == nil })
	d.config["permissions"] = `deny = ["shell(echo secret*)"]`
	d.edit("waiting_for_calls=true")
	d.writeOwnersFile("go", "")
	output, _ := wait()
	contains(t, output, "result: whole")
	testkit.Eventually(t, "it is wired again", func() bool { return strings.Count(d.logged(), "msg=serving") == 2 })
	contains(t, d.say(owner, "run: echo secret"), "denies")

	taken, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	testkit.Must(t, err)
	defer taken.Close()
	for _, bad := range []struct{ permissions, more, cause string }{
		{"denny = []", "", "denny"}, {`deny = ["shel(rm *)"]`, "", "shel"}, {"", fmt.Sprintf("[metrics]\nlisten = %q", taken.Addr()), "metrics.listen"},
	} {
		d.config["permissions"], d.more = bad.permissions, bad.more
		d.edit("an edit was refused")
		contains(t, d.next(owner).Text, "earlier settings stay in force", bad.cause)
		contains(t, d.say(owner, "run: echo secret"), "denies")
		contains(t, d.say(owner, "/status"), bad.cause)
	}
	d.config["permissions"], d.more = "", ""
	d.edit("msg=serving")
	contains(t, d.say(owner, "run: echo secret"), "result: secret")
}

func TestADeadGatewayShowsAndIsToldOfOnAnother(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, obey)
	get, slack := d.withMetrics(), d.withSlack()
	slack.online().talk(owner, "hello")
	d.say(owner, "I am here now")
	contains(t, get("/healthz"), "200 OK")
	contains(t, get("/metrics"), `chela_part_up{part="telegram"} 1`, "chela_inbox_messages 0")

	d.telegram.SetFault(func(w http.ResponseWriter, _ *http.Request, _ telegramtest.Call, _ func()) bool {
		telegramtest.Refuse(w, http.StatusUnauthorized, "Unauthorized", 0)
		return true
	})
	d.telegram.Say(stranger, "this ends the poll")
	contains(t, slack.hear(slack.Direct(owner)).Text, "I cannot hear you on telegram", "revoked")
	contains(t, get("/healthz"), "503", "failing: telegram")
	contains(t, get("/metrics"), `chela_part_up{part="telegram"} 0`, `chela_part_up{part="slack"} 1`)
	d.telegram.SetFault(nil)
	testkit.Eventually(t, "it is healthy again", func() bool { return strings.HasPrefix(get("/healthz"), "200") })
}

func TestSystemdHearsThatTheDaemonIsReadyAndAlive(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, obey)
	address := &net.UnixAddr{Name: filepath.Join(filepath.Dir(d.home), "notify")}
	manager, err := net.ListenUnixgram("unixgram", address)
	testkit.Must(t, err)
	defer manager.Close()
	d.wrapper = []string{"env", "NOTIFY_SOCKET=" + address.Name, "WATCHDOG_USEC=120000000"}
	d.start()
	heard := func() string {
		state := make([]byte, 100)
		n, _ := manager.Read(state)
		return string(state[:n])
	}
	contains(t, heard()+" "+heard(), "READY=1 WATCHDOG=1")
	testkit.Must(t, d.process.Process.Signal(syscall.SIGHUP))
	for heard() != "READY=1" { //nolint:revive // the watchdog may come first
	}

	refusal, _ := d.command("env", "PATH=", binary, "service", "install").CombinedOutput() // with no systemctl, it can change nothing
	contains(t, string(refusal), "does not have your shell's variables", "MODEL_KEY")
	unit, _ := d.shell("", "service", "show")
	contains(t, unit, "Type=notify", "WatchdogSec=", binary+`" serve`, "CHELA_HOME="+d.home)
	if output, code := d.shell("", "service", "stop"); code != 0 || d.process.Wait() != nil {
		t.Errorf("it did not stop cleanly: %s", output)
	}
	d.process = nil
}

func (d *daemon) reload() {
	before := strings.Count(d.logged(), "msg=serving")
	testkit.Must(d.t, d.process.Process.Signal(syscall.SIGHUP))
	testkit.Eventually(d.t, "it is wired again", func() bool { return strings.Count(d.logged(), "msg=serving") > before })
}

func TestAnEditToAHooksMatcherAloneHolds(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, obey)
	d.more = "[[hooks]]\nevent = 'PreToolUse'\nmatcher = 'grep'\ncommand = 'echo barred >&2; exit 2'"
	d.start().more = strings.Replace(d.more, "grep", "shell", 1)
	d.edit("msg=serving")
	contains(t, d.ask("run: true"), "barred")
}

func TestReloadsLoseAndLeakNothing(t *testing.T) {
	t.Parallel()
	last := make(chan struct{})
	d := newDaemon(t, cast{worker: func(ctx context.Context, _ modeltest.Request) modeltest.Reply {
		select {
		case <-last:
		case <-ctx.Done():
		}
		return modeltest.Say("Done!")
	}}.script)
	get := d.asking().server("a", 0, "").withMetrics()
	p := d.start().newTab().enter()
	gauge := func(name string) int {
		n, _ := strconv.Atoi(regexp.MustCompile(`\n` + name + ` (\d+)`).FindStringSubmatch(get("/metrics"))[1])
		return n
	}
	d.exits(0, "goal", "Tidy up\nscope: all\ninvariants: none\nverify: look")
	d.exits(exitApproval, "ask", "run: tee -a log </dev/null; echo once >> log")
	goroutines, descriptors := gauge("go_goroutines"), gauge("process_open_fds")
	const reloads = 30
	for i := range reloads {
		if i%10 == 0 {
			contains(t, d.ask(using("a__echo", "up")), "up")
		}
		p.expect(http.StatusOK, "/say", fmt.Sprint("word ", i, "."))
		d.reload()
		p.await(fmt.Sprint("echo: word ", i, "."))
	}
	equal(t, strings.Count(p.await("echo: word"), `"text":"echo: word 7.","body"`), 1)
	if g, fds := gauge("go_goroutines")-goroutines, gauge("process_open_fds")-descriptors; max(g, fds) >= reloads/2 {
		t.Errorf("%d goroutines and %d descriptors more", g, fds)
	}
	close(last)
	d.awaitGoal("done")
	d.exits(0, "approve", "1")
	testkit.Eventually(t, "the approved call runs", func() bool { return d.workspaceFile("ada", "log") == "once\n" })

	d.people = "[[people]]\nname = 'bo'\nrole = 'owner'"
	d.edit("msg=serving")
	p.address = d.newTab().address
	p.origin = p.address
	p.expect(http.StatusUnauthorized, "/view", "/status")
}

func TestHealthFollowsTheDisk(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, obey)
	get := d.withMetrics()
	testkit.SmallDisk(t, d.home)
	d.start().ask("before")
	filler := filepath.Join(d.home, "filler")
	equal(t, errors.Is(os.WriteFile(filler, make([]byte, 4<<20), 0o600), syscall.ENOSPC), true)
	contains(t, get("/healthz"), "503", "disk")
	d.shell(strings.Repeat("x", 200_000), "ask")
	contains(t, get("/healthz"), "database")
	testkit.Must(t, os.Remove(filler))
	testkit.Eventually(t, "it is healthy again", func() bool { return strings.HasPrefix(get("/healthz"), "200") })
}

func TestAHungDaemonHangsNoQuestionAboutIt(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "s")
	deaf, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	testkit.Must(t, err)
	defer deaf.Close()
	ctx, giveUp := context.WithCancel(t.Context())
	go func() {
		if conn, err := deaf.Accept(); err == nil {
			_, _ = conn.Read(make([]byte, 1))
			giveUp()
			_, _ = io.Copy(io.Discard, conn)
		}
	}()
	equal(t, errors.Is(terminal.Fetch(ctx, path, statusScope, nil), context.Canceled), true)
}

func TestAHomesServiceIsStartedInPlaceOfADaemonBesideIt(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, obey).withoutRoot()
	d.configure()
	dir := filepath.Dir(d.home)
	units := filepath.Join(dir, ".config/systemd/user")
	manager := fmt.Sprintf("#!/bin/sh\necho \"$@\" >>%[1]s/asked; %[2]s serve >/dev/null 2>&1 &\necho $! >%[1]s/chela.pid", d.home, binary)
	unit, _ := d.shell("", "service", "show")
	testkit.Must(t, errors.Join(os.MkdirAll(units, 0o755), os.WriteFile(units+"/chela.service", []byte(unit), 0o644), os.WriteFile(dir+"/systemctl", []byte(manager), 0o755)))
	fresh(t, d, "PATH="+dir)
	output, _ := d.run("ask", "hello")
	equal(t, output+d.file("asked"), "echo: hello\n--user start chela\n")

	d.stopStarted()
	testkit.Must(t, os.WriteFile(units+"/chela.service", []byte(strings.ReplaceAll(unit, d.home, d.home+"2")), 0o644))
	output, _ = d.run("ask", "hello")
	contains(t, output, "Started the daemon")
}
