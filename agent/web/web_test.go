package web

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/hosts"
	"github.com/chela-assistant/chela/internal/store"
)

func update(t *testing.T, work func(*store.Tx) error) {
	t.Helper()
	db, err := store.Open(filepath.Join(t.TempDir(), "db"))
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(db.Update(work), db.Close()); err != nil {
		t.Fatal(err)
	}
}

func TestGivenLinks(t *testing.T) {
	const plain, wiki, chinese = "https://a.test/Doc?id=1", "https://a.test/Go_(game)", "https://a.test/中文?q=字"
	update(t, func(tx *store.Tx) error {
		for _, prose := range []string{"%s", "Read %s.", "Is it %s?", "(see %s), then", "[words](%s).", "[%[1]s](%[1]s)", `[a](%s "title")`, "|[a](%s)|[b](b.test)|", "<%s>", "**%s**", "`%s`", "'%s'",
			"请看%s，谢谢", "“%s”这个", "（%s）。", "%s\u3000好", "%s：好", "%s\u00a0and"} {
			for _, address := range []string{plain, wiki, chinese, "a.test/r?to=https://b.test", "a.test?id=1", "http://127.0.0.1:8080/a"} {
				if text := fmt.Sprintf(prose, address); !Seen(tx, "", Links(text), address) {
					t.Errorf("%q gives only %q", text, Links(text))
				}
			}
		}
		err := Note(tx, "lane", Links("总结"+plain+"的内容 "+chinese+" b.test"))
		for address, want := range map[string]bool{
			plain: true, plain + "#part": true, "https://A.test:443/Doc?id=1": true, "https://b.test/": true, "https://a.test/%E4%B8%AD%E6%96%87?q=%E5%AD%97": true,
			plain + "&x=1": false, plain + "2": false, "https://a.test/doc?id=1": false, "https://a.test/Doc": false, "https://a.test/%44oc?id=1": false, "https://a.test/x/../Doc?id=1": false,
			"https://x@a.test/Doc?id=1": false, "https://x.b.test": false, "https://b.test:8443": false, "https://b.test/?": false, "": false,
		} {
			if Seen(tx, "lane", nil, address) != want || Seen(tx, "lan", nil, address) {
				t.Errorf("%q: want %v, in its lane alone", address, want)
			}
		}
		return err
	})
}

func TestOldLinksAreForgotten(t *testing.T) {
	update(t, func(tx *store.Tx) (err error) {
		for _, host := range []string{"a", "b", "c"} {
			err = errors.Join(err, Note(tx, "lane", slices.Repeat([]string{host + ".test"}, keptLinks/2)))
		}
		if Seen(tx, "lane", nil, "a.test") || !Seen(tx, "lane", nil, "b.test") {
			t.Error("not the latest are kept")
		}
		return err
	})
}

func FuzzLinks(f *testing.F) {
	f.Add("看[a.test](https://a.test/中_(b)?c=d e).")
	f.Fuzz(func(t *testing.T, text string) {
		for _, found := range Links(text) {
			if !strings.Contains(text, found) {
				t.Errorf("%q is not in the text", found)
			}
			if address, _, err := Parse(found); err == nil && len(address.String()) <= maxURLBytes && !slices.Equal(digest(found), digest(address.String())) {
				t.Errorf("%q would be fetched as %q", found, address)
			}
		}
	})
}

