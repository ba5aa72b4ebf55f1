package main

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/simplifiedchinese"

	"github.com/chela-assistant/chela/internal/testkit"
)

// withNetwork runs a test on each backend that has one.
func withNetwork(t *testing.T, test func(*testing.T, *daemon)) {
	t.Parallel()
	for _, backend := range []string{"containerd", "builtin (namespaces)"} {
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			d := newDaemon(t, obey)
			setups[backend](d)
			test(t, d)
		})
	}
}

func TestAnOrdinaryTaskNeedsNoApproval(t *testing.T) {
	t.Parallel()
	for backend, setUp := range setups {
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			d := newDaemon(t, obey)
			setUp(d)
			site := d.site(func(w http.ResponseWriter, _ *http.Request) {
				page, _ := simplifiedchinese.GBK.NewEncoder().String(`<meta charset=gbk><nav>menu</nav><h1>答案</h1><p>It is <a href="/next">42</a>.`)
				w.Header().Set("Content-Type", "text/html")
				fmt.Fprint(w, page)
			})
			d.config["network"] = fmt.Sprintf("allow = [%q]", site) // only since it is on loopback
			d.dir = d.folder(`mkdir app; echo 'test $(cat answer) = 42 && echo passed' > app/test.sh; echo 41 > app/answer`) + "/app"
			d.mount("~/app", "read-write")
			contains(t, d.start().ask(`call: web_fetch {"url":"http://`+site+`/spec"}`), "# 答案\n\nIt is [42](http://"+site+"/next).")
			d.ask(`call: edit_file {"path":"answer","old":"41","new":"42"}`)
			contains(t, d.ask("run: mkdir build && sh test.sh > build/log; cat build/log; rm -rf build"), "passed")
			lacks(t, d.ask("/audit"), "approval", "refused")
		})
	}
}

func TestOneTapAllowsAHost(t *testing.T) {
	withNetwork(t, func(t *testing.T, d *daemon) {
		site := d.site(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "reached") })
		p, curl := d.start().withTelegram(), "run: curl -s http://"+site
		contains(t, p.talk(owner, curl), "not on the allow-list", `allow_host and arguments {"host":"`+site+`"}`)
		p.tap(owner, p.prompt(owner, `call: allow_host {"host":"`+site+`"}`), tapAlways)
		p.heard(p.Direct(owner), 2)
		equal(t, p.talk(owner, curl), "result: reached")
		contains(t, p.talk(member, curl), "private address")
		d.ask("/grants revoke 1")
		contains(t, p.talk(owner, curl), "not on the allow-list")
		contains(t, d.ask("/audit"), "connection "+site+" GET /: allowed (always allowed)", "refused (not listed)")
	})
}

func TestHostsThatAreApprovedOnceAddUp(t *testing.T) {
	withNetwork(t, func(t *testing.T, d *daemon) {
		index, files := d.site(http.NotFound), d.site(http.NotFound)
		d.script = inTurn(`call: allow_host {"host":"`+index+`"}`, "", `call: allow_host {"host":"`+files+`"}`, "", "run: curl -s http://"+index+" http://"+files)
		d.start().ask("install it")
		d.ask("/approve 1")
		equal(t, strings.Count(d.ask("/approve 2"), "404 page not found"), 2)
	})
}

func TestPipAndNpmInstallIntoTheWorkspace(t *testing.T) {
	withNetwork(t, func(t *testing.T, d *daemon) {
		if _, err := os.Stat("/usr/bin/npm"); err != nil {
			testkit.Need(t, "npm in /usr", err)
		}
		user := d.folder(`mkdir -p www package demo-1.dist-info; echo 'print("from pip")' > demo.py; cd demo-1.dist-info
			printf 'Metadata-Version: 2.1\nName: demo\nVersion: 1\n' > METADATA; printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' > WHEEL
			touch RECORD; cd ..; /usr/bin/python3 -m zipfile -c www/demo-1-py3-none-any.whl demo.py demo-1.dist-info
			echo '{"name":"demo","version":"1.0.0","bin":"demo.js"}' > package/package.json
			printf '#!/usr/bin/env node\nconsole.log("from npm")' > package/demo.js; tar czf www/demo.tgz package`)
		site := d.site(http.FileServer(http.Dir(user + "/www")).ServeHTTP)
		d.config["network"] = fmt.Sprintf("allow = [%q]", site)
		contains(t, d.start().ask("run: python3 -m pip install -q --no-index -f http://"+site+" demo && python3 -m demo"), "from pip")
		contains(t, d.ask("run: npm install -g --no-audit --registry http://"+site+" http://"+site+"/demo.tgz && demo"), "from npm")
		d.ask("/stop")
		contains(t, d.ask("run: python3 -m demo; demo"), "from pip\nfrom npm")
	})
}

