package routines

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/chela-assistant/chela/agent/policy"
	"github.com/chela-assistant/chela/agent/tools"
	"github.com/chela-assistant/chela/container/executor"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/store"
)

const (
	keptOutputBytes = 8000
	maxTrailBytes   = 512 << 10
	maxChecked      = 5
	// Started is the parameter by which a check knows a file of this run from an old one.
	Started = "started"
	afresh  = "Write it afresh from the output so far, in the same form."
)

// trails holds the last successful run with any call: a person's, and each job's.
var trails = store.Table[Trail]("trails")

// Trail is what a run did.
type Trail struct {
	Task     string     `json:"task"`
	Answer   string     `json:"answer"`
	Folder   string     `json:"folder,omitempty"`
	Time     time.Time  `json:"time"`
	Taken    []Taken    `json:"taken"`
	Made     []string   `json:"made,omitempty"`  // the files that it left with some content, from Folder
	Unfit    string     `json:"unfit,omitempty"` // why it cannot be replayed
	From, To message.ID `json:",omitempty"`      // its messages
	Follows  message.ID `json:"-"`               // the one whose run asked for the approval that started it
	Job      uint64     `json:"job,omitempty"`

	size int
}

// Taken is a call and how it ended.
type Taken struct {
	Tool      string         `json:"tool"`
	Arguments map[string]any `json:"arguments"`
	Output    string         `json:"output"`
	Digest    string         `json:"digest"` // of all of that
	Failed    bool           `json:"failed,omitempty"`
	Replays   *Step          `json:"-"`
}

// Digest is short, since it only tells whether something has changed.
func Digest(value any) string {
	encoded, _ := json.Marshal(value) // plain data
	sum := sha256.Sum256(encoded)
	return fmt.Sprintf("%x", sum[:8])
}

// Add notes a call.
func (t *Trail) Add(intent tools.Intent, result tools.Result) {
	output := message.Ends(result.Text, keptOutputBytes)
	if t.size += len(output) + len(intent.Subject()) + len(intent.Text("content")); t.size > maxTrailBytes || len(t.Taken) >= 2*maxSteps {
		t.Unfit = "it was too long"
		t.Taken = t.Taken[:0]
	}
	if strings.TrimSpace(output) == noMatch && regexp.MustCompile(`\b(e?grep|rg)\b`).MatchString(intent.Text("command")) {
		output, result.Failed = noMatch, false
	}
	if intent.Connected() {
		intent.Arguments = map[string]any{whole: cmp.Or(intent.Subject(), "{}")}
	}
	t.Taken = append(t.Taken, Taken{intent.Tool, intent.Arguments, output, Digest(result.Text), result.Failed, nil})
}

func (t Taken) effective() bool {
	return !t.Failed && (Connected(t.Tool) || slices.Contains([]string{"shell", "read_file", "write_file", "edit_file", "send_file", "grep", "glob", "web_fetch", "web_search", "allow_host"}, t.Tool))
}

// Connected reports whether a tool is an MCP server's.
func Connected(tool string) bool { return tools.Intent{Tool: tool}.Connected() }

// Basis digests what the effective calls have read.
func Basis(taken []Taken) string {
	var digests []string
	for _, t := range taken {
		if t.effective() && t.informs() {
			digests = append(digests, t.Digest)
		}
	}
	return Digest(digests)
}

func (t Taken) informs() bool {
	return t.Output != tools.NoOutput && !slices.Contains([]string{"write_file", "edit_file", "send_file", "allow_host", "find_tools", tools.MCP}, t.Tool)
}

