package config

import (
	"strings"
	"testing"
)

const accessSample = sample + `[permissions]
mode = "Full"
approval_seconds = 60
[network]
allow = ["*.example.org", "１２７.０.０.１：8080", "10.0.0.0/8"]
[search]
provider = "SearXNG"
url = "http://127.0.0.1:1/search/"
[[secrets]]
env = "TOKEN"
value = "${CHELA_TEST_KEY}"
hosts = ["api.example.org"]
`

func TestAccessSettlesItsSpelling(t *testing.T) {
	got, err := load(t, accessSample, "CHELA_TEST_KEY=sk_secret")
	if err != nil || got.Permissions.Mode != Full || got.Network.Allow[1] != "127.0.0.1:8080" || got.Search != (Search{Provider: SearXNG, URL: "http://127.0.0.1:1"}) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestMistakesInAccessNameTheCauseAndTheNextStep(t *testing.T) {
	const value = `value = "${CHELA_TEST_KEY}"`
	for _, test := range []struct{ old, new, cause, step string }{
		{"Full", "all", "permissions.mode", "workspace-write"},
		{"= 60", "= 0", "permissions.approval_seconds is 0", "use a number from 1"},
		{"*.example.org", "*", "network.allow", "write it like example.org"},
		{"*.example.org", "https://example.org/docs", "has a path", "leave it out"},
		{`"TOKEN"`, `"MY TOKEN"`, "secrets.env of secret 1", "GITHUB_TOKEN"},
		{`"TOKEN"`, `"${CHELA_TEST_KEY}"`, "secrets.env of secret 1", "without ${}"},
		{"[[secrets]]", "[[secrets]]\nenv = \"TOKEN\"\n" + value + "\nhosts = [\"a.org\"]\n[[secrets]]", "TOKEN stands twice", "in one entry"},
		{value, `value = "abc"`, "6 to 1,000 characters", "paste all"},
		{value, `value = "“sk_secret”"`, "secrets.value of TOKEN", "paste it again"},
		{`["api.example.org"]`, "[]", "secrets.hosts of TOKEN is empty", "list where"},
		{"api.example.org", "a.org, b.org", "secrets.hosts of TOKEN", "write it like"},
		{"SearXNG", "other", "search.provider", "brave"},
		{"SearXNG", "Brave", "search.api_key is missing", "needs one"},
		{"http://127.0.0.1:1/search/", "", "search.url", "start it with https://"},
	} {
		_, err := load(t, strings.Replace(accessSample, test.old, test.new, 1), "CHELA_TEST_KEY=sk_secret")
		if err == nil || !strings.Contains(err.Error(), test.cause) || !strings.Contains(err.Error(), test.step) || strings.Contains(err.Error(), "sk_secret") {
			t.Errorf("%q gave %v", test.new, err)
		}
	}
}
