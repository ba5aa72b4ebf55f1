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

	"github.com/chela-assistant/chela/container/executor"
	"github.com/chela-assistant/chela/internal/hosts"
)

// Result is what the model is told of a call.
type Result = executor.Result

// Env is what a run lets its tools reach.
type Env interface {
	// Sandbox carries out a request in the run's sandbox.
	Sandbox(context.Context, executor.Request) (Result, error)
	// SendFile posts a file of the workspace to the chats that asked.
	SendFile(ctx context.Context, path string) error
	Earlier(id uint64, offset int) (string, error)
	SearchEarlier(words string) (string, error)
	CompactSoon()
	Fetch(ctx context.Context, url string, page int) (Result, error)
	Search(ctx context.Context, query string) (string, error)
	AllowHost(hosts.Host)
}

// Tool is one thing that the model can do.
type Tool struct {
	Name        string                 `json:"name"`
	Description string                 `json:"description"`
	Parameters  *jsonschema.Definition `json:"parameters"`

	access  Access
	listed  bool // in every request; the others are found with find_tools
	ordered bool // runs after the calls before it, and before those after it
	run     func(ctx context.Context, env Env, arguments []byte) (Result, error)
}

// define completes a tool from its function. Fields of Args are required unless they have omitempty.
func define[Args any](tool Tool, run func(context.Context, Env, Args) (Result, error)) Tool {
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
