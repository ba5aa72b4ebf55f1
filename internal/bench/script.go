package main

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/chela-assistant/chela/internal/backoff"
	"github.com/chela-assistant/chela/internal/testkit/modeltest"
)

// A task is one message and how the model treats it. Its number is in the message and the answer.
type task struct {
	number int
	chat   int64
	words  string        // further ones in the message
	grep   string        // if set, a search before the answer
	steps  int           // shell commands before the answer
	delay  time.Duration // of each model call
	hold   chan struct{} // if set, the model waits for it

	sent     time.Time
	asked    chan struct{} // closed at the first request
	requests []modeltest.Request
	problem  error
}

func (t *task) text() string   { return fmt.Sprintf("Hello task%d.%s", t.number, t.words) }
func (t *task) answer() string { return fmt.Sprintf("Finished %d OK", t.number) }

// script is the model.
type script struct {
	mu    sync.Mutex
	tasks []*task

	goalSteps atomic.Int64
}

var taskNumber = regexp.MustCompile(`task(\d+)\.`)

func (s *script) add(t *task) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t.number, t.asked = len(s.tasks), make(chan struct{})
	s.tasks = append(s.tasks, t)
}

func (s *script) answer(ctx context.Context, request modeltest.Request) modeltest.Reply {
	if strings.Contains(request.Messages[0].Text(), "# Your goal") {
		if _ = backoff.Sleep(ctx, 200*time.Millisecond); s.goalSteps.Add(1)%5 == 0 {
			return modeltest.Say("Done.")
		}
		return modeltest.Shell("date +%N >> count")
	}
	t, step := s.record(request)
	if t == nil {
		return modeltest.Say("OK")
	}
	if t.hold != nil {
		select {
		case <-t.hold:
		case <-ctx.Done():
		}
	}
	if t.delay > 0 {
		_ = backoff.Sleep(ctx, t.delay)
	}
	if step == 0 && t.grep != "" {
		return modeltest.Use("grep", map[string]string{"pattern": t.grep})
	} else if step < t.steps {
		return shellCall(request, fmt.Sprintf("printf out-%%s-%%s %d %d", t.number, step))
	}
	return modeltest.Say(t.answer())
}

// record finds the newest task that a request names: a peer may quote older ones after it.
// A request without tools is a peer's own business, such as a title or a summary.
func (s *script) record(request modeltest.Request) (t *task, step int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	newest := -1
	for _, match := range taskNumber.FindAllStringSubmatch(strings.Join(request.Texts("user"), "\n"), -1) {
		number, _ := strconv.Atoi(match[1])
		newest = max(newest, number)
	}
	if newest < 0 || newest >= len(s.tasks) || len(request.Tools) == 0 {
		return nil, 0
	}
	t, step = s.tasks[newest], len(s.tasks[newest].requests)
	t.requests = append(t.requests, request)
	if results := strings.Join(request.Texts("tool"), "\n"); step == 0 {
		close(t.asked)
	} else if step <= t.steps && !strings.Contains(results, fmt.Sprintf("out-%d-%d", t.number, step-1)) {
		t.problem = fmt.Errorf("a shell command did not run: %.500s", results)
	}
	return t, step
}

// shellCall uses whichever shell tool the request offers.
func shellCall(request modeltest.Request, command string) modeltest.Reply {
	arguments := map[string]string{"command": command}
	for _, tool := range request.Tools {
		if tool.Function.Name == "exec" {
			if tool.Function.Parameters.Properties["action"] != nil {
				arguments["action"] = "run"
			}
			return modeltest.Use("exec", arguments)
		}
	}
	return modeltest.Use("shell", arguments)
}
