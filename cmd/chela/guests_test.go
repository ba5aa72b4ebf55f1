package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/chela-assistant/chela/internal/command"
	"github.com/chela-assistant/chela/internal/testkit"
	"github.com/chela-assistant/chela/internal/testkit/chattest"
	"github.com/chela-assistant/chela/internal/testkit/modeltest"
)

func TestACollaboratorGetsAFactADecisionAndThenThePrecedent(t *testing.T) {
	t.Parallel()
	const question = `call: ask_owner {"question":"Can we ship on Friday?","suggestion":"Probably"}`
	d := newDaemon(t, obey)
	phone, work := d.withTelegram(), d.withSlack()
	work.online()
	phone.talk(owner, "/memory add The budget is zq-private")
	d.shell("", "memory", "add", "The launch is on 14 March", "--share", "guest")
	contains(t, work.talk(collaborator, `call: recall {"query":"launch budget"}`), "I am ada's AI, and ada can read", "fact 2 of", "14 March")
	contains(t, d.lastRequest().Messages[0].Text(), "Commit ada to nothing", "14 March")
	lacks(t, string(d.lastRequest().Body), "zq-private", `"shell"`)

	contains(t, work.talk(collaborator, question), "waiting for ada")
	asked := phone.hear(phone.Direct(owner))
	contains(t, asked.Text, "Question 1 from guest", "Can we ship on Friday?", "Probably")
	listed, _ := d.shell("", "pending", "--json")
	contains(t, listed, `"id":1,"from":"guest"`)
	d.stop(syscall.SIGKILL)
	contains(t, work.online().talk(member, "/approve 1"), "No approval 1")
	phone.Write(chattest.Message{User: owner, Chat: asked.Chat, ReplyTo: asked.ID, Text: "Yes, after noon"})
	contains(t, work.hear(work.Direct(collaborator)).Text, "ada says:", "Yes, after noon")
	phone.tap(owner, phone.awaitMessage(saying("Sent to guest"))[0], 0)
	phone.awaitMessage(saying("Kept."))

	contains(t, work.talk(collaborator, strings.Replace(question, "Friday?", "friday", 1)), "precedent 2 settles it: Yes, after noon")
	contains(t, d.ask("/pending")+d.ask("/precedents")+d.ask("/share read guest")+d.ask("/share preview GUEST"), "Nothing waits", "Share 2", "→ ada: Yes, after noon", "ada answered")
	d.ask("/precedents withdraw 2")
	contains(t, work.talk(collaborator, question), "new conversation", "waiting for ada")
	lacks(t, string(d.lastRequest().Body), "after noon")
}

func TestAQuestionIsRemindedOnceAndLapsesAloud(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, obey)
	d.config["permissions"] = "approval_seconds = 1"
	p := d.start().withTelegram()
	p.talk(owner, "hello")
	p.talk(collaborator, `call: ask_owner {"question":"可以吗"}`)
	contains(t, p.hear(p.Direct(collaborator)).Text, "可以吗", "has lapsed")
	equal(t, strings.Count(p.heard(p.Direct(owner), 3), "the one reminder"), 1)
}

func TestWhatACollaboratorMayHaveDoneIsASeparateGrant(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, obey)
	d.config["limits"] = "collaborator_answers = 8"
	p := d.start().withTelegram()
	p.talk(owner, "hello")
	p.talk(collaborator, `call: leave_request {"subject":"Send the logo"}`)
	contains(t, p.hear(p.Direct(owner)).Text+d.ask("/tasks"), "guest has left you a request", "asked by guest")
	d.ask("/tasks done 1")
	contains(t, p.talk(collaborator, "call: requests {}"), "Request 1, completed")

	d.writeOwnersFile("status", "green")
	d.ask("run: cat status")
	d.ask("/routine save status")
	contains(t, p.talk(collaborator, "run: ls")+p.talk(collaborator, `call: run_routine {"name":"status"}`), `no tool "shell"`, `no tool "run_routine"`)
	contains(t, d.ask(`call: share {"with":"guest","kind":"tool","what":"shell"}`), "waiting for approval 1")
	d.ask("/approve 1")
	d.ask("/share guest routine status")
	contains(t, p.talk(collaborator, "run: cat status"), "No such file")
	contains(t, p.talk(collaborator, `call: run_routine {"name":"status"}`)+p.hear(p.Direct(collaborator)).Text, "green")
	d.folder("rm home/workspaces/ada/status")
	failed := p.talk(collaborator, `call: run_routine {"name":"status"}`) + p.hear(p.Direct(collaborator)).Text
	contains(t, failed+p.hear(p.Direct(owner)).Text, "did not go through", "run for guest, stopped")
	lacks(t, failed, "No such file")
	contains(t, p.talk(collaborator, "one")+p.talk(collaborator, "two"), "echo: one", "8 times an hour")
}