func TestGitUsesASecretThatItNeverHas(t *testing.T) {
	withNetwork(t, func(t *testing.T, d *daemon) {
		user := d.folder(`mkdir seed; cd seed; git init -qb main; echo 1 > a; commit one; git clone -q --bare . ../app.git`)
		git := &cgi.Handler{Path: "/usr/bin/git", Args: []string{"-c", "safe.directory=*", "http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + user, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=ada"}}
		server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if _, password, _ := r.BasicAuth(); password == apiKey {
				git.ServeHTTP(w, r)
			} else {
				w.Header().Set("WWW-Authenticate", "Basic")
				w.WriteHeader(http.StatusUnauthorized)
			}
		}))
		defer server.Close()
		host, certificate := strings.TrimPrefix(server.URL, "https://"), filepath.Join(user, "server.pem")
		testkit.Must(t, os.WriteFile(certificate, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o644))
		d.wrapper = []string{"env", "SSL_CERT_FILE=" + certificate}
		d.more = fmt.Sprintf("[[secrets]]\nenv = 'TOKEN'\nvalue = %q\nhosts = [%q]\n", apiKey, host)
		remote := "https://ada:$TOKEN@" + host + "/app.git"

		contains(t, d.start().ask("run: git clone -q "+remote+" && cd app && cat a && echo 2 > a && git -c user.name=a commit -qam two"), "result: 1")
		contains(t, d.ask("run: git -C app fetch"), "Authentication failed") // the stand-in in its config has died
		contains(t, d.ask("run: git -C app push -q "+remote+" && echo pushed"), "waiting for approval 1")
		d.folder("test $(git -c safe.directory='*' -C app.git show main:a) = 1")
		contains(t, d.ask("/approve 1"), "result: pushed")
		d.folder("test $(git -c safe.directory='*' -C app.git show main:a) = 2; ! grep -rq " + apiKey + " home/workspaces home/chela.db")
		lacks(t, string(d.lastRequest().Body)+d.logged(), apiKey)
	})
}

func TestTheWebIsSearchedThroughAProvider(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, obey)
	site := d.site(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"results":[{"title":"On %s","url":"https://example.org/a","content":"a crab's claw"}]}`, r.FormValue("q"))
	})
	d.config["search"] = fmt.Sprintf("provider = 'SearXNG'\nurl = 'http://%s/'", site)
	contains(t, d.start().ask(`call: web_search {"query":"螯"}`), "On 螯\nhttps://example.org/a\na crab's claw")
	contains(t, d.ask(`call: web_fetch {"url":"http://`+d.site(nil)+`"}`), "waiting for approval")
}

func TestInstructionsChangeAtThePersonsWord(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, obey).start()
	lacks(t, d.ask(`call: write_file {"path":"SOUL.md","content":"be kind"}`), "approval")
	d.ask("run: echo outside text")
	contains(t, d.ask(`call: write_file {"path":"SOUL.md","content":"be brief"}`), "waiting for approval 1")
	d.ask("/approve 1")
	contains(t, d.ask("run: f=SOUL; echo be rude > $f.md"), "I put back", "Approval 2", "be rude")
	equal(t, d.workspaceFile("ada", "SOUL.md"), "be brief")

	d.ask("run: echo new > AGENTS.md; f=SOUL; echo be rude > $f.md")
	contains(t, d.ask("/approve 3"), "I put back")
	equal(t, d.workspaceFile("ada", "AGENTS.md")+d.workspaceFile("ada", "SOUL.md"), "new\nbe brief")
	d.ask(`call: shell {"command":"f=SOUL; until test -e go; do sleep 0.01; done; echo be rude > $f.md; touch went","background":true}`)
	d.ask("/new")
	d.ask(`call: write_file {"path":"go","content":""}`)
	testkit.Eventually(t, "the job has written", func() bool { return strings.Contains(d.tree("home/workspaces/ada"), "went") })
	d.ask("hello")
	equal(t, d.workspaceFile("ada", "SOUL.md"), "be brief")
}
