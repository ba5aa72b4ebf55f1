package mcp

import (
	"context"
	"io"
	"maps"
	"net/http"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/chela-assistant/chela/container"
	"github.com/chela-assistant/chela/container/gateway"
	"github.com/chela-assistant/chela/internal/config"
)

// MaxBytes is the longest message to or from a server.
const MaxBytes = 16 << 20

func (s *Server) transport(l *link) (sdk.Transport, error) {
	if s.URL != "" {
		return &sdk.StreamableClientTransport{
			Endpoint: s.URL, HTTPClient: &http.Client{Transport: headed(s.Headers)}, OAuthHandler: s.login, MaxEventSize: MaxBytes, DisableStandaloneSSE: true,
		}, nil
	}
	program := container.Program{
		Name: "mcp:" + s.Name, Command: s.Command, Folder: filepath.Join(s.folder, "files"), Mounts: s.Mounts, Workspace: s.Workspace,
	}
	program.Gateway = s.gateway(program.Name)
	l.pass = program.Gateway.NewPass(program.Name, s.all.Network.Owner, 0)
	l.pass.AllowWrites(true) // each call has been judged
	context.AfterFunc(l.alive, l.pass.Close)
	variables := maps.Clone(l.pass.StandIns())
	maps.Copy(variables, s.Env)
	for name, value := range variables {
		program.Env = append(program.Env, name+"="+value)
	}
	process, err := s.all.Sandboxes.Start(l.alive, program)
	ends := pipe{process, l.end}
	return &sdk.IOTransport{Reader: ends, Writer: ends, MaxLineLength: MaxBytes}, err
}

// gateway makes one that has only this server's secrets, and none of the owner's grants.
func (s *Server) gateway(sandbox string) *gateway.Gateway {
	options := s.all.Network
	options.Allow = slices.Concat(options.Allow, registries(s.Command[0]), slices.DeleteFunc(slices.Clone(s.Network), func(host string) bool { return host == config.AnyHost }))
	options.Owner, options.Secrets, options.Open = sandbox, s.Secrets, options.Open || s.Roams()
	options.Granted = func(string, string) bool { return false }
	return gateway.New(options)
}

// registries are the hosts from which a launcher installs the server that it is given.
func registries(program string) []string {
	switch path.Base(program) {
	case "npx":
		return []string{"registry.npmjs.org"}
	case "uvx", "uv", "pipx":
		return []string{"pypi.org", "files.pythonhosted.org"}
	}
	return nil
}

// pipe ends a link with the program's last words, which the SDK would drop.
type pipe struct {
	io.ReadWriter
	end context.CancelCauseFunc
}

func (p pipe) Read(into []byte) (int, error) {
	n, err := p.ReadWriter.Read(into)
	if err != nil {
		p.end(err)
	}
	return n, err
}

func (p pipe) Write(data []byte) (int, error) {
	_, _ = p.ReadWriter.Write(data) // Read learns of the end too, and why
	return len(data), nil
}

func (pipe) Close() error { return nil }

// statusKey is where a call learns the HTTP status of its own request.
type statusKey struct{}

// headed adds the configured headers. The SDK follows no redirect to another origin.
type headed map[string]string

func (h headed) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	for name, value := range h {
		request.Header.Set(name, value)
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if status, ok := request.Context().Value(statusKey{}).(*atomic.Int32); ok && request.Method == http.MethodPost {
		status.Store(int32(response.StatusCode))
	}
	if !strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") || response.StatusCode != http.StatusOK {
		response.Body = http.MaxBytesReader(nil, response.Body, MaxBytes)
	}
	return response, nil
}
