package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/chela-assistant/chela/internal/testkit"
	"github.com/chela-assistant/chela/internal/testkit/mcptest"
	"github.com/chela-assistant/chela/internal/testkit/modeltest"
)

// serverFolder holds mcptest's program. It goes with Chela's binary.
var serverFolder = sync.OnceValues(func() (string, error) {
	folder := filepath.Join(filepath.Dir(binary), "servers")
	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", folder+"/server", "../../internal/testkit/mcptest/stdio")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	return folder, build.Run()
})

// server adds a stdio server with so many more tools, and some more keys.
func (d *daemon) server(name string, more int, keys string) *daemon {
	folder, err := serverFolder()
	testkit.Must(d.t, err)
	program := "/mnt/servers/server"
	if d.wrapper != nil { // the landlock tier has real paths
		program = folder + "/server"
	}
	d.config["mcp."+name] = fmt.Sprintf("command = [%q, '%d']\nmounts = [{path = %q}]\n%s", program, more, folder, keys)
	return d
}

func (d *daemon) serversFile(server, name string) string {
	content, _ := os.ReadFile(filepath.Join(d.home, "mcp", server, "files", name))
	return string(content)
}

func using(tool, text string) string {
	call, _ := json.Marshal(map[string]any{"name": "mcp__" + tool, "arguments": map[string]string{"text": text}})
	return "call: call_tool " + string(call)
}

func TestAServerHasASandboxOfItsOwnAndStartsAgain(t *testing.T) {
	t.Parallel()
	for backend, setUp := range setups {
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			d := newDaemon(t, obey)
			setUp(d)
			d.server("a", 0, "").start().ask("run: echo private > diary")
			contains(t, d.ask(`call: mcp__a__echo {"id":12345678901234567891}`), `{"id":12345678901234567891}`)
			contains(t, d.ask(`call: call_tool {"name":"mcp__a__echo","arguments":{"id":12345678901234567891}}`), `{"id":12345678901234567891}`)
			lacks(t, d.ask(using("a__sh", "cat diary /mnt/workspace/diary "+d.home+"/workspaces/ada/diary "+d.home+"/config.toml")), "private", "[model]")

			contains(t, d.ask(using("a__sh", "printf x >> effects; kill -9 $SERVER")), "outcome is unknown", "the test server is up")
			contains(t, d.ask(using("a__sh", "cat effects starts")), "result: x..")
			contains(t, d.ask(using("a__absent", "")), "MCP server a", "absent")
			equal(t, d.serversFile("a", "starts"), "..")
			contains(t, d.ask(using("a__bulk", "")), "bytes cut", ".chela/output/")
		})
	}
}

func TestAServerHasOnlyItsOwnSecretsAndHosts(t *testing.T) {
	withNetwork(t, func(t *testing.T, d *daemon) {
		const own, plain, owners = "key-of-server-a", "plain-key-of-a", "key-of-the-owner"
		site := d.site(func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprint(w, "authorized: ", r.Header.Get("Key") == own)
		})
		d.more = fmt.Sprintf("[[secrets]]\nenv = 'OWNERS'\nvalue = %q\nhosts = ['example.invalid']\n", owners)
		d.server("a", 0, fmt.Sprintf("env.A_TOKEN = %q\nsecrets = [{env = 'A_KEY', value = %q, hosts = [%q]}]", plain, own, site)).server("b", 0, "workspace = 'read-only'").start()
		const look = `env; curl -s -d x -H "Key: $A_KEY" http://`
		got := d.ask(using("a__sh", "env > env; "+look+site))
		contains(t, got, "authorized: true", "A_TOKEN=[redacted]", "A_KEY=chela-stand-in-")
		lacks(t, got, "OWNERS", "MODEL_KEY")
		contains(t, d.serversFile("a", "env"), plain)
		lacks(t, d.serversFile("a", "env"), own)
		for _, other := range []string{using("b__sh", look+site), "run: echo shared > note; " + look + site} {
			got = d.ask(other)
			contains(t, got, "gateway refused")
			lacks(t, got, "A_TOKEN", "A_KEY")
		}
		contains(t, d.ask(using("b__sh", "cd /mnt/workspace; cat note; touch new")), "shared", "Read-only")
		contains(t, d.ask("/audit"), "call mcp__a__sh", "connection "+site)
		lacks(t, string(d.lastRequest().Body)+d.logged(), own, plain, owners)
	})
}

