//go:build linux

package main

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/chela-assistant/chela/internal/testkit/modeltest"
)

var order = regexp.MustCompile(`(?m)^(do|did) ([a-z]+\d+)`) // a task, or a subagent's report

// clerk is a model that makes one call for each task since its last answer, and then names them
// all. It decides by the history alone, so a message that the daemon loses or repeats shows.
type clerk struct {
	replies atomic.Int64 // numbers each, so that no two are alike

	mu      sync.Mutex
	results map[string][]string
}

func (c *clerk) script(_ context.Context, request modeltest.Request) modeltest.Reply {
	system, serial := request.Messages[0].Text(), c.replies.Add(1)
	if isJudge(request) {
		return verdict(true, "the evidence holds")
	} else if len(request.Tools) == 0 { // a summary, a goal's terms or a reflection
		return modeltest.Say("Nothing of note.")
	}
	heard, due := c.read(request.Messages[1:])
	if _, goal, pursued := strings.Cut(system, "# Your goal"); pursued && request.Last().Role != "tool" {
		due = []string{taskLabel.FindString(goal)}
	}
	if len(due) == 0 {
		return modeltest.Say(fmt.Sprintf("did %s (%d)", strings.Join(heard, " "), serial))
	}
	// Lines of one length never straddle a page, so a full disk cannot tear one.
	line := fmt.Sprintf("echo '%-31s'", fmt.Sprint(due[0], " ", serial))
	switch kindOf(due[0]) {
	case "sub":
		return modeltest.Use("subagent", map[string]any{"name": due[0], "task": "do " + relabel(due[0], "child"), "background": serial%2 == 0})
	case "ask", "deny":
		return modeltest.Shell(line + " | tee -a ran >/dev/null && echo " + commandRan)
	}
	return modeltest.Shell(fmt.Sprintf("%s >> ran && sleep 0.0%d && echo %s", line, serial%10, commandRan))
}

// read returns the labels since the last answer, and those that still need a call. It notes each result.
func (c *clerk) read(messages []modeltest.Message) (heard, due []string) {
	start := 0
	for i, m := range messages {
		if m.Role == "assistant" && answerLine.MatchString(m.Text()) && (i+1 == len(messages) || !strings.HasPrefix(messages[i+1].Text(), "[Before you end")) {
			start = i + 1
		}
	}
	called := ""
	for _, m := range messages[start:] {
		switch {
		case m.Role == "user":
			if found := order.FindStringSubmatch(unstamped(m)); found != nil {
				if heard = append(heard, found[2]); found[1] == "do" && kindOf(found[2]) != "chat" {
					due = append(due, found[2])
				}
			}
		case len(m.Calls) > 0:
			called = taskLabel.FindString(m.Calls[0].Function.Arguments)
			if i := slices.Index(due, called); i >= 0 {
				due = slices.Delete(due, i, i+1)
			}
		case m.Role == "tool":
			c.note(called, m.Text())
		}
	}
	return heard, due
}

func (c *clerk) note(label, result string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !slices.Contains(c.results[label], result) {
		c.results[label] = append(c.results[label], result)
	}
}

func (c *clerk) shown() map[string][]string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.results)
}
