package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/chela-assistant/chela/internal/model"
	"github.com/chela-assistant/chela/internal/testkit"
	"github.com/chela-assistant/chela/internal/testkit/modeltest"
)

var dialects = []modeltest.Dialect{
	modeltest.OpenAI, modeltest.Ollama, modeltest.Anthropic, modeltest.Gemini, modeltest.Reasoning, modeltest.OpenRouter, modeltest.DeepSeek, modeltest.LlamaCPP,
}

// twice is a model that answers each message after two steps of two calls each.
func twice(_ context.Context, request modeltest.Request) modeltest.Reply {
	if results := request.Texts("tool"); request.Last().Role == "tool" && len(results)%4 == 0 {
		return modeltest.Say(fmt.Sprint("done after ", len(results), ": ", request.Last().Text()))
	}
	return modeltest.Reply{Calls: []modeltest.Call{{Name: "find_tools", Arguments: `{"query":"glob"}`}, {Name: "shell", Arguments: `{"command":"printf 好"}`}}}
}

// other adds a model on a server of its own. Only Anthropic's API is named: the rest must be found out.
func (d *daemon) other(alias string, dialect modeltest.Dialect, script modeltest.Script) *modeltest.Server {
	server, stop := modeltest.Start(script)
	d.t.Cleanup(stop)
	d.more += fmt.Sprintf("[[models]]\nname = %q\nbase_url = %q\napi_key = %q\n", alias, server.URL, modeltest.Key)
	if server.Dialect = dialect; dialect == modeltest.Anthropic {
		d.more += "api = 'messages'\n"
	}
	return server
}

func arePrefixes(t *testing.T, requests []modeltest.Request) {
	t.Helper()
	for i, request := range requests[1:] {
		if !bytes.HasPrefix(request.Body, bytes.TrimSuffix(requests[i].Body, []byte("]}"))) {
			t.Errorf("request %d is no prefix of the next:\n%s\n%s", i, requests[i].Body, request.Body)
		}
	}
}

func (d *daemon) decode(command string, into any) {
	d.t.Helper()
	output, _ := d.shell("", append(strings.Fields(command), "--json")...)
	if err := json.Unmarshal([]byte(output), into); err != nil {
		d.t.Fatalf("%s: %v in %s", command, err, output)
	}
}

func TestEachProviderGetsItsOwnReasoningBackAndNobodyElseSeesIt(t *testing.T) {
	t.Parallel()
	for _, dialect := range dialects {
		t.Run(string(dialect), func(t *testing.T) {
			t.Parallel()
			d := newDaemon(t, obey)
			server, picture := d.other("m", dialect, twice), photo(t, 10)
			d.start().ask("/model m")
			equal(t, d.withTelegram().talk(owner, "one", picture), "done after 4: 好")
			d.stop(syscall.SIGTERM)
			equal(t, d.start().ask("two"), "done after 8: 好\n")

			requests := server.Await(d.ctx, 0)
			arePrefixes(t, requests)
			equal(t, string(requests[0].Last().Pictures()[0]), string(picture.Content))
			last := string(requests[5].Body)
			returned := max(strings.Count(last, modeltest.Thought), strings.Count(last, modeltest.Signature))
			equal(t, returned >= 4, dialect != modeltest.OpenAI)
			equal(t, len(server.Refused()), map[bool]int{true: 2}[dialect == modeltest.Reasoning]) // once a start, to learn that it needs Responses

			var usage struct{ Today model.Usage }
			d.decode("usage", &usage)
			want := model.Usage{Calls: 6, Input: 60, Cached: 30, Output: 60, Unpriced: 6}
			if dialect == modeltest.OpenRouter {
				want.Dollars, want.Unpriced = 1.5, 0
			}
			equal(t, usage.Today, want)
		})
	}
}