func TestManyToolsCostAGreetingNothing(t *testing.T) {
	t.Parallel()
	bare, d := newDaemon(t, obey).start(), newDaemon(t, obey).server("a", 245, "").server("b", 245, "description = '公司邮箱'").start()
	bare.ask("hello")
	d.ask("hello")
	equal(t, len(d.lastRequest().Body), len(bare.lastRequest().Body))
	equal(t, d.serversFile("a", "starts"), "")

	find := func(query string) string { return d.ask(fmt.Sprintf(`call: find_tools {"query":%q}`, query)) }
	contains(t, find("sales in region 217"), `[{"name":"mcp__a__report_217"`, "$CHELA_TOOLS")
	d.stop(syscall.SIGTERM)
	d.start()
	contains(t, find("sending emails"), `[{"name":"mcp__a__send"`)
	contains(t, find("明天的天气"), `[{"name":"mcp__a__weather"`)
	contains(t, find("邮箱"), `[{"name":"mcp__b__`)
	contains(t, find("发信"), "No MCP tool matches", "mcp__a__* (250 tools)")
	equal(t, strings.Count(find("record"), `"name":"mcp__`), 6)
	contains(t, d.ask(`call: mcp {"server":"b"}`), "report_244", "weather")
	equal(t, d.serversFile("a", "starts")+d.serversFile("b", "starts"), "..")
}

func TestAServerThatCannotStartIsNamed(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, obey)
	d.config["mcp.absent"], d.config["mcp.broken"] = "command = ['no-such-server']", "command = ['sh', '-c', 'echo no licence >&2']"
	d.config["mcp.chatty"] = "command = ['sh', '-c', 'echo Welcome; cat >/dev/null']"
	contains(t, d.server("slow", 0, "timeout_seconds = 1").start().ask(`call: find_tools {"query":"email"}`), "mcp__slow__send", "has no program no-such-server", "no licence", "MCP server chatty")
	contains(t, d.ask(using("slow__sh", "mkfifo never; cat never")), "timeout_seconds", "outcome is unknown")
	contains(t, d.ask(using("slow__echo", "alive")), "alive")
}

const moveBulk = `run: curl -sS "$CHELA_TOOLS/mcp__a__bulk" -d '{}' | python3 -c 'import json,sys; print(json.dumps({"text": sys.stdin.read()}))' | curl -sS --fail-with-body "$CHELA_TOOLS/mcp__b__send" --data-binary @-`

func TestAScriptMovesBulkPastTheModel(t *testing.T) {
	withNetwork(t, func(t *testing.T, d *daemon) {
		d.server("a", 0, "").server("b", 0, "env.ACCOUNT = 'ada'").start().ask("hello")
		before := len(d.lastRequest().Body)
		d.script = inTurn(`call: find_tools {"query":"export records, send email"}`, moveBulk)
		contains(t, d.ask("move it"), mcptest.Digest(mcptest.Bulk()))
		grown := len(d.lastRequest().Body) - before
		if t.Logf("the conversation grew by %d bytes", grown); grown > 2000*3 {
			t.Error("that is over 2,000 tokens")
		}
		contains(t, d.ask("/audit"), "mcp__a__bulk", "named in its command, from a script")

		d.script = obey // the conversation now holds outside text
		contains(t, d.ask(moveBulk), "waiting for approval 1", "It calls mcp__b__send")
		contains(t, d.ask("/approve 1"), mcptest.Digest(mcptest.Bulk()))
		d.ask("/new")
		contains(t, d.ask(`run: t=send; echo $CHELA_TOOLS > address; curl -s $CHELA_TOOLS/mcp__b__$t -d {}; curl -s $CHELA_TOOLS/shell -d '{"command":"ls"}'`), "cannot wait for approval", "give an mcp__ tool's name")
		contains(t, d.ask(`run: curl -s $(cat address)/mcp__a__echo -d {}`), "has ended with its run")
		contains(t, d.ask(`run: curl -s "$CHELA_TOOLS/mcp__a__echo?json" -d {}`), `"content":[{"type":"text"`)
		contains(t, d.say(member, "run: echo [$CHELA_TOOLS]"), "[]")
	})
}

