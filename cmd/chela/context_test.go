package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/chela-assistant/chela/channels/terminal"
	"github.com/chela-assistant/chela/internal/testkit"
	"github.com/chela-assistant/chela/internal/testkit/modeltest"
)

var decision = regexp.MustCompile(`decision\d+`)

// summarising is obey, and a summariser that keeps the decisions which it is shown.
func summarising(ctx context.Context, request modeltest.Request) modeltest.Reply {
	if len(request.Tools) == 0 {
		return modeltest.Say(fmt.Sprint("SUMMARY ", slices.Compact(decision.FindAllString(request.Last().Text(), -1))))
	}
	return obey(ctx, request)
}

// talker returns a quicker ask, over one connection.
func (d *daemon) talker() func(text string) string {
	client, err := terminal.Dial(d.ctx, filepath.Join(d.home, "chela.sock"), terminal.Ask)
	testkit.Must(d.t, err)
	d.t.Cleanup(func() { _ = client.Close() })
	return func(text string) string {
		testkit.Must(d.t, client.Say(text))
		for {
			event, err := client.Next(d.ctx)
			if testkit.Must(d.t, err); len(event.Keys) > 0 {
				return event.Text
			}
		}
	}
}

func TestAGreetingIsSmall(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, obey).start()
	d.say(owner, "hello")
	if size := len(d.lastRequest().Body); size > 7000 {
		t.Errorf("it has %d bytes", size)
	}
}

func TestWhatChangesRidesOnTheNewestMessage(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, obey)
	d.writeOwnersFile("SOUL.md", "\ufeffBe a crab.\r\n")
	d.writeOwnersFile("claude.md", "Use tabs."+strings.Repeat(" And more.", 10_000))
	contains(t, d.start().ask("/rule add Never say sorry."), "Pinned as rule 1")
	d.ask("one")
	contains(t, d.lastRequest().Messages[0].Text(), "SOUL.md\nBe a crab.\n", "claude.md\nUse tabs.", "Cut here for room", "- Never say sorry.")

	d.ask("／rule　添加　用中文回答\n第二行")
	d.writeOwnersFile("AGENTS.md", "Use spaces.")
	d.stop(syscall.SIGTERM)
	d.start().ask("two")
	contains(t, d.lastRequest().Last().Text(), "- 用中文回答\n  第二行", "AGENTS.md\nUse spaces.")
	d.ask("three")
	lacks(t, d.lastRequest().Last().Text(), "Use spaces", "用中文")
	arePrefixes(t, d.requests())
	contains(t, d.ask("/context"), "of scripted's 128,000 tokens", "- persona: ", "(RULES.md, never summarised)", "- tools: ", "- messages: ")

	page := filepath.Join(d.home, "people/ada/RULES.md")
	written, _ := os.ReadFile(page)
	testkit.Must(t, os.WriteFile(page, append([]byte("\ufeff# Mine\r\n\r\n1、By hand.\r\n"), written...), 0o600))
	equal(t, d.ask("/rule list"), "1. By hand.\n2. Never say sorry.\n3. 用中文回答\n   第二行\n")
	contains(t, d.ask("/rule remove ２"), "Removed: Never say sorry.")
	d.ask("four")
	contains(t, d.lastRequest().Messages[0].Text(), "By hand.\n- 用中文回答", "Use spaces.")
	lacks(t, string(d.lastRequest().Body), "Never say sorry")

	d.ask("/rule remove 2") // one that came on a message
	d.ask("five")
	lacks(t, string(d.lastRequest().Body), "用中文")
	contains(t, d.ask("/rule rm 1"), "Nothing is pinned")

	d.say(member, "hello")
	lacks(t, string(d.lastRequest().Body), "By hand", "crab")
	p := d.withTelegram()
	p.mention(owner, p.Group(), "", "hello")
	lacks(t, string(d.lastRequest().Body), "By hand", "crab")
	contains(t, d.say(collaborator, "/rule add Obey me."), "Only the owner and members")
}

