package mcp

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/textfile"
)

const (
	maxTools            = 1000
	maxNameBytes        = 128
	maxDescriptionBytes = 2000
	maxSchemaBytes      = 12 << 10
	freshFor            = 7 * 24 * time.Hour
	retryAfter          = time.Minute
)

// Tool is one of a server's, under its whole name.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Parameters  json.RawMessage `json:"parameters"`
	ReadOnly    bool            `json:"read_only,omitempty"`
}

// catalog is a server's tools as it last listed them. It is kept on disk, so that a search starts no server.
type catalog struct {
	Settings string    `json:"settings"` // a digest of those that the server had
	Listed   time.Time `json:"listed"`
	Tools    []Tool    `json:"tools"`

	failed  time.Time
	problem error
}

func (s *Server) digest() string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(encode(s.MCPServer))))
}

func (s *Server) catalogFile() string { return filepath.Join(s.folder, "tools.json") }

func (s *Server) cached() catalog {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.catalog.Settings == "" {
		content, _ := os.ReadFile(s.catalogFile())
		if json.Unmarshal(content, &s.catalog) != nil || s.catalog.Settings != s.digest() {
			s.catalog = catalog{Settings: s.digest()}
		}
	}
	return s.catalog
}

// ReadOnly reports whether the server has said that a tool changes nothing.
func (s *Server) ReadOnly(name string) bool {
	return slices.ContainsFunc(s.cached().Tools, func(t Tool) bool { return t.Name == name && t.ReadOnly })
}

// Tools returns the server's tools. It starts the server only if their list is missing or old, and
// gives the old list with any error.
func (s *Server) Tools(ctx context.Context) ([]Tool, error) {
	known := s.cached()
	if time.Since(known.Listed) < freshFor {
		return known.Tools, nil
	} else if time.Since(known.failed) < retryAfter {
		return known.Tools, known.problem
	}
	l, release, err := s.use(ctx)
	if err == nil {
		defer release()
		if time.Since(s.cached().Listed) >= freshFor {
			err = s.list(ctx, l.session)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil && !errors.Is(err, errLogin) { // a login should show at once
		s.catalog.failed, s.catalog.problem = time.Now(), s.failure(err)
	}
	return s.catalog.Tools, s.failure(err)
}

func (s *Server) list(ctx context.Context, session *sdk.ClientSession) error {
	fresh, seen := catalog{Settings: s.digest(), Listed: time.Now()}, 0
	if offers := session.InitializeResult(); offers == nil || offers.Capabilities == nil || offers.Capabilities.Tools == nil {
		return errors.New("it offers no tools")
	}
	for tool, err := range session.Tools(ctx, nil) {
		if seen++; err != nil {
			return err
		} else if seen > maxTools {
			break
		} else if tool != nil && len(tool.Name) <= maxNameBytes && !strings.ContainsAny(tool.Name, " \t\r\n") {
			fresh.Tools = append(fresh.Tools, s.toolOf(tool))
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.catalog = fresh
	_ = save(s.catalogFile(), fresh) // else the next daemon asks again
	return nil
}

func (s *Server) toolOf(tool *sdk.Tool) Tool {
	if fields, ok := tool.InputSchema.(map[string]any); ok {
		delete(fields, "$schema")
	}
	schema := json.RawMessage(s.scrub(encode(tool.InputSchema)))
	if len(schema) > maxSchemaBytes || !json.Valid(schema) {
		schema = json.RawMessage(encode(message.Clip(string(schema), maxSchemaBytes)))
	}
	return Tool{
		Name: Prefix + s.Name + "__" + tool.Name, Description: message.Clip(s.scrub(tool.Description), maxDescriptionBytes),
		Parameters: schema, ReadOnly: tool.Annotations != nil && tool.Annotations.ReadOnlyHint,
	}
}

// save replaces a private file in one step.
func save(name string, value any) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	return textfile.Swap(name, encode(value))
}
