package mcp

import (
	"encoding/json"
	"fmt"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// Result is a tool's answer, without the server's keys.
type Result struct {
	Text   string
	Failed bool
	// JSON returns all of it as MCP has it, with any pictures and structured content.
	JSON func() string
}

func (s *Server) resultOf(answer *sdk.CallToolResult) Result {
	var parts []string
	for _, content := range answer.Content {
		parts = append(parts, textOf(content))
	}
	if parts == nil && answer.StructuredContent != nil {
		parts = []string{encode(answer.StructuredContent)}
	}
	return Result{Text: s.scrub(strings.Join(parts, "\n")), Failed: answer.IsError, JSON: func() string { return s.scrub(encode(answer)) }}
}

func textOf(content sdk.Content) string {
	const binary = "[%s, %d bytes. A script gets it in base64, with ?json after the tool's address.]"
	switch c := content.(type) {
	case *sdk.TextContent:
		return c.Text
	case *sdk.ImageContent:
		return fmt.Sprintf(binary, c.MIMEType, len(c.Data))
	case *sdk.AudioContent:
		return fmt.Sprintf(binary, c.MIMEType, len(c.Data))
	case *sdk.EmbeddedResource:
		if c.Resource != nil && c.Resource.Blob != nil {
			return fmt.Sprintf(binary, c.Resource.URI, len(c.Resource.Blob))
		} else if c.Resource != nil {
			return c.Resource.Text
		}
	}
	return encode(content)
}

func encode(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // it came from JSON
	return strings.TrimSpace(text.String())
}
