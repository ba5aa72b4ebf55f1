package goals

import (
	"context"

	"github.com/chela-assistant/chela/agent/tools"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/store"
)

type setArgs struct {
	Text string `json:"text" description:"a short first line as its name, the details, then optional lines scope:, invariants:, verify:, check: (a shell command), budget:"`
}

type viewArgs struct {
	Action string `json:"action" enum:"list,status,follow,pause"`
	ID     uint64 `json:"id,omitempty"`
}

type resumeArgs struct {
	ID   uint64 `json:"id"`
	Text string `json:"text,omitempty" description:"the person's answer or advice, or a budget to add"`
}

type questionArgs struct {
	Question string `json:"question" description:"with the options, and which you would take"`
}

// Tools returns those for a person's conversation, for a goal's own runs, and for its judge.
func (d *Desk) Tools() []tools.Tool {
	do := func(tx *store.Tx, caller tools.Caller, verb string, id uint64, text string) (string, error) {
		answer, err := d.do(tx, caller.Origin, verb, id, text)
		return answer.Text, err
	}
	return []tools.Tool{
		tools.Stored(d.DB, tools.Tool{
			Name: "set_goal", Access: tools.Stands, For: tools.Direct,
			Description: "Set a goal that the person asks for: long work that goes on in the background until checks and a judge find it done.",
		}, func(tx *store.Tx, caller tools.Caller, args setArgs) (string, error) {
			return do(tx, caller, "set", 0, args.Text)
		}),
		tools.Stored(d.DB, tools.Tool{Name: "goals", For: tools.Direct, Description: "List the person's goals, or show, follow or pause one."},
			func(tx *store.Tx, caller tools.Caller, args viewArgs) (string, error) {
				return do(tx, caller, args.Action, args.ID, "")
			}),
		tools.Stored(d.DB, tools.Tool{Name: "resume_goal", Access: tools.Stands, For: tools.Direct, Description: "Let a waiting, paused or exhausted goal go on."},
			func(tx *store.Tx, caller tools.Caller, args resumeArgs) (string, error) {
				return do(tx, caller, "resume", args.ID, args.Text)
			}),
		tools.Define(tools.Tool{Name: "need_decision", For: tools.Goal, Listed: true, Ordered: true, Description: "Stop the goal until the person answers a question."},
			func(_ context.Context, env tools.Env, args questionArgs) (tools.Result, error) {
				env.End(false, message.Clip(args.Question, maxCharacters))
				return tools.Result{Text: "The person is being asked."}, nil
			}),
		tools.Define(tools.Tool{Name: "verdict", For: tools.Judge, Listed: true, Ordered: true, Description: "Give your verdict, which ends your work."},
			func(_ context.Context, env tools.Env, args Verdict) (tools.Result, error) {
				env.End(args.Done, message.Clip(args.Reason, maxCharacters))
				return tools.Result{Text: "Noted."}, nil
			}),
	}
}