func TestFetch(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/to":
			http.Redirect(w, r, r.URL.RawQuery, http.StatusFound)
		case "/loop":
			http.Redirect(w, r, "/loop", http.StatusFound)
		case "/large":
			_, _ = w.Write(make([]byte, maxBytes+1))
		case "/cut":
			w.Header().Set("Content-Length", "9")
		case "/missing":
			http.NotFound(w, r)
		default:
			w.Header().Set("Content-Type", "text/x")
			fmt.Fprint(w, r.Referer(), r.FormValue("q"))
		}
	}))
	defer server.Close()
	for path, c := range map[string]struct{ hosts, want string }{
		"/?q=中 文":                   {"a.test", "中 文 text/x"},
		"/to?http://b.test:81/?q=b": {"a.test b.test:81", "{b text/x http://b.test:81/?q=b}"},
		"/to?https://refused.test/": {"a.test refused.test", "not listed"},
		"/to?ftp://b.test/":         {"a.test", "unsupported protocol"},
		"/loop":                     {"a.test" + strings.Repeat(" a.test", maxRedirects), "circles"},
		"/large":                    {"a.test", "over 20 MiB"},
		"/cut":                      {"a.test", "unexpected EOF"},
		"/missing":                  {"a.test", "404 Not Found"},
	} {
		var asked []string
		address, _, _ := Parse("http://a.test" + path)
		fetched, err := Fetch(t.Context(), address, func(ctx context.Context, host hosts.Host) (net.Conn, error) {
			if asked = append(asked, host.String()); host.Name == "refused.test" {
				return nil, errors.New("not listed")
			}
			return new(net.Dialer).DialContext(ctx, "tcp", server.Listener.Addr().String())
		})
		if got := fmt.Sprintf("{%s %s %s} %v", fetched.Content, fetched.Type, fetched.URL, err); !strings.Contains(got, c.want) || strings.Join(asked, " ") != c.hosts {
			t.Errorf("%s: got %q by %q, want %q", path, got, asked, c)
		}
	}
}

func TestParseRefuses(t *testing.T) {
	for _, text := range []string{"", "file:///a", "https://", "https://a b", "http://\xff", "a.test:99999", "a.test/" + strings.Repeat("a", maxURLBytes)} {
		if _, _, err := Parse(text); err == nil {
			t.Errorf("%.30q passed", text)
		}
	}
}

func TestSearch(t *testing.T) {
	const searx, brave = "/search?format=json&q=++g+%E4%B8%AD%26 ", "/res/v1/web/search?q=%21%21g+%E4%B8%AD%26 key"
	for _, c := range []struct {
		provider, request string
		status            int
		body, want        string
		addresses         int
	}{
		{config.SearXNG, searx, 200, `{"results":[{"url":null},{"url":"https://a.test/","title":"A","content":"b\nc"}],"unresponsive_engines":[["x","timeout"]]}`, "A\nhttps://a.test/\nb c", 1},
		{config.SearXNG, searx, 200, `{"results":[` + strings.Repeat(`{"url":"u"},`, 20) + `{}]}`, "u", maxResults},
		{config.SearXNG, searx, 200, `{"results":[],"unresponsive_engines":[["x","CAPTCHA"]]}`, "CAPTCHA", 0},
		{config.SearXNG, searx, 403, "Forbidden", "json among its formats", 0},
		{config.SearXNG, searx, 200, "<html>", "check [search]", 0},
		{config.Brave, brave, 200, `{"type":"search","web":{"results":[{"url":"https://a.test/","title":"Q&amp;A","description":"<strong>it</strong>&#x27;s"}]}}`, "Q&A\nhttps://a.test/\nit's", 1},
		{config.Brave, brave, 200, `{"type":"search"}`, "No results.", 0},
		{config.Brave, brave, 302, "", "302", 0}, // the key must not follow
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if got := r.RequestURI + " " + r.Header.Get("X-Subscription-Token"); got != c.request {
				t.Errorf("asked %q, want %q", got, c.request)
			}
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(c.status)
			fmt.Fprint(w, c.body)
		}))
		text, addresses, err := Search(t.Context(), config.Search{Provider: c.provider, URL: server.URL, APIKey: "key"}, "!!g 中&")
		if server.Close(); !strings.Contains(fmt.Sprint(text, err), c.want) || len(addresses) != c.addresses {
			t.Errorf("%.40s: got %q, %q, %v", c.body, text, addresses, err)
		}
	}
}