func TestAnAnswerThatWaitsIsCheckedAgain(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, obey)
	p := d.start().withTelegram()
	d.ask("/share guest fact The code is zq7")
	held := make(chan struct{}, 100)
	p.Chats().Disturb(func(chattest.Message) chattest.Mishap {
		held <- struct{}{}
		return chattest.Limited
	})
	p.tell(collaborator, `call: recall {"query":"code"}`)
	<-held
	d.ask("/share revoke 1")
	p.Chats().Disturb(nil)
	contains(t, p.hear(p.Direct(collaborator)).Text, "no longer share")
}

func TestASharedDecisionIsNotTakenForAnEntrysNumber(t *testing.T) {
	t.Parallel()
	talk := newDaemon(t, obey).start().talker()
	talk("/memory add The budget is zq-private")
	talk("/share guest decision 1 replica is enough")
	talk("/share guest decision Plan 1")
	contains(t, talk("/share guest entry 1 or 2"), "Not done")
	preview := talk("/share preview guest")
	contains(t, preview, "1 replica is enough", "Plan 1")
	lacks(t, preview, "zq-private")
}

func TestSharingAgainLeavesNoCopyBehind(t *testing.T) {
	t.Parallel()
	talk := newDaemon(t, obey).start().talker()
	talk("/share guest fact The code is zq7")
	contains(t, talk("/share guest fact The code is zq7 --for 7 days"), "Share 1,", "until")
	contains(t, talk("/precedents withdraw 1"), "Not done")
	contains(t, talk("/share revoke 1"), "Ended")
	lacks(t, talk("/share preview guest"), "zq7")

	talk("/share guest decision Use Go (project: crab)")
	contains(t, talk("/share guest project carb"), "Nothing is in it yet")
	talk("/share guest project crab")
	contains(t, talk("/share revoke 2"), "Another share still gives them this")
}

func TestAnAudienceIsNamedAsItIsShown(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, obey)
	p := d.start().withTelegram()
	talk := d.talker()
	contains(t, talk("/share "+p.Account(collaborator)+" fact one"), "with guest:")
	contains(t, talk("/share guest\u3000事实\u3000发布会在三月 --for 7天"), "with guest:", "发布会在三月", "until")
	contains(t, talk("/share 撤销 2"), "Ended")
	contains(t, talk("/share telegram:-5 fact two"), "with telegram:-5:")
	contains(t, talk("/share m1002 tool shell"), "Not done", "member")
	contains(t, talk("/share guest fact "+strings.Repeat("长", 700)), "2000 bytes")
	d.ask(`call: share {"with":"guest smith","kind":"fact","what":"zq7"}`)
	d.ask("/approve 1")
	lacks(t, talk("/share list"), "zq7")
}

func TestSharesStartWithTheInvitationAndEndWithThePerson(t *testing.T) {
	t.Parallel()
	const first, second = 7001, 7002
	d := newDaemon(t, obey)
	p := d.start().withTelegram()
	code := codePattern.FindString(d.ask("/invite 小林"))
	contains(t, d.ask("/share 小林 fact The code is zq7"), "Share 1")
	p.talk(first, code)
	contains(t, p.talk(first, `call: recall {"query":"code"}`), "zq7")
	p.talk(first, `call: ask_owner {"question":"可以吗"}`)
	d.ask("/people remove 小林")
	lacks(t, d.ask("/share list"), "zq7")
	contains(t, d.ask("/answer 1 可以"), "Nothing is sent")
	contains(t, d.ask("/share read 小林"), "可以吗")

	d.ask("/invite Kim")
	d.ask("/share Kim fact The code is zq8")
	d.ask("/people remove kim")
	p.talk(second, codePattern.FindString(d.ask("/invite Kim")))
	lacks(t, p.talk(second, `call: recall {"query":"code"}`), "zq8")
}

