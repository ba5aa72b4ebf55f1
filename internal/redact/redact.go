// Package redact keeps tokens and keys out of text that leaves the daemon.
package redact

import (
	"io"
	"strings"
)

// Shorter values are placeholders for servers that want no key, and occur in ordinary words.
const shortestSecret = 6

const mask = "[redacted]"

// String returns text with every secret masked.
func String(text string, secrets ...string) string {
	for _, secret := range secrets {
		if len(secret) >= shortestSecret {
			text = strings.ReplaceAll(text, secret, mask)
		}
	}
	return text
}

// Writer masks secrets in each Write. A slog handler writes a record in one call.
type Writer struct {
	To      io.Writer
	Secrets []string
}

func (w Writer) Write(p []byte) (int, error) {
	_, err := io.WriteString(w.To, String(string(p), w.Secrets...))
	return len(p), err
}
