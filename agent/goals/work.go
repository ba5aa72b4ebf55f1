package goals

import (
	"errors"
	"fmt"
	"strings"

	"github.com/chela-assistant/chela/internal/command"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/model"
	"github.com/chela-assistant/chela/internal/store"
)

// How much of a goal's work is shown.
const (
	PlanBytes   = 16 << 10
	DiffBytes   = 48 << 10
	OutputBytes = 2000 // of each check
)

// works are apart from the goals, which every step reads. A turn writes its own, so that looking
// waits for no checkpoint.
var works = store.Table[Work]("goal-work") // by person and number

// Work is how a goal's last turn left things.
type Work struct {
	Results []Result `json:"results,omitempty"`
	Changed int      `json:"changed_files"`
	Diff    string   `json:"diff"` // of all its turns
}

// Result is what a check did.
type Result struct {
	Check  string `json:"check"`
	Passed bool   `json:"passed"`
	Output string `json:"output"`
}

// review is /goal show.
func (d *Desk) review(tx *store.Tx, g Goal, spent model.Usage) (message.Answer, error) {
	work, err := works.Get(tx, store.Key(g.Person, g.ID))
	plan := d.Plan(g)
	texts := []string{g.status(spent)}
	if plan != "" {
		texts = append(texts, message.Verbatim(strings.TrimSpace(plan)))
	}
	for _, r := range work.Results {
		outcome := "Failed: "
		if r.Passed {
			outcome = "Passed: "
		}
		texts = append(texts, outcome+message.Code(r.Check))
	}
	if work.Changed > 0 {
		texts = append(texts, fmt.Sprintf("It has changed %d files:", work.Changed), message.Verbatim(message.Clip(work.Diff, DiffBytes/4)))
	}
	answer, failure := command.Answer(strings.Join(texts, "\n\n"), struct {
		Goal
		Work
		Plan  string      `json:"plan"`
		Spent model.Usage `json:"spent"`
	}{g, work, plan, spent})
	return answer, errors.Join(err, failure)
}
