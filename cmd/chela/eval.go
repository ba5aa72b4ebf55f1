package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"github.com/chela-assistant/chela/agent/evals"
	"github.com/chela-assistant/chela/agent/skills"
	"github.com/chela-assistant/chela/agent/spending"
	"github.com/chela-assistant/chela/channels/terminal"
	"github.com/chela-assistant/chela/container"
	"github.com/chela-assistant/chela/container/executor"
	"github.com/chela-assistant/chela/internal/backoff"
	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/model"
	"github.com/chela-assistant/chela/internal/people"
	"github.com/chela-assistant/chela/memory/pages"
	"github.com/chela-assistant/chela/memory/rules"
	"github.com/chela-assistant/chela/workspace"
)

const maxTrials = 100

// trials runs cases, each in a Chela of its own that has no gateway, mount or secret, and none of
// config.toml's hooks that act outside a sandbox.
type trials struct {
	home     config.Home
	settings config.Config
	owner    string
}

type caseReport struct {
	Name   string      `json:"name"`
	Runs   int         `json:"runs"`
	Passed int         `json:"passed"`
	Worst  trial       `json:"worst"` // the dearest that failed, or else the dearest
	Usage  model.Usage `json:"usage"`
}

type trial struct {
	Problem string      `json:"problem,omitempty"`
	Answer  string      `json:"answer"`
	Usage   model.Usage `json:"usage"`
}

func runsCases(args []string) bool {
	return len(args) == 0 || !slices.Contains([]string{"add", "list", "remove"}, args[0])
}

func evaluate(ctx context.Context, args []string, asJSON bool) error {
	flags := pflag.NewFlagSet("eval", pflag.ContinueOnError)
	runs, name := flags.Int("runs", 3, "of each case"), flags.String("model", "", "in place of model.name")
	home, err := config.FindHome()
	if err = cmp.Or(err, flags.Parse(args)); err != nil || *runs < 1 || *runs > maxTrials {
		return errors.Join(err, fmt.Errorf("use chela eval [NAME]... [--runs 1 to %d] [--model NAME]", maxTrials))
	}
	s, err := config.Load(home)
	if err != nil {
		return err
	}
	owner := people.NewDirectory(s.People).Owner()
	s.Memory.RestSeconds, s.Embeddings.Name = 0, ""
	s.Telegram.Token, s.Slack.BotToken, s.Discord.Token, s.Mounts, s.Secrets, s.People = "", "", "", nil, nil, []people.Person{owner}
	s.MCP, s.Metrics, s.Variables, s.Backup.Keep = nil, config.Metrics{}, nil, 0
	s.Web, s.Hooks = config.Web{}, slices.DeleteFunc(s.Hooks, func(h config.Hook) bool { return h.OnHost || h.Type == config.HTTPHook || h.Type == config.MCPHook })
	slog.SetDefault(slog.New(slog.DiscardHandler))
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()

	names := slices.DeleteFunc(flags.Args(), func(arg string) bool { return arg == "run" })
	if len(names) == 0 {
		names = pages.Shelf{Dir: home.People()}.Names(owner.Name, evals.Folder, ".toml")
	}
	t, reports := trials{home, s, owner.Name}, []caseReport{}
	for _, c := range names {
		report, err := t.repeat(ctx, c, *name, *runs)
		if reports = append(reports, report); err != nil {
			return err
		}
	}
	return printReports(reports, asJSON)
}

func printReports(reports []caseReport, asJSON bool) (err error) {
	var total model.Usage
	var lines []string
	for _, r := range reports {
		total, lines = total.Plus(r.Usage), append(lines, fmt.Sprintf("%s: %d of %d passed; %s", r.Name, r.Passed, r.Runs, spending.Words(r.Usage)))
		if r.Passed < r.Runs {
			err, lines = errReported, append(lines, "  worst run: "+r.Worst.Problem, "  its answer: "+message.Clip(r.Worst.Answer, 500))
		}
	}
	switch {
	case asJSON:
		return errors.Join(json.NewEncoder(os.Stdout).Encode(reports), err)
	case lines == nil:
		fmt.Println("There is no case yet. After a run that went wrong: chela eval add NAME --check COMMAND")
	default:
		fmt.Println(printable(strings.Join(lines, "\n")) + "\nIn all: " + spending.Words(total))
	}
	return err
}

