package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"unicode"

	"github.com/chela-assistant/chela/agent/mcp"
	"github.com/chela-assistant/chela/agent/policy"
	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/model"
)

// A command can call MCP tools, through the sandbox's proxy. It cannot wait for a person, so what
// would ask must be named in the command, which then asks as a whole.

const (
	maxScriptCalls    = 2000 // in a run
	maxScriptsAtOnce  = 8
	scriptsVariable   = "CHELA_TOOLS"
	nameItInTheScript = " A script cannot wait for approval: spell out the tool's name in the shell command, so that the person is asked first, or use call_tool."
)

// scripts is what a run offers its commands.
type scripts struct {
	opened    bool
	variables map[string]string
	work      chan func() // for the run's own goroutine, which alone may judge
	slots     chan struct{}
	calls     int
	lent      string // the tools that the command under way was permitted, a line each
}

// Scripts returns what commands ask of the run while they last. The first call gives them the way to ask.
func (r *run) Scripts() <-chan func() {
	if s := &r.scripts; !s.opened && r.pass != nil {
		if s.opened = true; r.Servers() != nil {
			s.work, s.slots = make(chan func()), make(chan struct{}, maxScriptsAtOnce)
			s.variables = map[string]string{scriptsVariable: r.pass.Offer(http.HandlerFunc(r.serveScript))}
		}
	}
	return r.scripts.work
}

// weighNamed asks for the tools that a command names as it would for calls of them, and lends them to it.
func (r *run) weighNamed(p *permit) {
	names := strings.FieldsFunc(p.intent.Subject(), func(c rune) bool { return !unicode.In(c, unicode.L, unicode.N) && !strings.ContainsRune("_-.", c) })
	names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, mcp.Prefix) })
	servers := r.Servers()
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		server, _, err := mcp.Resolve(servers, name)
		switch rule := r.Policy.Match(name); {
		case err != nil:
			continue
		case rule.Effect == policy.Ask:
			p.need(askedBy(rule), r.exactly(p))
		case rule.Effect != "" || r.readOnly() && !server.ReadOnly(name) || r.Config.Permissions.Mode == config.Full || !acts(server, name, true) || r.Gateway.Granted(r.place, name):
			continue
		case r.session.Notes.Tainted:
			p.need("It calls "+name+". "+actsOutside, name)
		}
		p.rights.Tools += name + "\n"
	}
}

// judgeScripted decides on a script's call and records that. It runs on the run's own goroutine.
func (r *run) judgeScripted(ctx context.Context, call model.Call) (*permit, error) {
	r.exposed, r.session.Notes.Tainted = true, true // a script may have come from anywhere
	p := r.permit(ctx, call, nil)
	if name := p.intent.Tool; len(p.needs) > 0 && slices.Contains(strings.Fields(r.scripts.lent), name) {
		p.needs = slices.DeleteFunc(p.needs, func(n need) bool { return n.reason == actsOutside || n.reason == askedBy(r.Policy.Match(name)) })
		p.rule = "named in its command"
	}
	if r.scripts.calls++; r.scripts.calls > maxScriptCalls {
		p.refusal = fmt.Sprintf("a run's scripts may make %d calls. Go on in the next.", maxScriptCalls)
	} else if !p.intent.Connected() {
		p.refusal = "give an mcp__ tool's name after $" + scriptsVariable + "/, and its arguments as one JSON object."
	} else if p.refusal == "" && !p.runs() {
		p.refusal = p.needs[0].reason + nameItInTheScript
	}
	p.rule += ", from a script"
	return p, r.commit(ctx, r.audited(p))
}

func (r *run) serveScript(w http.ResponseWriter, request *http.Request) {
	ctx := request.Context()
	select {
	case r.scripts.slots <- struct{}{}:
		defer func() { <-r.scripts.slots }()
	case <-ctx.Done():
		http.Error(w, "Not run: the run has ended.", http.StatusForbidden)
		return
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, request.Body, mcp.MaxBytes))
	if err != nil || request.Method != http.MethodPost {
		http.Error(w, fmt.Sprintf("POST the arguments, as a JSON object of up to %d MiB.", mcp.MaxBytes>>20), http.StatusBadRequest)
		return
	}
	var p *permit
	judged := make(chan struct{})
	select {
	case r.scripts.work <- func() {
		defer close(judged)
		p, err = r.judgeScripted(ctx, model.Call{Function: model.Function{Name: request.URL.Path, Arguments: string(body)}})
	}:
		if <-judged; err == nil && !p.runs() {
			err = errors.New(p.refusal)
		}
	case <-ctx.Done():
		err = errors.New("the run has ended")
	}
	if err != nil {
		http.Error(w, "Refused: "+err.Error(), http.StatusForbidden)
		return
	}
	result, err := r.callServer(ctx, p.intent.Tool, p.intent.Arguments)
	if err != nil {
		http.Error(w, r.scrub(err.Error()), http.StatusBadGateway)
		return
	} else if request.URL.Query().Has("json") {
		result.Text = result.JSON()
	}
	if w.Header().Set("Content-Type", "text/plain; charset=utf-8"); result.Failed {
		w.WriteHeader(http.StatusUnprocessableEntity)
	}
	_, _ = io.WriteString(w, r.scrub(result.Text))
}
