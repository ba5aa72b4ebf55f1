package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/chela-assistant/chela/agent/evals"
	"github.com/chela-assistant/chela/container"
	"github.com/chela-assistant/chela/internal/command"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/model"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/internal/textfile"
	"github.com/chela-assistant/chela/internal/trace"
	"github.com/chela-assistant/chela/memory/pages"
	"github.com/chela-assistant/chela/workspace/checkpoints"
)

const (
	maxCaseBytes = 200 << 20
	evalUsage    = "use /eval add NAME with --check COMMAND, --expect WORDS or --reject WORDS; or /eval list; or /eval remove NAME"
)

// evalCommand is /eval. It is a run because it copies files.
func (r *run) evalCommand(ctx context.Context) error {
	r.turn.Take(ctx, r.turn.First)
	answer, err := command.Explained(r.changeCases())
	if err != nil {
		answer = message.Failure("Not done: " + err.Error() + ".")
	}
	return r.answer(ctx, answer)
}

func (r *run) changeCases() (message.Answer, error) {
	_, args := command.Parse(r.turn.First.Text)
	flags, args, err := command.Flags(args, map[string]command.Flag{"check": command.Word, "expect": command.Word, "reject": command.Word, "turns": command.Word})
	verb, rest := command.Cut(args)
	name, rest := command.Cut(rest)
	name = cmp.Or(name, fmt.Sprint("case-", r.turn.First.ID))
	names, dir := r.Rules.Names(r.person.Name, evals.Folder, ".toml"), filepath.Join(r.Home.People(), r.person.Name, evals.Folder, name)
	turns, _ := strconv.Atoi(cmp.Or(flags["turns"], "1"))
	switch {
	case err != nil:
		return message.Answer{}, err
	case r.group != nil:
		return message.Answer{}, message.Unfit("cases are made in a direct chat")
	case verb == "" || verb == "list":
		return command.Answer("Cases: "+cmp.Or(strings.Join(names, ", "), "none")+". In the shell, `chela eval` runs them.", names)
	case verb == "remove" && slices.Contains(names, name):
		answer, err := command.Answer("Removed case "+name+".", map[string]string{"name": name})
		return answer, errors.Join(err, os.Remove(dir+".toml"), os.RemoveAll(dir))
	case verb != "add" || rest != "" || !pages.ValidName(name) || turns < 1 || flags["check"]+flags["expect"]+flags["reject"] == "":
		return message.Answer{}, message.Unfit(evalUsage)
	case slices.Contains(names, name):
		return message.Answer{}, message.Unfit("there is a case " + name + " already")
	}

	c := evals.Case{Check: flags["check"], Expect: flags["expect"], Reject: flags["reject"]}
	since, err := r.lastAsked(turns, &c)
	if err != nil {
		return message.Answer{}, err
	}
	if err = errors.Join(os.RemoveAll(dir), r.copyAsItWas(since, dir)); err == nil {
		err = textfile.Replace(dir+".toml", c.String())
	}
	if err != nil {
		return message.Answer{}, errors.Join(err, os.RemoveAll(dir))
	}
	return command.Answer(fmt.Sprintf("Added case %s: %s, with the files as they were. In the shell, `chela eval` runs it.", name, message.Code(c.Messages[0])), map[string]any{"name": name, "case": c})
}

// lastAsked gives a case the latest messages of the conversation, and returns the first of them.
func (r *run) lastAsked(turns int, c *evals.Case) (since message.ID, err error) {
	asked, err := store.Read(r.DB, func(tx *store.Tx) ([]message.Message, error) {
		return trace.Latest(tx, turns, func(m message.Message) bool {
			return m.Lane == r.lane && m.ForModel() && m.Key != "" && m.Approval == 0 && m.ID < r.turn.First.ID
		})
	})
	for _, encoded := range slices.Backward(r.session.Window()) {
		m, _ := model.Decode(encoded) // it was encoded here
		if text, _, _ := strings.Cut(m.Content, sentMark); len(asked) > 0 && m.Role == model.User && strings.Contains(text, strings.TrimSuffix(asked[0].Text, "…")) {
			c.Messages, since, asked = slices.Insert(c.Messages, 0, text), asked[0].ID, asked[1:]
		}
	}
	if err == nil && len(c.Messages) < turns {
		err = message.Unfit("this conversation has no such run: add a case right after the run that went wrong")
	}
	return since, err
}

// copyAsItWas copies the folder that work is in, less all that runs have changed from some message on.
func (r *run) copyAsItWas(since message.ID, to string) error {
	host := r.workspace.Real()
	for _, place := range r.places() {
		if relative, in := container.Inside(place.Path, r.session.Notes.Folder); in {
			host = path.Join(place.Host, relative)
		}
	}
	s := r.shiftOf(r.turn.First)
	defer s.Unlock()
	s.settle()
	return r.history(r.turn.First, func(h *checkpoints.History) error {
		return h.Export(cmp.Or(host, r.workspace.Real()), since, to, maxCaseBytes)
	})
}
