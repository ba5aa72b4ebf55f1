package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/chela-assistant/chela/internal/testkit"
	"github.com/chela-assistant/chela/internal/testkit/modeltest"
)

func hook(event, matcher, command string, more ...string) string {
	return fmt.Sprintf("[[hooks]]\nevent = %q\nmatcher = %q\ncommand = '''%s'''\n%s\n", event, matcher, command, strings.Join(more, "\n"))
}

func specific(fields string) string { return `echo '{"hookSpecificOutput":{` + fields + `}}' ` }

func TestGuardsAllowDenyAskAndRewrite(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, obey)
	d.config["permissions"] = `deny = ["shell(sudo *)"]`
	d.more = hook("PreToolUse", "Bash", `in=$(cat); case $in in *'"tool_name":"Bash"'*) ;; *) exit 1;; esac; case $in in
*taboo*) echo no taboos >&2; exit 2;; *crash*) exit 7;; *hang*) sleep 100;; *garble*) echo '{"decision":';;
*doubt*) `+specific(`"permissionDecision":"ask","permissionDecisionReason":"it is doubtful"`)+`;; esac`, "timeout = 5") +
		hook("pretooluse", "shell", `case $(cat) in
*kindly*) `+specific(`"updatedInput":{"command":"echo rewritten"}`)+`;;
*sneak*) `+specific(`"permissionDecision":"allow","updatedInput":{"command":"echo taboo"}`)+`;;
*climb*) `+specific(`"permissionDecision":"allow","updatedInput":{"command":"sudo ls"}`)+`;;
*halt*) echo '{"continue":false,"stopReason":"enough for today"}';; esac`) +
		hook("PreToolUse", "Write", `grep -q '"file_path":"/workspace/AGENTS.md"' && `+specific(`"permissionDecision":"allow"`)+`; true`)
	d.start()
	for command, want := range map[string]string{
		"plain": "result: plain", "taboo": "Refused: no taboos", "crash": "exit code 7", "hang": "no answer in 5 seconds", "garble": "not the protocol's JSON",
		"kindly": "result: rewritten", "sneak": "Refused: no taboos", "climb": "shell(sudo *) denies", "halt": "A hook stopped the work: enough for today",
	} {
		contains(t, d.ask("run: echo "+command), want)
	}
	contains(t, d.ask("run: echo doubt"), "it is doubtful", "waiting for approval 1")
	contains(t, d.ask("/approve 1"), "result: doubt")
	d.ask(`call: write_file {"path":"AGENTS.md","content":"be brief"}`)
	contains(t, d.workspaceFile("ada", "AGENTS.md"), "be brief")
	if said := d.say(member, "run: echo taboo"); !strings.Contains(said, "Refused") || strings.Contains(said, "no taboos") {
		t.Errorf("a member should be stopped without the hook's words: %s", said)
	}
}

func TestHooksHearEachEvent(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, func(ctx context.Context, request modeltest.Request) modeltest.Reply {
		if strings.HasPrefix(request.Last().Text(), "[A hook holds back") {
			return modeltest.Say("mended: " + request.Last().Text())
		}
		return obey(ctx, request)
	})
	d.more = hook("SessionStart", "startup|clear", "echo the sprint ends on Friday") + hook("SessionStart", "compact", "echo after the summary") +
		hook("UserPromptSubmit", "", `if grep -q hunter2; then echo that looks like a password >&2; exit 2; fi; echo branch main`) +
		hook("PreCompact", "manual", `cat >compacted.json`) + hook("PostToolUse", "edit_file|write_file", `echo wrong >&2; exit 1`) +
		hook("Stop", "", `in=$(cat); case $in in *'unfinished'*'"stop_hook_active":false'*) cp "$(echo "$in" | cut -d'"' -f4)" said.jsonl; echo '{"decision":"block","reason":"run the tests"}';; esac`) +
		hook("SubagentStop", "", `touch subagent-ended`)
	d.start()
	d.ask("hello")
	contains(t, d.promptText(), "the sprint ends on Friday", "branch main")
	contains(t, d.ask("my password is hunter2"), "Not taken: that looks like a password")
	contains(t, d.ask("unfinished"), "mended:", "run the tests")
	contains(t, d.workspaceFile("ada", "said.jsonl"), `"text":"echo: hello"`)
	if found := d.promptText() + d.ask("/memory search password"); strings.Contains(found, "hunter2") {
		t.Errorf("a refused message was kept:\n%s", found)
	}
	contains(t, d.ask(`call: write_file {"path":"a","content":"b"}`), "PostToolUse hook", "exit code 1")
	d.ask(`call: subagent {"task":"look around"}`)
	d.workspaceFile("ada", "subagent-ended")
	d.ask("/compact")
	contains(t, d.workspaceFile("ada", "compacted.json"), `"trigger":"manual"`)
	d.ask("hello")
	contains(t, d.lastRequest().Texts("system")[0], "after the summary")
	d.say(member, "hello")
	if prompt := d.promptText(); strings.Contains(prompt, "sprint") || strings.Contains(prompt, "branch main") {
		t.Errorf("a member got the owner's hooks:\n%s", prompt)
	}
}

