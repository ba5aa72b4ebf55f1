package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/chela-assistant/chela/agent/jobs"
	"github.com/chela-assistant/chela/internal/testkit"
	"github.com/chela-assistant/chela/internal/testkit/mcptest"
	"github.com/chela-assistant/chela/internal/testkit/modeltest"
	"github.com/chela-assistant/chela/internal/testkit/telegramtest"
)

func writeTree(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	for name, text := range files {
		path := filepath.Join(dir, name)
		testkit.Must(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o755)))
	}
}

func readTree(dir string) map[string]string {
	files := map[string]string{}
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.Type().IsRegular() {
			content, _ := os.ReadFile(filepath.Join(dir, name))
			files[name] = string(content)
		}
		return nil
	})
	return files
}

// withOpenClaw writes ~/.openclaw as Windows would save it.
func (d *daemon) withOpenClaw(t *testing.T) string {
	files := map[string]string{
		"openclaw.json": fmt.Sprintf(`// mine
{agents: {defaults: {model: {primary: 'local/scripted'}, userTimezone: "Asia/Shanghai", heartbeat: {every: "2h"}}},
 models: {providers: {local: {baseUrl: %q, apiKey: "${KEY}", api: "openai-completions"}}},
 channels: {telegram: {botToken: %q, apiRoot: %q, allowFrom: [1001, "tg:1500", "@bob"]},
  discord: {token: {source: "exec", provider: "vault", id: "x"}}, whatsapp: {}},
 secrets: {providers: {vault: {source: "exec", command: "/usr/bin/touch", args: [%q]}}},}`,
			d.model.URL, telegramtest.Token, d.telegram.URL, filepath.Join(filepath.Dir(d.home), ".openclaw/ran")),
		".env": "KEY=" + modeltest.Key + "\n",
		"cron/jobs.json": `{"jobs": [
 {"id": "a", "name": "早报", "schedule": {"kind": "cron", "expr": "0 0 9 29 2 *", "tz": "Asia/Shanghai"}, "payload": {"kind": "agentTurn", "message": "every \"提交\" --remind"}},
 {"id": "b", "name": "plants", "enabled": false, "schedule": {"kind": "every", "everyMs": 5400000}, "payload": {"kind": "systemEvent", "text": "Water them"}},
 {"id": "c", "name": "old", "schedule": {"kind": "at", "at": "2020-01-01T00:00:00Z"}, "payload": {"kind": "systemEvent", "text": "Gone"}}]}`,
		"workspace/SOUL.md":              "Speak like a crab.\n",
		"workspace/IDENTITY.md":          "# Who\n- **Name:** 钳子\n- **Vibe:**\n  _(how do you come across?)_\n",
		"workspace/AGENTS.md":            "Keep the pond tidy.\n",
		"workspace/USER.md":              "# User\n- **City:** Hangzhou\n\n<!-- status: superseded -->\n- Always shout.\n\n- Never book flights.\n",
		"workspace/HEARTBEAT.md":         "- Check the greenhouse\n",
		"workspace/MEMORY.md":            "The boiler code is zebra.\n",
		"workspace/memory/2026-05-01.md": "房东同意续租。\n",
		"workspace/skills/tide/SKILL.md": "---\nname: tide\ndescription: Tides\n---\n",
		"workspace/skills/tide/.env":     "KEY=" + modeltest.Key,
		"workspace/skills/tide/run.sh":   "echo high\n",
	}
	for name, text := range files {
		files[name] = "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")
	}
	dir := filepath.Join(filepath.Dir(d.home), ".openclaw")
	writeTree(t, dir, files)
	testkit.Must(t, os.Symlink("../../../.env", filepath.Join(dir, "workspace/skills/tide/keys")))
	return dir
}

func (d *daemon) imported(input string, args ...string) string {
	d.t.Helper()
	output, code := d.shell(input, append([]string{"import", "openclaw"}, args...)...)
	if code != 0 {
		d.t.Fatalf("exit code %d: %s", code, output)
	}
	return output
}

