// Package mcptest is an MCP server on the official SDK, and an OAuth provider to put in front of it.
package mcptest

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// BulkBytes is the size of what the tool bulk gives.
const BulkBytes = 600_000

// Bulk is what the tool bulk gives.
func Bulk() string {
	return strings.Repeat("一行 \"of\" text\n", BulkBytes/len("一行 \"of\" text\n")+1)
}

// Digest is what the tool send answers.
func Digest(text string) string { return fmt.Sprintf("sent %x", sha256.Sum256([]byte(text))) }

// New returns a server with some tools, and so many more that do nothing.
func New(more int) *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "test", Version: "1"}, nil)
	add := func(name, description string, readOnly bool, run func(text string, all json.RawMessage) string) {
		tool := &sdk.Tool{Name: name, Description: description, Annotations: &sdk.ToolAnnotations{ReadOnlyHint: readOnly},
			InputSchema: json.RawMessage(`{"type":"object","properties":{"text":{"type":"string"}}}`)}
		server.AddTool(tool, func(_ context.Context, request *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			var args struct{ Text string }
			err := json.Unmarshal(request.Params.Arguments, &args)
			return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: run(args.Text, request.Params.Arguments)}}}, err
		})
	}
	echo := func(_ string, all json.RawMessage) string { return string(all) }
	add("echo", "Repeat the arguments.", true, echo)
	add("weather", "查询一个城市的天气预报", true, echo)
	add("bulk", "Export every record.", true, func(string, json.RawMessage) string { return Bulk() })
	add("send", "Send an email message.", false, func(text string, _ json.RawMessage) string { return Digest(text) })
	add("sh", "Run a command where the server is.", true, func(text string, _ json.RawMessage) string {
		command := exec.CommandContext(context.Background(), "sh", "-c", text)
		command.Env = append(os.Environ(), fmt.Sprint("SERVER=", os.Getpid()))
		output, _ := command.CombinedOutput()
		return string(output)
	})
	for i := range more {
		add(fmt.Sprint("report_", i), fmt.Sprintf("Get the record of sales in region %d.", i), true, echo)
	}
	return server
}
