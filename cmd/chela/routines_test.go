package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chela-assistant/chela/internal/testkit"
	"github.com/chela-assistant/chela/internal/testkit/modeltest"
)

// accountant sums a column in five steps. Like a real model it looks at the header first, and joins a replay where that stopped.
func accountant(ctx context.Context, request modeltest.Request) modeltest.Reply {
	results := request.Texts("tool")
	if len(request.Tools) == 0 {
		return modeltest.Say("Worded afresh: " + request.Last().Text())
	} else if !strings.Contains(request.Messages[1].Text(), "[Your job is due]") {
		return obey(ctx, request)
	}
	switch len(results) {
	case 0:
		return modeltest.Shell("head -n 3 sales.csv")
	case 1:
		header, _, _ := strings.Cut(results[0], "amount")
		return modeltest.Shell(fmt.Sprintf("tail -n +2 sales.csv | cut -d, -f%d > amounts", strings.Count(header, ",")+1))
	case 2:
		return modeltest.Shell("awk '{s += $1} END {print s}' amounts > total")
	case 3:
		return modeltest.Shell("cp total total-" + time.Now().Format(time.DateOnly))
	case 4:
		return modeltest.Shell("cat total")
	}
	return modeltest.Say("The total is " + results[4])
}

func TestARoutineTakesATenthOfTheTokensOverAChangeOfLayout(t *testing.T) {
	t.Parallel()
	month := func(saves bool) (bytes int) {
		d := newDaemon(t, accountant).start()
		talk := d.talker()
		d.say(owner, "/cron add --cron @daily Sum the amounts in sales.csv")
		for day := 1; day <= 30; day++ {
			rows := fmt.Sprintf("item,amount\npen,%d\nink,100\n", day)
			if day > 15 {
				rows = fmt.Sprintf("amount,count,item\n%d,7,pen\n100,7,ink\n", day)
			}
			d.writeOwnersFile("sales.csv", rows)
			talk("/cron run 1")
			testkit.Eventually(t, "the job has run", func() bool { return strings.Contains(talk("/cron list"), fmt.Sprint(day+100)) })
			if equal(t, d.workspaceFile("ada", "total"), fmt.Sprintln(day+100)); saves && day == 1 {
				contains(t, talk(`/routine save sum --job 1 --check "test $(cat total) -gt 100"`), "5 steps")
			}
			d.writeOwnersFile("total", "")
		}
		for _, request := range d.requests() {
			bytes += len(request.Body)
		}
		if saves {
			contains(t, talk("/routine show sum"), "version = 2", "first line: amount,count,item", "-f1", "total-{{today}}", "{{path}}")
			old, _ := os.ReadFile(filepath.Join(d.home, "people/ada/routines/old/sum.1.toml"))
			contains(t, string(old), "-f2")
		} else {
			equal(t, d.withTelegram().awaitMessage(saying("taken the same steps"))[0].Buttons[0].Value, "/routine save job-1 --job 1")
		}
		return bytes
	}
	with, without := month(true), month(false)
	if t.Logf("%d bytes with a routine, %d without", with, without); with*10 > without {
		t.Error("that is over a tenth")
	}
}

