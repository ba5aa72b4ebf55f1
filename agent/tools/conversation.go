package tools

import (
	"context"
	"errors"
)

// Conversation returns the tools that act on the conversation itself.
func Conversation() []Tool {
	return []Tool{
		Define(Tool{Name: "history", Ordered: true, Description: "Get back earlier messages and tool output that were cut or summarised: search them, or read one by its id."}, history),
		Define(Tool{Name: "compact", Ordered: true, Description: "Replace the conversation so far by a summary, to make room in the context window."}, compact),
	}
}

type historyArgs struct {
	ID     *uint64 `json:"id,omitempty"`
	Offset int     `json:"offset,omitempty" description:"bytes into that entry"`
	Query  string  `json:"query,omitempty"  description:"exact words"`
}

func history(_ context.Context, env Env, args historyArgs) (result Result, err error) {
	switch {
	case args.ID != nil:
		result.Text, err = env.Earlier(*args.ID, max(args.Offset, 0))
	case args.Query != "":
		result.Text, err = env.SearchEarlier(args.Query)
	default:
		err = errors.New(`give the field "id" or the field "query"`)
	}
	return result, err
}

func compact(_ context.Context, env Env, _ struct{}) (Result, error) {
	env.CompactSoon()
	return Result{Text: "Anything before the last two exchanges is now a summary."}, nil
}
