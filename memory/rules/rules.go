// Package rules keeps a person's pinned rules, in RULES.md. The model gets that file whole in every
// request for them; this package only finds the rules in it, to list and remove them.
package rules

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/width"

	"github.com/chela-assistant/chela/internal/command"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/memory/pages"
)

// File is the page's name.
const File = "RULES.md"

// Rules are everyone's.
type Rules struct {
	pages.Shelf
	MaxBytes int // of one person's, when they add one
}

type rule struct {
	ID   int    `json:"id"`
	Text string `json:"text"`
}

func parse(text string) []rule {
	all := []rule{}
	for i, item := range pages.Items(text) {
		all = append(all, rule{i + 1, item.Text})
	}
	return all
}

// Of returns a person's rules as the model gets them.
func (r Rules) Of(tx *store.Tx, person string) (string, error) {
	text, err := r.Read(tx, person, File)
	if err == nil && !utf8.ValidString(text) {
		err = fmt.Errorf("people/%s/%s is not UTF-8: save it as that", person, File)
	}
	return strings.TrimRight(text, "\n "), err
}

// Command is /rule add TEXT, list and remove NUMBER.
func (r Rules) Command(tx *store.Tx, call command.Call) (message.Answer, error) {
	text, err := r.Of(tx, call.Person.Name)
	if err != nil {
		return message.Failure("I cannot read your rules: " + err.Error() + "."), nil
	}
	all := parse(text)
	save := func(text, said string, about rule) (message.Answer, error) {
		if err := r.Write(tx, call.Person.Name, File, strings.TrimLeft(strings.TrimRight(text, "\n")+"\n", "\n")); err != nil {
			return message.Answer{}, err
		}
		return command.Answer(said, about)
	}

	verb, rest := command.Cut(call.Args)
	switch verb {
	case "", "list", "列表":
		return list(all)
	case "remove", "delete", "删除":
		number, _ := strconv.Atoi(strings.Trim(width.Fold.String(rest), "#."))
		i := slices.IndexFunc(all, func(r rule) bool { return r.ID == number || r.Text == rest })
		if i < 0 {
			return message.Failure("Give the number of one of your rules; /rule list shows them."), nil
		}
		return save(pages.Without(text, func(item pages.Item) bool { return item.Text == all[i].Text }), "Removed: "+all[i].Text, all[i])
	case "add", "添加":
	default:
		return message.Failure("Nothing is pinned by that. Use /rule add TEXT, /rule list or /rule remove NUMBER."), nil
	}
	added := rule{ID: len(all) + 1, Text: strings.ReplaceAll(rest, "\r\n", "\n")}
	text = pages.With(text, "", added.Text)
	if i := slices.IndexFunc(all, func(r rule) bool { return r.Text == added.Text }); i >= 0 {
		return command.Answer(fmt.Sprintf("That is rule %d already.", all[i].ID), all[i])
	} else if rest == "" {
		return message.Failure("Write the rule after it: /rule add Answer in English."), nil
	} else if len(text) > r.MaxBytes {
		return message.Failure(fmt.Sprintf("Not added: your rules would have over %d bytes, and every request carries them. Remove or shorten some.", r.MaxBytes)), nil
	}
	return save(text, fmt.Sprintf("Pinned as rule %d.", added.ID), added)
}

func list(all []rule) (message.Answer, error) {
	if len(all) == 0 {
		return command.Answer("You have no rules. /rule add TEXT pins one, which I keep word for word in every conversation with you.", all)
	}
	var lines []string
	for _, r := range all {
		lines = append(lines, fmt.Sprintf("%d. %s", r.ID, strings.ReplaceAll(r.Text, "\n", "\n   ")))
	}
	return command.Answer(strings.Join(lines, "\n"), all)
}
