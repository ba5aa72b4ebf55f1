package agent

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/chela-assistant/chela/agent/approvals"
	"github.com/chela-assistant/chela/agent/goals"
	"github.com/chela-assistant/chela/agent/mcp"
	"github.com/chela-assistant/chela/agent/policy"
	"github.com/chela-assistant/chela/agent/tools"
	"github.com/chela-assistant/chela/container"
	"github.com/chela-assistant/chela/container/executor"
	"github.com/chela-assistant/chela/container/gateway"
	"github.com/chela-assistant/chela/internal/audit"
	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/hosts"
	"github.com/chela-assistant/chela/internal/model"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/memory/profile"
)

// permit is the decision on one call.
type permit struct {
	call   model.Call
	intent tools.Intent
	script policy.Script

	rule    string
	refusal string
	note    string // from hooks, for its result
	needs   []need // which a person must approve first
	rights  approvals.Rights
}

// need is one reason to ask, and the grant that would settle it for good.
type need struct{ reason, grant string }

func (p *permit) runs() bool { return p.refusal == "" && len(p.needs) == 0 }

// judge decides on a call. An approved one must still pass the mode and the deny rules, which may have changed.
func (r *run) judge(call model.Call, approved *approvals.Approval) *permit {
	p := &permit{call: call, intent: r.tools.Intent(call)}
	mode := r.Config.Permissions.Mode
	var rule policy.Rule
	if p.rule = mode + " mode"; p.intent.Tool == "shell" {
		p.script = policy.Parse(p.intent.Subject())
		p.rule, rule = p.rule+", "+p.script.Class().String(), r.Policy.MatchScript(p.script)
	} else {
		rule = r.Policy.Match(p.intent.Tool, r.spellings(p.intent)...)
	}
	switch {
	case rule.Effect == policy.Deny:
		p.rule, p.refusal = rule.String(), "the owner's rule "+rule.Text+" denies this. Do not work around it; tell the person."
		return p
	case r.readOnly() && p.intent.Access == tools.Writes:
		p.refusal = "this run is in read-only mode, in which " + p.intent.Tool + " cannot be used. Tell the person."
		return p
	case !r.readOnly() && (p.intent.Access == tools.Writes || p.intent.Access == tools.MayWrite):
		r.checkpoint()
	}

	r.weighNetwork(p)
	r.weighFiles(p)
	if p.intent.Connected() {
		r.weighConnected(p)
	}
	if r.weighStanding(p); p.refusal != "" {
		return p
	}
	switch {
	case approved != nil:
		p.rule, p.needs, p.rights = fmt.Sprint("approval ", approved.ID), nil, approved.Rights
	case rule.Effect == policy.Ask:
		p.rule, p.needs = rule.String(), append(p.needs, need{askedBy(rule), r.exactly(p)})
	case rule.Effect == policy.Allow:
		p.rule, p.needs = rule.String(), nil
	case mode == config.Full:
		p.needs = slices.DeleteFunc(p.needs, func(n need) bool { return n.reason != privateAddress && p.intent.Tool != "remember" })
	}
	if approved == nil && p.intent.Tool == "shell" && strings.Contains(p.intent.Subject(), mcp.Prefix) { // no rule for the shell spares this
		r.weighNamed(p)
	}
	if before := len(p.needs); before > 0 {
		if p.needs = slices.DeleteFunc(p.needs, func(n need) bool { return r.Gateway.Granted(r.place, n.grant) }); len(p.needs) == 0 {
			p.rule = "always allowed"
		}
	}
	return p
}

func askedBy(rule policy.Rule) string { return "The owner's rule " + rule.Text + " asks for it." }

// spellings are the ways in which a rule may name a call's subject.
func (r *run) spellings(intent tools.Intent) []string {
	all := []string{intent.Subject()}
	if host, err := hosts.Parse(cmp.Or(intent.Text("url"), intent.Text("host"))); err == nil && !intent.Connected() {
		all = append(all, host.String(), host.Name)
	} else if name := intent.Path(); name != "" {
		absolute := r.resolve(name)
		own := strings.TrimPrefix(absolute, container.WorkspacePath+"/")
		all = []string{absolute, own, "~/" + own, "./" + own, strings.TrimPrefix(absolute, r.session.Notes.Folder+"/")} // not as written, which may hold ..
	}
	return all
}

