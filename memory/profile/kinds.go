package profile

import (
	"regexp"
	"slices"
	"strings"

	"github.com/chela-assistant/chela/memory/index"
	"github.com/chela-assistant/chela/memory/rules"
)

// The kinds of belief.
const (
	Fact       index.Kind = "fact"
	Preference index.Kind = "preference"
	Boundary   index.Kind = "boundary"
	Lens       index.Kind = "lens"
	Decision   index.Kind = "decision"
	Idea       index.Kind = "idea"
	Project    index.Kind = "project"
	Rule       index.Kind = "rule"
	Skill      index.Kind = "skill"
)

// place is where a kind stands. The first of a file also takes what is under any other heading.
type place struct {
	kind          index.Kind
	file, heading string
	also          string // what such a heading may hold
}

var places = []place{
	{Fact, "PROFILE.md", "Facts", "fact 事实"}, {Preference, "PROFILE.md", "Preferences", "prefer 偏好 喜好"}, {Boundary, "PROFILE.md", "Boundaries", "boundar 边界"},
	{Lens, "LENSES.md", "", ""}, {Rule, rules.File, "", ""},
	{Decision, "DECISIONS.md", "Decisions", "decision 决"}, {Idea, "DECISIONS.md", "Ideas", "idea 想法"}, {Project, "DECISIONS.md", "Projects", "project 项目"},
}

var files = []string{"PROFILE.md", "LENSES.md", "DECISIONS.md", rules.File}

func placeOf(kind index.Kind) place {
	if i := slices.IndexFunc(places, func(p place) bool { return p.kind == kind }); i >= 0 {
		return places[i]
	}
	return place{}
}

// kindUnder goes by the innermost heading that names a kind.
func kindUnder(file, headings string) (kind index.Kind) {
	for heading := range strings.SplitSeq(headings, "\n") {
		for _, p := range places {
			if p.file == file && (kind == "" || slices.ContainsFunc(strings.Fields(p.also), func(word string) bool { return strings.Contains(heading, word) })) {
				kind = p.kind
			}
		}
	}
	return kind
}

func guess(text string) index.Kind {
	switch text = strings.ToLower(text); {
	case regexp.MustCompile(`\b(ask|check with) (me )?(first|before)\b|\bwithout asking\b|先问|先确认`).MatchString(text):
		return Boundary
	case regexp.MustCompile(`\b(decided|chose)\b|决定|选择了`).MatchString(text):
		return Decision
	case regexp.MustCompile(`\b(answers?|repl(y|ies)|call me|address me)\b|回答|回复|叫我`).MatchString(text) && regexp.MustCompile(`prefer|always|never|like|keep|call me|喜欢|总是|请|不要|叫我`).MatchString(text):
		return Preference
	}
	return Fact
}
