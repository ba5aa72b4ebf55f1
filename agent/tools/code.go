package tools

import (
	"context"

	"github.com/chela-assistant/chela/workspace/lsp"
)

// Code returns the tools that ask language servers.
func Code() []Tool {
	return []Tool{
		Define(Tool{Name: lsp.Definition, Description: "Go to where a name in code is defined, by a language server (LSP)."}, about(lsp.Definition)),
		Define(Tool{Name: lsp.References, Description: "Find the uses and callers of a name in code, by a language server (LSP)."}, about(lsp.References)),
		Define(Tool{Name: lsp.Symbols, Description: "Outline the functions and types in a file of code, or look for them in its project, by a language server (LSP)."}, symbols),
		Define(Tool{Name: lsp.Diagnostics, Description: "Show the errors in a file of code, by a language server (LSP)."}, diagnostics),
	}
}

type nameArgs struct {
	Path   string `json:"path"`
	Symbol string `json:"symbol"`
	Line   int    `json:"line,omitempty" description:"on which it stands; default its first"`
}

func about(kind string) func(context.Context, Env, nameArgs) (Result, error) {
	return func(ctx context.Context, env Env, args nameArgs) (Result, error) {
		return env.Question(ctx, lsp.Question{Kind: kind, Path: args.Path, Symbol: args.Symbol, Line: args.Line})
	}
}

type symbolsArgs struct {
	Path  string `json:"path"`
	Query string `json:"query,omitempty" description:"a name to look for in the file's whole project"`
}

func symbols(ctx context.Context, env Env, args symbolsArgs) (Result, error) {
	return env.Question(ctx, lsp.Question{Kind: lsp.Symbols, Path: args.Path, Symbol: args.Query})
}

func diagnostics(ctx context.Context, env Env, args sendArgs) (Result, error) {
	return env.Question(ctx, lsp.Question{Kind: lsp.Diagnostics, Path: args.Path})
}
