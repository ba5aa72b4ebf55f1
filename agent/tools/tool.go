// Package tools is what the model can do. A tool is a typed function; its schema and the check of
// its arguments both come from the type. A failure is a result that says what to try instead.
package tools

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sashabaranov/go-openai/jsonschema"

	"github.com/chela-assistant/chela/agent/mcp"
	"github.com/chela-assistant/chela/agent/spending"
	"github.com/chela-assistant/chela/container/executor"
	"github.com/chela-assistant/chela/internal/hosts"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/workspace/lsp"
)

// Result is what the model is told of a call.
type Result = executor.Result

// Env is what a run lets its tools reach.
type Env interface {
	// Sandbox carries out a request in the run's sandbox.
	Sandbox(context.Context, executor.Request) (Result, error)
	// Change is Sandbox for a request that changes one file.
	Change(ctx context.Context, path string, request executor.Request) (Result, error)
	Question(context.Context, lsp.Question) (Result, error)
	Servers() []*mcp.Server
	CallServer(ctx context.Context, name string, arguments map[string]any) (Result, error)
	// Scripts gives work that commands need done between their start and their end.
	Scripts() <-chan func()
	// SendFile posts a file of the workspace to the chats that asked.
	SendFile(ctx context.Context, path string) error
	Earlier(id uint64, offset int) (string, error)
	SearchEarlier(words string) (string, error)
	CompactSoon()
	Fetch(ctx context.Context, url string, page int) (Result, error)
	Search(ctx context.Context, query string) (string, error)
	AllowHost(hosts.Host)
	Recall(ctx context.Context, query string) (string, error)
	Remember(ctx context.Context, kind, text string, replaces uint64) (string, error)
	Caller() Caller
	// Expect has the run wait for a teammate's message before its next step.
	Expect()
	// Preface puts a sentence before the run's answer.
	Preface(sentence string)
	// End ends the run after this step, with a verdict or a question.
	End(done bool, reason string)
}

// Caller is the run that makes a call.
type Caller struct {
	Origin   message.Message // who it is for, and where
	Prompted message.ID      // its latest message that no agent wrote
	Folder   string
	Tools    []string // those that it can give a subagent
	Left     spending.Cap
}

// Audience is the runs that have a tool.
type Audience int

// The audiences.
const (
	Everyone Audience = iota
	Chat              // any conversation
	Direct            // a person's own conversation
	Owner             // the owner's own conversation
	Guest
	Goal
	Judge
)

// Tool is one thing that the model can do.
type Tool struct {
	Name        string                 `json:"name"`
	Description string                 `json:"description"`
	Parameters  *jsonschema.Definition `json:"parameters"`

	Access  Access   `json:"-"`
	For     Audience `json:"-"`
	Listed  bool     `json:"-"` // in every request; the others are found with find_tools
	Ordered bool     `json:"-"` // runs after the calls before it, and before those after it
	run     func(ctx context.Context, env Env, arguments []byte) (Result, error)
}

// Define completes a tool from its function. Fields of Args are required unless they have omitempty.
func Define[Args any](tool Tool, run func(context.Context, Env, Args) (Result, error)) Tool {
	schema, err := jsonschema.GenerateSchemaForType(*new(Args))
	if err != nil {
		panic(err)
	}
	schema.AdditionalProperties = nil // decode checks this, at no cost in tokens
	for name, field := range schema.Properties {
		if field.Type == jsonschema.Object {
			field.AdditionalProperties = true // llama.cpp would else allow only {}
			schema.Properties[name] = field
		}
	}
	tool.Parameters = schema
	tool.run = func(ctx context.Context, env Env, arguments []byte) (Result, error) {
		var args Args
		if err := decode(schema, arguments, &args); err != nil {
			return Result{}, fmt.Errorf("%w. Call it again as %s", err, tool.signature())
		}
		return run(ctx, env, args)
	}
	return tool
}

// Stored is Define for a tool whose whole effect is one transaction.
func Stored[Args any](db *store.DB, tool Tool, change func(*store.Tx, Caller, Args) (string, error)) Tool {
	tool.Ordered = true
	return Define(tool, func(ctx context.Context, env Env, args Args) (result Result, err error) {
		caller := env.Caller()
		err = db.Persist(ctx, func(tx *store.Tx) (err error) {
			if ctx.Err() != nil { // what a stopped run starts, nobody would stop
				return context.Cause(ctx)
			}
			result.Text, err = change(tx, caller, args)
			return err
		})
		return result, err
	})
}

func decode(schema *jsonschema.Definition, arguments []byte, into any) error {
	var given map[string]any
	if json.Unmarshal(arguments, &given) != nil {
		return fmt.Errorf("the arguments are not one whole JSON object (if they were cut off, send less at a time): %.80q", arguments)
	}
	maps.DeleteFunc(given, func(_ string, value any) bool { return value == nil })
	for _, name := range slices.Sorted(maps.Keys(given)) {
		field, known := schema.Properties[name]
		text, _ := given[name].(string)
		switch {
		case !known:
			return fmt.Errorf("there is no field %.40q", name)
		case field.Enum != nil && !slices.Contains(field.Enum, text), !jsonschema.Validate(field, given[name]):
			shown, _ := json.Marshal(given[name])
			return fmt.Errorf("field %q must be %s, not %.40s", name, legalValues(field), shown)
		}
	}
	for _, name := range schema.Required {
		if given[name] == nil {
			return fmt.Errorf("field %q is missing", name)
		}
	}
	for name, value := range given {
		if _, nested := value.(map[string]any); nested { // long numbers in it keep their digits
			exact, _ := decodeAny(arguments)
			given[name] = exact[name]
		}
	}
	normal, _ := json.Marshal(given) // 30.0 is an integer too
	return json.Unmarshal(normal, into)
}

func (t Tool) signature() string {
	var required, optional []string
	for _, name := range slices.Sorted(maps.Keys(t.Parameters.Properties)) {
		if values := legalValues(t.Parameters.Properties[name]); slices.Contains(t.Parameters.Required, name) {
			required = append(required, name+": "+values)
		} else {
			optional = append(optional, name+"?: "+values)
		}
	}
	return t.Name + "{" + strings.Join(append(required, optional...), ", ") + "}"
}

func legalValues(field jsonschema.Definition) string {
	if field.Enum != nil {
		return `"` + strings.Join(field.Enum, `" or "`) + `"`
	}
	return string(field.Type)
}
