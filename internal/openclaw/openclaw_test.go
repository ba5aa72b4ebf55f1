package openclaw

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pelletier/go-toml/v2"

	"github.com/chela-assistant/chela/internal/testkit"
)

func read(t *testing.T, files map[string]string) *Home {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		testkit.Must(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)))
	}
	h, err := Read(t.Context(), dir)
	testkit.Must(t, err)
	return h
}

func equal(t *testing.T, got any, want string) {
	t.Helper()
	if fmt.Sprint(got) != want {
		t.Errorf("got\n%v\nwant\n%s", got, want)
	}
}

func TestServers(t *testing.T) {
	h := read(t, map[string]string{".env": "T=t0ken", "openclaw.json": `{mcp: {servers: {
		"my notes": {command: "notes", args: ["--stdio", "--api-key", "k3y", "pg://u:p@db"], env: {TOKEN: "${T}"}},
		web: {url: "https://example.org/mcp", headers: {"X-Key": "Bearer ${T}"}},
		off: {command: "x", enabled: false}, few: {command: "x", toolFilter: {}}, unset: {command: "x", env: {A: "${NO_SUCH_VARIABLE}"}}}}}`})
	var text string
	var secrets []map[string]string
	for _, table := range h.Tables {
		text, secrets = text+table.Text, append(secrets, table.Secrets)
	}
	equal(t, text, `[mcp.my-notes]
command = ["notes","--stdio","--api-key","${MCP_MY_NOTES_3}","${MCP_MY_NOTES_4}"]
env = { TOKEN = "${MCP_MY_NOTES_TOKEN}" }
[mcp.web]
url = "https://example.org/mcp"
headers = { X-Key = "${MCP_WEB_X_KEY}" }
`)
	equal(t, secrets, "[map[MCP_MY_NOTES_3:k3y MCP_MY_NOTES_4:pg://u:p@db MCP_MY_NOTES_TOKEN:t0ken] map[MCP_WEB_X_KEY:Bearer t0ken]]")
	equal(t, strings.Count(strings.Join(h.Left, ""), "the MCP server"), "4")
	testkit.Must(t, toml.Unmarshal([]byte(text), new(any)))
}

func TestModelsAndTheirKeys(t *testing.T) {
	h := read(t, map[string]string{
		"openclaw.json": `{agents: {$include: "agents.json5"}, secrets: {providers: {f: {source: "file", path: "~/.openclaw/keys.json"}}},
			models: {providers: {mini: {baseUrl: "https://example.org/anthropic/", api: "anthropic-messages", apiKey: {source: "file", provider: "f", id: "/a~1b/key"}}}}}`,
		"agents.json5":                         `{defaults: {model: "openai/x", models: {"openrouter/a/b": {alias: "ab"}}}, list: [{id: "main", model: {primary: "ab", fallbacks: ["odd/m", "mini/m"]}}]}`,
		"keys.json":                            `{"a/b": {"key": "filed"}}`,
		"agents/main/agent/auth-profiles.json": `{"profiles": {"1": {"provider": "openrouter", "type": "oauth"}, "2": {"provider": "openrouter", "type": "api_key", "key": "stored"}}}`,
	})
	equal(t, h.Tables[0].Text, `[model]
name = "a/b"
base_url = "https://openrouter.ai/api/v1"
api_key = "${OPENROUTER_API_KEY}"
fallbacks = ["mini/m"]

[[models]]
alias = "mini/m"
name = "m"
base_url = "https://example.org/anthropic/v1"
api = "messages"
api_key = "${MINI_API_KEY}"
`)
	equal(t, h.Tables[0].Secrets, "map[MINI_API_KEY:filed OPENROUTER_API_KEY:stored]")
}

func TestGatewaysAndPeople(t *testing.T) {
	h := read(t, map[string]string{"credentials/telegram-allowFrom.json": `{"allowFrom": ["3"]}`, "openclaw.json": `{commands: {ownerAllowFrom: ["telegram:2"]}, channels: {
		telegram: {botToken: "1:a", allowFrom: ["1", 2, "*"]},
		discord: {dm: {allowFrom: [123456789012345678, "<@5>"]}, accounts: {a: {token: "off", enabled: false}, b: {token: "on"}}},
		slack: {botToken: "xoxb-1", appToken: "xapp-1", allowFrom: ["user:U01", "ursula"]}}}`})
	equal(t, h.Owners, "[telegram:2]")
	equal(t, h.Others, "[discord:123456789012345678 discord:5 slack:U01 telegram:1 telegram:3]")
	equal(t, h.Tables[0].Secrets, "map[DISCORD_BOT_TOKEN:on]")
	equal(t, h.Tables[1].Text, "[slack]\nbot_token = \"${SLACK_BOT_TOKEN}\"\napp_token = \"${SLACK_APP_TOKEN}\"\n")
}

func TestSchedules(t *testing.T) {
	for schedule, want := range map[string]string{
		`{kind: "cron", expr: "30 0 9 * * 1"}`:                            "cron 0 9 * * 1",
		`{kind: "cron", expr: "*/5 * * * * *"}`:                           "refused",
		`{kind: "cron", expr: "0 9 L * *"}`:                               "refused",
		`{kind: "at", at: "2030-01-02T09:00"}`:                            "at 2030-01-02T09:00:00Z",
		`{kind: "at", at: "2030-01-02T09:00:00.000+08:00"}`:               "at 2030-01-02T01:00:00Z",
		`{kind: "at", atMs: 1893456000000}`:                               "at 2030-01-01T00:00:00Z",
		`{kind: "every", everyMs: 90000}`:                                 "every 90s",
		`{kind: "every", everyMs: 0}`:                                     "refused",
		`{kind: "every", everyMs: 604800000, anchorMs: 60000, tz: "UTC"}`: "cron 1 0 * * 4",
		`{kind: "every", everyMs: 86400000, anchorMs: 60000, tz: "UTC"}`:  "cron 1 0 * * *",
		`{kind: "on-exit"}`:                                               "refused",
	} {
		j, _ := decode(`{payload: {text: "x"}, schedule: ` + schedule + `}`)
		job, err := translate(asNode(j), time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC))
		equal(t, map[bool]string{true: job.Kind + " " + job.When, false: "refused"}[err == nil], want)
	}
}
