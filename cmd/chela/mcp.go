package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"
	"golang.org/x/time/rate"

	"github.com/chela-assistant/chela/agent/mcp"
	"github.com/chela-assistant/chela/agent/plugins"
	"github.com/chela-assistant/chela/channels/terminal"
	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/memory/index"
	"github.com/chela-assistant/chela/memory/profile"
)

// Each tool that adds something may do so this often, after a burst.
const (
	addEvery = 6 * time.Second
	addBurst = 20
)

func mcpCommand() *cobra.Command {
	serve := &cobra.Command{
		Use: "mcp", Short: "Serve your memory, decisions, goals and chat to an MCP client, over standard input and output", Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			return ownersServer().Run(c.Context(), &sdk.StdioTransport{})
		},
	}
	serve.AddCommand(&cobra.Command{
		Use: "login NAME", Short: "Authorize Chela with the MCP server [mcp.NAME]", Args: cobra.ExactArgs(1),
		RunE: func(c *cobra.Command, args []string) error {
			home, err := config.FindHome()
			if err != nil {
				return err
			}
			settings, err := config.Load(home)
			if err != nil {
				return err
			}
			servers := (&plugins.Shelf{Dir: home.Plugins()}).Servers(settings, filepath.Clean)
			maps.Copy(servers, settings.MCP)
			return mcp.Login(c.Context(), home, args[0], servers[args[0]], os.Stdin, os.Stdout)
		},
	})
	return serve
}

// offered is a tool that stands for a command of the table. It has at most one argument, which ends the command's line.
type offered struct {
	name, description string
	line, argument    string
	adds              bool
	filter            func(json.RawMessage) (json.RawMessage, error)
}

func ownersServer() *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "chela", Version: "1"}, nil)
	for _, o := range []offered{
		{name: "memory_search", line: "/memory search", argument: "query", description: "Search the person's memory: profile, decisions, notes, documents and past conversations."},
		{name: "memory_add", line: "/note", argument: "text", adds: true, description: "Add a note to the person's memory. Searches find it; it does not change their profile or rules."},
		{name: "decisions", line: "/memory list", filter: onlyDecisions, description: "List the person's decisions with their reasons, and their ideas and projects."},
		{name: "goals", line: "/goal list", description: "List the goals that the person's assistant works on, and their states."},
		{name: "message_me", line: "/notify", argument: "text", adds: true, description: "Send the person a message, in the chat where they last spoke."},
	} {
		schema := map[string]any{"type": "object", "properties": map[string]any{}}
		if o.argument != "" {
			schema["properties"], schema["required"] = map[string]any{o.argument: map[string]string{"type": "string"}}, []string{o.argument}
		}
		pace := rate.NewLimiter(rate.Every(addEvery), addBurst)
		tool := &sdk.Tool{Name: o.name, Description: o.description, InputSchema: schema, Annotations: &sdk.ToolAnnotations{ReadOnlyHint: !o.adds, DestructiveHint: new(false)}}
		server.AddTool(tool, func(ctx context.Context, request *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			data, err := o.call(ctx, request.Params.Arguments, pace)
			if err != nil {
				data = []byte(err.Error())
			}
			return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: string(data)}}, IsError: err != nil}, nil
		})
	}
	return server
}

func (o offered) call(ctx context.Context, arguments json.RawMessage, pace *rate.Limiter) (json.RawMessage, error) {
	line := o.line
	if o.argument != "" {
		var given map[string]any
		_ = json.Unmarshal(arguments, &given) // then the text is missing
		text, _ := given[o.argument].(string)
		if line += " " + text; strings.TrimSpace(text) == "" {
			return nil, fmt.Errorf("give %q, as text", o.argument)
		}
	}
	if o.adds && !pace.Allow() {
		return nil, fmt.Errorf("that is too many at once: wait %v", addEvery)
	}
	data, err := askDaemon(ctx, line)
	if err == nil && o.filter != nil {
		return o.filter(data)
	}
	return data, err
}

// askDaemon returns what a command prints with --json.
func askDaemon(ctx context.Context, line string) (json.RawMessage, error) {
	home, err := config.FindHome()
	if err != nil {
		return nil, err
	}
	answer, err := terminal.Call(ctx, home.Socket(), line)
	if answer.Failed {
		err = errors.New(answer.Text)
	}
	return answer.Data, err
}

func onlyDecisions(data json.RawMessage) (json.RawMessage, error) {
	type entry struct {
		Kind  index.Kind `json:"kind"`
		Text  string     `json:"text"`
		Since time.Time  `json:"since"`
	}
	var all []entry
	if err := json.Unmarshal(data, &all); err != nil {
		return nil, err
	}
	return json.Marshal(slices.DeleteFunc(all, func(e entry) bool {
		return e.Kind != profile.Decision && e.Kind != profile.Idea && e.Kind != profile.Project
	}))
}