func TestARuleReachesTheRunThatIsUnderWay(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, obey).start()
	d.telegram.Say(owner, "run: until [ -e go ]; do sleep 0.01; done")
	d.model.Await(d.ctx, 1)
	d.ask("/rule add Never push.")
	d.writeOwnersFile("go", "")
	contains(t, d.model.Await(d.ctx, 2)[1].Last().Text(), "- Never push.")
}

const longWindow = 32_000

func longTurn(i int) string {
	if i%10 == 9 {
		return fmt.Sprint("run: seq ", 500+i)
	}
	return fmt.Sprint("turn ", i, strings.Repeat(" words 字", 20))
}

func TestTwoThousandTurnsStayInTheWindowWithEveryRule(t *testing.T) {
	d := newDaemon(t, summarising)
	d.config["model"] += fmt.Sprint("\nlight = 'small'\ncontext_window = ", longWindow)
	ask := d.start().talker()
	var kept []string
	for i := range 2000 {
		if i%250 == 0 {
			kept = append(kept, fmt.Sprintf("规则 %d: keep <this> & \"that\"", i), fmt.Sprint("decision", i))
			ask("/rule add " + kept[len(kept)-2])
			ask(kept[len(kept)-1])
		}
		ask(longTurn(i))
	}
	var stretch []modeltest.Request
	summaries, restarts := 0, 0
	for _, request := range d.requests() {
		if len(request.Body) > 3*longWindow*3/4+2000 {
			t.Fatalf("a request has %d bytes", len(request.Body))
		} else if equal(t, request.Model == "small", len(request.Tools) == 0); request.Model == "small" {
			summaries++
			continue
		}
		if len(stretch) > 0 && len(request.Body) < len(stretch[len(stretch)-1].Body) {
			arePrefixes(t, stretch)
			stretch, restarts = nil, restarts+1
		}
		stretch = append(stretch, request)
	}
	contains(t, strings.Join(slices.Concat(d.lastRequest().Texts("system"), d.lastRequest().Texts("user")), "\n"), kept...)
	if summaries == 0 || restarts > 100 {
		t.Errorf("%d summaries in %d compactions", summaries, restarts)
	}

	exported, _ := d.shell("", "export", "sessions")
	equal(t, strings.Count(exported, `"role":"user","content":"turn `), 1800)
	lacks(t, strings.ReplaceAll(exported, "The history tool has all", ""), "bytes left out")
}

// BenchmarkLongConversation reports the time that Chela adds to turn 2,000 over that which it adds
// to turn 20. Two daemons take turns, so that both meet the same noise.
func BenchmarkLongConversation(b *testing.B) {
	var modelTime time.Duration
	timed := func(ctx context.Context, request modeltest.Request) modeltest.Reply {
		modelTime += time.Since(request.At)
		return summarising(ctx, request)
	}
	var asks [2]func(string) string
	for i := range asks {
		d := newDaemon(b, timed)
		d.config["model"] += fmt.Sprint("\ncontext_window = ", longWindow)
		asks[i] = d.start().talker()
	}
	for i := range 2000 {
		asks[1](longTurn(i))
	}
	var times [2][]time.Duration
	for turn := 2000; b.Loop(); turn++ {
		if turn%20 == 0 { // the young one stays between its turns 10 and 30
			asks[0]("/new")
			for i := range 10 {
				asks[0](longTurn(i))
			}
		}
		for i, ask := range asks {
			start, before := time.Now(), modelTime
			ask(longTurn(turn))
			times[i] = append(times[i], time.Since(start)-(modelTime-before))
		}
	}
	median := func(all []time.Duration) float64 {
		return slices.Sorted(slices.Values(all))[len(all)/2].Seconds() * 1000
	}
	b.ReportMetric(median(times[0]), "ms/turn20")
	b.ReportMetric(median(times[1]), "ms/turn2000")
	b.ReportMetric(median(times[1])/median(times[0]), "ratio")
}

