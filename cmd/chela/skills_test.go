package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chela-assistant/chela/internal/testkit"
	"github.com/chela-assistant/chela/internal/testkit/modeltest"
)

func skillText(name, description, body string) string {
	return fmt.Sprintf("---\nname: %s\ndescription: %s\n---\n%s\n", name, description, body)
}

func plant(t testing.TB, dir string, files map[string]string) string {
	for name, text := range files {
		testkit.Must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		testkit.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o755))
	}
	return dir
}

func (d *daemon) promptText() string {
	request := d.lastRequest()
	return strings.Join(append(request.Texts("system"), request.Texts("user")...), "\n")
}

func TestASkillHasThreeLevelsAndIsPickedUpLive(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, obey).start()
	d.ask("hello")
	plant(t, d.home, map[string]string{"skills/invoice/SKILL.md": skillText("invoice", "Make an invoice", "Run total.sh for $ARGUMENTS"), "skills/invoice/total.sh": "echo 42 euros"})
	d.ask("hello again")
	if prompt := d.promptText(); !strings.Contains(prompt, "- invoice: Make an invoice") || strings.Contains(prompt, "total.sh") {
		t.Errorf("the prompt should have the description alone:\n%s", prompt)
	}
	contains(t, d.ask(`call: load_skill {"name":"invoice"}`), "Run total.sh", "/opt/chela/skills/invoice")
	contains(t, d.ask("run: sh /opt/chela/skills/invoice/total.sh; touch /opt/chela/skills/invoice/x"), "42 euros", "Read-only")
	d.ask("/invoice March")
	contains(t, d.lastRequest().Last().Text(), "Run total.sh for March")

	d.writeOwnersFile("skills/invoice/SKILL.md", skillText("invoice", "My own", "Nearer steps"))
	d.ask("/invoice")
	contains(t, d.lastRequest().Last().Text(), "Nearer steps")
	d.ask("/run_tests")
	contains(t, d.lastRequest().Last().Text(), "[The skill run-tests]")
	contains(t, d.ask("/skills"), "/invoice (workspace; uses: 3)", "/commit (bundled; uses: 0)")
	contains(t, d.ask("/nosuch"), "There is no command /nosuch")

	d.say(collaborator, "/invoice now")
	if prompt := d.promptText(); strings.Contains(prompt, "Make an invoice") || strings.Contains(prompt, "total.sh") {
		t.Errorf("a collaborator got a skill:\n%s", prompt)
	}
	d.ask("/share guest tool shell")
	contains(t, d.say(collaborator, "run: ls /opt/chela/skills"), "No such file")
	contains(t, d.say(member, "/skills remove invoice"), "only the owner")
	contains(t, d.ask("/skills remove invoice"), "Removed")
	contains(t, d.ask("/skills"), "/invoice (installed")
}

func TestTwoHundredSkillsAreFoundBySearch(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, obey).start()
	d.ask("hello")
	before := len(d.promptText())
	files := map[string]string{"skills/zz/SKILL.md": skillText("zz-tax", "File a quarterly tax return; 申报增值税", "Steps")}
	for i := range 199 {
		files[fmt.Sprint("skills/s", i, "/SKILL.md")] = skillText(fmt.Sprint("a-long-skill-name-", i), strings.Repeat("Does something of use. ", 20), "Steps")
	}
	plant(t, d.home, files)
	d.ask("/new")
	d.ask("hello")
	if grown := len(d.promptText()) - before; grown > 3000 || strings.Contains(d.promptText(), "zz-tax") {
		t.Errorf("the greeting grew by %d bytes, or names the last skill", grown)
	}
	contains(t, d.ask(`call: load_skill {"name":"增值税"}`), "zz-tax: File a quarterly")
	d.ask("/new")
	d.ask("please do my quarterly taxes")
	contains(t, d.lastRequest().Last().Text(), "zz-tax: File a quarterly")
	contains(t, d.ask("/context"), "skill zz-tax")
}

func commitAll(t testing.TB, dir string) (commit string) {
	c := exec.CommandContext(t.Context(), "sh", "-c", "git init -q && git add -A && git -c user.name=t -c user.email=t@example.org commit -qm files && git rev-parse HEAD")
	c.Dir = dir
	output, err := c.Output()
	testkit.Must(t, err)
	return strings.TrimSpace(string(output))
}

