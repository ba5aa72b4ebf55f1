package agent

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/chela-assistant/chela/agent/tools"
	"github.com/chela-assistant/chela/container/executor"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/workspace/lsp"
)

const (
	questionTimeout = 2 * time.Minute
	editPatience    = 5 * time.Second // then the edit's result goes without diagnostics
)

// Question asks a language server. That outlives the call and may run the project's code, so it is
// in the sandbox that can write nothing and has no secrets.
func (r *run) Question(ctx context.Context, q lsp.Question) (tools.Result, error) {
	if q.Commands = lsp.Commands(r.Config.LSP, q.Path); q.Commands == nil {
		return tools.Result{}, fmt.Errorf("no language server is set for %.200q: give a file of code, or use grep. The owner adds one with [lsp.NAME] in config.toml", q.Path)
	}
	q.Path = executor.Resolve(r.session.Notes.Folder, q.Path)
	return r.Sandboxes.Do(ctx, strings.TrimSuffix(r.sandbox, message.ReadOnly)+message.ReadOnly, executor.Request{Question: &q, Timeout: questionTimeout})
}

// Change carries out a request that changes a file, and adds what a language server then finds in it.
func (r *run) Change(ctx context.Context, path string, request executor.Request) (tools.Result, error) {
	request.Servers = lsp.Commands(r.Config.LSP, path)
	result, err := r.Sandbox(ctx, request)
	if err != nil || result.Failed || !result.Served {
		return result, err
	}
	ctx, cancel := context.WithTimeout(ctx, editPatience)
	defer cancel()
	if found, _ := r.Question(ctx, lsp.Question{Kind: lsp.AfterEdit, Path: path}); !found.Failed && found.Text != "" {
		result.Text += "\n[Its language server finds]\n" + found.Text
		r.exposed = true // they may quote other files. The call runs alone.
	}
	return result, nil
}
