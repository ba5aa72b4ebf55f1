package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/chela-assistant/chela/internal/testkit"
)

// fresh is a user with no configuration, for whom every default address is a server of the test's
// that has nothing. A daemon that a command starts is ended with the test.
func fresh(t *testing.T, d *daemon, env ...string) *daemon {
	nothing := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(nothing.Close)
	d.wrapper = []string{"env", "OLLAMA_HOST=" + nothing.URL, "LLAMA_ARG_HOST=" + nothing.URL}
	for name := range strings.FieldsSeq("OPENAI_BASE ANTHROPIC_BASE GEMINI_BASE DEEPSEEK_BASE OPENROUTER_BASE TELEGRAM_API SLACK_API DISCORD_API") {
		d.wrapper = append(d.wrapper, name+"_URL="+nothing.URL)
	}
	d.wrapper = append(d.wrapper, env...)
	t.Cleanup(d.stopStarted)
	return d
}

// run is shell with the environment of fresh.
func (d *daemon) run(args ...string) (string, int) {
	command := d.command(slices.Concat(d.wrapper, []string{binary}, args)...)
	output, _ := command.CombinedOutput()
	return string(output), command.ProcessState.ExitCode()
}

func (d *daemon) file(name string) string {
	content, _ := os.ReadFile(filepath.Join(d.home, name))
	return string(content)
}

// stopStarted ends the daemon that a client has started.
func (d *daemon) stopStarted() {
	pid, _ := strconv.Atoi(strings.TrimSpace(d.file("chela.pid")))
	ours := func() bool {
		line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
		return string(line) == binary+"\x00serve\x00"
	}
	if ours() {
		testkit.Must(d.t, syscall.Kill(pid, syscall.SIGTERM))
		testkit.Eventually(d.t, "the daemon ends", func() bool { return !ours() })
	}
}

// pane is a shell in a tmux server of its own.
type pane struct {
	*daemon
	socket string
}

func (d *daemon) tmux(columns, rows int) pane {
	_, missing := exec.LookPath("tmux")
	testkit.Need(d.t, "tmux", missing)
	dir, err := os.MkdirTemp(filepath.Dir(d.log), "tmux")
	testkit.Must(d.t, err)
	testkit.Must(d.t, os.Chmod(dir, 0o777))
	p := pane{d, filepath.Join(dir, "socket")}
	server := d.command(append(slices.Clip(d.wrapper), "tmux", "-u", "-f", "/dev/null", "-S", p.socket, "-D")...)
	server.Env = append(server.Env, "LC_ALL=C.UTF-8", "SHELL=/bin/sh")
	server.Cancel = nil // a test that has timed out still shows the terminal
	testkit.Must(d.t, server.Start())
	d.t.Cleanup(func() {
		if d.t.Failed() {
			d.t.Log("the terminal:\n" + p.text())
		}
		_ = server.Process.Kill()
		_ = server.Wait()
	})
	testkit.Eventually(d.t, "tmux listens", func() bool { _, err := p.try("show-options", "-s"); return err == nil })
	p.do("new-session", "-d", "-x", strconv.Itoa(columns), "-y", strconv.Itoa(rows), "env PATH="+filepath.Dir(binary)+":$PATH PS1='$ ' sh -i")
	p.await("$")
	return p
}

func (p pane) try(args ...string) (string, error) {
	client := p.command(args...)
	tmux := exec.CommandContext(context.Background(), "tmux", append([]string{"-u", "-N", "-S", p.socket}, args...)...) // also after a timeout
	tmux.Env, tmux.Dir, tmux.SysProcAttr = client.Env, client.Dir, client.SysProcAttr
	output, err := tmux.CombinedOutput()
	return string(output), err
}

func (p pane) do(args ...string) string {
	p.t.Helper()
	output, err := p.try(args...)
	if err != nil {
		p.t.Fatalf("tmux %v: %v: %s", args, err, output)
	}
	return output
}

func (p pane) press(keys ...string) { p.do(append([]string{"send-keys"}, keys...)...) }

// enter types a line once the terminal shows what it answers.
func (p pane) enter(after, text string) {
	p.t.Helper()
	p.shows(after)
	p.press("-l", text+"\r")
}

// text is the scrollback and the screen.
func (p pane) text() string { return strings.TrimSpace(p.do("capture-pane", "-p", "-S", "-")) }

func (p pane) await(parts ...string) {
	p.t.Helper()
	for _, part := range parts {
		testkit.Eventually(p.t, "the terminal shows "+part, func() bool { return strings.Contains(p.text(), part) })
	}
}

// shows waits until the terminal's text ends so.
func (p pane) shows(end string) {
	p.t.Helper()
	testkit.Eventually(p.t, "the terminal ends with\n"+end, func() bool { return strings.HasSuffix(p.text(), end) })
}