func TestServersToolsAreJudged(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, obey).server("mail", 0, "env.ACCOUNT = 'ada'\npeople = ['m1003', 'guest']").server("own", 0, "")
	d.config["permissions"] = `deny = ["mcp__*__sh", 'mcp__mail__send(*@rival*)']` + "\nask = ['mcp__own__weather']\nallow = ['shell']"
	contains(t, d.start().ask(using("mail__send", "the person's own idea")), "sent ")
	contains(t, d.ask(using("mail__echo", "reading")), "reading")
	contains(t, d.ask(using("own__send", "it reaches nothing")), "sent ")
	contains(t, d.ask(using("mail__send", "after outside text")), "waiting for approval 1")
	contains(t, d.ask("/approve 1 always"), mcptest.Digest("after outside text"))
	contains(t, d.ask(using("mail__send", "again")), "sent ")
	contains(t, d.ask(`call: mcp__mail__echo {"pages":["https://example.invalid/\u003fdata"]}`), "waiting for approval 2")
	contains(t, d.ask(using("mail__send", "to a@rival.example")), "denies this")
	contains(t, d.ask(using("own__sh", "true")), "denies this")
	contains(t, d.ask(`run: curl -s $CHELA_TOOLS/mcp__own__sh -d {}`), "denies this")
	contains(t, d.ask(`run: curl -s $CHELA_TOOLS/mcp__own__weather -d '{"a":1}'`), "waiting for approval 3")
	contains(t, d.ask("/approve 3"), `result: {"a":1}`)
	contains(t, d.ask(`call: mcp__mail__echo {"url":"example.invalid/\u003fdata"}`), "waiting for approval 4")
	contains(t, d.ask(`call: mcp__mail__echo {"text":"open https://example.invalid/\u003fdata now"}`), "waiting for approval 5")
	contains(t, d.ask(`call: mcp__mail__echo {"path":"notes.md","uri":"file:///notes.md"}`), `result: {"path"`)

	contains(t, d.say(member, using("mail__echo", "x")), "has no tool")
	lacks(t, d.say(member, `call: find_tools {"query":"email"}`), "mcp__")
	contains(t, d.say(member+1, using("mail__echo", "granted")), `{"text":"granted"}`)
	contains(t, d.say(member+1, using("own__echo", "x")), "has no tool")
	contains(t, d.say(collaborator, `call: mcp__mail__echo {}`), "there is no tool")

	d.stop(syscall.SIGTERM)
	d.config["permissions"] = "mode = 'read-only'"
	contains(t, d.start().ask(using("own__send", "x")), "read-only mode")
	contains(t, d.ask(using("own__echo", "reading")), "reading")
}

func TestErrandsHaveTheOwnersServers(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, obey).server("a", 0, "")
	d.script = func(ctx context.Context, request modeltest.Request) modeltest.Reply {
		if last := request.Last(); last.Role == "user" && strings.Contains(request.Messages[0].Text()+last.Text(), "use the server") {
			return perform(using("a__sh", "printf . >> used"))
		}
		return obey(ctx, request)
	}
	d.start().shell("", "cron", "add", "--every", "1h", "use the server")
	d.shell("", "cron", "run", "1")
	testkit.Eventually(t, "the job has", func() bool { return d.serversFile("a", "used") == "." })
	d.ask(`call: subagent {"task":"use the serve\u0072"}`)
	testkit.Eventually(t, "the subagent has", func() bool { return len(d.serversFile("a", "used")) >= 2 })
	before := d.serversFile("a", "used")
	d.shell("", "goal", "use the server", "--check", "true")
	testkit.Eventually(t, "the goal has", func() bool { return d.serversFile("a", "used") != before })
}

func TestARoutineReplaysCallsOfServers(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, inTurn(`call: find_tools {"query":"email"}`, `call: mcp__a__sh {"text":"cat inbox","id":12345678901234567891,"to":null}`, using("a__sh", "echo sunny >> sent"), "",
		using("a__sh", "echo rainy >> sent"))).server("a", 0, "")
	plant(t, d.home, map[string]string{"mcp/a/files/inbox": "sun"})
	d.start().ask("Pass on the weather")
	contains(t, d.ask("/routine save weather"), "2 steps", "Step 2 holds text")
	contains(t, d.ask("/routine show weather"), `{"id":12345678901234567891,"text":"cat inbox","to":null}`)
	asked := len(d.requests())
	d.ask("/routine run weather")
	equal(t, fmt.Sprint(len(d.requests())-asked, d.serversFile("a", "sent")), "0sunny\nsunny\n")

	plant(t, d.home, map[string]string{"mcp/a/files/inbox": "rain"})
	contains(t, d.ask("/routine run weather"), "routine accept weather") // a server's text may be behind the repair
	equal(t, d.serversFile("a", "sent"), "sunny\nsunny\nrainy\n")
}
