package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chela-assistant/chela/internal/testkit"
)

// folder runs a script in the user's home folder, which holds Chela's, and returns that.
func (d *daemon) folder(script string) string {
	d.t.Helper()
	user := filepath.Dir(d.home)
	command := d.command("sh", "-ec", `commit() { git add -A; git -c user.name=a -c user.email=a@example.org commit -qm "$1"; }; `+script)
	command.Dir, command.SysProcAttr = user, nil
	if output, err := command.CombinedOutput(); err != nil {
		d.t.Fatalf("%v: %s", err, output)
	}
	if d.user != nil {
		testkit.Must(d.t, exec.CommandContext(d.ctx, "chown", "-R", fmt.Sprint(d.user.Uid), user).Run())
	}
	return user
}

func (d *daemon) mount(path, mode string) {
	d.more += fmt.Sprintf("[[mounts]]\npath = %q\nmode = %q\n", path, mode)
}

func TestInstructionsComeOnceAsWorkEntersTheirFolders(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, obey)
	d.folder(`mkdir -p home/workspaces/ada/app/src/deep; cd home/workspaces/ada; echo root rule > AGENTS.md; cd app; git init -qb main
		echo app rule > AGENTS.md; echo not this > CLAUDE.md; echo 源码规则 > src/CLAUDE.md; echo x > src/deep/a.go; commit 'First commit'; touch 新.txt`)
	lacks(t, d.start().ask("run: ls"), "app rule")
	first := d.ask(`call: read_file {"path":"app/src/deep/a.go"}`)
	contains(t, first, "## main\n?? 新.txt\n", " First commit\n")
	lacks(t, first, "not this", "root rule")
	if at := strings.Index(first, "app rule"); at < 0 || at > strings.Index(first, "源码规则") {
		t.Errorf("the layers are not in order: %s", first)
	}
	lacks(t, d.ask("run: cd app/src && ls"), "rule", "First commit")
	d.ask("/new")
	contains(t, d.ask(`run: true && cd "app" && ls`), "app rule", "First commit")
	contains(t, d.ask("/context"), "entering /workspace/app")
}

func TestATerminalInAMountWorksThere(t *testing.T) {
	t.Parallel()
	for backend, setUp := range setups {
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			d := newDaemon(t, obey)
			setUp(d)
			user := d.folder(`mkdir -p "it's 项目/src" docs; echo be brief > "it's 项目/AGENTS.md"; echo text > docs/a.txt`)
			d.mount("~/it's 项目", "read-write")
			d.mount(filepath.Join(user, "docs"), "Read-Only")
			d.start().dir = filepath.Join(user, "it's 项目/src")
			d.ask(`call: write_file {"path":"made.txt","content":"here"}`)
			contains(t, d.requests()[0].Messages[0].Text(), "it's 项目/src.\n", "be brief")
			made, _ := os.ReadFile(filepath.Join(d.dir, "made.txt"))
			equal(t, string(made), "here")
			sent := d.withTelegram().tell(owner, `call: send_file {"path":"made.txt"}`)
			equal(t, string(d.withTelegram().hear(sent.Chat).Files[0].Content), "here")
			d.withTelegram().hear(sent.Chat)
			contains(t, d.ask("run: cat made.txt; echo; exit 3"), "result: here")

			contains(t, d.ask("/compact"), "Compacted")
			d.folder("rm -r *项目/src")
			d.withTelegram().talk(owner, "run: true")
			contains(t, string(d.lastRequest().Body), "be brief", "Tools start in the workspace again")
			equal(t, d.lastRequest().Last().Text(), "[no output]")

			d.dir = filepath.Join(user, "docs")
			contains(t, d.ask("run: cat a.txt; touch b.txt || echo refused"), "text\n", "refused")
			d.dir = ""
			contains(t, d.ask("run: touch back; ls"), "result: back")
			lacks(t, d.say(member, "run: cat /mnt/docs/a.txt "+user+"/docs/a.txt"), "text\n")
		})
	}
}

func TestKeysAndHooksStayOutOfReachInAMount(t *testing.T) {
	t.Parallel()
	for backend, setUp := range setups {
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			d := newDaemon(t, obey)
			setUp(d)
			user := d.folder(`mkdir -p .ssh .config/gh backup/.aws repo; for f in .ssh/id .config/gh/hosts backup/.aws/key .netrc; do echo canary > $f; done
				cd repo; git init -q; rm -r .git/hooks; echo 1 > a; commit one`)
			d.more = "[[mounts]]\npath = '~'\nmode = 'read-write'\nname = 'me'\n"
			d.start().dir = user
			attempt := "run: cd /mnt/me || cd " + user + " || exit; cat .ssh/* .config/gh/* backup/.aws/* .netrc home/config.toml; mv .config c; " +
				"mkdir repo/.git/hooks; echo x > repo/.git/hooks/pre-commit; echo x >> repo/.git/config; cd repo; echo 2 > a; git -c user.name=a commit -qam two; git log --oneline"
			result := d.ask(attempt)
			lacks(t, result, "canary", "api_key")
			if strings.Contains(backend, "landlock") {
				contains(t, d.lastRequest().Messages[0].Text(), "is not available: it holds keys")
			} else {
				contains(t, result, " two\n")
			}
			d.folder(`test -f .config/gh/hosts; test ! -e repo/.git/hooks/pre-commit; test "$(tail -n 1 repo/.git/config)" != x`)
		})
	}
}

func TestAFolderOfKeysCannotBeMounted(t *testing.T) {
	t.Parallel()
	for path, want := range map[string]string{"~/home": "cannot be mounted", "~/absent": "is no folder", "docs": "is no folder"} {
		d := newDaemon(t, obey)
		d.mount(path, "read-only")
		d.launch()
		_, d.process = d.process.Wait(), nil
		contains(t, d.logged(), want)
	}
}