func TestHistorySurvivesEverySwitchOfProvider(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, obey)
	var servers []*modeltest.Server
	for i, dialect := range dialects {
		servers = append(servers, d.other(fmt.Sprint("m", i), dialect, twice))
	}
	d.start()
	for turn := range 2 * len(dialects) {
		contains(t, d.ask(fmt.Sprint("/model M", turn%len(dialects))), fmt.Sprint("uses m", turn%len(dialects)))
		contains(t, d.ask("go"), fmt.Sprintf("done after %d: 好", 4*(turn+1)))
	}
	for i, server := range servers {
		if refused := server.Refused(); len(refused) > 1 { // what its address does not tell, one refusal does
			t.Errorf("%s refused %v", dialects[i], refused)
		}
	}
	contains(t, d.say(member, "/model elsewhere"), "Choose one of these: scripted, m0")
	contains(t, d.say(member, "hello")+d.ask("/model default")+d.ask("hello"), "echo: hello", "uses scripted", "\necho: hello")
}

func TestEachProvidersTooLongLeadsToACompaction(t *testing.T) {
	t.Parallel()
	for _, dialect := range dialects {
		d := newDaemon(t, summarising)
		server := d.other("m", dialect, obey)
		server.Window = 16_000
		d.start().ask("/model m")
		for i := range 12 {
			contains(t, d.ask(fmt.Sprint("turn ", i, strings.Repeat(" 字", 200))), fmt.Sprint("echo: turn ", i))
		}
		requests := server.Await(d.ctx, 0)
		contains(t, string(requests[len(requests)-1].Body), "SUMMARY")
	}
}

func TestOllamaCuttingThePromptIsTold(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, func(context.Context, modeltest.Request) modeltest.Reply {
		return modeltest.Reply{Text: "hm", Tokens: 4096}
	})
	d.model.Dialect = modeltest.Ollama
	equal(t, d.start().ask(strings.Repeat("word ", 3000)), "hm\n")
	contains(t, d.ask(strings.Repeat("word ", 9000)), "Ollama read only 4096 tokens", "OLLAMA_CONTEXT_LENGTH")
}

func TestDuringAnOutageMessagesAreKeptAndThenAnswered(t *testing.T) {
	t.Parallel()
	var up atomic.Bool
	d := newDaemon(t, func(ctx context.Context, request modeltest.Request) modeltest.Reply {
		if !up.Load() {
			return modeltest.Fail(http.StatusServiceUnavailable, "", "overloaded")
		}
		return obey(ctx, request)
	})
	d.config["limits"] = "runs = 1" // a run that waits must not keep others from hearing of it
	contains(t, d.start().say(owner, "one"), "busy or failing (overloaded)", "Your message is kept")
	contains(t, d.say(member, "mine"), "busy or failing", "Your message is kept")
	lacks(t, d.ask("/status"), "overloaded") // a server's words may repeat one person's conversation
	contains(t, d.say(owner, "two"), "Your message is kept")
	contains(t, d.ask("/status"), "model: scripted: The model's server is busy")
	contains(t, d.say(member, "/stop"), "Stopped.")
	d.stop(syscall.SIGTERM)
	asked := len(d.requests())
	d.start().model.Await(d.ctx, asked+4)
	up.Store(true)
	equal(t, d.next(owner).Text, "echo: two")
	equal(t, len(d.lastRequest().Texts("user")), 2)
}

func TestAFallbackAnswersWhileTheMainModelCannot(t *testing.T) {
	t.Parallel()
	var failure atomic.Pointer[modeltest.Reply]
	d := newDaemon(t, func(context.Context, modeltest.Request) modeltest.Reply { return *failure.Load() })
	d.other("spare", modeltest.Anthropic, obey)
	d.config["model"] += "\nfallbacks = ['spare']"
	failure.Store(new(modeltest.Fail(http.StatusPaymentRequired, "", "")))
	equal(t, d.start().ask("run: printf a"), "The model's account has no credit: add some, then ask again. For now spare answers.\n\n```\nresult: a\n```\n")

	failure.Store(&modeltest.Reply{Raw: func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "600")
		w.WriteHeader(http.StatusTooManyRequests)
	}})
	asked := len(d.requests())
	equal(t, d.ask("one")+d.ask("two"), "echo: one\necho: two\n")
	equal(t, len(d.requests()), asked+1)
}

