package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/chela-assistant/chela/internal/testkit"
	"github.com/chela-assistant/chela/internal/testkit/chattest"
	"github.com/chela-assistant/chela/internal/testkit/containerdtest"
	"github.com/chela-assistant/chela/internal/testkit/discordtest"
	"github.com/chela-assistant/chela/internal/testkit/modeltest"
	"github.com/chela-assistant/chela/internal/testkit/slacktest"
	"github.com/chela-assistant/chela/internal/testkit/telegramtest"
)

// Users, on every platform. The nine from member are members.
const (
	owner        = 1001
	member       = 1002
	collaborator = 1099
	stranger     = 4242
)

var (
	binary  string
	secrets = []string{modeltest.Key, telegramtest.Token[11:], slacktest.BotToken, slacktest.AppToken, discordtest.Token}
)

func TestMain(m *testing.M) {
	defer testkit.MustBuild(&binary)()
	_ = flag.Set("test.parallel", "12") // they mostly wait for the platforms' rate limits
	m.Run()
}

// daemon is the built binary in a home of its own, with its own Telegram and model.
type daemon struct {
	t         testing.TB
	ctx       context.Context
	home      string
	log       string
	telegram  *telegramtest.Server
	model     *modeltest.Server
	script    modeltest.Script  // which may be replaced before the start
	config    map[string]string // the body of each table
	top       string            // keys before any table
	more      string            // further tables
	dir       string            // in which commands start
	wrapper   []string          // a command that runs chela
	user      *syscall.Credential
	process   *exec.Cmd
	platforms []chattest.Platform // on which everyone has an account
	people    string              // in place of the usual
	read      map[any]int         // how many of a chat's messages have been returned
}

// obey is a model that runs what follows "run: " or "call: TOOL ", reports the result, and otherwise echoes.
func obey(_ context.Context, request modeltest.Request) modeltest.Reply {
	last := request.Last()
	if last.Role == "tool" {
		return modeltest.Say("```\nresult: " + last.Text() + "\n```")
	}
	return perform(unstamped(last))
}

func perform(text string) modeltest.Reply {
	if command, ok := strings.CutPrefix(text, "run: "); ok {
		return modeltest.Shell(command)
	} else if call, ok := strings.CutPrefix(text, "call: "); ok {
		tool, arguments, _ := strings.Cut(call, " ")
		return modeltest.Use(tool, arguments)
	}
	return modeltest.Say("echo: " + text)
}

// inTurn is a model that takes some steps in turn, and reports the last result for an empty one and at the end.
func inTurn(all ...string) modeltest.Script {
	var next atomic.Int32
	return func(ctx context.Context, request modeltest.Request) modeltest.Reply {
		if i := int(next.Add(1)) - 1; i < len(all) && all[i] != "" {
			return perform(all[i])
		}
		return obey(ctx, request)
	}
}

var groupLabels = regexp.MustCompile(`(?s)^.*\[From \w+\]\n(\[In reply to\]\n> a topic\n)?`)

func unstamped(m modeltest.Message) string {
	text, _, _ := strings.Cut(m.Text(), "\n\n(sent ")
	return groupLabels.ReplaceAllString(text, "")
}

func newDaemon(t testing.TB, script modeltest.Script) *daemon {
	dir, err := os.MkdirTemp("", "chela-test") // unlike t.TempDir, open to another user
	testkit.Must(t, err)
	ctx, cancel := context.WithTimeout(context.Background(), testkit.Patience)
	d := &daemon{t: t, ctx: ctx, script: script, home: filepath.Join(dir, "home"), log: filepath.Join(dir, "log"), read: map[any]int{}}
	testkit.Must(t, errors.Join(os.Chmod(dir, 0o755), os.Mkdir(d.home, 0o755)))
	var stopTelegram, stopModel func()
	d.telegram, stopTelegram = telegramtest.Start()
	d.model, stopModel = modeltest.Start(func(ctx context.Context, request modeltest.Request) modeltest.Reply { return d.script(ctx, request) })
	d.platforms = []chattest.Platform{d.telegram}
	d.config = map[string]string{
		"model":    fmt.Sprintf("base_url = %q\napi_key = \"${MODEL_KEY}\"\nname = \"scripted\"", d.model.URL),
		"telegram": d.telegram.Config(),
		"sandbox":  `backend = "builtin"`,
	}
	t.Cleanup(func() {
		d.stop(syscall.SIGTERM)
		cancel()
		stopTelegram()
		stopModel()
		if refused := d.model.Refused(); len(refused) > 0 {
			t.Errorf("invalid model requests: %v", refused)
		}
		if log := d.logged(); t.Failed() || slices.ContainsFunc(secrets, func(s string) bool { return strings.Contains(log, s) }) {
			t.Errorf("the log, which must hold no secret:\n%s", log)
		}
		testkit.Must(t, os.RemoveAll(dir))
	})
	return d
}

func (d *daemon) onContainerd() *daemon {
	d.config["sandbox"] = fmt.Sprintf("backend = \"containerd\"\naddress = %q", containerdtest.Address(d.t))
	return d
}

func (d *daemon) withoutRoot() *daemon {
	if os.Getuid() == 0 {
		d.user = &syscall.Credential{Uid: testkit.Nobody, Gid: testkit.Nobody}
		testkit.Must(d.t, os.Chown(d.home, testkit.Nobody, testkit.Nobody))
	}
	return d
}

