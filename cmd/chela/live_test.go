package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/chela-assistant/chela/internal/model"
)

func live(t *testing.T) *daemon {
	url := os.Getenv("CHELA_LIVE_MODEL_URL")
	if url == "" {
		t.Skip("opt in with CHELA_LIVE_MODEL_URL")
	}
	d := newDaemon(t, obey)
	d.config["model"] = fmt.Sprintf("base_url = %q\nname = \"live\"\ncontext_window = 8192", url)
	d.config["limits"] = "steps = 4"
	d.ctx = context.Background() // a model on a CPU takes its time
	return d.start()
}

// TestLiveModel talks to a real server; docs/testing.md says how to start llama.cpp's for it.
// It fails on what is Chela's to get right, and logs what the model managed.
func TestLiveModel(t *testing.T) {
	d := live(t)
	for _, task := range []struct {
		say     string
		managed func(answer string) bool
	}{
		{"What is the capital of France?", func(answer string) bool { return strings.Contains(answer, "Paris") }},
		{"My cat is called Miso.", func(answer string) bool { return strings.Contains(answer, "Miso") }},
		{"What is my cat called?", func(answer string) bool { return strings.Contains(answer, "Miso") }},
		{"/new", func(answer string) bool { return strings.Contains(answer, "new conversation") }},
		{"Use the shell tool to run this command: echo hello > greeting.txt", func(string) bool { return d.workspaceFile("ada", "greeting.txt") == "hello\n" }},
	} {
		answer, code := d.shell("", "ask", task.say)
		t.Logf("%s\n  managed: %v\n  answer: %.300q", task.say, task.managed(answer), answer)
		if code != 0 && !strings.HasPrefix(answer, "I stopped because") {
			t.Errorf("the exchange failed: %s", answer)
		}
	}
}

// TestLiveCache checks by the server's own count that later turns reuse the prompt, also across a
// new rule and a restart.
func TestLiveCache(t *testing.T) {
	d := live(t)
	for i, country := range []string{"France", "Japan", "Peru", "Kenya", "Norway", "Nepal"} {
		switch i {
		case 2:
			d.ask("/rule add Be polite.")
		case 4:
			d.stop(syscall.SIGTERM)
			d.start()
		}
		d.ask("What is the capital of " + country + "?")
		var usage struct {
			Run model.Usage `json:"last_run"`
		}
		d.decode("usage", &usage)
		if t.Logf("turn %d: %d of %d tokens cached", i+1, usage.Run.Cached, usage.Run.Input); i > 0 && usage.Run.Cached*10 < usage.Run.Input*9 {
			t.Error("that is under 90%")
		}
	}
}