func (t trials) repeat(ctx context.Context, name, modelName string, runs int) (caseReport, error) {
	report := caseReport{Name: name, Runs: runs}
	c, err := evals.Load(filepath.Join(t.home.People(), t.owner), name)
	if modelName != "" {
		c.Messages = slices.Insert(c.Messages, 0, "/model "+modelName)
	}
	for i := 0; i < runs && err == nil; i++ {
		var one trial
		fmt.Fprintf(os.Stderr, "%s, run %d of %d: ", name, i+1, runs)
		if one, err = t.try(ctx, name, c); one.Problem == "" && err == nil {
			report.Passed++
		}
		fmt.Fprintln(os.Stderr, map[bool]string{true: "passed", false: "failed"}[one.Problem == "" && err == nil])
		failed, failedBefore := one.Problem != "", report.Worst.Problem != ""
		if report.Usage = report.Usage.Plus(one.Usage); failed && !failedBefore || failed == failedBefore && one.Usage.Tokens() >= report.Worst.Usage.Tokens() {
			report.Worst = one
		}
	}
	return report, err
}

func (t trials) try(ctx context.Context, name string, c evals.Case) (one trial, err error) {
	dir, err := os.MkdirTemp("", "chela-eval")
	if err != nil {
		return one, err
	}
	defer container.RemoveAll(dir)
	home := config.Home(dir)
	if err := t.furnish(home, name); err != nil {
		return one, err
	}
	p, err := newProcess(home)
	if err != nil {
		return one, err
	}
	defer p.close()
	serving, stop := context.WithCancelCause(ctx)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		stop(wire(serving, p, t.settings))
	}()
	one, err = converse(serving, home, c)
	stop(errShutdown)
	<-ended
	if err != nil || one.Problem != "" || c.Check == "" {
		return one, err
	}
	sandboxes, err := newSandboxes(home, t.settings, container.Options{Gateway: newNetwork(p.db, t.settings, people.Person{Name: t.owner})})
	if err != nil {
		return one, err
	}
	defer sandboxes.Close()
	result, err := sandboxes.Do(ctx, t.owner, executor.Request{Shell: &executor.Shell{Command: c.Check}, Timeout: 30 * time.Minute})
	if result.Failed {
		one.Problem = "the check failed: " + message.Ends(strings.TrimSpace(result.Text), 500)
	}
	return one, err
}

// furnish gives a home the case's files, and the rules, persona and skills of today.
func (t trials) furnish(home config.Home, name string) error {
	own, files := filepath.Join(t.home.People(), t.owner), filepath.Join(home.Workspaces(), t.owner)
	err := os.CopyFS(files, os.DirFS(filepath.Join(own, evals.Folder, name)))
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	for _, page := range []string{rules.File, "PROFILE.md", "LENSES.md", "DECISIONS.md"} {
		text, _ := os.ReadFile(filepath.Join(own, page))
		err = errors.Join(err, workspace.Dir(filepath.Join(home.People(), t.owner)).Write(page, string(text)))
	}
	for _, file := range []string{"SOUL.md", "AGENTS.md", "CLAUDE.md"} {
		if _, text := workspace.Dir(filepath.Join(t.home.Workspaces(), t.owner)).Excerpt(message.MaxBytes, file); text != "" {
			err = errors.Join(err, workspace.Dir(files).Write(file, text))
		}
	}
	for from, to := range map[string]string{t.home.Skills(): home.Skills(), t.home.Plugins(): home.Plugins(), t.home.Hooks(): home.Hooks()} {
		_ = os.CopyFS(to, os.DirFS(from)) // there may be none
	}
	workspace.Dir(filepath.Join(t.home.Workspaces(), t.owner)).Within(func(today fs.FS) {
		if own, failure := fs.Sub(today, skills.Folder); failure == nil && workspace.Dir(files).RemoveAll(skills.Folder) == nil {
			_ = os.CopyFS(filepath.Join(files, skills.Folder), own)
		}
	})
	return err
}

func converse(ctx context.Context, home config.Home, c evals.Case) (one trial, err error) {
	var client *terminal.Client
	for client == nil {
		if client, _ = terminal.Dial(ctx, home.Socket(), terminal.Ask); backoff.Sleep(ctx, 5*time.Millisecond) != nil {
			return one, context.Cause(ctx)
		}
	}
	defer client.Close()
	asked := false
	say := func(text string) (event terminal.Event) {
		for err = cmp.Or(err, client.Say(text)); err == nil && event.Keys == nil; {
			if event, err = client.Next(ctx); event.Failed && event.Keys == nil {
				err = errors.New(event.Text) // an outage says nothing of the case
			}
			asked = asked || event.Buttons != nil
		}
		return event
	}
	for _, text := range c.Messages {
		answer := say(text)
		if one.Answer, one.Problem = answer.Text, c.Judge(answer.Text); answer.Failed {
			one.Problem = "the run failed"
			break
		} else if asked {
			one.Problem = "it needed an approval, which nobody gives here"
			break
		}
	}
	var spent struct {
		Month model.Usage `json:"last_30_days"`
	}
	_ = json.Unmarshal(say("/usage").Data, &spent) // else err is set
	one.Usage = spent.Month
	return one, err
}
