package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/chela-assistant/chela/internal/testkit"
	"github.com/chela-assistant/chela/internal/testkit/discordtest"
	"github.com/chela-assistant/chela/internal/testkit/modeltest"
	"github.com/chela-assistant/chela/internal/testkit/slacktest"
	"github.com/chela-assistant/chela/internal/testkit/telegramtest"
)

func TestOneCommandLeadsToAFirstAnswerThatUsedATool(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, obey).withoutRoot()
	fresh(t, d, "CHELA_HOME=", "HOME="+d.home, "OPENAI_BASE_URL="+d.model.URL, "OPENAI_API_KEY="+modeltest.Key)
	d.home = filepath.Join(d.home, ".chela")
	p := d.tmux(100, 40)
	p.enter("$", "chela")
	p.enter("Which one? [1]", "")
	p.enter("to search [1]", "")
	p.enter("too? [1]", "")
	p.enter("\n>", "run: echo $((6 * 7))")
	p.await("with the key in OPENAI_API_KEY", "1  scripted\n  2  older\nWhich", "chela service stop", "✓ shell echo", "result: 42")

	contains(t, d.file(".env"), modeltest.Key)
	equal(t, strings.Contains(d.file("config.toml")+d.file("chela.log")+p.text(), modeltest.Key), false)
	info, err := os.Stat(filepath.Join(d.home, ".env"))
	testkit.Must(t, err)
	equal(t, info.Mode().Perm(), 0o600)

	p.press("C-d")
	p.enter("$", "clear; chela")
	p.enter("\n>", "again")
	p.await("echo: again")
}

func TestFirstUseAsksAgainAfterAMistakeAndPairs(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, obey)
	p := fresh(t, d, "TELEGRAM_API_URL="+d.telegram.URL).tmux(100, 60)
	p.enter("$", "chela; echo exit $?")
	p.shows("Which one? [1]")
	p.press("C-c")
	p.await("exit 130")
	equal(t, d.file("config.toml"), "")

	p.enter("$", "chela")
	for _, key := range []string{"sk-wrong", modeltest.Key} {
		p.enter("Which one? [1]", "another")
		p.enter("/v1:", d.model.URL)
		p.enter("needs one:", key)
	}
	p.enter("to search [1]", "old")
	p.enter("1  older\nWhich model? A number, a name, or part of one to search [1]", "１")
	for _, token := range []string{"123:wrong", telegramtest.Token} {
		p.enter("too? [1]", "2")
		p.enter("@BotFather:", token)
	}
	p.await("The key failed the test", "Not added: the token for telegram failed", "https://t.me/", "Ctrl-D leaves")
	d.say(owner, codePattern.FindString(p.text()))
	equal(t, d.say(owner, "from the phone"), "echo: from the phone")
	p.await("[you, on telegram] from the phone", "[Chela, on telegram]\necho: from the phone")
	contains(t, d.file("config.toml"), `name = "older"`)
	for _, secret := range []string{"sk-", "123:", telegramtest.Token[11:]} {
		equal(t, strings.Contains(p.text()+d.file("config.toml")+d.file("chela.log"), secret), false)
	}
}

func TestInitTestsAllAndReplacesNothingUnasked(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, obey)
	slack, stopSlack := slacktest.Start()
	defer stopSlack()
	discord, stopDiscord := discordtest.Start()
	defer stopDiscord()
	d.model.Dialect = modeltest.Anthropic
	fresh(t, d, "ANTHROPIC_API_KEY="+modeltest.Key, "ANTHROPIC_BASE_URL="+strings.TrimSuffix(d.model.URL, "/v1"), "SLACK_API_URL="+slack.URL, "DISCORD_API_URL="+discord.URL, "BOT="+discordtest.Token)
	gives := func(exit int, want, args string) {
		t.Helper()
		if output, code := d.run(strings.Fields("init " + args)...); code != exit || !strings.Contains(output, want) {
			t.Errorf("%s gave %d: %s", args, code, output)
		}
	}
	testkit.Must(t, os.WriteFile(filepath.Join(d.home, ".env"), []byte("MINE=1"), 0o644))
	gives(2, "such as: scripted, older", "")
	gives(2, "one of: openai, anthropic", "--provider nobody")
	gives(2, "set OPENAI_API_KEY", "--provider openai")
	gives(2, "UNSET is not set", "--api-key env:UNSET")
	gives(2, "a quote", "--provider anthropic --model a\"b")
	gives(1, "refused the key. Nothing is written", "--model scripted --base-url "+d.model.URL) // the environment's key is not for it
	gives(1, "token for discord failed", "--model scripted --discord-token wrong")
	gives(1, "token for slack failed", "--model scripted --slack-app-token xapp-wrong --slack-bot-token "+slacktest.BotToken)
	equal(t, d.file("config.toml")+d.file(".env"), "MINE=1")

	gives(0, "oauth2/authorize", "--model scripted --pair --discord-token env:BOT --slack-app-token "+slacktest.AppToken+" --slack-bot-token "+slacktest.BotToken)
	contains(t, d.file(".env"), "MINE=1\n", discordtest.Token)
	equal(t, d.ask("hello"), "echo: hello\n")
	d.stopStarted()
	gives(2, "--force", "--model older")
	gives(0, "for older", "--model older --force --no-check")
	contains(t, d.file("config.toml.bak"), "scripted")
}

func TestALocalServerIsFoundAndRacingClientsStartOneDaemon(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, obey)
	behind, _ := url.Parse(strings.TrimSuffix(d.model.URL, "/v1"))
	llama := http.NewServeMux()
	llama.Handle("/", &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(behind)
		r.Out.Header.Set("Authorization", "Bearer "+modeltest.Key)
	}})
	for path, body := range map[string]string{"/v1/models": `{"data":[{"id":"a.gguf","owned_by":"llamacpp"}]}`, "/props": `{"default_generation_settings":{"n_ctx":32768}}`} {
		llama.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) })
	}
	local := httptest.NewServer(llama)
	t.Cleanup(local.Close)
	output, _ := fresh(t, d, "LLAMA_ARG_HOST="+local.Listener.Addr().String()).run("init")
	contains(t, output+d.file("config.toml"), "for a.gguf", "\ncontext_window = 32768")

	good := d.file("config.toml")
	testkit.Must(t, os.WriteFile(filepath.Join(d.home, "config.toml"), []byte("[modle]\n"+good), 0o600))
	output, code := d.run("ask", "hello")
	contains(t, output, "did not start", "config.toml", "modle")
	equal(t, code, exitNoDaemon)

	testkit.Must(t, os.WriteFile(filepath.Join(d.home, "config.toml"), []byte(good), 0o600))
	var clients sync.WaitGroup
	outputs := make([]string, 6)
	for i := range outputs {
		clients.Go(func() { outputs[i], _ = d.run("ask", "hello") })
	}
	clients.Wait()
	equal(t, strings.Count(strings.Join(outputs, ""), "Started the daemon"), 1)
	equal(t, strings.Count(strings.Join(outputs, ""), "echo: "), len(outputs))
	equal(t, strings.Contains(d.file("chela.log"), "already runs"), false)
}
