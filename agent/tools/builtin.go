package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/chela-assistant/chela/container/executor"
	"github.com/chela-assistant/chela/workspace/files"
)

const (
	defaultTimeout = 120 // seconds
	maxTimeout     = 3600
	fileTimeout    = defaultTimeout * time.Second
)

// Builtin returns the tools that act on the workspace.
func Builtin() []Tool {
	return []Tool{
		Define(Tool{Name: "shell", Access: MayWrite, Listed: true, Description: "Run a command in a new shell, starting in the workspace."}, shell),
		Define(Tool{Name: "read_file", Listed: true, Description: "Read a text, PDF or Office file, a page at a time."}, readFile),
		Define(Tool{Name: "write_file", Access: Writes, Listed: true, Ordered: true, Description: "Create or replace a file, and its folders."}, writeFile),
		Define(Tool{Name: "edit_file", Access: Writes, Listed: true, Ordered: true, Description: "Replace exact text, which must occur once, in a file."}, editFile),
		Define(Tool{Name: "send_file", Listed: true, Ordered: true, Description: "Send a file or picture from the workspace to the chat."}, sendFile),
		Define(Tool{Name: "grep", Description: "Search the text in files for a regular expression."}, grep),
		Define(Tool{Name: "glob", Description: "Find or list files, not folders, by a name pattern."}, glob),
		Define(Tool{Name: "job", Description: "Wait for a background shell command, or stop it."}, job),
	}
}

type shellArgs struct {
	Command    string `json:"command"`
	Timeout    int    `json:"timeout,omitempty"    description:"seconds; default 120"`
	Background bool   `json:"background,omitempty" description:"return at once and keep it running, with no timeout"`
}

func shell(ctx context.Context, env Env, args shellArgs) (Result, error) {
	if strings.TrimSpace(args.Command) == "" {
		return Result{}, errors.New(`field "command" is empty: give a shell command, such as ls`)
	}
	request := executor.Request{Shell: &executor.Shell{Command: args.Command, Background: args.Background}}
	result, err := within(ctx, env, args.Timeout, request)
	if result.Cancelled && ctx.Err() == nil {
		result.Text += "\nIt was killed. For long work, raise timeout or set background."
	}
	return result, err
}

type jobArgs struct {
	ID      string `json:"id"`
	Action  string `json:"action"            enum:"wait,stop"`
	Timeout int    `json:"timeout,omitempty" description:"seconds to wait; default 120"`
}

func job(ctx context.Context, env Env, args jobArgs) (Result, error) {
	result, err := within(ctx, env, args.Timeout, executor.Request{Job: &executor.Job{ID: args.ID, Stop: args.Action == "stop"}})
	result.Failed = result.Failed && !result.Cancelled // waiting again is no failing loop
	return result, err
}

func within(ctx context.Context, env Env, seconds int, request executor.Request) (Result, error) {
	if seconds < 0 || seconds > maxTimeout {
		return Result{}, fmt.Errorf(`field "timeout" must be 1 to %d seconds, not %d: run longer work in the background`, maxTimeout, seconds)
	}
	request.Timeout = time.Duration(cmp.Or(seconds, defaultTimeout)) * time.Second
	return env.Sandbox(ctx, request)
}

type readArgs struct {
	Path   string `json:"path"`
	Offset int    `json:"offset,omitempty" description:"first line, from 1"`
	Limit  int    `json:"limit,omitempty"  description:"lines"`
}

func readFile(ctx context.Context, env Env, args readArgs) (Result, error) {
	if args.Offset < 0 || args.Limit < 0 {
		return Result{}, errors.New(`fields "offset" and "limit" must be 1 or more: for the end of a file, run tail in the shell`)
	}
	return env.Sandbox(ctx, executor.Request{Read: new(files.Read(args)), Timeout: fileTimeout})
}

type writeArgs struct {
	Path    string `json:"path"`
	Content string `json:"content"`
}

func writeFile(ctx context.Context, env Env, args writeArgs) (Result, error) {
	return env.Change(ctx, args.Path, executor.Request{Write: new(files.Write(args)), Timeout: fileTimeout})
}

type editArgs struct {
	Path string `json:"path"`
	Old  string `json:"old"`
	New  string `json:"new"`
	All  bool   `json:"all,omitempty" description:"replace every occurrence"`
}

func editFile(ctx context.Context, env Env, args editArgs) (Result, error) {
	return env.Change(ctx, args.Path, executor.Request{Edit: new(files.Edit(args)), Timeout: fileTimeout})
}

type sendArgs struct {
	Path string `json:"path"`
}

func sendFile(ctx context.Context, env Env, args sendArgs) (Result, error) {
	return Result{Text: "It goes to the chat, ahead of your answer."}, env.SendFile(ctx, args.Path)
}

type grepArgs struct {
	Pattern    string `json:"pattern"               description:"RE2"`
	Path       string `json:"path,omitempty"        description:"file or folder; default the workspace"`
	Glob       string `json:"glob,omitempty"        description:"only files like *.go"`
	IgnoreCase bool   `json:"ignore_case,omitempty"`
	Ignored    bool   `json:"ignored,omitempty" description:"also what .gitignore names"`
}

func grep(ctx context.Context, env Env, args grepArgs) (Result, error) {
	return env.Sandbox(ctx, executor.Request{Grep: new(files.Grep(args)), Timeout: fileTimeout})
}

type globArgs struct {
	Pattern string `json:"pattern"        description:"like src/**/*.go; with no slash, a name at any depth"`
	Path    string `json:"path,omitempty" description:"folder; default the workspace"`
	Ignored bool   `json:"ignored,omitempty" description:"also what .gitignore names"`
}

func glob(ctx context.Context, env Env, args globArgs) (Result, error) {
	return env.Sandbox(ctx, executor.Request{Glob: new(files.Glob(args)), Timeout: fileTimeout})
}
