package agent

import (
	"fmt"
	"slices"
	"strings"

	"github.com/chela-assistant/chela/agent/tools"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/model"
)

const (
	maxSameFailures = 4
	keptFailures    = 5
)

// failures notices a model that repeats a failing step. A step that differs in any call, such as
// another edit before the same test, starts the count again.
type failures struct {
	step    []string
	running int
	tool    string
	result  string
	latest  []string // failed calls, for a judge
}

func (f *failures) note(calls []model.Call, results []tools.Result) {
	var step []string
	for _, call := range calls {
		step = append(step, call.Function.Name, call.Function.Arguments, call.Malformed)
	}
	i := slices.IndexFunc(results, func(result tools.Result) bool { return result.Failed })
	if i < 0 || !slices.Equal(step, f.step) {
		*f = failures{step: step, latest: f.latest}
	}
	if i >= 0 {
		f.running++
		f.tool, f.result = calls[i].Function.Name, results[i].Text
		f.latest = append(f.latest[max(len(f.latest)+1-keptFailures, 0):], message.Clip(f.tool+" "+calls[i].Function.Arguments, 300)+"\n"+message.Ends(f.result, 600))
	}
}

// stuck says why the run should end, or nothing.
func (f *failures) stuck() string {
	if f.running < maxSameFailures {
		return ""
	}
	words := []rune(strings.Join(strings.Fields(f.result), " "))
	return fmt.Sprintf("the same %.40s call failed %d times running (%s)", f.tool, f.running, string(words[max(len(words)-600, 0):]))
}
