package goals

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/chela-assistant/chela/agent/spending"
	"github.com/chela-assistant/chela/agent/web"
	"github.com/chela-assistant/chela/inbox"
	"github.com/chela-assistant/chela/internal/command"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/store"
)

const (
	listedEnded  = 10
	keptGuidance = 10
	usage        = "/goal TEXT sets one, with optional lines scope:, invariants:, verify:, check:, budget: and wrapup:."
)

var verbs = map[string]string{
	"": "list", "list": "list", "列表": "list", "status": "status", "状态": "status", "show": "show", "follow": "follow", "关注": "follow", "unfollow": "unfollow", "pause": "pause", "暂停": "pause",
	"resume": "resume", "继续": "resume", "clear": "clear", "cancel": "clear", "stop": "pause", "取消": "clear", "edit": "edit", "修改": "edit",
}

// Command is /goal. A verb that is followed by other words than a number starts a goal's text, as in "list my invoices".
func (d *Desk) Command(tx *store.Tx, call command.Call) (message.Answer, error) {
	word, rest := command.Cut(call.Args)
	if bare := strings.TrimRight(word, "0123456789#"); verbs[bare] != "" && bare != word { // 暂停1, or a number alone
		word, rest = cmp.Or(bare, "status"), strings.TrimSpace(word[len(bare):]+" "+rest)
	}
	number, after := command.Cut(rest)
	id, notNumber := strconv.ParseUint(strings.TrimPrefix(number, "#"), 10, 64)
	label, _ := cutLabel(strings.SplitN(rest, "\n", 2)[0])
	stopped, _ := choose(tx, call.Person.Name, 0, "resume")
	verb, asBudget := verbs[word], after != "" && new(Budget).read(rest) == nil && new(Budget).read(after) != nil
	switch {
	case verb == "resume" && (asBudget || notNumber != nil && stopped.ID != 0 && stopped.State != Active && !stopped.ended()), verb == "edit" && label != "":
		id, after = 0, rest
	case word == "help" && rest == "", verb != "" && (number == "all" && after == "" || strings.Trim(after, "0123456789, ") == "" && after != "" && verb != "resume"):
		return message.Failure(usage + " The others take one number: list, status, show, follow, unfollow, edit, pause, resume and clear."), nil
	case rest != "" && (notNumber != nil || after != "" && verb != "resume" && verb != "edit"), verb == "":
		verb, after = "set", call.Args
	}
	err := web.Note(tx, call.Person.Name, web.Links(after))
	answer, failure := d.do(tx, call.Message, verb, id, after)
	return command.Explained(answer, errors.Join(err, failure))
}

