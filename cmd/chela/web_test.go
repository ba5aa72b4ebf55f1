package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/testkit"
)

// tab makes the page's calls with no browser.
type tab struct {
	*daemon
	address, host, origin, token string
}

// newTab holds a link's secret, which enter trades for a session.
func (d *daemon) newTab() tab {
	address, secret, _ := strings.Cut(d.link().URL, "/#sign-in/")
	return tab{daemon: d, address: address, origin: address, token: secret}
}

func (p tab) enter() tab {
	p.t.Helper()
	testkit.Must(p.t, json.Unmarshal([]byte(p.expect(http.StatusOK, "/sign-in", "")), &p.token))
	return p
}

func (p tab) request(method, path, text string) *http.Response {
	p.t.Helper()
	body, _ := json.Marshal(map[string]string{"text": text, "key": message.Clip(text, 40)})
	request, err := http.NewRequestWithContext(p.ctx, method, p.address+path, bytes.NewReader(body))
	testkit.Must(p.t, err)
	request.Host, request.Header = p.host, http.Header{"Origin": {p.origin}, "Authorization": {"Bearer " + p.token}}
	response, err := http.DefaultClient.Do(request)
	testkit.Must(p.t, err)
	return response
}

func (p tab) expect(status int, path, text string) string {
	p.t.Helper()
	response := p.request(http.MethodPost, path, text)
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	if response.StatusCode != status {
		p.t.Errorf("%s %.40q gave %d, not %d: %.200s", path, text, response.StatusCode, status, body)
	}
	return string(body)
}

// await reads events until one holds some text.
func (p tab) await(text string) string {
	p.t.Helper()
	response := p.request(http.MethodPost, "/events", "")
	defer response.Body.Close()
	for events := bufio.NewScanner(response.Body); events.Scan(); {
		if strings.Contains(events.Text(), text) {
			return events.Text()
		}
	}
	p.t.Fatalf("no event held %q", text)
	return ""
}

func TestOnlyTheSignedInPageIsAnswered(t *testing.T) {
	t.Parallel()
	taken, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	d := newDaemon(t, obey)
	d.config["web"] = fmt.Sprintf("port = %d\nurl = 'https://Chela.example.org:443/'", taken.Addr().(*net.TCPAddr).Port)
	contains(t, d.start().ask("/web"), "set another web.port")
	contains(t, d.say(member, "/web"), "Only the owner")
	testkit.Must(t, taken.Close())
	printed, _ := d.shell("", "web")
	contains(t, printed, "https://chela.example.org/#sign-in/", "http://"+taken.Addr().String()+"/#sign-in/")

	link := d.newTab()
	link.expect(http.StatusUnauthorized, "/view", "/status")
	p := link.enter()
	link.expect(http.StatusUnauthorized, "/sign-in", "")
	p.expect(http.StatusUnauthorized, "/sign-in", "")
	home := p.request(http.MethodGet, "/", "")
	defer home.Body.Close()
	contains(t, home.Header.Get("Content-Security-Policy"), "default-src 'none'", "frame-ancestors 'none'")

	for _, c := range []struct {
		host, origin string
		status       int
	}{
		{"chela.example.org", "https://chela.example.org", http.StatusOK},
		{"", "https://chela.example.org", http.StatusOK},
		{"other.example.org", p.origin, http.StatusMisdirectedRequest},
		{"127.0.0.1:1", p.origin, http.StatusMisdirectedRequest},
		{"", "http://127.0.0.1:1", http.StatusForbidden},
		{"", "http://chela.example.org", http.StatusForbidden},
		{"", "null", http.StatusForbidden},
		{"", "", http.StatusForbidden},
	} {
		other := p
		other.host, other.origin = c.host, c.origin
		other.expect(c.status, "/view", "/status")
	}
	p.expect(http.StatusBadRequest, "/say", strings.Repeat("x", message.MaxBytes+1))
	p.expect(http.StatusBadRequest, "/say", " ")

	d.ask("/web off")
	d.link()
	p.expect(http.StatusUnauthorized, "/view", "/status")
	if strings.Contains(d.logged(), link.token) {
		t.Error("the log holds a link")
	}
}

func TestLookingAtThePageChangesNothing(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, obey).start()
	p := d.newTab().enter()
	contains(t, p.expect(http.StatusOK, "/view", "/memory list"), "[]")
	var before, after struct{ ID int }
	d.ask("one")
	d.decode("trace", &before)
	for _, line := range []string{"/status", "/pending", "/goal list", "/cron list", "/memory review", "/people", "/share list", "/trace list", "/usage"} {
		p.expect(http.StatusOK, "/view", line)
	}
	for _, line := range []string{"/goal Do it", "/memory add tea", "/new", "/invite bo", "/web", "/web off", "/undo", "hello"} {
		p.expect(http.StatusUnprocessableEntity, "/view", line)
	}
	d.ask("two")
	if d.decode("trace", &after); after.ID != before.ID+2 {
		t.Errorf("message %d follows %d, with one command between", after.ID, before.ID)
	}

	dir := filepath.Join(d.home, "people/ada")
	testkit.Must(t, os.MkdirAll(dir, 0o700))
	testkit.Must(t, os.WriteFile(filepath.Join(dir, "PROFILE.md"), []byte("- Written by hand\n- Another\n"), 0o600))
	contains(t, p.expect(http.StatusOK, "/view", "/memory list"), "Written by hand")
	contains(t, d.ask("/memory edit 1 another")+d.ask("/memory edit 9 x"), "entry 2 says that already", "give a number")
	contains(t, d.ask("/memory edit 1 Typed")+d.ask("/memory why 1"), "Entry 3 replaces entry 1", "superseded")
	contains(t, d.ask("/usage days"), "\n- 20")
}

func TestNothingIsLostOnAPageThatIsAway(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, obey).start()
	d.say(owner, "hello")
	p := d.newTab().enter()
	p.expect(http.StatusOK, "/say", "run: echo once >> log")
	p.expect(http.StatusOK, "/say", "run: echo once >> log")
	d.stop(syscall.SIGKILL)
	p = d.start().newTab().enter()
	if p.await("result: "); strings.Count(d.workspaceFile("ada", "log"), "once") > 1 {
		t.Error("a message that was sent again ran again")
	}

	d.ask("/web off") // so that no stream is still closing
	p = d.newTab().enter()
	p.expect(http.StatusOK, "/say", "/cron add --in 1s --remind Stretch")
	contains(t, d.next(owner).Text, "Stretch")
	if chat := p.await("⏰"); strings.Count(chat, "⏰") != 2 { // its text, and that parsed
		t.Errorf("the page does not get the reminder once: %s", chat)
	}

	p.expect(http.StatusOK, "/say", "my locker is 4711")
	p.await("echo: my locker")
	d.ask("/memory forget locker is 4711")
	if chat := p.await("Forgotten"); strings.Contains(chat, "4711") {
		t.Errorf("the chat keeps forgotten words: %s", chat)
	}
}

func TestForgettingReachesAGoalsDiffAndChecks(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, cast{worker: eachTurn("run: echo my locker is 4711 > note")}.script).start()
	d.exits(0, "goal", "Write it down\ncheck: cat note")
	d.awaitGoal("done")
	contains(t, d.exits(0, "goal", "show", "1"), "4711")
	d.exits(0, "memory", "forget", "locker is 4711")
	lacks(t, d.exits(0, "goal", "show", "1", "--json"), "locker")
}
