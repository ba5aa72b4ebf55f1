package agent

import (
	"context"
	"slices"
	"strings"

	"github.com/chela-assistant/chela/agent/mcp"
	"github.com/chela-assistant/chela/agent/tools"
	"github.com/chela-assistant/chela/agent/web"
	"github.com/chela-assistant/chela/container/executor"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/workspace/files"
)

// What an MCP tool does happens beyond the sandbox, where no undo reaches. So once outside text may
// be behind a call, one that can change anything there, or carry data to a stranger, asks.

const (
	actsOutside = "It can act beyond my sandbox, and text from outside may be behind it."
	carriesOut  = "It has an address that neither you nor a page gave me, so it could carry your data out."
)

// Servers returns the MCP servers that the run may use.
func (r *run) Servers() []*mcp.Server {
	if !r.hasProfile() || !r.tools.Has(tools.MCP) {
		return nil
	}
	return r.MCP.For(r.person.Name)
}

// CallServer calls a tool that was permitted, and cuts its result to a page.
func (r *run) CallServer(ctx context.Context, name string, arguments map[string]any) (tools.Result, error) {
	answer, err := r.callServer(ctx, name, arguments)
	result := tools.Result{Text: r.scrub(answer.Text), Failed: answer.Failed}
	if len(result.Text) > files.PageBytes {
		kept, err := r.Sandbox(ctx, executor.Request{Show: message.Ends(result.Text, mcp.MaxBytes/4), Timeout: copyTimeout})
		if result.Text = message.Ends(result.Text, files.PageBytes); err == nil && !kept.Failed {
			result.Text = kept.Text
		}
	}
	return result, err
}

func (r *run) callServer(ctx context.Context, name string, arguments map[string]any) (mcp.Result, error) {
	server, tool, err := mcp.Resolve(r.Servers(), name)
	if err != nil {
		return mcp.Result{}, err
	}
	return server.Call(ctx, tool, arguments)
}

// acts reports whether a tool asks once a session holds outside text.
func acts(server *mcp.Server, name string, hasArguments bool) bool {
	return !server.Contained() && (!server.ReadOnly(name) || server.Roams() && hasArguments)
}

func (r *run) weighConnected(p *permit) {
	name := p.intent.Tool
	server, _, err := mcp.Resolve(r.Servers(), name)
	switch {
	case err != nil:
		p.refusal = err.Error()
	case r.readOnly() && !server.ReadOnly(name):
		p.refusal = "this run is in read-only mode, in which only the MCP tools that find_tools marks read_only can be used."
	case !r.session.Notes.Tainted || server.Contained():
	case acts(server, name, len(p.intent.Arguments) > 0):
		p.need(actsOutside, name)
	case slices.ContainsFunc(addressesIn("", p.intent.Arguments), func(address string) bool { return !r.browsing.seen(r, address) }):
		p.need(carriesOut, name)
	}
	if p.refusal == "" && !r.readOnly() && server.ChangesFiles() {
		r.checkpoint()
	}
}

// addressesIn returns the web addresses in a JSON value. Where its field's name promises one, a server may supply the scheme.
func addressesIn(field string, value any) (addresses []string) {
	switch value := value.(type) {
	case string:
		promised := slices.ContainsFunc([]string{"url", "uri", "link", "host", "domain"}, func(word string) bool {
			return strings.HasSuffix(strings.TrimSuffix(strings.ToLower(field), "s"), word)
		})
		if _, _, err := web.Parse(value); err == nil && (strings.Contains(value, "://") || promised && strings.Contains(value, ".")) {
			return []string{value}
		}
		return slices.DeleteFunc(strings.Fields(value), func(word string) bool {
			return !strings.HasPrefix(strings.ToLower(word), "http") || !strings.Contains(word, "://")
		})
	case []any:
		for _, item := range value {
			addresses = append(addresses, addressesIn(field, item)...)
		}
	case map[string]any:
		for name, item := range value {
			addresses = append(addresses, addressesIn(name, item)...)
		}
	}
	return addresses
}