// resolve returns the absolute path that a name has in the sandbox.
func (r *run) resolve(name string) string {
	absolute := executor.Resolve(cmp.Or(r.session.Notes.Folder, container.WorkspacePath), name)
	if relative, in := container.Inside(string(r.workspace), absolute); in { // as a sandbox with real paths has it
		return path.Join(container.WorkspacePath, relative)
	}
	return absolute
}

// exactly is the grant for this call's subject and no other.
func (r *run) exactly(p *permit) string {
	if folder := r.session.Notes.Folder; folder != "" {
		return fmt.Sprintf("%s(%s) in %s", p.intent.Tool, p.intent.Subject(), folder)
	}
	return fmt.Sprintf("%s(%s)", p.intent.Tool, p.intent.Subject())
}

// weighFiles asks before a change to instructions that outside text may be behind, and before one
// to a mounted folder that may destroy what cannot be put back.
func (r *run) weighFiles(p *permit) {
	var changed, destroyed []string
	if p.intent.Access == tools.Writes {
		changed, destroyed = []string{p.intent.Path()}, []string{p.intent.Path()}
	}
	for _, c := range p.script.Commands {
		paths, known := c.Paths()
		switch class := c.Class(); {
		case class == policy.Destructive && !known:
			destroyed = append(destroyed, "/")
		case class == policy.Destructive && (c.Words[0] == "git" || len(paths) == 0):
			destroyed = append(destroyed, cmp.Or(c.Folder, "."))
		case class == policy.Destructive:
			destroyed = append(destroyed, paths...)
		}
		if slices.Contains([]string{"mkdir", "unzip", "rsync"}, c.Words[0]) || c.Words[0] == "git" && slices.Contains(c.Words, "clone") {
			changed = append(changed, paths...)
		}
		targets := c.Targets()
		changed, destroyed = append(changed, targets...), append(destroyed, targets...)
	}
	for _, name := range changed {
		if absolute := r.resolve(name); isInstructions(absolute) && !r.readOnly() {
			if p.rights.Standing = strings.TrimSpace(p.rights.Standing + "\n" + absolute); r.session.Notes.Tainted {
				p.need(tainted, standingGrant(absolute))
			}
		}
	}
	if !r.readOnly() && slices.ContainsFunc(destroyed, func(name string) bool { return !r.undoable(r.resolve(name)) }) {
		p.need("It may destroy files in a mounted folder that are too large or too many for /undo to bring back.", r.exactly(p))
	}
}

// weighStanding asks before a call leaves work behind that outside text may have asked for. A
// command in that work will run unasked, so the rules see it now.
func (r *run) weighStanding(p *permit) {
	if p.intent.Tool == "remember" && r.session.Notes.Tainted && (r.exposed && p.intent.Arguments["replaces"] != nil || !profile.OwnWords(p.intent.Text("text"), r.person.Name, r.ownWords())) {
		p.need("These are not all your own words, and this conversation holds text from outside, which may be behind them.", "")
	}
	if p.intent.Access != tools.Stands {
		return
	}
	// One reminder can do nothing, so only what this run has read counts against it.
	harmless := p.intent.Arguments["remind"] == true && p.intent.Text("cron")+p.intent.Text("every") == "" && !r.exposed
	if r.session.Notes.Tainted && !harmless {
		p.need("It outlasts this conversation, which holds text from outside that may be behind it.", "")
	}
	for _, command := range standingCommands(p.intent) {
		switch rule := r.Policy.MatchScript(policy.Parse(command)); rule.Effect {
		case policy.Deny:
			p.rule, p.refusal = rule.String(), "the owner's rule "+rule.Text+" denies a command in this."
		case policy.Ask:
			p.need("The owner's rule "+rule.Text+" asks for a command in it.", "")
		case policy.Allow:
		}
	}
}

// standingCommands returns those that a call leaves to be run later: a goal's checks, or a job's gate.
func standingCommands(intent tools.Intent) []string {
	if intent.Access != tools.Stands {
		return nil
	}
	spec, _ := goals.Parse(intent.Text("text"))
	return slices.DeleteFunc(append(spec.Checks, intent.Text("gate")), func(command string) bool { return command == "" })
}

func (p *permit) need(reason, grant string) {
	if !slices.Contains(p.needs, need{reason, grant}) {
		p.needs = append(p.needs, need{reason, grant})
	}
}