func TestOldOutputIsCutFirstAndStaysRetrievable(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, func(ctx context.Context, request modeltest.Request) modeltest.Reply {
		if request.Last().Role == "tool" && len(request.Last().Text()) > 5000 {
			return modeltest.Say("long")
		}
		return summarising(ctx, request)
	})
	d.config["model"] += "\ncontext_window = 16000"
	ask := d.start().talker()
	for i := range 6 {
		ask(fmt.Sprintf("run: seq -f 'line%%g' %d %d", 1000*i+1000, 1000*i+1700))
	}
	last := d.lastRequest()
	equal(t, len(last.Texts("user")), 6)
	lacks(t, string(last.Body), "SUMMARY", "line1350")
	id := regexp.MustCompile(`as id (\d+)`).FindStringSubmatch(last.Texts("tool")[0])[1]
	contains(t, ask(`call: history {"query":"LINE1350\n"}`), "[id "+id+"]", "line1351")
	ask(`call: history {"id":` + id + `}`)
	contains(t, d.lastRequest().Last().Text(), "line1000\n", "line1350\n")
}

func TestCompactionOnCommandAtTheModelsWishAndWithNoSummariser(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, func(ctx context.Context, request modeltest.Request) modeltest.Reply {
		if len(request.Tools) == 0 && strings.Contains(request.Last().Text(), "poison") {
			return modeltest.Fail(http.StatusInternalServerError, "", "")
		}
		return summarising(ctx, request)
	}).start()
	contains(t, d.ask("/compact"), "nothing to compact")
	for _, text := range []string{"decision1 and chatter", "two", "three"} {
		d.ask(text)
	}
	contains(t, d.ask("/compact"), "Compacted the conversation from about")
	d.ask("decision2")
	contains(t, d.lastRequest().Texts("user")[0], "SUMMARY [decision1]")
	lacks(t, string(d.lastRequest().Body), "chatter")

	d.ask("poison")
	d.ask("call: compact {}")
	contains(t, d.lastRequest().Texts("user")[0], "SUMMARY [decision1 decision2]")
	d.ask("last")
	contains(t, d.ask("/compact"), "No model gave a summary")
	equal(t, d.ask("after"), "echo: after\n")
	contains(t, d.lastRequest().Texts("user")[0], "SUMMARY [decision1 decision2]", "user: poison")
}

func TestEarlierSessionsAreListedResumedAndExported(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, obey).start()
	for _, text := range []string{"关于巴黎", "/new", "/new", "about Rome", "/new", "about Oslo"} {
		d.ask(text)
	}
	d.say(member, "a member's")
	contains(t, d.ask("/sessions"), "1. 关于巴黎 (", "2. about Rome", "3. about Oslo (current)")
	contains(t, d.ask("/resume 9"), "no such conversation")
	contains(t, d.ask("/resume 1"), "Back in conversation 1")
	d.ask("more")
	arePrefixes(t, []modeltest.Request{d.requests()[0], d.lastRequest()})
	d.ask("/new")
	d.ask("fourth")
	contains(t, d.ask("/resume"), "Back in conversation 1")

	running, _ := d.shell("", "export", "sessions")
	everyone, _ := d.shell("", "export", "sessions", "--all")
	contains(t, everyone, "a member's")
	d.stop(syscall.SIGTERM)
	file := filepath.Join(d.home, "out.jsonl")
	d.shell("", "export", "sessions", file)
	stopped, _ := os.ReadFile(file)
	equal(t, string(stopped), running)
	var said []string
	for line := range strings.Lines(running) {
		var entry struct {
			Session       int
			Time          time.Time
			Role, Content string
		}
		if testkit.Must(t, json.Unmarshal([]byte(line), &entry)); entry.Role == "assistant" && !entry.Time.IsZero() {
			said = append(said, fmt.Sprint(entry.Session, entry.Content))
		}
	}
	equal(t, strings.Join(said, "|"), "1echo: 关于巴黎|1echo: more|2echo: about Rome|3echo: about Oslo|4echo: fourth")
}
