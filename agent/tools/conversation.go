package tools

import (
	"context"
	"errors"
)

// Conversation returns the tools that act on the conversation and on memory.
func Conversation() []Tool {
	return []Tool{
		Define(Tool{Name: "recall", Listed: true, Description: "Search past conversations, notes, decisions and documents, by words and dates."}, recall),
		Define(Tool{Name: "remember", Listed: true, Ordered: true, For: Direct, Description: "Keep what the person asks you to remember, or a decision with its reason, in their words."}, remember),
		Define(Tool{Name: "history", Ordered: true, Description: "Get back earlier messages and tool output that were cut or summarised: search them, or read one by its id."}, history),
		Define(Tool{Name: "compact", Ordered: true, Description: "Replace the conversation so far by a summary, to make room in the context window."}, compact),
	}
}

func recall(ctx context.Context, env Env, args searchArgs) (result Result, err error) {
	result.Text, err = env.Recall(ctx, args.Query)
	return result, err
}

type rememberArgs struct {
	Text     string `json:"text"`
	Kind     string `json:"kind,omitempty" enum:"fact,preference,boundary,lens,decision,idea,project"`
	Replaces uint64 `json:"replaces,omitempty" description:"an entry's #"`
}

func remember(ctx context.Context, env Env, args rememberArgs) (result Result, err error) {
	result.Text, err = env.Remember(ctx, args.Kind, args.Text, args.Replaces)
	return result, err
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
