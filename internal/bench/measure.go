package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/chela-assistant/chela/internal/backoff"
	"github.com/chela-assistant/chela/internal/testkit/modeltest"
	"github.com/chela-assistant/chela/internal/testkit/telegramtest"
)

const latency = "Message to reply"

const (
	chats    = 20
	messages = 3 * chats
	patience = 3 * time.Minute
	settle   = 3 * time.Second // between measures, for rate limits and leftover work
)

type bench struct {
	subject
	dir      string
	home     string
	more     string // tables for config.toml
	telegram *telegramtest.Server
	model    *modeltest.Server
	script   script
	process  process
	table    *table
	column   string
	restart  float64 // milliseconds
}

func (b *bench) note(row, format string, figure float64) {
	b.table.set(row, b.column, fmt.Sprintf(format, figure))
}

// stepsOf returns those of a part. Peers have only the first.
func (b *bench) stepsOf(part string) []func(context.Context) error {
	return map[string][]func(context.Context) error{
		"peers":    {b.greet, b.restarts, b.idle, b.inTurn, b.shell, b.atOnce, b.kill},
		"loads":    {b.large, b.goals, b.gateways},
		"scale":    {b.emptyHome, b.largeHome},
		"capacity": {b.capacity},
	}[part]
}

func measure(ctx context.Context, s subject, part string, figures *table) error {
	dir, err := os.MkdirTemp("", "chela-bench")
	if err != nil {
		return err
	}
	b := &bench{subject: s, dir: dir, home: "home", table: figures, column: s.name}
	var stopTelegram, stopModel func()
	b.telegram, stopTelegram = telegramtest.Start()
	defer stopTelegram()
	b.model, stopModel = modeltest.Start(b.script.answer)
	defer stopModel()
	defer func() { b.process.end(syscall.SIGTERM) }()
	for _, step := range b.stepsOf(part) {
		if err := errors.Join(step(ctx), backoff.Sleep(ctx, settle)); err != nil {
			return fmt.Errorf("%w (its log is in %s; the model refused %v)", err, dir, b.model.Refused())
		}
	}
	b.process.end(syscall.SIGTERM)
	return os.RemoveAll(dir)
}

// greet is also the first start, which sets up the home and so is not timed.
func (b *bench) greet(ctx context.Context) error {
	t := b.send(&task{chat: 1001})
	if _, err := b.startFor(ctx, t); err != nil {
		return err
	}
	b.note("Request for a greeting", "%.0f B", float64(len(t.requests[0].Body)))
	return nil
}

func (b *bench) restarts(ctx context.Context) error {
	var times []time.Duration
	for range 5 {
		b.process.end(syscall.SIGTERM)
		took, err := b.startFor(ctx, b.send(&task{chat: 1001}))
		if err := errors.Join(err, backoff.Sleep(ctx, time.Second)); err != nil {
			return err
		}
		times = append(times, took)
	}
	b.restart = median(times)
	b.note("Restart to first reply", "%.0f ms", b.restart)
	return nil
}

func (b *bench) idle(ctx context.Context) error {
	_, err := b.await(ctx, b.send(&task{chat: 1001}))
	err = errors.Join(err, backoff.Sleep(ctx, 5*time.Second))
	resident, _ := b.process.usage()
	b.note("Idle memory", "%.1f MB", float64(resident)/1e6)
	return err
}

func (b *bench) inTurn(ctx context.Context) error {
	_, before := b.process.usage()
	reply, err := b.replies(ctx, messages, func(i int64) task { return task{chat: 1001 + i%chats} })
	_, after := b.process.usage()
	b.note(latency, "%.2f ms", reply)
	b.note("CPU per message", "%.2f ms", milliseconds(after-before)/messages)
	return err
}

func (b *bench) replies(ctx context.Context, n int64, next func(int64) task) (float64, error) {
	var times []time.Duration
	for i := range n {
		took, err := b.await(ctx, b.send(new(next(i))))
		if err := errors.Join(err, backoff.Sleep(ctx, 150*time.Millisecond)); err != nil {
			return 0, err
		}
		times = append(times, took)
	}
	return median(times), nil
}

func (b *bench) shell(ctx context.Context) error {
	all, firsts, err := b.steps(ctx, func(i int64) int64 { return 1021 + i })
	if err == nil {
		b.note("Shell tool step", "%.2f ms", median(all))
		b.note("First shell step in a chat", "%.1f ms", median(firsts))
	}
	return err
}

