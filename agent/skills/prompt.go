package skills

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/chela-assistant/chela/agent/tools"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/memory/index"
)

const (
	listingBytes = 2600
	leastTold    = 80 // bytes of a description; with less room only names are listed
	maxFound     = 5
	maxSuggested = 2
	foundBytes   = 400
)

var uses = store.Table[use]("skill-uses")

type use struct {
	Uses int       `json:"uses"`
	Last time.Time `json:"last_used,omitzero"`
}

func (s Skill) offered() bool { return s.Problem == "" && !s.OnRequest }

func (s Skill) line(limit int) string {
	return "- " + s.Name + ": " + message.Clip(s.Description, limit) + "\n"
}

// Listing returns the prompt's part, and whether it has every description whole.
func Listing(all []Skill) (text string, whole bool) {
	all = slices.DeleteFunc(slices.Clone(all), func(s Skill) bool { return !s.offered() })
	var lines strings.Builder
	for limit := maxDescriptionBytes + len("…"); limit >= leastTold; limit = limit * 3 / 4 {
		lines.Reset()
		for i := 0; i < len(all) && lines.Len() <= listingBytes; i++ {
			lines.WriteString(all[i].line(limit))
		}
		if lines.Len() <= listingBytes {
			return strings.TrimSpace(lines.String()), limit > maxDescriptionBytes
		}
	}
	lines.Reset()
	for i := 0; i < len(all) && lines.Len()+len(all[i].Name) < listingBytes-maxNameBytes; i++ {
		lines.WriteString(all[i].Name + " ")
	}
	return fmt.Sprintf("There are %d. Given words in place of a name, load_skill searches them. Among them: %s", len(all), strings.TrimSpace(lines.String())), false
}

// search ranks by the words that a skill shares with a text, the rare ones first.
func search(all []Skill, text string, leastShared, limit int) []Skill {
	scores, shared := map[string]float64{}, map[string]int{}
	for _, term := range slices.Compact(slices.Sorted(slices.Values(index.Terms(message.Clip(text, 2000))))) {
		var holders []string
		for i := range all {
			if all[i].offered() && slices.Contains(all[i].terms(), term) {
				holders = append(holders, all[i].Name)
			}
		}
		for _, name := range holders {
			if scores[name] += math.Log(1 + float64(len(all))/float64(len(holders))); len(holders) <= max(len(all)/4, maxFound) {
				shared[name]++
			}
		}
	}
	found := slices.DeleteFunc(slices.Clone(all), func(s Skill) bool { return scores[s.Name] == 0 || shared[s.Name] < leastShared })
	slices.SortStableFunc(found, func(a, b Skill) int { return cmp.Compare(scores[b.Name], scores[a.Name]) })
	return found[:min(len(found), limit)]
}

// Suggest returns a line for each skill that bears on a task, and their names.
func Suggest(all []Skill, task string) (names, lines []string) {
	if all == nil {
		return nil, nil
	}
	for _, s := range search(all, task, 2, maxSuggested) {
		names, lines = append(names, s.Name), append(lines, "[A skill that may fit]\n"+strings.TrimSpace(s.line(foundBytes)))
	}
	return names, lines
}

// Body returns a skill's instructions for the model, with a person's words in place of $ARGUMENTS.
func (l *Library) Body(s Skill, arguments string) (body string) {
	s.shelf.within(func(files fs.FS) { _, body = load(files, s.file, s.Name) })
	heading, root := "[The skill "+s.Name+"]\n", "~"
	if s.From != fromWorkspace && s.From != fromChela {
		root = l.Inside(filepath.Join(s.shelf.root, s.shelf.dir)) // the home itself is in no sandbox
		root = path.Dir(root)
	}
	folder := path.Join(root, path.Dir(s.file))
	if s.From != fromChela {
		heading = "[The skill " + s.Name + ". The files that it names are in " + folder + "]\n"
	}
	if strings.Contains(body, " !`") || strings.Contains(body, "\n!`") || strings.Contains(body, "```!") { // Claude Code runs these itself
		heading += "[Commands that it marks with ! have not been run. Run them first, with shell.]\n"
	}
	return heading + strings.NewReplacer("$ARGUMENTS", arguments, "${CLAUDE_PLUGIN_ROOT}", root, "${CLAUDE_SKILL_DIR}", folder, "{baseDir}", folder).Replace(body)
}

// Used counts a use.
func Used(tx *store.Tx, place, name string) error {
	before, err := uses.Get(tx, useKey(place, name))
	return errors.Join(err, uses.Put(tx, useKey(place, name), use{before.Uses + 1, time.Now()}))
}

func useKey(place, name string) []byte { return store.Key(place + "\x00" + name) }

type loadArgs struct {
	Name string `json:"name"`
}

// Tool is load_skill.
func (l *Library) Tool() tools.Tool {
	return tools.Define(tools.Tool{Name: "load_skill", Listed: true, Description: "Read a skill's instructions."}, func(ctx context.Context, env tools.Env, args loadArgs) (tools.Result, error) {
		place := env.Caller().Origin.Workspace()
		if s, ok := l.Find(place, args.Name); ok && s.OnRequest {
			return tools.Result{}, fmt.Errorf("only the person can start that skill, with /%s", s.Name)
		} else if ok {
			return tools.Result{Text: l.Body(s, "")}, l.DB.Persist(ctx, func(tx *store.Tx) error { return Used(tx, place, s.Name) })
		}
		var lines strings.Builder
		for _, s := range search(l.All(place), args.Name, 0, maxFound) {
			lines.WriteString(s.line(foundBytes))
		}
		return tools.Result{Text: "No skill has that name. " + cmp.Or(lines.String(), "None has those words either.")}, nil
	})
}