// Record keeps a successful run. One that an approval started goes on from the run that asked.
func Record(tx *store.Tx, m message.Message, t Trail) error {
	slot := store.Key(m.Person, t.Job)
	earlier, err := trails.Get(tx, slot)
	if t.Follows != 0 && (t.Follows < earlier.From || t.Follows > earlier.To || len(earlier.Taken) >= maxSteps) {
		t.Unfit = "other work came between its start and its approval"
	} else if t.Follows != 0 {
		t.From = earlier.From
		t.Task, t.Taken, t.Made = earlier.Task, append(earlier.Taken, t.Taken...), append(earlier.Made, t.Made...)
	}
	if own, _ := trails.Get(tx, store.Key(m.Person, 0)); t.Job != 0 && (own.Taken == nil || own.Job != 0) {
		err = errors.Join(err, trails.Put(tx, store.Key(m.Person, 0), t))
	}
	return errors.Join(err, trails.Put(tx, slot, t))
}

// Path digests the effective steps, with dates as parameters. It is empty if they cannot be replayed.
func (t Trail) Path() string {
	r, err := t.routine(false)
	if err != nil {
		return ""
	}
	var calls []any
	for _, s := range r.Steps {
		if s.Basis != "" {
			s.With, s.Content = nil, ""
		}
		calls = append(calls, s.Tool, s.Arguments(strings.TrimSpace))
	}
	return Digest(calls)
}

// routine makes a routine of the trail. If judged, the light model is to write afresh what a model wrote.
func (t Trail) routine(judged bool) (r Routine, err error) {
	r = Routine{Version: 1, Folder: t.Folder, Parameters: map[string]string{}}
	var used strings.Builder
	for _, taken := range t.Taken {
		fmt.Fprintln(&used, taken.Arguments)
	}
	values := Values(dates(t.Time))
	maps.DeleteFunc(values, func(name, date string) bool { return strings.ContainsAny(name, "+-") && strings.Contains(t.Task, date) }) // the person named it
	for _, name := range regexp.MustCompile(`[\pL\pN_./~-]*[\pL\pN](?:\.[a-zA-Z]\w{0,4}|/[\w-]+)\b`).FindAllString(used.String(), 200) {
		if len(r.Parameters) < 5 && !strings.HasPrefix(name, "//") && values.lift(name) == name && (Values{"path": name}).lift(t.Task) != t.Task {
			key := strings.TrimSuffix(fmt.Sprint("path", len(r.Parameters)+1), "1")
			r.Parameters[key], values[key] = name, name
		}
	}
	var checks []string
	for _, name := range t.Made {
		if len(checks) < maxChecked && strings.Contains(used.String(), path.Base(name)) {
			checks = append(checks, fmt.Sprintf("test -s %s -a $(stat -c %%Z %[1]s) -ge {{%s}}", values.lift(executor.Quote(name)), Started))
		}
	}
	r.Task, r.Check = values.lift(t.Task), strings.Join(slices.Compact(checks), " && ")
	if judged {
		r.Judgment = "Tell the person the result, in the form of this earlier answer but with none of its facts:\n" + message.Clip(t.Answer, 600)
	}
	r.Steps, err = t.steps(values, judged)
	return r, err
}

func (t Trail) steps(values Values, judged bool) (steps []Step, err error) {
	for i, taken := range t.Taken {
		if background, _ := taken.Arguments["background"].(bool); !taken.Failed && (background || slices.Contains([]string{"subagent", "schedule", "set_goal"}, taken.Tool)) {
			t.Unfit = "it left work running, with " + taken.Tool
		} else if !taken.effective() {
			continue
		}
		s := newStep(taken.Tool, Step{With: taken.Arguments}.Arguments(values.lift))
		s.Yields = shapeOf(taken)
		switch {
		case taken.Replays != nil:
			now := s.Yields
			if s = *taken.Replays; s.Deviation(taken) != "" && strings.HasPrefix(now, heading) {
				s.Yields = now
			} else if s.Deviation(taken) != "" {
				s.Yields = anything
			}
		case !t.derived(i, s):
		case judged:
			s.Judgment = afresh
		default:
			s.Basis = Basis(t.Taken[:i])
		}
		steps = append(steps, s)
	}
	if t.Unfit == "" && (steps == nil || len(steps) > maxSteps) {
		t.Unfit = fmt.Sprintf("it did not have 1 to %d steps that worked", maxSteps)
	}
	if t.Unfit != "" {
		return nil, message.Unfit("that run cannot be replayed: " + t.Unfit)
	}
	return steps, nil
}

