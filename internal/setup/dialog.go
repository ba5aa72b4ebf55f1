package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/width"

	"github.com/chela-assistant/chela/internal/config"
)

const maxChoices = 12

// Dialog sets a home up by asking. After a failed test it asks again.
type Dialog struct {
	Out io.Writer
	Ask func(question string, secret bool) (string, error) // an error ends the dialog
}

// Run writes nothing until the last question is answered.
func (d Dialog) Run(ctx context.Context, home config.Home) (plan Plan, err error) {
	d.say("Welcome to Chela. It needs a model; Ctrl-C leaves with nothing written.")
	for plan.Model.Name == "" && err == nil {
		if plan.Model, err = d.server(ctx); err == nil {
			plan.Model, err = d.model(ctx, plan.Model)
		}
	}
	if err == nil {
		plan.Bots, err = d.bots(ctx, plan)
	}
	if err != nil {
		return plan, err
	}
	return plan, plan.write(home, false)
}

func (d Dialog) say(format string, args ...any) { fmt.Fprintf(d.Out, format+"\n", args...) }

func (d Dialog) show(choices []string) {
	d.say("")
	for i, choice := range choices {
		d.say("%3d  %s", i+1, choice)
	}
}

// choose returns the index of a choice, which is given by its number or its first letters.
func (d Dialog) choose(question string, choices []string) (int, error) {
	for d.show(choices); ; d.say("Type a number from 1 to %d.", len(choices)) {
		answer, err := d.Ask(question+" [1]", false)
		i := numbered(answer, len(choices))
		if i < 0 {
			i = slices.IndexFunc(choices, func(choice string) bool { return strings.HasPrefix(strings.ToLower(choice), strings.ToLower(answer)) })
		}
		if i >= 0 || err != nil {
			return i, err
		}
	}
}

// numbered returns the index that an answer stands for, or -1. No answer stands for the first.
func numbered(answer string, choices int) int {
	if n, _ := strconv.Atoi(width.Fold.String(cmp.Or(answer, "1"))); n >= 1 && n <= choices {
		return n - 1
	}
	return -1
}

func (d Dialog) server(ctx context.Context) (m config.Model, err error) {
	all := found(ctx)
	ready := len(all)
	var choices []string
	for _, p := range all {
		how := "running"
		if p.model().APIKey != "" {
			how = "with the key in " + p.keyName
		}
		choices = append(choices, fmt.Sprintf("%s at %s, %s", p.title, hostOf(p.url), how))
	}
	for _, p := range providers() {
		if !p.local {
			all, choices = append(all, p), append(choices, fmt.Sprintf("%s at %s, with a key that you enter", p.title, hostOf(p.url)))
		}
	}
	all, choices = append(all, provider{}), append(choices, "Another OpenAI-compatible server")
	i, err := d.choose("Which one?", choices)
	if err != nil {
		return m, err
	} else if m = all[i].model(); i < ready {
		return m, nil
	}
	question := "The key:"
	for ; m.BaseURL == "" && err == nil; question = "The key, if it needs one:" {
		m.BaseURL, err = d.Ask("Its address, such as http://127.0.0.1:11434/v1:", false)
	}
	if err == nil {
		m.APIKey, err = d.Ask(question, true)
	}
	return m, err
}

// model returns one that has passed its test, or else one with no name.
func (d Dialog) model(ctx context.Context, m config.Model) (config.Model, error) {
	m.Name = "any"
	if _, err := (Plan{Model: m}).settings(); err != nil {
		d.say("That cannot work: %v.", err)
		return config.Model{}, nil
	}
	models, err := list(ctx, m)
	if errors.Is(err, errRefused) {
		d.say("The key failed the test: %v. Enter another, or choose another server.", err)
		return config.Model{}, nil
	} else if err != nil {
		d.say("There is no list of models: %v.", err)
	}
	if m.Name, err = d.name(names(models)); err != nil || m.Name == "" {
		return config.Model{}, err
	}
	m.ContextWindow = window(ctx, m, models)
	d.say("Testing %s…", m.Name)
	if err := try(ctx, Plan{Model: m}); err != nil {
		d.say("%v. Choose again.", err)
		return config.Model{}, nil
	}
	d.say("It answers.")
	return m, nil
}

// name takes a name that is not listed only if no listed one holds it.
func (d Dialog) name(all []string) (string, error) {
	if len(all) == 0 {
		return d.Ask("The model's name, or nothing to go back:", false)
	} else if len(all) == 1 {
		return all[0], nil
	}
	for matches := all; ; {
		shown := matches[:min(len(matches), maxChoices)]
		if d.show(shown); len(matches) > len(shown) {
			d.say("     and %d more", len(matches)-len(shown))
		}
		answer, err := d.Ask("Which model? A number, a name, or part of one to search [1]", false)
		matches = slices.DeleteFunc(slices.Clone(all), func(name string) bool { return !strings.Contains(strings.ToLower(name), strings.ToLower(answer)) })
		if i := numbered(answer, len(shown)); i >= 0 {
			return shown[i], err
		} else if err != nil || len(matches) == 0 || slices.Contains(all, answer) {
			return answer, err
		}
	}
}

func (d Dialog) bots(ctx context.Context, plan Plan) ([]Bot, error) {
	for {
		i, err := d.choose("Reach Chela from a chat app too?", []string{"Not now", "Telegram", "Slack", "Discord"})
		if err != nil || i == 0 {
			return nil, err
		}
		b := Bots()[i-1]
		for j, token := range b.Tokens {
			if b.Tokens[j].Value, err = d.Ask(token.Where+":", true); err != nil {
				return nil, err
			}
		}
		if b.Tokens[0].Value == "" {
			continue
		} else if err = checkBot(ctx, plan, b); err == nil {
			return []Bot{b}, nil
		}
		d.say("Not added: %v. Enter it again, or go on without.", err)
	}
}