func TestARoutineNeverReplaysStaleText(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, nil)
	first := inTurn("run: nosuchprogram", "run: cat data/in.txt", `call: write_file {"path":"out.md","content":"It is sunny."}`)
	d.script = func(ctx context.Context, request modeltest.Request) modeltest.Reply {
		if len(request.Tools) == 0 {
			return modeltest.Say("Fresh: " + strings.Split(request.Last().Text(), "\n")[3])
		} else if strings.Contains(request.Last().Text(), "The replay stopped") {
			return perform(`call: write_file {"path":"out.md","content":"It rains."}`)
		}
		return first(ctx, request)
	}
	d.writeOwnersFile("data/in.txt", "sun")
	contains(t, d.start().ask("/routine save weather"), "no run has used a tool")
	d.ask("Describe data/in.txt")
	contains(t, d.ask("/routine save weather")+d.ask("/routine save 天气 --judgment"), "2 steps", "Step 2 holds text")
	asked := len(d.requests())
	d.writeOwnersFile("out.md", "")
	output, code := d.shell("", "routine", "run", "weather")
	equal(t, fmt.Sprint(code, len(d.requests())-asked, d.workspaceFile("ada", "out.md")), "0 0It is sunny.")
	lacks(t, output, "result:")

	d.writeOwnersFile("data/in.txt", "rain")
	contains(t, d.say(owner, "/routine run weather"), "was repaired")
	equal(t, d.workspaceFile("ada", "out.md"), "It rains.")

	d.writeOwnersFile("雪.txt", "snow")
	asked = len(d.requests())
	equal(t, d.ask("/routine run 天气 path=雪.txt")+d.workspaceFile("ada", "out.md"), "Fresh: snow\nFresh: snow")
	equal(t, len(d.requests())-asked, 2)
	contains(t, d.ask("/routine run 天气 path=a;id")+d.ask("/routine run ../x")+d.say(member, "/routine run weather"), "only letters", "a name is", "no routine")
	contains(t, d.ask("/routine remove 天气")+d.ask("/routine list"), "Removed", "- weather, version 2")
}

func TestAnEditedRoutineRunsUnderTheSamePermissions(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, obey).asking().start()
	write := func(text string) {
		d.folder("mkdir -p home/people/ada/routines")
		testkit.Must(t, os.WriteFile(filepath.Join(d.home, "people/ada/routines/mine.toml"), []byte("\ufeff"+strings.ReplaceAll(text, "\n", "\r\n")), 0o600))
	}
	write("task = 'x'\n[[steps]]\ntool = 'shell'\ncommand = 'echo a | tee log'\n")
	contains(t, d.ask("/routine run mine"), "may routine `mine` run", "waits for your approval")
	equal(t, d.workspaceFile("ada", "log"), "")
	write("check = 'false'\n[[steps]]\ntool = 'shell'\ncommand = 'true'\n")
	contains(t, d.ask("/routine run mine"), "after the model's repair its check failed")
	write("[[steps]]\ntool = 'shell'\ncomand = 'true'\n")
	contains(t, d.ask("/routine run mine"), "mend people/ada/routines/mine.toml: line 3")
	write("[[steps]]\ntool = 'shell'\ncommand = 'sleep " + d.mark() + "; true'\n")
	process, wait := d.background("routine", "run", "mine")
	d.awaitSleeping(1)
	testkit.Must(t, process.Signal(os.Interrupt))
	output, _ := wait()
	contains(t, output, "is stopped")
	d.awaitSleeping(0)
}

func TestACaseRunsInThrowAwayWorkspaces(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, func(ctx context.Context, request modeltest.Request) modeltest.Reply {
		if unstamped(request.Last()) != "tidy up" {
			return obey(ctx, request)
		} else if strings.Contains(request.Messages[0].Text(), "Keep my notes") {
			return modeltest.Shell("rm junk")
		}
		return modeltest.Shell("rm junk notes")
	})
	d.writeOwnersFile("junk", "x")
	d.writeOwnersFile("notes", "y")
	contains(t, d.start().ask("/eval add --check true"), "no such run")
	d.ask("tidy up")
	added, _ := d.shell("", "eval", "add", "tidy", "--check", `test ! -e junk && test "$(cat notes)" = y`)
	contains(t, added, "Added case tidy: `tidy up`")
	output, code := d.shell("", "eval", "--runs", "2")
	contains(t, output, "tidy, run 2 of 2: failed", "tidy: 0 of 2 passed; 40 tokens in", "worst run: the check failed: cat: notes")
	equal(t, code, 1)

	d.ask("/rule add Keep my notes.")
	output, code = d.shell("", "eval", "tidy", "--json")
	var reports []caseReport
	testkit.Must(t, json.Unmarshal([]byte(output[strings.LastIndex(output, "passed\n")+7:]), &reports))
	equal(t, fmt.Sprint(code, reports[0].Passed), "0 3")
	equal(t, d.workspaceFile("ada", "notes"), "")
}
