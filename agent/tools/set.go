package tools

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"

	"github.com/chela-assistant/chela/internal/model"
	"github.com/chela-assistant/chela/internal/workers"
	"github.com/chela-assistant/chela/memory/index"
)

const maxParallel = 16

// NoOutput is the result of a call that printed nothing.
const NoOutput = "[no output]"

// Set is the tools that a run may use. The zero value has none.
type Set struct {
	tools []Tool
	// Definitions is the tool list of every request.
	Definitions json.RawMessage

	parts sync.Map // by audience
}

// NewSet returns a set of the tools, and of the two with which the model reaches the unlisted ones.
func NewSet(tools ...Tool) *Set {
	s := &Set{tools: slices.Clip(tools)}
	if slices.ContainsFunc(tools, func(tool Tool) bool { return !tool.Listed }) {
		s.tools = append(s.tools,
			Define(Tool{Name: "find_tools", Listed: true, Description: "Look up further tools by keyword, such as grep, glob, job, web search, history, compact, goal, scheduled, share, subagent, task, code or an app such as mail."}, s.findTools),
			Define(Tool{Name: "call_tool", Listed: true, Ordered: true, Description: "Call a tool that find_tools gave."}, s.callTool))
	}
	var definitions []map[string]any
	for _, tool := range s.tools {
		if tool.Listed {
			definitions = append(definitions, map[string]any{"type": "function", "function": tool})
		}
	}
	s.Definitions, _ = json.Marshal(definitions) // plain data
	return s
}

// For returns the tools of an audience. A judge has few, and all of them listed.
func (s *Set) For(audience Audience) *Set {
	if known, ok := s.parts.Load(audience); ok {
		return known.(*Set)
	}
	part := s.where(func(tool *Tool) bool {
		if audience == Judge {
			tool.Listed = true
			return tool.For == Judge || slices.Contains([]string{"shell", "read_file", "grep", "glob"}, tool.Name)
		}
		return tool.For == Everyone || tool.For == audience || tool.For < audience && audience <= Owner
	})
	s.parts.Store(audience, part)
	return part
}

// ForGuest returns a collaborator's tools, with some that they have been allowed, all listed.
func (s *Set) ForGuest(allowed []string, routines bool) *Set {
	return s.where(func(tool *Tool) bool {
		tool.Listed = true
		return tool.For == Guest && (routines || tool.Name != "run_routine") || tool.Name == "recall" || tool.For == Everyone && slices.Contains(allowed, tool.Name)
	})
}

// Only returns the tools with some names.
func (s *Set) Only(names []string) *Set {
	return s.where(func(tool *Tool) bool { return slices.Contains(names, tool.Name) })
}

func (s *Set) where(keep func(*Tool) bool) *Set {
	var kept []Tool
	for _, tool := range s.tools {
		if tool.Name != "find_tools" && tool.Name != "call_tool" && keep(&tool) {
			kept = append(kept, tool)
		}
	}
	if kept == nil {
		return &Set{}
	}
	return NewSet(kept...)
}

// Run carries out calls side by side, and yields each one's index and result as it ends. Every
// call gets a result. The next call waits for the loop's body if either of the two is ordered.
func (s *Set) Run(ctx context.Context, env Env, calls []model.Call) iter.Seq2[int, Result] {
	return func(yield func(int, Result) bool) {
		results := make([]Result, len(calls))
		ended, scripts := make(chan int, len(calls)), env.Scripts()
		mayJoin := func(i, running int) bool {
			return running == 0 || running < maxParallel && !s.ordered(calls[i]) && !s.ordered(calls[i-1])
		}
		for next, running := 0, 0; next < len(calls) || running > 0; {
			if next < len(calls) && mayJoin(next, running) {
				go func(i int) {
					results[i] = s.result(ctx, env, calls[i])
					ended <- i
				}(next)
				next, running = next+1, running+1
				continue
			}
			select {
			case serve := <-scripts:
				serve()
			case i := <-ended:
				if running--; !yield(i, results[i]) {
					return
				}
			}
		}
	}
}

func (s *Set) ordered(call model.Call) bool {
	tool, _ := s.find(call.Function.Name)
	return tool.Ordered || s.connects(call.Function.Name)
}

func (s *Set) result(ctx context.Context, env Env, call model.Call) (result Result) {
	err := workers.Recover(func() (err error) {
		result, err = s.call(ctx, env, call.Function.Name, []byte(cmp.Or(call.Malformed, call.Function.Arguments)))
		return err
	})
	if err != nil {
		return Result{Text: "Error: " + err.Error(), Failed: true}
	}
	result.Text = cmp.Or(result.Text, NoOutput)
	return result
}

func (s *Set) call(ctx context.Context, env Env, name string, arguments []byte) (Result, error) {
	tool, ok := s.find(name)
	if ok {
		return tool.run(ctx, env, arguments)
	} else if s.connects(name) {
		given, err := decodeAny(arguments)
		if err != nil {
			return Result{}, err
		}
		return env.CallServer(ctx, name, given)
	}
	return Result{}, fmt.Errorf("there is no tool %.40q; the tools in this conversation are %v", name, s.Names())
}

// Names lists the tools.
func (s *Set) Names() (names []string) {
	for _, tool := range s.tools {
		names = append(names, tool.Name)
	}
	return names
}

// Has reports whether the set has a tool.
func (s *Set) Has(name string) bool {
	_, ok := s.find(name)
	return ok
}

func (s *Set) find(name string) (Tool, bool) {
	if i := slices.IndexFunc(s.tools, func(tool Tool) bool { return tool.Name == name }); i >= 0 {
		return s.tools[i], true
	}
	return Tool{}, false
}

type findArgs struct {
	Query string `json:"query"`
}

// findTools gives all unlisted tools when none matches, as for a query in another language.
func (s *Set) findTools(ctx context.Context, env Env, args findArgs) (Result, error) {
	var all, matching []any
	connected, notes := s.findConnected(ctx, env, args.Query)
	for _, tool := range connected {
		matching = append(matching, tool)
	}
	for _, tool := range s.tools {
		if tool.Listed {
			continue
		}
		if all = append(all, tool); mentions(tool.Name+" "+tool.Description, args.Query, connected != nil) {
			matching = append(matching, tool)
		}
	}
	if matching == nil {
		matching = all
	}
	text, err := json.Marshal(matching)
	return Result{Text: string(text) + notes}, err
}

// mentions reports whether a text has any word of a query. Unless strict, a part of a word will do.
func mentions(text, query string, strict bool) bool {
	if strict {
		terms := index.Terms(text)
		return slices.ContainsFunc(index.Terms(query), func(term string) bool { return slices.Contains(terms, term) })
	}
	return slices.ContainsFunc(strings.Fields(strings.ToLower(query)), func(word string) bool { return strings.Contains(strings.ToLower(text), word) })
}

type callArgs struct {
	Name      string `json:"name"`
	Arguments object `json:"arguments,omitempty"`
}

func (s *Set) callTool(ctx context.Context, env Env, args callArgs) (Result, error) {
	if args.Name == "call_tool" {
		return Result{}, fmt.Errorf(`field "name" must be the tool to run, not %s`, args.Name)
	}
	return s.call(ctx, env, args.Name, args.arguments())
}

func (args callArgs) arguments() []byte {
	if args.Arguments == nil {
		return []byte("{}")
	}
	return args.Arguments.RawMessage
}

// object is a JSON object with any fields. It is unnamed so that its schema is written in place.
type object = *struct {
	json.RawMessage `json:"-"`
}