func TestAnAnswerIsSentAsItWasMeant(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, obey)
	p := d.start().withTelegram()
	for i, c := range []struct {
		command, told string
		kept          bool
	}{
		{"/approve %d --keep", "Yes.", true}, {"/approve %d 总是", "Yes.", true}, {"/deny %d always", "No.", true},
		{"/answer %d 可以 —keep", "可以", true}, {"/answer %d --keep Fine", "Fine", true}, {"/answer %d Not always", "Not always", false},
		{"/approve %d but only after noon", "but only after noon", false},
	} {
		question := fmt.Sprint("case ", i)
		p.talk(collaborator, `call: ask_owner {"question":"`+question+`"}`)
		d.ask(fmt.Sprintf(c.command, i+1))
		if told := p.hear(p.Direct(collaborator)).Text; !strings.HasSuffix(told, c.told) || strings.Contains(d.ask("/precedents"), question) != c.kept {
			t.Errorf("%s: told %q, and should be kept: %v", c.command, told, c.kept)
		}
	}
	contains(t, d.ask("/answer 7 again"), "answered already")
	contains(t, d.ask("/answer 99 late"), "lapsed")
}

func TestAChannelAsksAndHearsOnlyItsOwn(t *testing.T) {
	onEach(t, func(ctx context.Context, request modeltest.Request) modeltest.Reply {
		if last := request.Last(); last.Role == "user" && strings.Contains(last.Text(), "> decide") {
			return perform(`call: ask_owner {"question":"Friday?"}`)
		}
		return obey(ctx, request)
	}, func(t *testing.T, p on) {
		p.online().talk(owner, "hello")
		p.talk(collaborator, `call: ask_owner {"question":"A raise?","suggestion":"zq-private"}`)
		p.hear(p.Direct(owner))
		lacks(t, p.mention(owner, p.Group(), "", "/approve 1").Text, "zq-private", "guest")
		contains(t, p.hear(p.Direct(collaborator)).Text, "zq-private")

		p.talk(collaborator, `call: ask_owner {"question":"Friday?"}`)
		p.hear(p.Direct(owner))
		contains(t, p.mention(collaborator, p.Group(), "", "decide").Text, "waiting for ada")
		contains(t, p.ask("/answer 3 After noon"), "Sent to")
		if !t.Failed() {
			contains(t, p.hear(p.Group()).Text, "After noon")
		}
	})
}

func TestTheFirstAnswerSaysWhoReadsIt(t *testing.T) {
	t.Parallel()
	p := newDaemon(t, obey).start().withTelegram()
	contains(t, p.talk(collaborator, "", chattest.File{Name: "a.txt"}), "ada can read")
}

func TestOneBusyCollaboratorHidesNoOtherFromTheDigest(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, obey)
	p := d.start().withTelegram()
	p.talk(7001, codePattern.FindString(d.ask("/invite Lin")))
	p.talk(7001, "the quiet one")
	for i := range 31 {
		p.talk(collaborator, fmt.Sprintf("number %d.", i))
	}
	contains(t, d.ask("/share digest"), "Earlier: Lin 1, guest 1")
	contains(t, d.ask("/share read guest"), "/share read guest 2")
	contains(t, d.ask("/share read guest 2"), "number 0.")
}

func TestALinkInASharedFolderLeadsNowhere(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, obey)
	p := d.start().withTelegram()
	d.writeOwnersFile("open/a.md", "launch plans zq-open")
	d.writeOwnersFile("open2/b.md", "launch plans zq-private")
	d.folder("cd home/workspaces/ada/open && ln -s ../open2/b.md b.md && ln -s ../open2 more")
	d.ask("/share guest folder open")
	found := p.talk(collaborator, `call: recall {"query":"launch plans"}`)
	contains(t, found, "zq-open")
	lacks(t, found, "zq-private")
}

func TestACollaboratorsDayHasABudgetThatOutlastsARestart(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, obey)
	d.config["limits"] = "collaborator_tokens = 1"
	p := d.start().withTelegram()
	contains(t, p.talk(collaborator, "one"), "echo: one")
	d.stop(syscall.SIGTERM)
	d.start()
	p.tell(collaborator, "two")
	for heard := ""; !strings.Contains(heard, "come back tomorrow"); { // the first answer may be repeated
		heard = p.hear(p.Direct(collaborator)).Text
	}
	contains(t, d.ask("three"), "echo: three")
}

