package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/chela-assistant/chela/internal/testkit"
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
