//go:build linux

package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/chela-assistant/chela/internal/backoff"
	"github.com/chela-assistant/chela/internal/testkit"
	"github.com/chela-assistant/chela/internal/testkit/chattest"
	"github.com/chela-assistant/chela/internal/testkit/containerdtest"
)

var seed = flag.Uint64("seed", 1, "decides the tasks, faults and delays of the torture run and the soak")

var (
	directTasks = strings.Fields("chat chat run run run run ask ask deny sub job goal")
	groupTasks  = strings.Fields("chat run")

	approvalPrompt = regexp.MustCompile(`(?s)Approval (\d+): may.*?(ask|deny)\d+`)
	goalHalted     = regexp.MustCompile(`Goal (\d+) \(.*\) is (paused|waiting for you)`)
)

// crowd is ten people who keep a daemon busy on all three gateways.
type crowd struct {
	*daemon
	containerd *containerdtest.Private
	clerk      clerk
	random     *rand.Rand
	seats      []*seat
	tasks      int
}

// seat is a person in a chat.
type seat struct {
	chattest.Platform
	user         int64
	chat, thread string
	inGroup      bool
	asked        []string
	read         int
	last         string
}

func newCrowd(t *testing.T) *crowd {
	c := &crowd{containerd: containerdtest.StartPrivate(t), clerk: clerk{results: map[string][]string{}}, random: rand.New(rand.NewPCG(*seed, 0))}
	c.daemon = newDaemon(t, c.clerk.script).asking()
	c.ctx = context.WithoutCancel(c.ctx) // it outlasts testkit.Patience
	c.withSlack()
	c.withDiscord()
	c.config["model"] += "\ncontext_window = 16000" // so that conversations are compacted
	c.use("containerd")
	for i, p := range c.platforms {
		for _, user := range []int64{owner, member + int64(i), member + int64(i) + 3, member + int64(i) + 6} {
			c.seats = append(c.seats, &seat{Platform: p, user: user, chat: p.Direct(user)})
		}
		chat, thread := p.NewThread()
		c.seats = append(c.seats, &seat{Platform: p, user: member, chat: chat, thread: thread, inGroup: true})
	}
	return c
}

func (c *crowd) use(backend string) {
	c.config["sandbox"] = fmt.Sprintf("backend = %q\naddress = %q\nidle_seconds = 10", backend, c.containerd.Address)
}

// open starts the daemon and has a word in each chat, since a new home does not answer all that it missed.
func (c *crowd) open() {
	c.start()
	for _, s := range c.seats {
		s.AwaitOnline(c.ctx)
		c.assign(s, "chat")
	}
	c.settle()
}

// act has somebody set a task, and everybody answer what the bot has asked them.
func (c *crowd) act() {
	s, kinds := c.seats[c.random.IntN(len(c.seats))], directTasks
	if s.inGroup {
		kinds = groupTasks
	}
	c.assign(s, kinds[c.random.IntN(len(kinds))])
	c.respond()
}

func (c *crowd) assign(s *seat, kind string) {
	c.tasks++
	label := fmt.Sprint(kind, c.tasks)
	s.asked = append(s.asked, label)
	switch kind {
	case "job":
		s.write("/cron add --in 1s do " + label)
	case "goal":
		s.write(fmt.Sprintf("/goal do %s\ncheck: grep -qw %[1]s ran", label))
	default:
		s.write("do " + label)
	}
}

// respond decides each new approval, and resumes each goal that the faults have halted.
func (c *crowd) respond() {
	c.model.Forget()
	for _, s := range c.seats {
		said := s.said()
		for _, m := range said[s.read:] {
			text := strings.TrimPrefix(m.Text, repeatMark)
			if isInterim(m) || text == s.last && text != m.Text {
				continue
			} else if found := approvalPrompt.FindStringSubmatch(text); found != nil {
				s.write(map[string]string{"ask": "/approve ", "deny": "/deny "}[found[2]] + found[1])
			} else if found := goalHalted.FindStringSubmatch(text); found != nil {
				s.write("/goal resume " + found[1])
			}
			s.last = text
		}
		s.read = len(said)
	}
}

