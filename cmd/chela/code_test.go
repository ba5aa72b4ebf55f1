package main

import (
	"os"
	"testing"

	"github.com/chela-assistant/chela/internal/testkit"
)

func TestALanguageServerAnswersAndChecksEdits(t *testing.T) {
	t.Parallel()
	server, err := os.ReadFile("testdata/language-server.py")
	testkit.Must(t, err)
	for backend, setUp := range setups {
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			d := newDaemon(t, obey)
			setUp(d)
			d.config["lsp.toy"], d.config["lsp.absent"] = "command = ['python3', 'server']\nextensions = ['toy']", "command = ['no-such-server']\nextensions = ['.zig']"
			d.writeOwnersFile("server", string(server))
			d.folder("true")
			lacks(t, d.start().ask(`call: write_file {"path":"a.zig","content":"oops"}`), "language server")
			contains(t, d.ask("/status"), "sandboxes: 1")
			contains(t, d.ask(`call: write_file {"path":"my 代码/a.toy","content":"def crab\n🦀 crab\noops"}`), "Wrote", "my 代码/a.toy:3: error: may write: ")
			if d.wrapper == nil { // Landlock does not show in access(2)
				contains(t, d.ask(`call: diagnostics {"path":"my 代码/a.toy"}`), "may write: False")
			}
			lacks(t, d.ask(`call: edit_file {"path":"my 代码/a.toy","old":"oops","new":"def claw"}`), "language server")
			contains(t, d.ask(`call: definition {"path":"my 代码/a.toy","line":2,"symbol":"crab"}`), "result: my 代码/a.toy:1: def crab\n```")
			contains(t, d.ask(`call: references {"path":"my 代码/a.toy","symbol":"crab"}`), ":1: def crab", ":2: 🦀 crab")
			contains(t, d.ask(`call: write_file {"path":"my 代码/b.toy","content":"crash"}`), "Wrote")
			contains(t, d.ask(`call: symbols {"path":"my 代码/a.toy"}`), ":3: def claw")
			contains(t, d.ask(`call: symbols {"path":"my 代码/b.toy"}`), "it crashed")
			contains(t, d.ask(`call: symbols {"path":"a.zig"}`), "install one of", "no-such-server")
		})
	}
}
