package mcp

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/chela-assistant/chela/container/gateway"
	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/testkit"
	"github.com/chela-assistant/chela/internal/testkit/mcptest"
)

func TestServersComeAndGoAtRunTime(t *testing.T) {
	server := mcptest.New(0)
	site := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, nil))
	t.Cleanup(site.Close)
	var more map[string]config.MCPServer
	all := &Servers{Life: t.Context(), Home: config.Home(t.TempDir()), Network: gateway.Options{Owner: "ada"}, Idle: time.Hour,
		More: func() map[string]config.MCPServer { return more }}
	call := func() (Result, error) {
		return all.Call(t.Context(), "mcp__plugin_a__echo", map[string]any{"text": "it is key-of-the-plugin"})
	}
	if _, err := call(); err == nil {
		t.Error("a server that is not there answered")
	}

	more = map[string]config.MCPServer{"plugin_a": {URL: site.URL, Headers: map[string]string{"X-Api-Key": "key-of-the-plugin"}}, "../unfit": {URL: site.URL}}
	result, err := call()
	if testkit.Must(t, err); !strings.Contains(result.Text, "it is [redacted]") || len(all.For("ada")) != 1 || all.For("bob") != nil {
		t.Errorf("%q, with %d servers", result.Text, len(all.For("ada")))
	}
	first := all.For("ada")[0]
	if more = nil; all.For("ada") != nil || first.link.alive.Err() == nil {
		t.Error("a server outlived its plugin")
	}
}