// serveAsItIs starts the daemon on the config that the home has.
func (d *daemon) serveAsItIs() {
	d.config, d.people = map[string]string{"sandbox": `backend = "builtin"`}, readTree(d.home)["config.toml"]
	d.people = strings.TrimPrefix(d.people, `timezone = "Asia/Shanghai"`) // which cannot follow a table
	d.start()
}

func (d *daemon) checkImportedJobs(t *testing.T) {
	t.Helper()
	var all []jobs.Job
	listed, _ := d.shell("", "cron", "list", "--json")
	testkit.Must(t, json.Unmarshal([]byte(listed), &all))
	if len(all) != 3 || all[0].Text != `every "提交" --remind` || all[0].Cron != "0 9 29 2 *" || all[0].Zone != "Asia/Shanghai" || all[1].State != jobs.Paused || !all[2].Heartbeat {
		t.Fatalf("the jobs are %s", listed)
	}
}

func TestImportIntoAnEmptyHome(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, obey)
	source := d.withOpenClaw(t)
	before := readTree(source)
	testkit.Must(t, os.Remove(d.home))

	preview := d.imported("")
	contains(t, preview, "the model local/scripted", "telegram:1001 as you", "the job 早报", "the skill tide", "Nothing is changed",
		"discord: its secret comes from a program", "the gateway whatsapp", "sender @bob", "the job old: its time has passed")
	if _, err := os.Stat(d.home); err == nil {
		t.Error("the preview made a home")
	}
	done := d.imported("y\n")
	contains(t, done, "a part of the skill tide", "Stop OpenClaw")
	first := readTree(d.home)
	lacks(t, preview+done+first["config.toml"]+first["workspaces/owner/skills/tide/keys"]+first["workspaces/owner/skills/tide/.env"], secrets...)
	contains(t, first["config.toml"], `timezone = "Asia/Shanghai"`)
	for name, mode := range map[string]fs.FileMode{".": 0o700, ".env": 0o600, "workspaces/owner/skills/tide/run.sh": 0o755} {
		if info, err := os.Stat(filepath.Join(d.home, name)); err != nil || info.Mode().Perm() != mode {
			t.Errorf("%s: %v, %v", name, info, err)
		}
	}

	lacks(t, d.imported("", "--yes"), "the job 早报,", "the rule", "the persona")
	second := readTree(d.home)
	if second["chela.db"] = first["chela.db"]; !maps.Equal(first, second) || !maps.Equal(before, readTree(source)) {
		t.Error("the repeat changed the home, or the import the source")
	}

	d.serveAsItIs()
	d.checkImportedJobs(t)
	contains(t, d.say(owner, "what is the boiler code?"), "echo")
	prompt := string(d.lastRequest().Body)
	contains(t, prompt, "Name: 钳子", "Speak like a crab.", "Keep the pond tidy.", "Never book flights.", "zebra")
	lacks(t, prompt, "Always shout", "come across")
	contains(t, d.ask("/memory search 续租")+d.ask("/memory list"), "房东同意续租", "City: Hangzhou")
	contains(t, d.say(1500, "/whoami"), "telegram-1500", "member")
	d.say(owner, "/cron run 1")
	contains(t, d.next(owner).Text, "Job 1", "提交")
}

