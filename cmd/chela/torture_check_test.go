//go:build linux

package main

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// history is what people, the model and the workspaces saw of a run. Each task has a label of its
// kind and a number, such as run12.
type history struct {
	Chats   map[string]*chatHistory // by gateway, a space, and the chat
	Results map[string][]string     // by label: each result that the model was shown, in order
	Ran     []string                // a line for each command that ran: its label, and the number of its call
}

type chatHistory struct {
	Asked []string // labels
	Said  []string // the bot's messages that still stand
}

const (
	repeatMark = "(possible repeat)\n"
	commandRan = "it ran"
)

var (
	taskLabel  = regexp.MustCompile(`\b(chat|run|ask|deny|sub|child|job|goal)\d+\b`)
	answerLine = regexp.MustCompile(`(?m)^did (.*)$`)
	goalDone   = regexp.MustCompile(`^Goal \d+ \(do (goal\d+)\) is done`)
	notRun     = regexp.MustCompile(`^(Not|Error: not) run`)
	// These may rightly come twice in the same words.
	notice = regexp.MustCompile(`when the model is back|^Goal \d+ .* (is paused|is waiting|goes on)|I cannot hear you|database cannot be written`)
)

func kindOf(label string) string { return strings.TrimRight(label, "0123456789") }

func relabel(label, kind string) string { return kind + strings.TrimPrefix(label, kindOf(label)) }

// violations returns each promise that the history breaks.
func (h history) violations() (all []string) {
	report := func(format string, args ...any) { all = append(all, fmt.Sprintf(format, args...)) }
	told := map[string]bool{}
	for name, chat := range h.Chats {
		answered := chat.answered(name, report)
		for i, label := range answered {
			if told[label] = true; slices.Contains(answered[:i], label) {
				report("answered twice: %s in %s", label, name)
			}
		}
		if !inOrder(chat.Asked, answered) {
			report("answers reordered: %s", name)
		}
	}
	ran, runs := h.runs(report)
	for name, chat := range h.Chats {
		if !inOrder(chat.Asked, ran) {
			report("commands reordered: %s", name)
		}
		for _, label := range chat.Asked {
			h.checkTask(label, told, runs, report)
		}
	}
	slices.Sort(all)
	return all
}

// answered returns the labels that a chat's messages answer, without Telegram's marked repeats.
func (c *chatHistory) answered(name string, report func(string, ...any)) (labels []string) {
	seen, last := map[string]bool{}, ""
	for _, text := range c.Said {
		text, marked := strings.CutPrefix(text, repeatMark)
		switch onTelegram := strings.HasPrefix(name, "telegram"); {
		case !onTelegram && (marked || strings.HasPrefix(text, interim)):
			report("left standing: %q in %s", text, name)
		case strings.HasPrefix(text, interim), marked && text == last:
			continue
		case seen[text] && !notice.MatchString(text):
			report("sent twice: %q in %s", text, name)
		}
		seen[text], last = true, text
		if done := goalDone.FindStringSubmatch(text); done != nil {
			labels = append(labels, done[1])
		} else {
			labels = append(labels, taskLabel.FindAllString(answerLine.FindString(text), -1)...)
		}
	}
	return labels
}

// runs returns the labels of the commands that ran, in order, and how often each did.
func (h history) runs(report func(string, ...any)) (labels []string, runs map[string]int) {
	calls, runs := map[string]bool{}, map[string]int{}
	for _, line := range h.Ran {
		label := taskLabel.FindString(line)
		if runs[label]++; calls[line] || runs[label] > 1 && kindOf(label) != "goal" { // a goal calls anew in each turn
			report("ran twice: %s", line)
		}
		if calls[line] = true; kindOf(label) == "run" {
			labels = append(labels, label)
		}
	}
	return labels, runs
}

func (h history) checkTask(label string, told map[string]bool, runs map[string]int, report func(string, ...any)) {
	if !told[label] {
		report("lost: %s", label)
		return
	}
	results := h.Results[label]
	shown := func(words string) bool {
		return slices.ContainsFunc(results, func(result string) bool { return strings.Contains(result, words) })
	}
	switch kind := kindOf(label); {
	case kind == "chat":
	case len(results) == 0:
		report("no result: %s", label)
	case kind == "sub":
		if child := relabel(label, "child"); shown("Started") || told[child] {
			h.checkTask(child, told, runs, report)
		}
	case kind == "deny" && runs[label] > 0:
		report("ran though denied: %s", label)
	case kind == "ask" && strings.Contains(results[len(results)-1], "waiting for approval"):
		report("approved in vain: %s", label)
	case runs[label] == 0 && (kind == "goal" || shown(commandRan)):
		report("never ran: %s", label)
	case runs[label] > 0 && kind != "goal" && notRun.MatchString(results[len(results)-1]):
		report("ran though the model was told otherwise: %s", label)
	}
}

