package screen

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/chela-assistant/chela/internal/command"
)

type choice struct{ word, summary string }

// skillsIn reads the data of /skills.
func skillsIn(data []byte) (choices []choice) {
	var skills []struct{ Name, Description, Problem string }
	_ = json.Unmarshal(data, &skills) // then only commands complete
	for _, skill := range skills {
		if _, taken := command.Find(skill.Name); skill.Problem == "" && !taken {
			choices = append(choices, choice{"/" + clean(skill.Name), strings.Join(strings.Fields(skill.Description), " ")})
		}
	}
	return choices
}

// choices returns the last word of a command that is being typed, and what it may become.
func choices(typed string, skills []choice) (prefix string, all []choice) {
	if !strings.HasPrefix(typed, "/") || strings.Contains(typed, "\n") {
		return "", nil
	}
	words := strings.Split(typed, " ")
	if prefix = words[len(words)-1]; len(words) > 1 {
		spec, _ := command.Find(words[0][1:])
		for _, word := range spec.Complete(words[1:len(words)-1], prefix) {
			all = append(all, choice{word: word})
		}
		return prefix, all
	}
	for _, spec := range command.Table {
		all = append(all, choice{"/" + spec.Name, spec.Summary})
	}
	all = append(append(all, choice{"/exit", "Leave the chat; work goes on"}), skills...)
	return prefix, slices.DeleteFunc(all, func(c choice) bool { return !strings.HasPrefix(c.word, prefix) })
}

// completion returns what all choices have after prefix.
func completion(prefix string, all []choice) string {
	if len(all) == 0 {
		return ""
	}
	common := all[0].word + " "
	for _, c := range all {
		for !strings.HasPrefix(c.word+" ", common) {
			common = common[:len(common)-1]
		}
	}
	return strings.ToValidUTF8(common[len(prefix):], "")
}