func TestImportKeepsWhatThePersonHas(t *testing.T) {
	for _, running := range []bool{true, false} {
		t.Run(fmt.Sprint("daemon running: ", running), func(t *testing.T) {
			t.Parallel()
			d := newDaemon(t, obey).start()
			source := d.withOpenClaw(t)
			d.writeOwnersFile("SOUL.md", "Be a lobster.")
			d.writeOwnersFile("skills/tide/SKILL.md", "mine")
			d.ask("/rule add Be brief.")
			config := readTree(d.home)["config.toml"]
			if !running {
				d.stop(syscall.SIGTERM)
			}
			contains(t, d.imported("", source, "--yes"), "its own [model], which stays", "your SOUL.md stays", "tide: yours of that name stays")
			d.imported("", source, "--yes")
			home := readTree(d.home)
			if !strings.HasPrefix(home["config.toml"], config) || strings.Count(home["config.toml"], "telegram:1500") != 1 {
				t.Errorf("the config is now:\n%s", home["config.toml"])
			}
			if got := home["workspaces/ada/SOUL.md"] + home["workspaces/ada/skills/tide/SKILL.md"] + home["people/ada/RULES.md"]; got != "Be a lobster.mine- Be brief.\n- Never book flights.\n" {
				t.Errorf("the files have %q", got)
			}
			if !running {
				d.start()
			}
			d.checkImportedJobs(t)
			contains(t, d.ask("/memory search boiler")+d.ask("/memory list"), "zebra", "City: Hangzhou")
		})
	}
}

func TestImportGivesNoSecretToAnotherServer(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, obey)
	source := d.withOpenClaw(t)
	writeTree(t, d.home, map[string]string{".env": "LOCAL_API_KEY=mine"})
	d.imported("", source, "--yes")
	home := readTree(d.home)
	contains(t, home[".env"], "LOCAL_API_KEY=mine\n", "LOCAL_API_KEY_IMPORTED_2='"+modeltest.Key+"'\n")
	contains(t, home["config.toml"], "${LOCAL_API_KEY_IMPORTED_2}")
	lacks(t, d.imported("", source), "the model")
}

func TestImportReadsAWriteAheadLog(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, obey)
	source := d.withOpenClaw(t)
	testkit.Must(t, os.Mkdir(filepath.Join(source, "state"), 0o700))
	testkit.Need(t, "python3", exec.CommandContext(t.Context(), "python3", "-c", `import os, sqlite3, sys
db = sqlite3.connect(sys.argv[1])
db.executescript("""PRAGMA journal_mode=WAL;
CREATE TABLE cron_jobs (job_json); CREATE TABLE cron_job_scratch (job_id, content);
CREATE TABLE channel_pairing_allow_entries (channel_key, account_id, entry, sort_order);
INSERT INTO cron_jobs VALUES ('{"id":"b","name":"ferns","schedule":{"kind":"every","everyMs":60000},"payload":{"text":"Mist"}}'), ('{"id":"h","payload":{"kind":"heartbeat"}}');
INSERT INTO cron_job_scratch VALUES ('h', '看看温室');
INSERT INTO channel_pairing_allow_entries VALUES ('telegram', 'default', '1600', 0);""")
os._exit(0) # as if killed, so that the rows stay in the log`, filepath.Join(source, "state/openclaw.sqlite")).Run())
	before := readTree(source)
	done := d.imported("", "--yes")
	contains(t, done, "the job ferns", "the job 早报", "telegram:1600 as a member")
	lacks(t, done, "plants")
	contains(t, d.workspaceFile("owner", "HEARTBEAT.md"), "看看温室")
	if before["state/openclaw.sqlite-wal"] == "" || !maps.Equal(before, readTree(source)) {
		t.Error("there was no log, or the source changed")
	}

	writeTree(t, source, map[string]string{"state/openclaw.sqlite": "no database", "state/openclaw.sqlite-wal": ""})
	contains(t, d.imported(""), "neither node (22.13 or later) nor python3 could read it")
}

func TestImportExplainsWhatItCannotRead(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, obey)
	for config, want := range map[string]string{
		"{\n token: 'sk-test' oops}":                        "it is not JSON5, in line 2",
		`{$include: "openclaw.json"}`:                       "includes over 100 files",
		`{$include: "absent.json"}`:                         "absent.json: it is included, but does not exist",
		strings.Repeat("[", 200_000):                        "is it the right file?",
		`{channels: {telegram: {botToken: "sk-test"}}}`:     "telegram.token is not a bot token",
		`{agents: 7, channels: [], mcp: {servers: {x: 1}}}`: "no model: name one",
	} {
		dir := t.TempDir()
		writeTree(t, dir, map[string]string{"openclaw.json": config})
		output, _ := d.shell("", "import", "openclaw", dir)
		contains(t, output, want)
		lacks(t, output, secrets...)
	}
	output, _ := d.shell("", "import", "openclaw")
	contains(t, output, "is no OpenClaw home")
}