const (
	tainted        = "It changes my standing instructions, and this conversation holds text from outside, which may be behind that."
	privateAddress = "That is a private address, on this machine or its network."
	withSecret     = "It may write to a host with one of your secrets."
)

func (r *run) weighNetwork(p *permit) {
	switch p.intent.Tool {
	case "web_fetch", "allow_host":
		host, err := hosts.Parse(p.intent.Subject())
		address, literal := host.Address()
		switch {
		case err != nil || r.Gateway.Listing(r.sandbox, host) != "":
		case r.Gateway.Approvable(r.sandbox, host) != nil:
			p.rule, p.refusal = "private address", r.Gateway.Approvable(r.sandbox, host).Error()
		case literal && hosts.Private(address):
			p.need(privateAddress, gateway.HostGrant(host))
		case p.intent.Tool == "allow_host":
			p.need("Commands could then send anything to that host, until this run ends.", gateway.HostGrant(host))
		case !r.browsing.given(r, p.intent.Subject(), host):
			p.need("You did not give me this address, nor did a page, so it could carry your data out.", gateway.HostGrant(host))
		}
	case "shell":
		for _, c := range p.script.Commands {
			if grant, writes := r.secretWrite(p, c); writes {
				p.rights.Secrets = true
				p.need(withSecret, grant)
			}
		}
	}
}

// secretWrite spots the usual ways of writing with a secret before they run. The gateway stops the rest.
func (r *run) secretWrite(p *permit, c policy.Command) (grant string, writes bool) {
	if !r.Gateway.HasKeys(r.sandbox) || len(r.Gateway.Secrets) == 0 {
		return "", false
	}
	named := slices.ContainsFunc(r.Gateway.Secrets, func(s config.Secret) bool { return strings.Contains(p.intent.Subject(), s.Env) })
	for _, word := range c.Words {
		if _, rest, isURL := strings.Cut(word, "://"); isURL && (c.Pushes() || c.Posts() && named) {
			authority, _, _ := strings.Cut(rest, "/")
			if host, err := hosts.Parse(authority[strings.LastIndexByte(authority, '@')+1:]); err == nil {
				return gateway.WriteGrant(host), r.Gateway.HasSecrets(r.sandbox, host)
			}
		}
	}
	return r.exactly(p), c.Pushes() || c.Posts() && named
}

// audited is the change that enters a decision in the audit log.
func (r *run) audited(p *permit) func(*store.Tx) error {
	entry := audit.Entry{
		Who: r.person.Name, Workspace: r.place, Run: r.turn.First.ID, Kind: audit.Call,
		What: cmp.Or(p.intent.Tool, p.call.Function.Name), Detail: r.scrub(p.intent.Subject()), Outcome: "allowed", Rule: p.rule,
	}
	if p.refusal != "" || p.intent.Tool == "" {
		entry.Outcome = "refused"
	} else if !p.runs() {
		entry.Outcome = "needs approval"
	}
	return func(tx *store.Tx) error { return audit.Add(tx, entry) }
}

// withhold returns the result of a call that does not run now.
func (r *run) withhold(ctx context.Context, p *permit) tools.Result {
	if p.refusal != "" {
		return tools.Result{Text: "Refused: " + p.refusal, Failed: true}
	} else if r.judging || r.guest() {
		return tools.Result{Text: "Refused: it would need approval, which this run cannot ask for.", Failed: true}
	}
	a := approvals.Approval{
		Tool: p.intent.Tool, Shown: p.intent.Whole(), Folder: r.session.Notes.Folder,
		Origin: approvals.Origin(r.turn.Last()), Function: p.call.Function, Rights: p.rights, For: r.title, Hosts: r.pass.Allowed(),
	}
	for _, n := range p.needs {
		a.Reasons, a.Grants = append(a.Reasons, n.reason), append(a.Grants, n.grant)
	}
	a.Reasons, a.Grants = slices.Compact(a.Reasons), slices.DeleteFunc(slices.Compact(a.Grants), func(grant string) bool { return grant == "" })
	id, err := r.Approvals.Request(ctx, a)
	if err != nil {
		return tools.Result{Text: "Refused: " + err.Error(), Failed: true}
	}
	// It counts as a failure, so that a model which only repeats it is stopped.
	return tools.Result{Failed: true, Text: fmt.Sprintf("Not run: waiting for approval %d. The person has been asked. If they approve, it runs and you get its result; "+
		"do not repeat it or work around it. Go on with what does not depend on it, or end your turn.", id)}
}
