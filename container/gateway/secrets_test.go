package gateway

import (
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
)

const bearer = "Authorization: Bearer $T"

func TestTLSEndsHereOnlyForTheOwnersSecrets(t *testing.T) {
	w := newWorld(t, Options{Allow: []string{"*.test"}}, nil)
	for _, test := range []struct {
		workspace, name, issuer string
		status                  int
	}{{owner, "api.test", "gateway", 200}, {owner, "site.test", "internet", 200}, {"bo", "api.test", "internet", 200}, {owner, "misnamed.api.test", "gateway", 502}} {
		if got := w.ask(w.client(test.workspace), "GET https://"+test.name); got.status != test.status || got.issuer != test.issuer {
			t.Errorf("%v: got %v", test, got)
		}
	}
	if w.Certificate("bo") != "" || len(w.NewPass("bo", "bo", 8).StandIns()) > 0 {
		t.Error("a member has a part in the secrets")
	}
}

func TestAStandInWorksOnlyForItsHostsAndItsRun(t *testing.T) {
	w := newWorld(t, Options{Allow: []string{"*.test"}}, nil)
	client, standIn := w.client(owner), w.pass.StandIns()["TOKEN"]
	check := func(client *http.Client, scheme, name, want string) {
		t.Helper()
		got := w.ask(client, "GET "+scheme+"://me:$T@"+name+"/?key=$T", "X-Key: $T")
		received := take(w, &w.received)
		if len(received) != 1 {
			t.Fatalf("%s: got %v", name, got)
		}
		r := received[0]
		if _, password, _ := r.BasicAuth(); password != want || r.Header.Get("X-Key") != want || r.URL.Query().Get("key") != want {
			t.Errorf("%s received %v, %v", name, r.URL, r.Header)
		}
	}
	check(client, "https", "api.test", key)
	check(client, "http", "10.9.9.9:81", key)
	check(client, "https", "site.test", standIn)
	check(client, "http", "site.test", standIn)
	check(w.client("bo"), "https", "api.test", standIn)
	if got := w.ask(client, "GET http://api.test", bearer); got.status != 403 || !strings.Contains(got.text, "use https://") || take(w, &w.received) != nil {
		t.Errorf("plain HTTP gave %v", got)
	}
	if w.ask(client, "GET https://api.test", bearer, "Host: site.test"); take(w, &w.received)[0].Host != "api.test" {
		t.Error("the key went to another site at that address")
	}
	w.pass.Close()
	check(client, "https", "api.test", standIn) // on the connection that is still open
}

func TestAWriteWithASecretNeedsAGrant(t *testing.T) {
	for _, test := range []struct {
		right, line string
		headers     []string
		want        int
	}{
		{"", "POST /", []string{bearer}, 403},
		{"", "DELETE /?key=$T", nil, 403},
		{"", "GET /", []string{bearer, "X-HTTP-Method-Override: PUT"}, 403},
		{"", "POST /a.git/git-receive-pack", []string{bearer}, 403},
		{"", "POST /a.git/git-upload-pack", []string{bearer, "Content-Type: application/x-git-upload-pack-request"}, 200},
		{"", "HEAD /", []string{bearer}, 200},
		{"", "POST /", []string{"Authorization: somebody else's"}, 403},
		{"listed", "POST /", nil, 200},
		{"listed", "POST /", []string{bearer}, 403},
		{"another run", "POST /", []string{bearer}, 403},
		{"this run", "POST /", []string{bearer}, 200},
		{"always", "POST /", []string{bearer}, 200},
		{"full", "POST /", []string{bearer}, 200},
	} {
		grant := WriteGrant(host("api.test"))
		w := newWorld(t, Options{Open: test.right == "full", Granted: func(_, name string) bool {
			return test.right == "always" && name == grant || test.right == "listed" && name == HostGrant(host("api.test"))
		}}, nil)
		w.pass.AllowWrites(test.right == "this run")
		w.NewPass(owner, owner, 8).AllowWrites(test.right == "another run")
		got := w.ask(w.client(owner), strings.Replace(test.line, " ", " https://api.test", 1), test.headers...)
		if refusals := w.pass.Refusals(); got.status != test.want || test.want == 403 && (take(w, &w.received) != nil || len(refusals) != 1 || refusals[0].Write != grant) {
			t.Errorf("%v: got %v, %v", test, got, refusals)
		}
	}
}

func TestNoRealValueComesBack(t *testing.T) {
	const masked = "[redacted]"
	encoded := base64.StdEncoding.EncodeToString([]byte("me:" + key))
	for name, test := range map[string]struct {
		want  string
		reply func(http.ResponseWriter)
	}{
		"header": {"X-Echo: " + masked, func(out http.ResponseWriter) { out.Header().Set("X-Echo", key) }},
		"body":   {"a " + masked + " real", func(out http.ResponseWriter) { fmt.Fprint(out, "a "+key+" real") }},
		"base64": {masked, func(out http.ResponseWriter) { fmt.Fprint(out, encoded) }},
		"chunks": {masked, func(out http.ResponseWriter) {
			for _, r := range key {
				fmt.Fprintf(out, "%c", r)
				_ = http.NewResponseController(out).Flush()
			}
		}},
		"gzip": {masked, func(out http.ResponseWriter) {
			out.Header().Set("Content-Encoding", "gzip")
			packer := gzip.NewWriter(out)
			_, _ = io.WriteString(packer, key)
			_ = packer.Close()
		}},
		"brotli": {"cannot be searched", func(out http.ResponseWriter) { out.Header().Set("Content-Encoding", "br") }},
		"trailer": {"done", func(out http.ResponseWriter) {
			out.Header().Set("Trailer", "X-Echo")
			fmt.Fprint(out, "done")
			out.Header().Set("X-Echo", key)
		}},
		"early hints": {masked, func(out http.ResponseWriter) {
			out.Header().Set("Link", key)
			out.WriteHeader(http.StatusEarlyHints)
		}},
		"malformed": {masked, func(out http.ResponseWriter) {
			conn, _, _ := http.NewResponseController(out).Hijack()
			fmt.Fprint(conn, key+"\r\n\r\n")
			_ = conn.Close()
		}},
	} {
		w := newWorld(t, Options{}, func(out http.ResponseWriter, _ *http.Request) { test.reply(out) })
		got := w.ask(w.client(owner), "GET https://api.test", bearer, "Accept-Encoding: gzip, br", "Range: bytes=0-3")
		if !strings.Contains(got.text, test.want) || strings.Contains(got.text, key) || strings.Contains(got.text, encoded[8:20]) {
			t.Errorf("%s: got %v", name, got)
		}
		if take(w, &w.received)[0].Header.Get("Range") != "" {
			t.Error("a range could cut a secret in two")
		}
	}
}