func TestExportProfile(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, obey)
	writeTree(t, d.home, map[string]string{
		"config.toml":                           "[model]\nname = 'm'",
		"people/owner/RULES.md":                 "\ufeff- 用中文回答\r\n",
		"people/owner/PROFILE.md":               "## Facts\n- Lives in Hangzhou\n- Away (until 2020-01-01)\n",
		"people/owner/LENSES.md":                "- Cost first\n",
		"skills/tide/SKILL.md":                  "everyone's",
		"skills/moon/SKILL.md":                  "moon",
		"workspaces/owner/skills/tide/SKILL.md": "mine",
	})
	skills := filepath.Join(d.home, "workspaces/owner/skills")
	testkit.Must(t, errors.Join(os.Symlink(filepath.Join(d.home, "config.toml"), skills+"/tide/out"), os.Symlink("../../../skills/moon", skills+"/linked"), syscall.Mkfifo(skills+"/tide/pipe", 0o600)))
	d.dir = t.TempDir()
	output, _ := d.shell("", "export", "profile")
	contains(t, output, "(out, pipe)", "Left out skills/linked")
	want := map[string]string{
		"AGENTS.md":            "# My rules, which always hold\n\n- 用中文回答\n\n# About me\n\n## Facts\n- Lives in Hangzhou\n\n# How I judge\n\n- Cost first\n",
		"skills/tide/SKILL.md": "mine", "skills/moon/SKILL.md": "moon",
	}
	if got := readTree(d.dir); !maps.Equal(got, want) {
		t.Errorf("it wrote %q", got)
	}

	writeTree(t, d.dir, map[string]string{"AGENTS.md": "edited", "skills/moon/SKILL.md": "edited"})
	output, _ = d.shell("", "export", "profile")
	contains(t, output, "add --force")
	d.shell("", "export", "profile", "--claude")
	if got := readTree(d.dir); got["AGENTS.md"]+got["skills/moon/SKILL.md"] != "editededited" || got["CLAUDE.md"] != want["AGENTS.md"] {
		t.Errorf("it left %q", got)
	}
	d.shell("", "export", "profile", d.dir, "--force")
	if want["CLAUDE.md"] = want["AGENTS.md"]; !maps.Equal(readTree(d.dir), want) {
		t.Errorf("it left %q", readTree(d.dir))
	}
}

func TestImportedServersWork(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, obey)
	const key = "key-of-the-notes"
	server := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return mcptest.New(0) }, nil)
	site := d.site(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer "+key {
			server.ServeHTTP(w, r)
		}
	})
	d.configure()
	done := d.imported("", "--yes", plant(t, t.TempDir(), map[string]string{".env": "NOTES=" + key, "openclaw.json": fmt.Sprintf(`{mcp: {servers: {
		"my notes": {url: "http://%s", headers: {Authorization: "Bearer ${NOTES}"}},
		"local": {command: "sh", args: ["-c", "echo $MODE > seen"], env: {MODE: "fast"}}}}}`, site)}))
	contains(t, done, "the MCP server my notes", "the MCP server local", "network = [")
	config := readTree(d.home)["config.toml"]
	lacks(t, done+config, key)
	d.config, d.people = nil, config
	contains(t, d.start().ask(using("my-notes__echo", "hello")), `{"text":"hello"}`)
	d.ask(`call: find_tools {"query":"any"}`)
	equal(t, d.serversFile("local", "seen"), "fast\n")
}
