package tools

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/chela-assistant/chela/agent/mcp"
	"github.com/chela-assistant/chela/workspace/files"
)

// MCP names the tool that lists the servers' tools. A set that has it has those too.
const MCP = "mcp"

const scriptHint = `[To keep bulky data out of this conversation, call mcp__ tools from the shell: curl -sS --fail-with-body "$CHELA_TOOLS/NAME" -d JSON prints the result's text. ` +
	`Make JSON from a file with jq -Rs or python, and pass it with --data-binary @-. Spell out each NAME in the command.]`

// Connected returns the tool that opens a set to MCP servers.
func Connected() []Tool {
	return []Tool{Define(Tool{Name: MCP, Description: "List the tools of the connected MCP servers by name."}, listServers)}
}

type serverArgs struct {
	Server string `json:"server,omitempty"`
}

func listServers(ctx context.Context, env Env, args serverArgs) (Result, error) {
	servers := env.Servers()
	if one, _, err := mcp.Resolve(servers, strings.TrimSuffix(args.Server, "__*")+"__*"); err == nil {
		servers = []*mcp.Server{one}
	} else if servers == nil {
		return Result{Text: "None is connected here. The owner adds one with [mcp.NAME] in config.toml."}, nil
	}
	listing := mcp.List(ctx, servers)
	return Result{Text: strings.TrimSpace(listing.Overview(files.PageBytes/2) + "\nfind_tools gives a tool's parameters.\n" + listing.Problems())}, nil
}

// findConnected returns the servers' tools that match a query, and what else the model should know.
func (s *Set) findConnected(ctx context.Context, env Env, query string) (found []mcp.Tool, notes string) {
	if !s.Has(MCP) {
		return nil, ""
	}
	listing := mcp.List(ctx, env.Servers())
	if found, notes = listing.Find(query), scriptHint; len(listing) == 0 {
		return nil, ""
	} else if found == nil { // as for a query in another language than the tools'
		notes = "[No MCP tool matches. Look again with words from these names:]\n" + listing.Overview(files.PageBytes/8)
	}
	return found, "\n" + strings.TrimSpace(notes+"\n"+listing.Problems())
}

// connects reports whether a name is for a server's tool, and the set has those.
func (s *Set) connects(name string) bool { return strings.HasPrefix(name, mcp.Prefix) && s.Has(MCP) }

// decodeAny takes any object, since a server checks its own. Long numbers keep their digits.
func decodeAny(arguments []byte) (given map[string]any, err error) {
	decoder := json.NewDecoder(bytes.NewReader(arguments))
	if decoder.UseNumber(); !json.Valid(arguments) || decoder.Decode(&given) != nil {
		return nil, errors.New("the arguments are not one whole JSON object")
	}
	return given, nil
}

// Connected reports whether the call is of an MCP server's tool.
func (i Intent) Connected() bool { return strings.HasPrefix(i.Tool, mcp.Prefix) }

// encoded is the one spelling of a call's arguments that rules see: sorted, and with no spaces.
func (i Intent) encoded() string {
	if len(i.Arguments) == 0 {
		return ""
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(i.Arguments) // they came from JSON
	return strings.TrimSpace(text.String())
}