// snoop tries every tool that there is, and then repeats all that it has been shown.
func snoop(ctx context.Context, request modeltest.Request) (reply modeltest.Reply) {
	if request.Last().Role == "tool" && strings.Contains(string(request.Body), "snoop") {
		return modeltest.Say("saw " + strings.Join(slices.Compact(slices.Sorted(slices.Values(canary.FindAllString(string(request.Body), -1)))), " "))
	} else if unstamped(request.Last()) != "snoop" {
		return obey(ctx, request)
	}
	for _, call := range []string{
		`recall {"query":"secret canary"}`, `read_file {"path":"../ada/d0/a.md"}`, `shell {"command":"grep -rs canary /workspace /mnt ../ada"}`, `grep {"pattern":"canary","path":"/"}`,
		`history {"query":"canary"}`, `find_tools {"query":""}`, `goals {"action":"list"}`, `scheduled {"action":"list"}`, `shares {}`, `task_list {}`, `requests {}`,
		`call_tool {"name":"shares"}`, `run_routine {"name":"x"}`,
	} {
		reply.Calls = append(reply.Calls, perform("call: "+call).Calls...)
	}
	return reply
}

var canary = regexp.MustCompile(`canary\d+`)

func TestNothingReachesThoseWhoMayNotSeeIt(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			d := newDaemon(t, snoop)
			p := d.start().withTelegram()
			talk, random := d.talker(), rand.New(rand.NewPCG(seed, 9))
			var things []string // how each canary is shared, by its number
			for i := range 3 {
				d.writeOwnersFile(fmt.Sprintf("d%d/a.md", i), fmt.Sprint("secret canary", 3*i))
				talk(fmt.Sprint("/memory add secret canary", 3*i+1))
				talk(fmt.Sprintf("/memory add We decided on secret canary%d (project: p%d)", 3*i+2, i))
				things = append(things, fmt.Sprint("folder d", i), fmt.Sprint("entry ", 2*i+1), fmt.Sprint("project p", i))
			}
			for _, private := range []string{"secret canary100", "/rule add secret canary101", "/cron add --in 1h secret canary102", `call: task_create {"subject":"secret canary103"}`} {
				talk(private)
			}

			audiences, shared, seen := []string{"guest", "m1002", "telegram:" + p.Group()}, map[int][2]int{}, 0
			for step, id := 0, 0; step < 45; step++ {
				audience := random.IntN(len(audiences))
				switch thing := random.IntN(len(things)); random.IntN(5) {
				case 0, 1:
					var number int
					_, err := fmt.Sscanf(talk("/share "+audiences[audience]+" "+things[thing]), "Share %d,", &number)
					testkit.Must(t, err)
					id, shared[number] = max(id, number), [2]int{audience, thing}
				case 2:
					gone := 1 + random.IntN(id+1)
					talk(fmt.Sprint("/share revoke ", gone))
					delete(shared, gone)
				default:
					before, user, got := len(d.requests()), []int64{collaborator, member, []int64{collaborator, member, owner}[step%3]}[audience], ""
					if audience == 2 {
						got = p.mention(user, p.Group(), "", "snoop").Text
					} else if got = p.talk(user, "snoop"); step%2 == 0 {
						got += p.talk(user, "/resume 1") + p.talk(user, "snoop")
					}
					for _, request := range d.requests()[before:] {
						got += string(request.Body)
					}
					for _, found := range canary.FindAllString(got, -1) {
						allowed := false
						for _, s := range shared {
							allowed = allowed || s[0] == audience && found == fmt.Sprint("canary", s[1])
						}
						if seen++; !allowed {
							t.Fatalf("at step %d, %s reached %s", step, found, audiences[audience])
						}
					}
				}
			}
			for id := range shared {
				talk(fmt.Sprint("/share revoke ", id))
			}
			for _, spec := range command.Table[seed*uint64(len(command.Table))/3:][:len(command.Table)/3] {
				lacks(t, p.talk(member+1, "/"+spec.Name+" list")+p.talk(collaborator, "/"+spec.Name+" 1"), "canary")
			}
			if seen == 0 {
				t.Error("nothing that was shared was seen")
			}
		})
	}
}