func (d *Desk) do(tx *store.Tx, from message.Message, verb string, id uint64, text string) (message.Answer, error) {
	switch verb {
	case "list":
		return list(tx, from.Person)
	case "set":
		g, err := d.start(tx, from, text)
		if err != nil {
			return message.Answer{}, err
		}
		checks := "It has no line that starts with check:, so the judge alone decides."
		if g.Checks != nil {
			checks = fmt.Sprintf("It must pass its checks (%d).", len(g.Checks))
		}
		return command.Answer(fmt.Sprintf("Started goal %d, with a budget of %s. %s I will tell you when it ends; /goal follow %[1]d shows its progress.", g.ID, g.Budget, checks), g)
	}
	g, err := choose(tx, from.Person, id, verb)
	spent, failure := spending.Total(tx, g.Lane())
	switch err = cmp.Or(err, failure); {
	case err != nil:
		return message.Answer{}, err
	case verb == "status":
		return command.Answer(g.status(spent), g)
	case verb == "show":
		return d.review(tx, g, spent)
	case verb == "follow":
		return d.follow(tx, g, from)
	case g.ended():
		return message.Answer{}, message.Unfit(fmt.Sprintf("goal %d is %s already: set a new one", g.ID, g.State))
	}

	said := ""
	switch verb {
	case "unfollow":
		g.Followers, said = slices.DeleteFunc(g.Followers, func(m message.Message) bool { return m.Chat == from.Chat }), "is no longer followed here."
	case "edit":
		changes, unfit := Parse(text)
		if unfit != nil || changes.Text != "" || changes.Terms() == "" && changes.Budget == (Budget{}) {
			return message.Answer{}, message.Unfit(cmp.Or(unfit, errors.New("give the lines to replace, like /goal edit 1 check: make test")).Error())
		}
		g.Spec = changes.over(g.Spec)
		g.Name, g.Passed, said = g.name(), 0, "now reads:\n\n"+message.Verbatim(g.Statement()+"\nbudget: "+g.Budget.String())
	case "resume":
		var more Budget
		amounts := text
		if label, value := cutLabel(text); label == "budget" {
			amounts = value
		}
		answers := g.State == Waiting && strings.Trim(text, "0123456789") == "" // as in "option 2"
		if text != "" && (answers || more.read(amounts) != nil) {
			more, g.Guidance = Budget{}, append(g.Guidance[max(len(g.Guidance)+1-keptGuidance, 0):], message.Clip(text, maxCharacters))
		}
		g.extend(more, spent)
		idle := g.State != Active || g.Stage == WrappingUp || inbox.Count(tx, g.Lane()) == 0
		if g.Stage == WrappingUp {
			g.Stage = Working
		}
		g.State, g.Reason, g.Stalled, g.Unjudged, g.Resumed, said = Active, "", 0, 0, g.Turns, "goes on, with a budget of "+g.Budget.String()+"."
		if idle {
			g.Claim = Claim{}
			err = d.proceed(tx, g, strings.TrimSpace(g.Failure+"\n\nThe person has resumed it. "+text))
		}
	default:
		g.State, g.Reason, said = Paused, "", fmt.Sprintf("is paused. /goal resume %d goes on.", g.ID)
		if verb == "clear" {
			g.State, said = Cancelled, "is cancelled. Its files stay."
		}
		others := slices.DeleteFunc(slices.Clone(g.Followers), func(m message.Message) bool { return m.Chat == from.Chat })
		err = errors.Join(d.halt(tx, g), d.Router.Post(tx, others, g.news()))
		g.dropPassingFollowers()
	}
	answer, failure := command.Answer(g.Title()+" "+said, g)
	return answer, errors.Join(err, failure, d.save(tx, g))
}

// choose needs no number where only one goal can be meant.
func choose(tx *store.Tx, person string, id uint64, verb string) (Goal, error) {
	if id != 0 {
		g, err := all.Get(tx, store.Key(person, id))
		if g.ID == 0 && err == nil {
			err = message.Unfit(fmt.Sprintf("you have no goal %d; /goal list shows yours", id))
		}
		return g, err
	}
	candidates, err := open(tx, person)
	narrower := slices.DeleteFunc(slices.Clone(candidates), func(g Goal) bool { return (g.State == Active) == (verb == "resume") })
	switch {
	case len(narrower) == 1 && verb != "clear":
		return narrower[0], err
	case len(candidates) > 1 && verb != "status" && verb != "show":
		return Goal{}, message.Unfit("you have several goals, so add the number; /goal list shows them")
	case len(candidates) > 0:
		return candidates[len(candidates)-1], err
	}
	for g, err := range all.Backward(tx, store.Key(person)) {
		return g, err
	}
	return Goal{}, message.Unfit("you have no goal. " + strings.TrimSuffix(usage, "."))
}

func list(tx *store.Tx, person string) (message.Answer, error) {
	goals, err := open(tx, person)
	ended := 0
	for g, failure := range all.Backward(tx, store.Key(person)) {
		if err = errors.Join(err, failure); ended == listedEnded {
			break
		} else if g.ended() {
			goals, ended = append(goals, g), ended+1
		}
	}
	if err != nil {
		return message.Answer{}, err
	} else if goals == nil {
		return command.Answer("You have no goal. "+usage, []Goal{})
	}
	slices.SortFunc(goals, func(a, b Goal) int { return cmp.Compare(a.ID, b.ID) })
	var lines []string
	for _, g := range goals {
		lines = append(lines, "- "+g.line())
	}
	return command.Answer(strings.Join(lines, "\n"), goals)
}
