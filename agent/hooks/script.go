package hooks

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/chela-assistant/chela/agent/policy"
	"github.com/chela-assistant/chela/container/executor"
	"github.com/chela-assistant/chela/internal/message"
)

// The output goes through files, so that a process which the hook leaves behind holds up nothing, and
// fits one page. The input's transcript_path is known only here, so it is put in front of the other fields.
const script = `cd %s || exit; export CLAUDE_PROJECT_DIR="$PWD" CLAUDE_PLUGIN_ROOT=%s
d=$(mktemp -d) || exit; printf %%s %s >"$d/transcript.jsonl"
{ printf '{"transcript_path":"%%s",' "$d/transcript.jsonl"; printf '%%s\n' %s; } >"$d/in"
"$(command -v bash || echo sh)" -c %s <"$d/in" >"$d/out" 2>"$d/err"; code=$?
head -c 4000 "$d/err" >"$d/said"; echo "$code"; head -c 16000 "$d/out"; printf '\0'; cat "$d/said"; rm -rf "$d"`

// Script returns the shell that runs a command hook in a folder.
func (h Hook) Script(folder, pluginRoot, transcript string, input map[string]any) string {
	encoded, _ := json.Marshal(input) // it came from JSON
	return h.shield() + fmt.Sprintf(script, executor.Quote(folder), executor.Quote(pluginRoot), executor.Quote(transcript), executor.Quote(string(encoded[1:])), executor.Quote(h.Command))
}

// shield keeps a guard from running what the model wrote, unawares: a program in the workspace's
// part of PATH, or a json.py beside a python3 -c.
func (h Hook) shield() (commands string) {
	if h.guards() && !h.OnHost {
		commands = `case ${PATH##*:} in */.local/bin) PATH=${PATH%:*}; esac; `
	}
	if slices.ContainsFunc(policy.Parse(h.Command).Commands, inlinePython) {
		commands += "export PYTHONSAFEPATH=1; " // which a script's own neighbours could not bear
	}
	return commands
}

func inlinePython(c policy.Command) bool {
	return strings.HasPrefix(c.Words[0], "python") && (len(c.Words) == 1 || slices.Contains([]string{"-c", "-"}, c.Words[1]))
}

// Ended reads a Script's output.
func Ended(output string) (a Answer, err error) {
	code, rest, _ := strings.Cut(output, "\n")
	if a.Code, err = strconv.Atoi(code); err != nil {
		return a, errors.New(message.Code(output))
	}
	a.Out, a.Err, _ = strings.Cut(rest, "\x00")
	return a, nil
}

// OnHost runs a Script with the owner's own rights, but without the daemon's keys.
func OnHost(ctx context.Context, script string) (Answer, error) {
	c := exec.CommandContext(ctx, "sh")
	c.Stdin, c.WaitDelay, c.SysProcAttr = strings.NewReader(script), time.Second, &syscall.SysProcAttr{Setsid: true}
	c.Cancel = func() error { return syscall.Kill(-c.Process.Pid, syscall.SIGKILL) }
	for _, name := range []string{"PATH", "HOME", "USER", "LANG", "TZ", "DISPLAY", "WAYLAND_DISPLAY", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS"} {
		c.Env = append(c.Env, name+"="+os.Getenv(name))
	}
	output, _ := c.CombinedOutput() // a failure leaves no code to read
	if ctx.Err() != nil {
		return Answer{}, context.Cause(ctx)
	}
	return Ended(string(output))
}
