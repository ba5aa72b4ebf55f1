package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/chela-assistant/chela/agent/approvals"
	"github.com/chela-assistant/chela/agent/goals"
	"github.com/chela-assistant/chela/agent/tools"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/model"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/internal/trace"
	"github.com/chela-assistant/chela/memory/journal"
	"github.com/chela-assistant/chela/workspace/checkpoints"
)

const (
	checkSeconds    = 1800
	maxJudgeSteps   = 20
	judgeTimeout    = 15 * time.Minute
	checkShownBytes = 6000 // over all checks, twice this
)

// verify runs a goal's checks and, if they pass, its judge.
func (r *run) verify(ctx context.Context, g goals.Goal) (f goals.Finding, err error) {
	started := time.Now()
	f.Of, r.allowed = g.Statement(), max(g.TimeLeft()-g.Claim.Took, time.Minute)
	var evidence, failed []string
	if g.State == goals.Active && g.Stage == goals.Working && g.Claim.Question == "" && g.Claim.Blocked == "" {
		for _, check := range g.Checks {
			result, err := r.perform(ctx, check, "a check of "+r.title)
			if err != nil {
				return f, err
			}
			shown := message.Verbatim("$ " + check + "\n" + message.Ends(strings.TrimSpace(result.Text), 2*checkShownBytes/max(len(g.Checks), 2)))
			f.Work.Results = append(f.Work.Results, goals.Result{Check: check, Passed: !result.Failed, Output: message.Ends(strings.TrimSpace(result.Text), goals.OutputBytes)})
			if evidence = append(evidence, shown); result.Failed {
				failed = append(failed, "A check failed:\n"+shown)
			} else {
				f.Passed++
			}
		}
		if f.Failure = strings.Join(failed, "\n"); failed == nil {
			var problem error
			if f.Verdict, problem = r.askJudge(ctx, g, strings.Join(evidence, "\n")); problem != nil {
				f.Unjudged = problem.Error()
			}
		}
	}
	f.Took = time.Since(started)
	f.Pending, err = store.Read(r.DB, func(tx *store.Tx) (bool, error) { return approvals.Waits(tx, r.lane) })
	return f, errors.Join(err, context.Cause(ctx))
}

// perform runs a command that the person has set. It passes the deny rules, and asks nothing.
func (r *run) perform(ctx context.Context, command, because string) (result tools.Result, err error) {
	call := model.Call{Function: model.Function{Name: "shell", Arguments: fmt.Sprintf(`{"timeout":%d,`, min(checkSeconds, int(r.allowed/time.Second))) + arguments("command", command)[1:]}}
	r.usePass()
	p, started := r.judge(call, &approvals.Approval{}), time.Now()
	defer r.endCalls()
	if p.runs() {
		p.rule = because
	}
	if err := r.commit(ctx, r.audited(p)); err != nil {
		return result, err
	} else if !p.runs() {
		return r.withhold(ctx, p), nil
	}
	r.taint()
	for _, result = range r.tools.Run(ctx, r, []model.Call{call}) {
		r.trace(r.turn.First.ID, trace.Event{Stage: trace.Tool, Took: time.Since(started), Detail: p.intent.Line(), Failed: result.Failed})
	}
	result.Text = r.scrub(result.Text)
	return result, context.Cause(ctx)
}

func (r *run) askJudge(ctx context.Context, g goals.Goal, checks string) (*goals.Verdict, error) {
	return r.inquire(ctx, goals.JudgeTask, func(j *run) string {
		changes, diff := r.goalChanges(g, 0), ""
		_ = r.history(r.turn.First, func(h *checkpoints.History) error { // a failure is in the log already
			diff, _ = r.diff(h, changes, j.budget()/3)
			return nil
		})
		return fmt.Sprintf("[The goal]\n%s\n\n[The agent's report]%s\n\n[Its calls that failed]%s\n\n[The checks, which passed]\n%s\n\n[All its changes, to %d files; work that ran beside it may have made some]\n%s",
			g.Statement(), quote(g.Claim.Words), quote(cmp.Or(g.Claim.Errors, "none")), cmp.Or(checks, "There are none."), len(changes), message.Verbatim(diff))
	})
}

// inquire is a run within the run: a fresh session, the light model, and a sandbox that cannot write.
func (r *run) inquire(ctx context.Context, task string, matter func(judge *run) string) (*goals.Verdict, error) {
	work, cancel := context.WithTimeout(ctx, judgeTimeout)
	defer cancel()
	c := *r.conversation
	c.lane, c.light, c.sandbox, c.tools = r.lane+"~judge", true, strings.TrimSuffix(r.sandbox, message.ReadOnly)+message.ReadOnly, r.Tools.For(tools.Judge)
	j := &run{conversation: &c, turn: r.turn, records: records{db: r.DB}, judging: true, barren: map[string]bool{}}
	defer j.close(ctx)
	err := r.commit(ctx, func(tx *store.Tx) (err error) {
		if err := journal.Begin(tx, c.lane, journal.Notes{Folder: r.session.Notes.Folder}); err != nil {
			return err
		}
		c.session, err = journal.Open(tx, c.lane)
		return errors.Join(err, c.chooseModel(tx))
	})
	if err != nil {
		return nil, err
	}
	j.write([]journal.Section{{Name: role, Text: task + "\n\n" + j.environment()}})
	j.session.Append(model.Message{Role: model.User, Content: matter(j) + "\n\nTools start in " + cmp.Or(c.session.Notes.Folder, "the workspace") + ". Judge it."})
	for reminded := false; j.decided == nil; {
		reply, err := j.ask(work)
		switch {
		case err != nil:
			return nil, err
		case j.steps == maxJudgeSteps || len(reply.Calls) == 0 && reminded:
			return nil, errors.New("it did not call verdict")
		case len(reply.Calls) == 0:
			j.session.Append(reply)
			j.session.Append(model.Message{Role: model.User, Content: "[Call verdict now]"})
			reminded = true
		default:
			if err := j.act(ctx, work, reply, nil); err != nil {
				return nil, err
			}
		}
	}
	return j.decided, nil
}
