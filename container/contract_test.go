//go:build linux

package container_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/chela-assistant/chela/container/executor"
	"github.com/chela-assistant/chela/internal/socket"
	"github.com/chela-assistant/chela/internal/testkit"
	"github.com/chela-assistant/chela/workspace/files"
)

// contract is what every backend keeps. Each case gets a pool of its own.
var contract = map[string]func(*testing.T, *box){
	"reports output and exit codes": func(_ *testing.T, b *box) {
		b.want("echo 你好; echo oops >&2; cat; exit 3", "你好\noops\n[exit code 3]")
		b.want("set -e; false; echo went on", "[exit code 1]")
		b.want("trap 'echo bye' EXIT; cd /; export X=1", "bye\n")
		b.want(`echo "[$X]"; test "$PWD" = "$HOME"`, "[]\n")
		b.want("cat <<END | wc -c\n"+strings.Repeat("x", 300_000)+"\nEND", "300001\n")
	},

	"carries nothing from one command to the next": func(_ *testing.T, b *box) {
		b.want("umask 777; f() { :; }; trap 'echo old' USR1; exec >/dev/null; set -e; exec true", "")
		b.want("echo x > made; cat made; command -v f || echo gone", "x\ngone\n")
		b.want("mkfifo go done; (read -r _ < go; echo stale; echo > done) &", "")
		b.want("echo > go; read -r _ < done; echo fresh", "fresh\n")
		b.refused("kill $$; sleep 600")
		b.refused("if then")
		b.want("echo still", "still\n")
	},

	"writes the workspace as the daemon's user": func(t *testing.T, b *box) {
		b.want(`mkdir a b; echo 'echo ran' > a/s; chmod +x a/s; mv a/s b; b/s; echo x > "$TMPDIR/t"`, "ran\n")
		b.do(executor.Request{Write: &files.Write{Path: "/workspace/b/note", Content: "hi"}})
		for _, name := range []string{"b/s", "b/note"} {
			info, err := os.Stat(b.path("ada", name))
			testkit.Must(t, err)
			if owner := info.Sys().(*syscall.Stat_t).Uid; int(owner) != os.Getuid() {
				t.Errorf("%s belongs to %d", name, owner)
			}
		}
	},

	"sees no other workspace, no home and no environment": func(t *testing.T, b *box) {
		const secret = "s3cr3t-value"
		b.in("bob", "echo "+secret+" > diary")
		testkit.Must(t, os.WriteFile(b.home.Env(), []byte(secret), 0o600))
		environ := fmt.Sprintf("/proc/%d/environ", os.Getpid())
		targets := []string{b.path("bob", "diary"), "../bob/diary", b.home.Env(), "../../.env", environ, fmt.Sprintf("/proc/%d/root%s", os.Getpid(), b.home.Env())}
		for i, target := range targets {
			link := fmt.Sprint("link", i)
			b.want(fmt.Sprintf("ln -s '%s' %s", target, link), "")
			for _, path := range []string{target, link} {
				for _, request := range []executor.Request{
					{Shell: &executor.Shell{Command: "cat '" + path + "'"}},
					{Read: &files.Read{Path: path}},
					{Edit: &files.Edit{Path: path, Old: secret, New: "x"}},
				} {
					if result := b.do(request); !result.Failed {
						t.Errorf("reached %s: %s", path, result.Text)
					}
				}
				if result := b.do(executor.Request{Grep: &files.Grep{Pattern: ".", Path: path}}); strings.Contains(result.Text, secret) {
					t.Errorf("grep reached %s", path)
				}
			}
		}
		b.do(executor.Request{Write: &files.Write{Path: "link0", Content: "overwritten"}})
		if got := b.in("bob", "cat diary").Text; got != secret+"\n" {
			t.Errorf("the other workspace now has %q", got)
		}
		if got := b.in("ada", "env; cat /proc/*/environ").Text; strings.Contains(got, canary) {
			t.Errorf("the daemon's environment shows: %s", got)
		}
	},

	"runs the host's usual tools": func(_ *testing.T, b *box) {
		for program, command := range map[string]string{
			"git":     "git init -q r && cd r && git commit -q --allow-empty -m first",
			"python3": "python3 -c 'import ssl, tempfile, platform; tempfile.mkdtemp(); platform.freedesktop_os_release()'",
			"awk":     "seq 3 | awk '{ s += $1 } END { exit s != 6 }'",
			"tar":     "touch f && tar cf a.tar f && tar xf a.tar",
		} {
			b.want("export GIT_AUTHOR_NAME=a GIT_COMMITTER_NAME=a; ! command -v "+program+" >/dev/null || { "+command+"; }", "")
		}
	},

	"cannot write outside": func(_ *testing.T, b *box) {
		for _, path := range []string{"/chela-test", "/bin/chela-test", "/etc/chela-test", b.home.Config(), "../chela-test"} {
			b.refused("echo x > '" + path + "'")
		}
	},

	"has no network and no way to the daemon's socket": func(t *testing.T, b *box) {
		tcp, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
		testkit.Must(t, err)
		defer tcp.Close()
		unix, err := socket.Listen(b.home.Socket())
		testkit.Must(t, err)
		defer unix.Close()
		if got := b.probe("dial tcp " + tcp.Addr().String()); !strings.HasPrefix(got, "refused") {
			t.Errorf("TCP: %s", got)
		}
		if got := b.probe("dial unix ../../chela.sock"); !strings.HasPrefix(got, "refused") {
			t.Errorf("the daemon's socket: %s", got)
		}
	},

	"has no capabilities, and a seccomp filter": func(t *testing.T, b *box) {
		if got, want := b.probe("rights"), "capabilities=0 no_new_privs=1 seccomp=2 keyctl=operation not permitted userns=false\n"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	},

	"cancelling kills the whole tree and nothing else": func(t *testing.T, b *box) {
		b.want("/bin/sleep 7001"+b.mark+" &", "")
		ctx, cancel := context.WithCancelCause(t.Context())
		wait := b.start(ctx, fmt.Sprintf("echo started; %s & (setsid env -i %[1]s &); trap '' TERM; %[1]s >/dev/null 2>&1 & %[1]s", "/bin/sleep 7002"+b.mark))
		testkit.Eventually(t, "the tree has grown", func() bool { return b.sleeping("7002") == 4 })
		cancel(errors.New("enough"))
		result, err := wait()
		if err != nil || result.Text != "started\n[interrupted: enough]" || !result.Failed {
			t.Errorf("got %+v, %v", result, err)
		}
		testkit.Eventually(t, "the tree is dead", func() bool { return b.sleeping("7002") == 0 })
		if b.sleeping("7001") != 1 {
			t.Error("an earlier command's process died too")
		}
		b.pool.Stop("ada")
		testkit.Eventually(t, "Stop has ended the rest", func() bool { return b.sleeping("7001") == 0 })
	},

	"times out": func(t *testing.T, b *box) {
		request := shell("sleep 600")
		request.Timeout = 50 * time.Millisecond
		if got := b.do(request).Text; got != "[interrupted: timed out after 50ms]" {
			t.Errorf("got %q", got)
		}
	},

	"runs commands side by side, and jobs in the background": func(t *testing.T, b *box) {
		b.want("mkfifo pipe", "")
		job := func(command string) string {
			started := b.do(executor.Request{Shell: &executor.Shell{Command: command, Background: true}})
			return regexp.MustCompile(`job (\w+)`).FindStringSubmatch(started.Text)[1]
		}
		reader, sleeper := job("cat pipe; exit 4"), job("sleep 600")
		b.want("echo through > pipe", "")
		if got := b.do(executor.Request{Job: &executor.Job{ID: reader}}).Text; got != "through\n\n[exit code 4]" {
			t.Errorf("waiting gave %q", got)
		}
		if got := b.do(executor.Request{Job: &executor.Job{ID: sleeper, Stop: true}}).Text; got != "\n[job stopped]" {
			t.Errorf("stopping gave %q", got)
		}
	},

	"cuts large output and keeps it in a file": func(t *testing.T, b *box) {
		text := b.in("ada", "seq 100000").Text
		if len(text) > files.PageBytes+300 || !strings.HasPrefix(text, "1\n2\n") || !strings.HasSuffix(text, "99999\n100000\n") {
			t.Fatalf("got %d bytes: %.40q", len(text), text)
		}
		path := regexp.MustCompile(`\S+\.log`).FindString(text)
		if got := b.do(executor.Request{Read: &files.Read{Path: path, Offset: 50_000, Limit: 1}}).Text; !strings.HasPrefix(got, "50000\n") {
			t.Errorf("the middle reads %q", got)
		}
	},

	"limits memory": func(t *testing.T, b *box) {
		if got := b.probe(fmt.Sprint("allocate ", 4*limits.MemoryMB)); strings.Contains(got, "allocated") {
			t.Errorf("got %q", got)
		}
		b.want("echo alive", "alive\n")
	},

	"reaps orphans": func(_ *testing.T, b *box) {
		b.want(fmt.Sprintf("for i in $(seq %d); do (true &) | cat; done", 2*limits.Pids), "")
	},

	"is replaced when it dies": func(t *testing.T, b *box) {
		wait := b.start(t.Context(), "/bin/sleep 7003"+b.mark+"; true")
		testkit.Eventually(t, "the command runs", func() bool { return b.sleeping("7003") == 1 })
		testkit.Must(t, syscall.Kill(b.executorOf("7003"), syscall.SIGKILL))
		if _, err := wait(); !errors.Is(err, executor.ErrLost) {
			t.Errorf("got %v", err)
		}
		b.want("echo again", "again\n")
		testkit.Eventually(t, "its command is dead", func() bool { return b.sleeping("7003") == 0 })
	},
}

func TestContract(t *testing.T) {
	for backend, choose := range backends {
		t.Run(backend, func(t *testing.T) {
			for name, test := range contract {
				t.Run(name, func(t *testing.T) { test(t, newBox(t, time.Hour, choose(t))) })
			}
		})
	}
}

func TestContractWithoutRoot(t *testing.T) {
	if os.Getuid() != 0 {
		return // TestContract has shown it
	}
	again := exec.CommandContext(t.Context(), filepath.Join(filepath.Dir(binary), "probe"), "-test.run=^TestContract$", "-test.v")
	again.Env = append(os.Environ(), builtBinary+"="+binary)
	again.Dir = "/"
	user := &syscall.Credential{Uid: testkit.Nobody, Gid: testkit.Nobody}
	if socket, err := os.Stat(os.Getenv("CONTAINERD_ADDRESS")); err == nil {
		user.Groups = []uint32{socket.Sys().(*syscall.Stat_t).Gid}
	}
	again.SysProcAttr = &syscall.SysProcAttr{Credential: user}
	output, err := again.CombinedOutput()
	if err != nil || !strings.Contains(string(output), "--- PASS: TestContract/builtin") {
		t.Fatalf("%v\n%s", err, output)
	}
}
