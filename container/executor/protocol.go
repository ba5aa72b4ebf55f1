// Package executor is the first process of every sandbox, and the daemon's way to talk to it.
// Requests and results are lines of JSON on one stream, matched by ID. When the stream ends, so
// does everything that the executor started. The daemon trusts nothing that comes back.
package executor

import (
	"bufio"
	"encoding/json"
	"io"
	"sync"
	"time"

	"github.com/chela-assistant/chela/workspace/files"
	"github.com/chela-assistant/chela/workspace/lsp"
	"github.com/chela-assistant/chela/workspace/page"
)

const (
	maxRequestBytes = 32 << 20
	maxResultBytes  = 1 << 20
)

// Request asks for the one operation that is set.
type Request struct {
	Shell *Shell       `json:",omitempty"`
	Job   *Job         `json:",omitempty"`
	Read  *files.Read  `json:",omitempty"`
	Write *files.Write `json:",omitempty"`
	Edit  *files.Edit  `json:",omitempty"`
	Grep  *files.Grep  `json:",omitempty"`
	Glob  *files.Glob  `json:",omitempty"`
	Brief *files.Brief `json:",omitempty"`
	Page  *page.Page   `json:",omitempty"`
	// Show is text from elsewhere, to be cut to a page and kept as any other output.
	Show string `json:",omitempty"`
	// Question is for a language server.
	Question *lsp.Question `json:",omitempty"`
	Pipe     *Pipe         `json:",omitempty"`
	// The results of these three are not cut to a page.
	Picture *files.Picture `json:",omitempty"`
	List    *files.List    `json:",omitempty"` // gives a files.Listing, as JSON
	Extract *files.Extract `json:",omitempty"` // gives a files.Content, as JSON
	// Idle fails while a process that a command started is alive.
	Idle bool `json:",omitempty"`

	// Servers, beside an operation, asks whether any of these language servers is installed.
	Servers [][]string `json:",omitempty"`

	// Timeout, if set, cancels the request from the daemon's side.
	Timeout time.Duration `json:"-"`
}

// Shell runs a command.
type Shell struct {
	Command    string
	Background bool
}

// Job waits for a background command, or stops it.
type Job struct {
	ID   string
	Stop bool
}

// Result is an operation's output, cut to a page.
type Result struct {
	Text      string
	Failed    bool `json:",omitempty"`
	Cancelled bool `json:",omitempty"` // it was ended early; Text has the output so far
	Served    bool `json:",omitempty"` // one of the request's Servers is installed
}

type requestFrame struct {
	ID     uint64
	Cancel bool `json:",omitempty"`
	Request
}

// resultFrame with ID 0 is the executor's greeting: it is ready, or says why it cannot be.
type resultFrame struct {
	ID uint64
	Result
}

type sender struct {
	mu sync.Mutex
	to io.Writer
}

func (s *sender) send(frame any) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return json.NewEncoder(s.to).Encode(frame)
}

// receive hands over frames until the stream ends or holds something else.
func receive[T any](from io.Reader, limit int, handle func(T)) error {
	lines := bufio.NewScanner(from)
	lines.Buffer(nil, limit)
	for lines.Scan() {
		var frame T
		if err := json.Unmarshal(lines.Bytes(), &frame); err != nil {
			return err
		}
		handle(frame)
	}
	return lines.Err()
}