func (s *seat) write(text string) {
	s.Write(chattest.Message{User: s.user, Chat: s.chat, Thread: s.thread, Mention: s.inGroup, Text: text})
}

func (s *seat) said() []chattest.Message {
	return s.Chats().AwaitBot(context.Background(), s.chat, func([]chattest.Message) bool { return true })
}

func (c *crowd) history() history {
	h := history{Chats: map[string]*chatHistory{}, Results: c.clerk.shown()}
	for _, s := range c.seats {
		chat := &chatHistory{Asked: s.asked}
		for _, m := range s.said() {
			if !m.Deleted {
				chat.Said = append(chat.Said, m.Text)
			}
		}
		h.Chats[s.Name()+" "+s.chat] = chat
	}
	ledgers, _ := filepath.Glob(filepath.Join(c.home, "workspaces/*/ran"))
	for _, ledger := range ledgers {
		for line := range strings.Lines(c.workspaceFile(filepath.Base(filepath.Dir(ledger)), "ran")) {
			h.Ran = append(h.Ran, strings.TrimSpace(line))
		}
	}
	return h
}

// settle returns once the daemon has nothing left to do and all promises hold, or nothing improves any more.
func (c *crowd) settle() {
	for fewest, since := -1, time.Now(); time.Since(since) < testkit.Patience; _ = backoff.Sleep(c.ctx, 100*time.Millisecond) {
		c.respond()
		broken := len(c.history().violations())
		if broken == 0 && idle.MatchString(c.ask("/status")) {
			return
		} else if fewest < 0 || broken < fewest {
			fewest, since = broken, time.Now()
		}
	}
	c.t.Errorf("the daemon did not come to rest with its promises kept:\n%s", c.ask("/status"))
}

var idle = regexp.MustCompile(`runs: 0,.*replies to send: 0`)

// close checks the promises once all work is done, and that nothing outlives the daemon.
func (c *crowd) close() {
	c.settle()
	c.stop(syscall.SIGTERM)
	c.use("containerd")
	c.start() // which removes what a crash, or an absent containerd, left
	h := c.history()
	c.t.Log(h.summary())
	for _, violation := range h.violations() {
		c.t.Error(violation)
	}
	encoded, _ := json.MarshalIndent(h, "", " ") // plain data
	testkit.Must(c.t, os.WriteFile(filepath.Join(c.t.ArtifactDir(), "history.json"), encoded, 0o600))
	testkit.Must(c.t, os.WriteFile(filepath.Join(c.t.ArtifactDir(), "daemon.log"), []byte(c.logged()), 0o600))
	if trouble := regexp.MustCompile(`.*(DATA RACE|panic|fatal error).*`).FindString(c.logged()); trouble != "" {
		c.t.Errorf("the log has %q", trouble)
	}
	testkit.Eventually(c.t, "no container is left", func() bool { return c.containerd.Containers() == 0 })
	c.stop(syscall.SIGTERM)
	testkit.Eventually(c.t, "no process is left", func() bool { return len(runningBinary()) == 0 })
	// A crash can make containerd lose track of these, and then no client can reach them.
	c.t.Logf("containerd left %d shims, and %d of runc's processes", len(c.containerd.Shims()), len(c.containerd.Unborn()))
}

// runningBinary returns the daemons and sandboxes of this test binary, so its caller cannot be a parallel test.
func runningBinary() []int {
	built, _ := os.Stat(binary)
	return testkit.ProcessesWhere(func(pid int, _ string) bool {
		program, err := os.Stat(fmt.Sprintf("/proc/%d/exe", pid))
		return err == nil && os.SameFile(program, built)
	})
}
