package config

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/chela-assistant/chela/internal/people"
)

const sample = `timezone = "Asia/Shanghai"
[model]
base_url = "http://127.0.0.1:1/v1"
api_key = "${CHELA_TEST_KEY}"
name = "m"
[[people]]
name = "小明"
role = "owner"
ids = ["telegram:1001"]
`

func load(t *testing.T, config, env string) (Config, error) {
	home := Home(t.TempDir())
	if err := errors.Join(os.WriteFile(home.Config(), []byte(config), 0o600), os.WriteFile(home.Env(), []byte(env), 0o600)); err != nil {
		t.Fatal(err)
	}
	return Load(home)
}

func TestAFileAsPeopleSaveItReadsTheSame(t *testing.T) {
	const env = "# keys\nexport CHELA_TEST_KEY='k\"$1'\n"
	want, err := load(t, sample, env)
	if err != nil || want.Model.APIKey != `k"$1` || want.Location.String() != "Asia/Shanghai" {
		t.Fatalf("got %+v, %v", want, err)
	}
	for name, save := range map[string]func(string) string{
		"BOM and CRLF": func(s string) string { return "\ufeff" + strings.ReplaceAll(s, "\n", "\r\n") },
		"UTF-16": func(s string) string {
			s, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s)
			return s
		},
		"loose typing": strings.NewReplacer("owner", "Owner", "telegram:", "Telegram： ", "/v1", "/v1/", "[model]", "[Model]").Replace,
	} {
		if got, err := load(t, save(sample), save(env)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestOnlyTheModelIsRequired(t *testing.T) {
	t.Setenv("CHELA_TEST_KEY", "from the environment")
	got, err := load(t, "[model]\nname = \"${CHELA_TEST_KEY}\"", "CHELA_TEST_KEY=from-the-file")
	if err != nil || got.Model.Name != "from the environment" || got.People[0].Role != people.Owner {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestEmbeddingsGetTheModelsKeyOnlyOnItsServer(t *testing.T) {
	for table, want := range map[string]Embeddings{
		`name = "e"`:                       {"e", "http://127.0.0.1:1/v1", "main"},
		`base_url = "http://127.0.0.1:2/"`: {"", "http://127.0.0.1:2", ""},
		`api_key = "own"`:                  {"", "http://127.0.0.1:1/v1", "own"},
	} {
		got, err := load(t, sample+"[embeddings]\n"+table, "CHELA_TEST_KEY=main")
		if err != nil || got.Embeddings != want || !slices.Contains(got.Keys(), want.APIKey) {
			t.Errorf("%s: got %+v, %v", table, got.Embeddings, err)
		}
	}
}

func TestMistakesNameTheCauseAndNoSecret(t *testing.T) {
	person := "[[people]]\nname = \"b\"\nrole = \"member\"\n"
	for _, test := range []struct{ old, new, want string }{
		{"api_key", "apikey", "line 4: unknown key model.apikey; the nearest known key is model.api_key"},
		{"[model]", "[modle]", "line 2: unknown key modle; the nearest known key is model"},
		{`name = "m"`, `timezone = "UTC"`, "the nearest known key is timezone"},
		{"[[people]]", "[mcp.a]\ncomand = []\n[[people]]", "line 7: unknown key mcp.a.comand; the nearest known key is mcp.NAME.command"},
		{"[[people]]", "[mcp.a]\n[[people]]", "mcp.a needs one of command"},
		{"[[people]]", "[mcp.a__b]\nurl = 'http://a'\n[[people]]", "cannot name an MCP server"},
		{"[[people]]", "[mcp.a]\nurl = 'http://a'\nheaders.Key = '${CHELA_ABSENT}'\n[[people]]", "mcp.a.headers.Key needs CHELA_ABSENT"},
		{"[[people]]", "[mcp.a]\ncommand = ['a']\nmounts = [{path = 'here'}]\n[[people]]", "in mcp.a, mounts.path"},
		{"[[people]]", "[lsp.a]\ncommand = ['a']\n[[people]]", "lsp.a.extensions is empty"},
		{`"${CHELA_TEST_KEY}"`, `“sk-secret”`, "line 4: it has curly quotes"},
		{`"${CHELA_TEST_KEY}"`, `sk-secret`, "line 4"},
		{"CHELA_TEST_KEY", "CHELA_ABSENT", "model.api_key needs CHELA_ABSENT"},
		{`name = "m"`, `name = 5`, "line 5: model.name has the wrong kind of value"},
		{`name = "m"`, ``, "model.name is missing"},
		{`name = "m"`, "name = \"m\"\neffort = \"hard\"", `model.effort is "hard"`},
		{"http://", "", "model.base_url is not a web address"},
		{"Asia/Shanghai", "Beijing", "IANA"},
		{"小明", "../x", "people.name"},
		{"telegram:1001", "telegram:@ada", "numeric user id"},
		{"owner", "admin", `use one of ["owner" "member" "collaborator"]`},
		{"[[people]]", person + "ids = [\"telegram:1001\"]\n[[people]]", "to both b and 小明"},
		{"[[people]]", "[telegram]\ntoken = \"sk-secret\"\n[[people]]", "@BotFather"},
		{"[[people]]", "[limits]\nruns = 0\n[[people]]", "limits.runs is 0"},
		{"[[people]]", "[memory]\nrest_seconds = 86401\n[[people]]", "memory.rest_seconds is 86401"},
	} {
		_, err := load(t, strings.Replace(sample, test.old, test.new, 1), "CHELA_TEST_KEY=sk-secret")
		if err == nil || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), "sk-secret") {
			t.Errorf("%q gave %v", test.new, err)
		}
	}
	if _, err := load(t, sample, "CHELA_TEST_KEY='sk-secret"); err == nil || strings.Contains(err.Error(), "sk-secret") {
		t.Errorf("a broken .env gave %v", err)
	}
}

func TestALargeFileLoadsOrGetsAShortRefusal(t *testing.T) {
	numbered := func(format string) (text string) {
		for i := range 1000 {
			text += fmt.Sprintf(format, i)
		}
		return text
	}
	for _, test := range []struct{ more, want string }{
		{strings.Repeat("#", maxFileBytes-len(sample)), "<nil>"},
		{strings.Repeat("#", maxFileBytes-len(sample)+1), "over 4 MiB"},
		{numbered("[[people]]\nName = 'p%d'\nrole = 'member'\n"), "<nil>"},
		{"[mcp.a]\ncommand = ['a']\n" + numbered("env.VARIABLE_%d = 'a'\n"), "<nil>"},
		{numbered("[[people]]\nnme = 'p%d'\n"), "line 11: unknown key people.nme; the nearest known key is people.name"},
		{strings.Repeat("a.", 5000) + "a = 1", "unknown key people.a.a"},
		{"[permissions]\nallow = [" + numbered("'${CHELA_ABSENT_%d}',") + "]", "needs CHELA_ABSENT_0"},
	} {
		_, err := load(t, sample+test.more, "CHELA_TEST_KEY=a")
		if got := fmt.Sprint(err); !strings.Contains(got, test.want) || len(got) > 4000 {
			t.Errorf("%.40q gave %d bytes: %.200s", test.more, len(got), got)
		}
	}
}

func TestALargeFileIsReadOnlyUpToItsFirstUnknownKey(t *testing.T) {
	for _, first := range []string{"a = [\n1]\n", "[b.c]\n"} {
		if got := upToUnknown([]byte(sample + first + strings.Repeat("d = 1\n", 5000))); string(got) != sample+first {
			t.Errorf("after %q, %d bytes are read", first, len(got))
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(sample))
	f.Fuzz(func(t *testing.T, text []byte) {
		if config, err := parse(text, strings.ToLower); err == nil && people.NewDirectory(config.People).Owner().Name == "" {
			t.Error("accepted with no owner")
		}
	})
}
