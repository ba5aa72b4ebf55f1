package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/chela-assistant/chela/channels/terminal"
	"github.com/chela-assistant/chela/internal/backoff"
)

const (
	population  = 1000 // with the owner
	ownersChat  = 3001
	ownersTurns = 50_000
	allTurns    = 500_000
	allJobs     = 10_000
)

// enter starts a new home, with so many people: the launch script's hundred, the owner, and more.
func (b *bench) enter(ctx context.Context, home string, people int) error {
	b.process.end(syscall.SIGTERM)
	b.home, b.more = home, fmt.Sprintf("[[people]]\nname = 'ada'\nrole = 'owner'\nids = ['telegram:%d']\n", ownersChat)
	for id := 1101; id < 1000+people; id++ {
		b.more += fmt.Sprintf("[[people]]\nname = 'user%d'\nrole = 'member'\nids = ['telegram:%[1]d']\n", id)
	}
	_, err := b.startFor(ctx, b.send(&task{chat: ownersChat}))
	return err
}

func (b *bench) emptyHome(ctx context.Context) error {
	b.column = b.name + ", empty home"
	return errors.Join(b.enter(ctx, "empty", 0), b.features(ctx))
}

func (b *bench) largeHome(ctx context.Context) error {
	b.column = b.name + ", large home"
	turns := map[string]int{"ada": ownersTurns}
	for id := 1001; id < 1000+population; id++ {
		turns[fmt.Sprint("user", id)] = (allTurns-ownersTurns)/(population-1) + 1
	}
	if err := errors.Join(b.enter(ctx, "large", population),
		b.commands(ctx, allJobs, func(i int) string { return fmt.Sprintf("/cron add --every %dm Report %[1]d", 600+i) }, func(time.Duration) {})); err != nil {
		return err
	}
	b.process.end(syscall.SIGTERM)
	if err := fill(ctx, filepath.Join(b.dir, b.home, "chela.db"), turns); err != nil {
		return err
	}
	syscall.Sync()
	return b.features(ctx)
}

// features times what a person does in a home.
func (b *bench) features(ctx context.Context) error {
	p := newProse()
	err := errors.Join(b.restarts(ctx), b.idle(ctx))
	_, before := b.process.usage()
	err = errors.Join(err, backoff.Sleep(ctx, 10*time.Second))
	_, after := b.process.usage()
	b.note("Idle CPU in 10 s", "%.1f ms", milliseconds(after-before))

	members, failure := b.replies(ctx, messages, func(i int64) task { return task{chat: 1001 + i%chats, words: p.words(8)} })
	b.note(latency, "%.2f ms", members)
	owners, another := b.replies(ctx, chats, func(int64) task {
		_ = backoff.Sleep(ctx, time.Second) // for the chat's rate
		return task{chat: ownersChat, words: p.words(8)}
	})
	b.note(latency+", for the owner", "%.2f ms", owners)

	var times []time.Duration
	err = errors.Join(err, failure, another, b.commands(ctx, 200, func(int) string { return "/memory search" + p.words(4) }, func(d time.Duration) { times = append(times, d) }))
	if slices.Sort(times); err != nil {
		return err
	}
	b.note("`/memory search`, 95th percentile", "%.1f ms", milliseconds(times[len(times)*95/100]))
	for _, line := range []string{"/status", "/trace", "/trace list", "/usage days", "/pending", "/goal list", "/cron list", "/people", "/sessions", "/context", "/skills"} {
		times = nil
		err = errors.Join(err, b.commands(ctx, 9, func(int) string { return line }, func(d time.Duration) { times = append(times, d) }))
		b.note("`"+line+"`", "%.1f ms", median(times))
	}
	return errors.Join(err, b.remind(ctx), b.inShell(ctx, 9, "status"), b.inShell(ctx, 9, "ask", "hello"), b.inShell(ctx, 1, "backup", b.home+".tar.gz"))
}

func (b *bench) remind(ctx context.Context) error {
	due := time.Now().Add(3 * time.Second).Truncate(time.Second)
	b.telegram.Say(ownersChat, "/cron add --remind --at "+due.Format(time.RFC3339)+" "+b.home)
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	reminder, came := b.telegram.AwaitText(waiting, ownersChat, "⏰ "+b.home)
	if b.note("Due time to reminder", "%.1f ms", milliseconds(reminder.At.Sub(due))); !came {
		return errors.New("no reminder came")
	}
	return nil
}

func (b *bench) inShell(ctx context.Context, runs int, args ...string) error {
	var times []time.Duration
	for range runs {
		command, started := exec.CommandContext(ctx, b.binary, args...), time.Now()
		command.Dir, command.Env = b.dir, append(os.Environ(), "CHELA_HOME="+filepath.Join(b.dir, b.home))
		if output, err := command.CombinedOutput(); err != nil {
			return fmt.Errorf("chela %s: %w: %s", args[0], err, output)
		}
		times = append(times, time.Since(started))
	}
	b.note("`chela "+args[0]+"` in a shell", "%.0f ms", median(times))
	return nil
}

// commands sends some as the owner.
func (b *bench) commands(ctx context.Context, n int, text func(int) string, took func(time.Duration)) error {
	client, err := terminal.Dial(ctx, filepath.Join(b.dir, b.home, "chela.sock"), terminal.Command)
	if err != nil {
		return err
	}
	defer client.Close()
	for i := range n {
		var event terminal.Event
		started := time.Now()
		for err = client.Say(text(i)); err == nil && event.Keys == nil; {
			event, err = client.Next(ctx)
		}
		if took(time.Since(started)); err != nil || event.Failed {
			return errors.Join(fmt.Errorf("%s: %s", text(i), event.Text), err)
		}
	}
	return nil
}

// capacity has everybody write at once: first words alone, then work that needs a sandbox each.
func (b *bench) capacity(ctx context.Context) error {
	b.column = b.name
	if err := b.enter(ctx, "crowd", population); err != nil {
		return err
	}
	started := time.Now()
	tasks := b.sendToAll(task{chat: 1001}, population-1)
	last, err := b.awaitAll(ctx, tasks)
	if err != nil {
		return err
	}
	asked := slices.MaxFunc(tasks, func(a, b *task) int { return a.requests[0].At.Compare(b.requests[0].At) }).requests[0].At
	b.note("Messages stored and run, a second", "%.0f", float64(len(tasks))/asked.Sub(started).Seconds())
	b.note("Replies delivered to Telegram, a second", "%.0f", float64(len(tasks))/last.Sub(started).Seconds())

	before := available()
	if _, err := b.awaitAll(ctx, b.sendToAll(task{chat: 1001, steps: 1}, *sandboxes)); err != nil {
		return err
	}
	b.note(fmt.Sprint("Memory for each of ", *sandboxes, " live sandboxes"), "%.1f MB", (before-available())/float64(*sandboxes))
	reply, err := b.replies(ctx, messages, func(i int64) task { return task{chat: 1001 + i%chats} })
	b.note(latency+" beside them", "%.2f ms", reply)
	return err
}

// available is the machine's, in MB, so that the kernel's and containerd's share counts too.
func available() (mb float64) {
	info, _ := os.ReadFile("/proc/meminfo")
	_, rest, _ := strings.Cut(string(info), "MemAvailable:")
	_, _ = fmt.Sscan(rest, &mb)
	return mb * 1024 / 1e6
}