// inOrder reports whether the labels of a conversation keep their order. Errands have lanes of their own.
func inOrder(asked, got []string) bool {
	var places []int
	for _, label := range got {
		if i := slices.Index(asked, label); i >= 0 && kindOf(label) != "job" && kindOf(label) != "goal" {
			places = append(places, i)
		}
	}
	return slices.IsSorted(places)
}

// summary counts what happened, to show that the run did real work.
func (h history) summary() string {
	counts := map[string]int{}
	for _, chat := range h.Chats {
		for _, label := range chat.Asked {
			counts["tasks"]++
			counts["tasks: "+kindOf(label)]++
		}
		for _, text := range chat.Said {
			if counts["replies"]++; strings.HasPrefix(text, repeatMark) {
				counts["replies: marked as possible repeats"]++
			} else if strings.HasPrefix(text, interim) {
				counts["replies: progress left on Telegram"]++
			}
		}
	}
	for _, line := range h.Ran {
		counts["commands run"]++
		counts["commands run: "+kindOf(taskLabel.FindString(line))]++
	}
	numbers := regexp.MustCompile(`\d+|chela-\w+`)
	for _, results := range h.Results {
		counts[fmt.Sprintf("last results: %.90q", numbers.ReplaceAllString(results[len(results)-1], "N"))]++
	}
	return tally(counts)
}

func tally(counts map[string]int) (lines string) {
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		lines += fmt.Sprintf("\n%6d %s", counts[name], name)
	}
	return lines
}

func soundHistory() history {
	return history{
		Chats: map[string]*chatHistory{
			"telegram 1": {
				Asked: []string{"run1", "run2", "run3", "goal4"},
				Said:  []string{"did run1", repeatMark + "did run1", interim, "Goal 1 (do goal4) is done", repeatMark + "did run2 run3"},
			},
			"slack 1": {
				Asked: []string{"job5", "ask6", "deny7", "sub8"},
				Said:  []string{"did ask6 deny7", "did sub8", "Job 1 (do job5):\n\ndid job5", "did child8"},
			},
		},
		Results: map[string][]string{
			"run1": {commandRan}, "run2": {"Outcome unknown"}, "run3": {commandRan}, "goal4": {commandRan}, "job5": {commandRan},
			"ask6": {"waiting for approval", commandRan}, "deny7": {"waiting for approval"}, "sub8": {"Started"}, "child8": {commandRan},
		},
		Ran: []string{"run1 1", "run3 2", "goal4 3", "goal4 4", "job5 5", "ask6 6", "child8 7"},
	}
}

func TestTheTortureCheckerFindsEachBrokenPromise(t *testing.T) {
	equal(t, strings.Join(soundHistory().violations(), "\n"), "")
	say := func(chat, text string) func(*history) {
		return func(h *history) { h.Chats[chat].Said = append(h.Chats[chat].Said, text) }
	}
	unsay := func(chat string, i int) func(*history) {
		return func(h *history) { h.Chats[chat].Said = slices.Delete(h.Chats[chat].Said, i, i+1) }
	}
	run := func(line string) func(*history) { return func(h *history) { h.Ran = append(h.Ran, line) } }
	for want, spoil := range map[string]func(*history){
		"lost: run2":                   unsay("telegram 1", 4),
		"lost: goal4":                  unsay("telegram 1", 3),
		"lost: job5":                   unsay("slack 1", 2),
		"lost: child8":                 unsay("slack 1", 3),
		`sent twice: "did run2 run3"`:  say("telegram 1", "did run2 run3"),
		`sent twice: "did run1"`:       say("telegram 1", repeatMark+"did run1"), // not next to its original
		`left standing: "did child8"`:  say("slack 1", repeatMark+"did child8"),
		`left standing: "` + interim:   say("slack 1", interim),
		"answered twice: job5":         say("slack 1", "Job 2 (do job5):\n\ndid job5"),
		"answered twice: goal4":        say("telegram 1", "Goal 2 (do goal4) is done"),
		"ran twice: ask6":              run("ask6 6"),
		"ran twice: run3":              run("run3 9"),
		"ran twice: goal4":             run("goal4 4"),
		"ran though denied: deny7":     run("deny7 9"),
		"commands reordered: telegram": run("run2 9"),
		"answers reordered: slack":     func(h *history) { slices.Reverse(h.Chats["slack 1"].Said) },
		"never ran: run1":              func(h *history) { h.Ran = h.Ran[1:] },
		"no result: run2":              func(h *history) { delete(h.Results, "run2") },
		"approved in vain: ask6":       func(h *history) { h.Results["ask6"] = h.Results["ask6"][:1] },
		"told otherwise: run1":         func(h *history) { h.Results["run1"] = []string{"Not run"} },
	} {
		h := soundHistory()
		spoil(&h)
		contains(t, strings.Join(h.violations(), "\n"), want)
	}
}