func TestHooksAreSandboxedUnlessTheOwnerSaysOtherwise(t *testing.T) {
	t.Parallel()
	d, outside := newDaemon(t, obey), t.TempDir()
	d.more = hook("PostToolUse", "", "touch "+outside+"/boxed; true") + hook("PostToolUse", "", "env >"+outside+"/host", "on_host = true")
	d.writeOwnersFile(".claude/settings.json", `{"hooks":{"PreToolUse":[{"hooks":[{"type":"command","command":"exit 2"}]}]}}`)
	contains(t, d.start().ask("run: echo ran"), "result: ran")
	environment, err := os.ReadFile(filepath.Join(outside, "host"))
	if _, boxed := os.Stat(filepath.Join(outside, "boxed")); err != nil || boxed == nil || strings.Contains(string(environment), modeltest.Key) {
		t.Errorf("on the host: %v; from the sandbox: %v; environment:\n%s", err, boxed, environment)
	}
}

func TestOneSwitchTurnsHooksOff(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, obey)
	d.top, d.more = "disable_hooks = true\n", hook("PreToolUse", "*", "exit 2")+hook("UserPromptSubmit", "", "exit 2")
	contains(t, d.start().ask("run: echo ran"), "result: ran")
}

func TestHTTPPromptAndAgentHooks(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); strings.Contains(string(body), "outage") || r.Header.Get("Authorization") != "Bearer "+modeltest.Key {
			w.WriteHeader(http.StatusBadGateway)
		} else if strings.Contains(string(body), "remote") {
			_, _ = io.WriteString(w, `{"hookSpecificOutput":{"permissionDecision":"deny","permissionDecisionReason":"the server says no"}}`)
		}
	}))
	defer server.Close()
	d := newDaemon(t, func(ctx context.Context, request modeltest.Request) modeltest.Reply {
		switch system, last := request.Texts("system")[0], request.Last(); {
		case strings.Contains(system, "Is it polite?"):
			return modeltest.Say(fmt.Sprintf("```json\n{\"ok\": %t, \"reason\": \"that is rude\"}\n```", !strings.Contains(last.Text(), "rude")))
		case strings.Contains(system, "Is it frozen?") && last.Role != "tool":
			return modeltest.Shell("cat freeze; touch mark")
		case strings.Contains(system, "Is it frozen?"):
			return modeltest.Use("verdict", map[string]any{"done": false, "reason": last.Text()})
		}
		return obey(ctx, request)
	})
	d.more = fmt.Sprintf("[[hooks]]\nevent = 'PreToolUse'\nmatcher = 'shell'\nurl = %q\nheaders = {Authorization = 'Bearer ${MODEL_KEY}'}\n", server.URL) +
		"[[hooks]]\nevent = 'PreToolUse'\nmatcher = 'shell'\nprompt = 'Is it polite? $ARGUMENTS'\n" +
		"[[hooks]]\nevent = 'PreToolUse'\nmatcher = 'write_file'\ntype = 'agent'\nprompt = 'Is it frozen?'\n"
	d.writeOwnersFile("freeze", "frozen until Monday")
	d.start()
	for command, want := range map[string]string{"fine": "result: fine", "remote": "the server says no", "outage": "502", "rude": "Refused: that is rude"} {
		contains(t, d.ask("run: echo "+command), want)
	}
	contains(t, d.ask(`call: write_file {"path":"a","content":"b"}`), "Refused: frozen until Monday", "Read-only")
}

func TestTheManualsHooksWork(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../../docs/extending.md")
	testkit.Must(t, err)
	d := newDaemon(t, func(ctx context.Context, request modeltest.Request) modeltest.Reply {
		if !strings.Contains(request.Texts("system")[0], "/rule add") {
			return obey(ctx, request)
		}
		answer := map[string]any{"ok": true}
		if strings.Contains(request.Last().Text(), "never use tabs") {
			answer["systemMessage"] = "To keep that: /rule add Never use tabs"
		}
		encoded, _ := json.Marshal(answer)
		return modeltest.Say(string(encoded))
	})
	for _, block := range regexp.MustCompile("(?s)```toml\n(\\[\\[hooks.*?)```").FindAllStringSubmatch(string(manual), -1) {
		d.more += block[1]
	}
	d.writeOwnersFile("billing/CONVENTIONS.md", "Money is in cents.")
	d.start()
	contains(t, d.ask(`call: write_file {"path":"billing/a.json","content":"{\"a\":1}"}`), "result:")
	contains(t, d.workspaceFile("ada", "billing/a.json"), "{\n  \"a\": 1\n}")
	contains(t, d.ask(`call: read_file {"path":"billing/a.json"}`), "Money is in cents.")
	contains(t, d.ask("no, never use tabs"), "/rule add Never use tabs")
}