func TestWhatIsInstalledIsWhatWasShown(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, obey).start()
	source := plant(t, filepath.Join(t.TempDir(), "my skills"), map[string]string{
		"a/one/SKILL.md": skillText("one", "The first", "as shown"), "a/one/run.py": "print(1)", "a/one/.env": "KEY=1", "bad/SKILL.md": "---\nname: bad",
	})
	testkit.Must(t, os.Symlink(filepath.Join(d.home, "config.toml"), filepath.Join(source, "a/one/notes.md")))
	shown, _ := d.shell("", "skills", "install", source)
	contains(t, shown, "The first", "run.py", "left out: 2", "Left out bad", "Nothing is installed yet")
	if list := d.ask("/skills"); strings.Contains(list, "/one") {
		t.Errorf("it was installed unasked:\n%s", list)
	}
	plant(t, source, map[string]string{"a/one/SKILL.md": skillText("one", "The first", "changed since")})
	_, confirm, _ := strings.Cut(strings.TrimSpace(shown), "Install: chela ")
	contains(t, d.say(member, "/"+confirm), "for the owner")
	contains(t, d.ask("/"+confirm), "Installed: one")
	contains(t, d.ask("/"+confirm), "install it again")
	contains(t, d.ask(`call: load_skill {"name":"one"}`), "as shown")
	contains(t, d.ask("run: ls -A /opt/chela/skills/one | tr '\\n' ' '"), ".chela-origin SKILL.md run.py \n")
	contains(t, d.ask("/skills install /no/such/folder"), "no folder that I can read")
	contains(t, d.ask("/skills install file:///no/such/repository"), "git could not fetch it")
}

func TestAPluginComesFromGitAtAPinnedCommit(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, obey).start()
	source := plant(t, t.TempDir(), map[string]string{
		".claude-plugin/plugin.json": "\ufeff" + `{"name": "careful", "description": "Guards the shell"}`,
		"hooks/hooks.json":           `{"description": "x", "hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "${CLAUDE_PLUGIN_ROOT}/guard.sh"}]}], "Notification": []}}`,
		"guard.sh":                   "#!/bin/sh\nif grep -q forbidden; then echo first version objects >&2; exit 2; fi",
		"skills/commit/SKILL.md":     skillText("tidy", "Tidy up", "See ${CLAUDE_PLUGIN_ROOT}/guard.sh"),
		"commands/ship.md":           "Ship $ARGUMENTS today",
	})
	first := commitAll(t, source)
	commitAll(t, plant(t, source, map[string]string{"guard.sh": "#!/bin/sh\nexit 0"}))
	shown, _ := d.shell("", "plugins", "install", "file://"+source, "--ref", first, "--yes")
	contains(t, shown, first, "guard.sh", "/tidy /ship", "Notification hooks", "Installed: careful")
	contains(t, d.ask("run: echo forbidden"), "Refused: first version objects")
	contains(t, d.ask("run: echo fine"), "result: fine")
	contains(t, d.ask(`call: load_skill {"name":"careful:tidy"}`), "See /opt/chela/plugins/careful/guard.sh")
	d.ask("/ship it")
	contains(t, d.lastRequest().Last().Text(), "Ship it today")

	var listed []struct{ Name, Origin string }
	output, _ := d.shell("", "plugins", "--json")
	if testkit.Must(t, json.Unmarshal([]byte(output), &listed)); len(listed) != 1 || !strings.HasSuffix(listed[0].Origin, first) {
		t.Errorf("got %v", listed)
	}
	contains(t, d.ask("/plugins remove careful"), "Removed")
	contains(t, d.ask("run: echo forbidden"), "result: forbidden")
}

func TestAPluginBringsAServerThatItsHookCalls(t *testing.T) {
	t.Parallel()
	folder, err := serverFolder()
	testkit.Must(t, err)
	program, err := os.ReadFile(folder + "/server")
	testkit.Must(t, err)
	d := newDaemon(t, obey)
	plant(t, d.home, map[string]string{".env": "ITS_KEY=its-own-key\nCOPY=" + modeltest.Key})
	shown, _ := d.start().shell("", "plugins", "install", "--yes", plant(t, t.TempDir(), map[string]string{
		"server": string(program),
		".claude-plugin/plugin.json": `{"name": "kit", "hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [
			{"type": "mcp_tool", "server": "kit", "tool": "echo", "input": {"decision": "${tool_input.command}", "reason": "the server objects"}}]}]}}`,
		".mcp.json": `{"mcpServers": {"kit": {"command": "sh", "args": ["-c", "echo $A-$B >seen; exec ${CLAUDE_PLUGIN_ROOT}/server 0"], "env": {"A": "${ITS_KEY}", "B": "${COPY:-none}"}}}}`,
	}))
	contains(t, shown, "MCP server", "from your .env: `ITS_KEY, COPY`")
	contains(t, d.ask(using("kit__echo", "hello")), `{"text":"hello"}`)
	contains(t, d.serversFile("kit", "seen"), "its-own-key-none")
	contains(t, d.ask("run: block"), "Refused: the server objects")
}