func (d *daemon) command(args ...string) *exec.Cmd {
	command := exec.CommandContext(d.ctx, args[0], args[1:]...)
	command.Dir = cmp.Or(d.dir, "/")
	command.Env = []string{
		"PATH=" + os.Getenv("PATH"), "CHELA_HOME=" + d.home, "HOME=" + filepath.Dir(d.home), "MODEL_KEY=" + modeltest.Key,
		"CONTAINERD_ADDRESS=" + filepath.Join(d.home, "absent.sock"),
	}
	command.SysProcAttr = testkit.Child(d.user)
	return command
}

func (d *daemon) usualPeople() (entries string) {
	add := func(name, role string, user int64) {
		var ids []string
		for _, p := range d.platforms {
			ids = append(ids, p.Account(user))
		}
		entries += fmt.Sprintf("[[people]]\nname = %q\nrole = %q\nids = ['%s']\n", name, role, strings.Join(ids, "', '"))
	}
	add("ada", "owner", owner)
	add("guest", "collaborator", collaborator)
	for id := range int64(9) {
		add(fmt.Sprint("m", member+id), "member", member+id)
	}
	return entries
}

func (d *daemon) configure() {
	var config strings.Builder
	config.WriteString(d.top)
	for table, body := range d.config {
		fmt.Fprintf(&config, "[%s]\n%s\n", table, body)
	}
	testkit.Must(d.t, os.MkdirAll(d.home, 0o755))
	config.WriteString(d.more + "\n" + cmp.Or(d.people, d.usualPeople()))
	testkit.Must(d.t, os.WriteFile(filepath.Join(d.home, "config.toml"), []byte(config.String()), 0o644))
}

// launch starts the daemon and does not wait for it.
func (d *daemon) launch() {
	d.configure()
	log, err := os.OpenFile(d.log, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	testkit.Must(d.t, err)
	defer log.Close()
	d.process = d.command(append(d.wrapper, binary, "serve")...)
	d.process.Stderr = log
	testkit.Must(d.t, d.process.Start())
}

func (d *daemon) start() *daemon {
	before := strings.Count(d.logged(), "msg=serving")
	d.launch()
	testkit.Eventually(d.t, "the daemon serves", func() bool { return strings.Count(d.logged(), "msg=serving") > before })
	return d
}

func (d *daemon) stop(signal syscall.Signal) {
	if d.process == nil {
		return
	}
	testkit.Must(d.t, d.process.Process.Signal(signal))
	if err := d.process.Wait(); err != nil && signal == syscall.SIGTERM {
		d.t.Errorf("the daemon ended with %v", err)
	}
	d.process = nil
}

func (d *daemon) logged() string {
	log, _ := os.ReadFile(d.log)
	return string(log)
}

// shell runs the command line, and returns all that it printed and its exit code.
func (d *daemon) shell(input string, args ...string) (string, int) {
	command := d.command(append([]string{binary}, args...)...)
	if input != "" {
		command.Stdin = strings.NewReader(input)
	}
	output, _ := command.CombinedOutput()
	return string(output), command.ProcessState.ExitCode()
}

func (d *daemon) ask(text string) string {
	output, _ := d.shell("", "ask", text)
	return output
}

// background starts the command line; wait is as shell.
func (d *daemon) background(args ...string) (process *os.Process, wait func() (string, int)) {
	var output bytes.Buffer
	command := d.command(append([]string{binary}, args...)...)
	command.Stdout, command.Stderr = &output, &output
	testkit.Must(d.t, command.Start())
	return command.Process, func() (string, int) {
		_ = command.Wait()
		return output.String(), command.ProcessState.ExitCode()
	}
}

// next returns the next message, other than progress, that reaches a Telegram chat.
func (d *daemon) next(chat int64) telegramtest.Sent {
	d.t.Helper()
	var sent []telegramtest.Sent
	d.telegram.AwaitSent(d.ctx, chat, func(all []telegramtest.Sent) bool {
		sent = slices.DeleteFunc(slices.Clone(all), func(m telegramtest.Sent) bool { return strings.HasPrefix(m.Text, interim) })
		return len(sent) > d.read[chat]
	})
	if len(sent) <= d.read[chat] {
		d.t.Fatalf("nothing more came to chat %d", chat)
	}
	d.read[chat]++
	return sent[d.read[chat]-1]
}

func (d *daemon) say(chat int64, text string) string {
	d.t.Helper()
	d.telegram.Say(chat, text)
	return d.next(chat).Text
}

func (d *daemon) requests() []modeltest.Request { return d.model.Await(d.ctx, 0) }

func (d *daemon) lastRequest() modeltest.Request {
	all := d.requests()
	return all[len(all)-1]
}

func (d *daemon) workspaceFile(person, name string) string {
	content, _ := os.ReadFile(filepath.Join(d.home, "workspaces", person, name))
	return string(content)
}

func (d *daemon) writeOwnersFile(name, content string) {
	path := filepath.Join(d.home, "workspaces/ada", name)
	testkit.Must(d.t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)))
}

// mark is a number of seconds that only this daemon's sleeps use.
func (d *daemon) mark() string {
	return "9000." + strings.TrimPrefix(filepath.Base(filepath.Dir(d.home)), "chela-test")
}

func (d *daemon) awaitSleeping(n int) {
	d.t.Helper()
	testkit.Eventually(d.t, fmt.Sprint(n, " sleep"), func() bool { return len(testkit.Processes("sleep", d.mark())) == n })
}

func contains(t testing.TB, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%.2000q lacks %q", got, part)
		}
	}
}
