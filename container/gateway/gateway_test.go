package gateway

import (
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/chela-assistant/chela/internal/audit"
)

func TestAnUnlistedHostIsRefusedBeforeItsNameIsResolved(t *testing.T) {
	w := newWorld(t, Options{Allow: []string{"site.test"}}, nil)
	client := w.client(owner)
	if got := w.ask(client, "GET http://other.test/"); got.status != 403 || !strings.Contains(got.text, `allow_host and arguments {"host":"other.test"}`) {
		t.Errorf("got %v", got)
	}
	for _, line := range []string{"GET https://other.test/", "GET https://site.test:22/"} {
		if got := w.ask(client, line); !strings.Contains(got.text, "Forbidden") {
			t.Errorf("%s: got %v", line, got)
		}
	}
	if reached := append(take(w, &w.lookups), take(w, &w.dialed)...); len(reached) > 0 || w.pass.Connected() {
		t.Errorf("reached %v", reached)
	}
	if first, second := w.pass.Refusals(), w.pass.Refusals(); len(first) != 2 || second != nil {
		t.Errorf("the run was told %v, then %v", first, second)
	}
}

func TestPrivateAddressesNeedTheOwnerAndAListing(t *testing.T) {
	redirect := func(out http.ResponseWriter, r *http.Request) {
		if to := r.URL.Query().Get("to"); to != "" {
			http.Redirect(out, r, "http://"+to, http.StatusFound)
		}
	}
	for _, test := range []struct {
		workspace, allow, tapped string
		open                     bool
		reached, refused         string
	}{
		{owner, "*.test", "", false, "site.test site.test?to=b.test", "lan.test loop.test link.test mapped.test both.test 127.0.0.1 localhost [::1] site.test?to=lan.test site.test?to=169.254.1.1"},
		{owner, "", "", true, "site.test 203.0.113.7", "lan.test localhost 10.0.0.1 site.test?to=loop.test"},
		{owner, "*.test loop.test:81 10.0.0.0/8 127.0.0.1:81", "", false, "lan.test mapped.test localhost:81 site.test?to=loop.test:81", "loop.test 127.0.0.1:82"},
		{owner, "", "10.0.0.1 169.254.1.1 loop.test", false, "10.0.0.1", "169.254.1.1 loop.test"},
		{"bo", "*.test 10.0.0.0/8", "127.0.0.1", true, "site.test", "lan.test 10.0.0.1 127.0.0.1 10.9.9.9:81 site.test?to=lan.test"},
	} {
		w := newWorld(t, Options{Allow: strings.Fields(test.allow), Open: test.open}, redirect)
		client, pass := w.client(test.workspace), w.NewPass(test.workspace, test.workspace, 8)
		for text := range strings.FieldsSeq(test.tapped) {
			pass.Allow(host(text))
		}
		for want, list := range map[int]string{200: test.reached, 403: test.refused} {
			for address := range strings.FieldsSeq(list) {
				got, dialed := w.ask(client, "GET http://"+address), take(w, &w.dialed)
				if got.status != want || want == 403 && len(dialed) != strings.Count(address, "?") {
					t.Errorf("%s with %q, %s: got %v, dialed %v", test.workspace, test.allow, address, got, dialed)
				}
			}
		}
	}
}

func TestARequestArrivesAsItWasSentAtTheAddressThatWasChecked(t *testing.T) {
	w := newWorld(t, Options{Allow: []string{"site.test"}}, nil)
	got := w.ask(w.client(owner), "POST http://site.test/a%2Fb?c=1;d=2")
	if received := take(w, &w.received); got.status != 200 || received[0].RequestURI != "/a%2Fb?c=1;d=2" {
		t.Errorf("got %v for %v", got, received)
	}
	if lookups, dialed := take(w, &w.lookups), take(w, &w.dialed); len(lookups) != 1 || !slices.Equal(dialed, []string{"203.0.113.7:80"}) {
		t.Errorf("looked up %v, dialed %v", lookups, dialed)
	}
}

func TestWhatOnlyPassesAllowedEndsWithTheLastOfThem(t *testing.T) {
	for _, address := range []string{"https://site.test", "http://site.test"} {
		more := make(chan string, 1)
		w := newWorld(t, Options{}, func(out http.ResponseWriter, r *http.Request) {
			for http.NewResponseController(out).Flush() == nil {
				select {
				case text := <-more:
					_, _ = io.WriteString(out, text)
				case <-r.Context().Done():
					return
				}
			}
		})
		client, second := w.client(owner), w.NewPass(owner, owner, 8)
		w.pass.Allow(host("site.test"))
		second.Allow(host("site.test"))
		response, err := client.Get(address)
		if err != nil {
			t.Fatal(err)
		}
		w.pass.Close()
		more <- "a"
		if _, err := io.ReadFull(response.Body, make([]byte, 1)); err != nil {
			t.Errorf("%s ended with the first pass: %v", address, err)
		}
		second.Close()
		if _, err := io.ReadAll(response.Body); err == nil {
			t.Errorf("%s seems complete", address)
		}
		_ = response.Body.Close()
		if got := w.ask(client, "GET "+address); got.status == 200 {
			t.Errorf("%s is still allowed", address)
		}
	}
}

func TestAPassEndingDuringTheDialEndsTheTunnel(t *testing.T) {
	var w *world
	w = newWorld(t, Options{Record: func(audit.Entry) error { w.pass.Close(); return nil }}, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	w.pass.Allow(host("site.test"))
	if got := w.ask(w.client(owner), "GET https://site.test"); got.status != 0 {
		t.Errorf("got %v", got)
	}
}

func TestEachDecisionIsAuditedForItsRun(t *testing.T) {
	w := newWorld(t, Options{Allow: []string{"site.test"}}, nil)
	client := w.client(owner)
	w.ask(client, "GET http://site.test/a?private")
	w.ask(client, "GET https://other.test")
	w.ask(client, "GET https://api.test/b?key=$T")
	other := w.NewPass(owner, owner, 8)
	w.ask(client, "PUT https://api.test/c?key=$T")
	_, err := w.Connect(t.Context(), w.pass, host("lan.test:80"), "given")
	if _, refused := errors.AsType[*Refusal](err); !refused || other.Refusals() != nil {
		t.Errorf("got %v, or another run was told", err)
	}
	var got []string
	for _, e := range take(w, &w.entries) {
		if got = append(got, strings.Join([]string{e.What, e.Detail, e.Outcome, e.Rule}, "|")); e.Who != owner || e.Workspace != owner || e.Run != 7 || e.Kind != audit.Connection {
			t.Errorf("got %+v", e)
		}
	}
	if !slices.Equal(got, []string{
		"site.test|GET /a|allowed|network.allow", "other.test|CONNECT |refused|not listed", "api.test|CONNECT |allowed|a secret's host",
		"api.test|GET /b|allowed|a secret's host TOKEN", "api.test|PUT /c|refused|a write with a secret", "lan.test||refused|private address",
	}) {
		t.Errorf("got %q", got)
	}
}

func TestNothingPassesUnrecorded(t *testing.T) {
	w := newWorld(t, Options{Open: true, Record: func(audit.Entry) error { return errors.New("the disk is full") }}, nil)
	if got := w.ask(w.client(owner), "GET http://site.test"); got.status != 502 || !strings.Contains(got.text, "disk is full") || take(w, &w.dialed) != nil {
		t.Errorf("got %v", got)
	}
}