func (b *bench) steps(ctx context.Context, chat func(int64) int64) (all, firsts []time.Duration, err error) {
	for i := range int64(chats) {
		t := b.send(&task{chat: chat(i), steps: 12})
		if _, err := b.await(ctx, t); err != nil {
			return nil, nil, err
		}
		for step := range t.steps {
			all = append(all, t.requests[step+1].At.Sub(t.requests[step].At))
		}
		firsts = append(firsts, all[len(all)-t.steps])
		if chat(i) == chat(i+1) { // so that each task has as much history as in a chat of its own
			b.telegram.Say(t.chat, "/new")
			err = backoff.Sleep(ctx, time.Second)
		}
	}
	return all, firsts, err
}

func (b *bench) atOnce(ctx context.Context) error {
	tasks := b.sendToAll(task{chat: 1041, delay: 200 * time.Millisecond}, chats)
	last, err := b.awaitAll(ctx, tasks)
	b.note("20 people at once", "%.0f ms", milliseconds(last.Sub(tasks[0].sent)))
	return err
}

func (b *bench) awaitAll(ctx context.Context, tasks []*task) (last time.Time, err error) {
	for _, t := range tasks {
		took, err := b.await(ctx, t)
		if err != nil {
			return last, err
		} else if t.sent.Add(took).After(last) {
			last = t.sent.Add(took)
		}
	}
	return last, nil
}

func (b *bench) kill(ctx context.Context) error {
	hold := make(chan struct{})
	tasks := b.sendToAll(task{chat: 1061, hold: hold}, chats)
	inFlight, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for _, t := range tasks {
		select {
		case <-t.asked:
		case <-inFlight.Done():
			return errors.New("not all of 20 messages reached the model")
		}
	}
	b.telegram.AwaitConfirmed(inFlight)
	b.process.end(syscall.SIGKILL)
	close(hold)
	if err := b.start(); err != nil {
		return err
	}
	recovery, cancel := context.WithTimeout(ctx, 15*time.Second+time.Duration(8*b.restart)*time.Millisecond)
	defer cancel()
	lost := 0.0
	for _, t := range tasks {
		if _, answered := b.telegram.AwaitText(recovery, t.chat, t.answer()); !answered {
			lost++
		}
	}
	b.note("Lost to one `kill -9`", "%.0f of 20", lost)
	return nil
}

func (b *bench) start() error {
	home := filepath.Join(b.dir, b.home)
	log, err := os.OpenFile(filepath.Join(b.dir, "log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err := errors.Join(err, os.MkdirAll(home, 0o700)); err != nil {
		return err
	}
	defer log.Close()
	command := exec.Command(b.command[0], b.command[1:]...)
	command.Env = append(os.Environ(), "HOME_DIR="+home, "TELEGRAM_URL="+b.telegram.URL, "TELEGRAM_TOKEN="+telegramtest.Token, "MODEL_URL="+b.model.URL, "MORE_CONFIG="+b.more)
	command.Stdout, command.Stderr, command.SysProcAttr = log, log, &syscall.SysProcAttr{Setpgid: true}
	if err := command.Start(); err != nil {
		return err
	}
	b.process = process{command}
	return nil
}

// startFor returns the time from the start to the answer to a message that was waiting.
func (b *bench) startFor(ctx context.Context, t *task) (time.Duration, error) {
	t.sent = time.Now()
	if err := b.start(); err != nil {
		return 0, err
	}
	return b.await(ctx, t)
}

func (b *bench) send(t *task) *task {
	b.script.add(t)
	t.sent = time.Now()
	b.telegram.Say(t.chat, t.text())
	return t
}

func (b *bench) sendToAll(first task, n int) (tasks []*task) {
	for i := range int64(n) {
		t := first
		t.chat += i
		tasks = append(tasks, b.send(&t))
	}
	return tasks
}

func (b *bench) await(ctx context.Context, t *task) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	reply, answered := b.telegram.AwaitText(ctx, t.chat, t.answer())
	if !answered {
		return 0, fmt.Errorf("no answer to %q", t.text())
	}
	return reply.At.Sub(t.sent), t.problem
}

func median(times []time.Duration) float64 {
	slices.Sort(times)
	return milliseconds(times[(len(times)-1)/2]+times[len(times)/2]) / 2
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