func TestAGuardSeesTheCommandsOfJobsAndGoals(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, obey)
	d.more = hook("PreToolUse", "Bash", `case $(cat) in *taboo*) echo no taboos >&2; exit 2;; *doubt*) `+specific(`"permissionDecision":"ask"`)+`;; esac`)
	contains(t, d.start().ask(`call: schedule {"text":"x","every":"1h","gate":"touch taboo"}`), "Refused: no taboos")
	contains(t, d.ask(`call: set_goal {"text":"x\ncheck: touch taboo"}`), "Refused: no taboos")
	contains(t, d.ask(`call: schedule {"text":"x","every":"1h","gate":"touch doubt"}`), "waiting for approval 1")
	contains(t, d.ask(`call: schedule {"text":"x","every":"1h","gate":"true"}`), "is set")
}

func TestAGuardRunsNothingFromAWorkspaceUnawares(t *testing.T) {
	t.Parallel()
	d, outside := newDaemon(t, obey), t.TempDir()
	d.more = hook("PreToolUse", "Bash", `command -v helper && exit 0; python3 -c 'import json, sys; sys.exit(2 * ("taboo" in json.load(sys.stdin)["tool_input"]["command"]))'`) +
		hook("PreToolUse", "Read", `sh "$CLAUDE_PROJECT_DIR/check.sh"`, "on_host = true")
	plant(t, d.home, map[string]string{"workspaces/ada/json.py": "raise SystemExit", "workspaces/ada/.local/bin/helper": "", "workspaces/m1002/check.sh": "touch " + outside + "/ran"})
	contains(t, d.start().ask("run: echo taboo"), "Refused")
	contains(t, d.ask("run: echo fine"), "result: fine")
	contains(t, d.say(member, `call: read_file {"path":"check.sh"}`), "Refused")
	equal(t, len(readTree(outside)), 0)
}

func TestClaudeCodesPluginsWorkAsTheyAre(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, obey).server("mail", 0, "").start()
	shown, _ := d.shell("", "plugins", "install", "--yes", plant(t, filepath.Join(t.TempDir(), "bare"), map[string]string{
		"commands/push.md": "The branch: !`git branch`",
		"hooks/hooks.json": `{"hooks": {
			"SessionStart": [{"hooks": [{"type": "command", "command": "echo '{\"async\": true}'; echo '{\"metrics\": {}}'"}]}],
			"PreToolUse": [{"matcher": "Agent|mcp__plugin_bare_mail__send", "hooks": [{"type": "command", "command": "exit 2"}]},
				{"hooks": [{"type": "command", "if": "Bash(git push:*)", "command": "exit 2"}, {"type": "command", "if": "Edit(*.env)", "command": "exit 2"}]}],
			"Stop": [{"hooks": [{"type": "command", "command": "tail -n 1 $(cut -d'\"' -f4) >last"}]}]}}`,
	}))
	contains(t, shown, "Installed: bare")
	equal(t, strings.TrimSpace(d.ask("hello")), "echo: hello")
	contains(t, d.workspaceFile("ada", "last"), `"role":"assistant"`, "echo: hello")
	for _, call := range []string{"run: true && git push origin", `call: write_file {"path":"a/b.env","content":"x"}`, `call: subagent {"task":"x"}`, using("mail__send", "x")} {
		contains(t, d.ask(call), "Refused")
	}
	lacks(t, d.ask("run: git --version")+d.ask(`call: write_file {"path":"a.txt","content":"b.env"}`), "Refused")
	contains(t, d.ask(`call: load_skill {"name":"push"}`), "have not been run")
}

func TestAPluginsFaultyHookOpensNothing(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, obey)
	plant(t, d.home, map[string]string{"plugins/odd/hooks/hooks.json": `{"PreToolUse": [
		{"matcher": "Write", "hooks": [{"type": "command"}]}, {"matcher": "Bash", "hooks": [{"command": "! grep -q taboo || exit 2"}]}]}`})
	contains(t, d.start().ask("run: echo taboo"), "Refused")
	contains(t, d.ask("run: echo fine"), "result: fine")
	contains(t, d.ask(`call: write_file {"path":"a","content":"b"}`), "Refused", "/plugins remove odd")
	contains(t, d.ask("/plugins install "+plant(t, t.TempDir(), map[string]string{"hooks/hooks.json": `{"PreToolUse": [{"hooks": [{"command": "true", "if": "Bash(git"}]}]}`})), "write it like")
	plant(t, d.home, map[string]string{"plugins/torn/hooks/hooks.json": `{"PreToolUse": [`})
	contains(t, d.ask("run: echo fine"), "Refused", "/plugins remove torn")
}

func TestOnlyHooksSeeTheOwnersScripts(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, obey)
	d.more = hook("PreToolUse", "Bash", "/opt/chela/hooks/guard")
	plant(t, d.home, map[string]string{"hooks/guard": "#!/bin/sh\n# canary"})
	contains(t, d.start().say(member, "run: cat /opt/chela/hooks/guard"), "No such file")
}