// derived reports whether a step holds text that the model may have taken from earlier output. A
// program is taken to depend on its input's layout alone, and prose on all of it.
func (t Trail) derived(at int, s Step) bool {
	var read, own strings.Builder
	for _, taken := range t.Taken[:at] {
		if fmt.Fprintln(&own, taken.Arguments, shapeOf(taken)); taken.informs() {
			fmt.Fprintln(&read, strings.TrimPrefix(taken.Output, strings.TrimPrefix(shapeOf(taken), heading)))
		}
	}
	program := strings.HasPrefix(s.Content, "#!") || slices.Contains([]string{".sh", ".py", ".js", ".awk", ".sql", ".jq", ".rb", ".pl", ".go"}, path.Ext(s.Path))
	switch {
	case strings.TrimSpace(read.String()) == "":
		return false
	case s.Tool == "edit_file" || s.Tool == "write_file" && !program:
		return true
	case Connected(s.Tool): // any field may be prose, unless the person gave it
		var fields map[string]any
		_ = json.Unmarshal([]byte(fmt.Sprint(t.Taken[at].Arguments[whole])), &fields) // Add wrote it
		return slices.ContainsFunc(slices.Collect(maps.Values(fields)), func(value any) bool {
			text, isText := value.(string)
			return !isText || !strings.Contains(t.Task, text)
		})
	}
	seen, known, prints := words(read.String()), words(t.Task+" "+own.String()), regexp.MustCompile(`\b(echo|printf)\b|cat.*<<`).MatchString(s.Command)
	for _, c := range policy.Parse(s.Command).Commands { // a sum or a paraphrase shares no word with its source
		text := strings.Join(c.Words[1:], " ")
		states := c.Outputs != nil || len(text) > 20 || strings.ContainsAny(text, digits)
		novel := slices.ContainsFunc(slices.Collect(maps.Keys(words(text))), func(word string) bool { return !known[word] && len(word) > 1 })
		if (c.Words[0] == "echo" || c.Words[0] == "printf") && states && novel && !strings.Contains(text, "\x00") ||
			c.Words[0] == "cat" && len(c.Words) == 1 && strings.Contains(s.Command, "<<") && !strings.Contains(s.Command, "$") && !strings.Contains(s.Command, "#!") {
			return true
		}
	}
	for word := range words(fmt.Sprint(s.Arguments(strings.TrimSpace))) {
		if seen[word] && !known[word] && (len(word) > 1 && strings.ContainsAny(word, digits) || prints && len(word) > 3 || prints && strings.ContainsAny(word, digits[3:])) {
			return true
		}
	}
	return false
}

func words(text string) map[string]bool {
	all := map[string]bool{}
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '$' }) {
		all[word] = true
	}
	return all
}

// Unfinished reports whether a run left out a step that changes something, and took none such in its place.
func (r Routine) Unfinished(t Trail) bool {
	changes := func(tool, command string) bool {
		return Connected(tool) || tool == "write_file" || tool == "edit_file" || tool == "send_file" || policy.Parse(command).Class() != policy.Reading
	}
	replayed, repaired := 0, false
	for _, taken := range t.Taken {
		if command, _ := taken.Arguments["command"].(string); taken.Replays != nil && !taken.Failed {
			replayed++
		} else if taken.effective() && changes(taken.Tool, command) {
			return false
		} else {
			repaired = repaired || taken.effective()
		}
	}
	left := r.Steps[replayed:]
	return len(left) > 0 && !repaired || slices.ContainsFunc(left, func(s Step) bool { return changes(s.Tool, s.Command) })
}

// Repaired returns the routine with the steps of a run in which the model took over.
func (r Routine) Repaired(t Trail, values Values) (Routine, error) {
	steps, err := t.steps(values, r.Judgment != "")
	r.Version, r.Steps = r.Version+1, steps
	return r, err
}
