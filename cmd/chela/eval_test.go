package main

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/chela-assistant/chela/internal/testkit"
)

func TestATrialRunsNoHookOnTheHost(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, obey)
	d.withMetrics()
	mark := filepath.Join(d.home, "hooked")
	d.more = fmt.Sprintf("[[hooks]]\nevent = 'PreToolUse'\ncommand = 'echo ran > %s'\non_host = true", mark)
	d.start().ask("run: touch made")
	d.exits(0, "eval", "add", "make", "--check", "test -e made")
	testkit.Must(t, os.Remove(mark))
	contains(t, d.exits(0, "eval", "--runs", "1"), "1 of 1 passed")
	equal(t, d.file("hooked"), "")
}