func TestASmallerFallbackGetsWhatFitsIt(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, func(ctx context.Context, request modeltest.Request) modeltest.Reply {
		if len(request.Texts("user")) > 5 {
			return modeltest.Fail(http.StatusPaymentRequired, "", "")
		}
		return summarising(ctx, request)
	})
	spare := d.other("spare", modeltest.Ollama, summarising)
	d.more, d.config["model"] = d.more+"context_window = 8000", d.config["model"]+"\nfallbacks = ['spare']"
	d.start()
	for i := range 8 {
		contains(t, d.ask(fmt.Sprint(i, strings.Repeat(" word", 600))), fmt.Sprint("echo: ", i))
	}
	for _, request := range spare.Await(d.ctx, 0) {
		equal(t, len(request.Body) < 25_000, true)
	}
}

func TestCapsStopWorkAndSaySo(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, func(_ context.Context, request modeltest.Request) modeltest.Reply {
		reply := modeltest.Use("find_tools", fmt.Sprintf(`{"query":"%d"}`, len(request.Messages)))
		reply.Tokens = 1_000_000
		return reply
	})
	d.config["model"] += "\nprice = { input = 4.0, output = 0.0 }"
	contains(t, d.start().say(member, "go"), "this run reached its cap of $5.00 (limits.run_dollars")
	equal(t, len(d.requests()), 2)
	contains(t, d.say(member, "/usage"), "Your last run: 2,000,000 tokens in (1,000,000 cached), 20 out, $8.00", "You, today: 2,000,000")
	d.ask("go")
	d.ask("go")
	d.stop(syscall.SIGKILL)
	contains(t, d.start().ask("go"), "today's cap of $25.00 is reached")
	contains(t, d.ask("/compact")+d.ask("go"), "today's cap")
	equal(t, len(d.requests()), 7)
	contains(t, d.ask("/usage"), "Everyone, today: 7,000,000", "- person ada: 5,000,000", "- person m1002: 2,000,000", "- model scripted:")
	lacks(t, d.say(member, "/usage"), "ada", "7,000,000")

	d.stop(syscall.SIGTERM)
	d.config["model"], d.config["limits"] = strings.Split(d.config["model"], "\nprice")[0], "day_dollars = 100"
	contains(t, d.start().ask("with no price"), "cap of 5,000,000 tokens")
}

func TestTraceShowsAMessagesWayAndRetriesAFailedStage(t *testing.T) {
	t.Parallel()
	var broke atomic.Bool
	d := newDaemon(t, func(ctx context.Context, request modeltest.Request) modeltest.Reply {
		if request.Last().Role == "tool" && !broke.Swap(true) {
			return modeltest.Fail(http.StatusPaymentRequired, "", "")
		}
		return obey(ctx, request)
	}).start()
	awaitTrace := func(command, text string) (shown string) {
		testkit.Eventually(t, text, func() bool { shown = d.ask(command); return strings.Contains(shown, text) })
		return shown
	}
	contains(t, d.say(owner, "run: echo once >> log"), "no credit")
	shown := awaitTrace("/trace", " delivered: telegram")
	for _, stage := range []string{"1 (failed)", "stored and queued", "started", "model, in", "10 tokens in", "tool, in", "echo once", "model FAILED", "answered FAILED", "/trace retry 1"} {
		_, rest, found := strings.Cut(shown, stage)
		if shown = rest; !found {
			t.Fatalf("%q is missing, or out of order", stage)
		}
	}
	contains(t, d.say(member, "/trace 1"), "no trace with that number")
	contains(t, d.ask("/trace retry 1"), "taking it up again")
	contains(t, d.next(owner).Text, "Go on with it")
	contains(t, d.ask("/trace retry 1"), "no failed stage")
	equal(t, d.workspaceFile("ada", "log"), "once\n")

	d.telegram.SetFault(refuseSends)
	d.telegram.Say(member, "run: echo private")
	lacks(t, awaitTrace("/trace list", "(failed), from m1002"), "private")
	var ways []way
	d.decode("trace list", &ways)
	id := fmt.Sprint(ways[len(ways)-1].ID)
	lacks(t, d.ask("/trace "+id), "private")
	d.telegram.SetFault(nil)
	contains(t, d.ask("/trace retry "+id), "sending the answer again")
	contains(t, d.next(member).Text, "result: private")
}
