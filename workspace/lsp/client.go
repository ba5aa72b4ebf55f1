package lsp

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const maxFrameBytes = 32 << 20

type object = map[string]any

// frame is a message of JSON-RPC, as it is read.
type frame struct {
	ID     json.RawMessage
	Method string
	Params json.RawMessage
	Result json.RawMessage
	Error  *struct{ Message string }
}

func readFrame(from *bufio.Reader) (f frame, err error) {
	size := -1
	for {
		line, err := from.ReadSlice('\n')
		if err != nil {
			return f, err
		}
		name, value, _ := strings.Cut(strings.TrimSpace(string(line)), ":")
		if strings.EqualFold(name, "Content-Length") {
			size, _ = strconv.Atoi(strings.TrimSpace(value))
		} else if name == "" && size >= 0 {
			break
		}
	}
	if size > maxFrameBytes {
		return f, fmt.Errorf("it sent a message of over %d MiB", maxFrameBytes>>20)
	}
	body, err := io.ReadAll(io.LimitReader(from, int64(size)))
	if err != nil {
		return f, err
	}
	err = json.Unmarshal(body, &f)
	return f, err
}

// client talks to one server.
type client struct {
	key, root string
	process   io.ReadWriteCloser
	idle      *time.Timer
	life      context.Context // its cause says why the server is gone
	lastID    atomic.Int64
	waiting   sync.Map // by ID, a chan frame
	watcher   atomic.Pointer[watcher]

	turn chan struct{} // holds a token while the server is ready and no question is under way
	// The rest belongs to whoever has the turn.
	pulls     bool // diagnostics are asked for, not published
	versioned bool // published ones name the text that they are for
	clean     bool // the open file had none
	open      string
	version   int
	stamps    map[string]time.Time
}

func newClient(process io.ReadWriteCloser, root string) *client {
	life, end := context.WithCancelCause(context.Background())
	c := &client{root: root, process: process, life: life, turn: make(chan struct{}, 1)}
	context.AfterFunc(life, func() { _ = process.Close() })
	go func() { end(c.receive()) }()
	go func() { // apart from any question, which may not wait so long
		if err := c.initialize(); err != nil {
			end(err)
		}
	}()
	return c
}

func (c *client) initialize() error {
	var result struct {
		Capabilities struct{ DiagnosticProvider any }
	}
	err := c.call(c.life, "initialize", object{
		"processId": nil, "rootUri": uriOf(c.root), "workspaceFolders": []object{{"uri": uriOf(c.root), "name": filepath.Base(c.root)}},
		"capabilities": object{"textDocument": object{"publishDiagnostics": object{"versionSupport": true}}},
	}, &result)
	if err == nil {
		c.pulls = result.Capabilities.DiagnosticProvider != nil
		c.notify("initialized", object{})
		c.turn <- struct{}{}
	}
	return err
}

func (c *client) receive() error {
	for from := bufio.NewReader(c.process); ; {
		f, err := readFrame(from)
		switch w := c.watcher.Load(); {
		case err != nil:
			return err
		case f.Method == "":
			if caller, ok := c.waiting.LoadAndDelete(string(f.ID)); ok {
				caller.(chan frame) <- f
			}
		case f.ID != nil:
			go c.send(object{"id": f.ID, "result": emptyAnswer(f)})
		case f.Method == "textDocument/publishDiagnostics" && w != nil:
			w.take(f.Params)
		}
	}
}

// emptyAnswer lets a server that asks something go on with its defaults.
func emptyAnswer(f frame) any {
	var asked struct{ Items []any }
	if json.Unmarshal(f.Params, &asked) != nil || asked.Items == nil {
		return nil
	}
	return make([]any, len(asked.Items))
}

// send writes a message in one call, which others cannot interleave. A failure shows in receive.
func (c *client) send(message object) {
	message["jsonrpc"] = "2.0"
	body, _ := json.Marshal(message) // plain data
	_, _ = fmt.Fprintf(c.process, "Content-Length: %d\r\n\r\n%s", len(body), body)
}

func (c *client) notify(method string, params object) {
	c.send(object{"method": method, "params": params})
}

func (c *client) call(ctx context.Context, method string, params object, result any) error {
	id, answer := c.lastID.Add(1), make(chan frame, 1)
	c.waiting.Store(fmt.Sprint(id), answer)
	defer c.waiting.Delete(fmt.Sprint(id))
	c.send(object{"id": id, "method": method, "params": params})
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case f := <-answer:
		if f.Error != nil {
			return errors.New(f.Error.Message)
		} else if f.Result == nil {
			return nil
		}
		return json.Unmarshal(f.Result, result)
	}
}

func uriOf(path string) string { return (&url.URL{Scheme: "file", Path: path}).String() }

func pathOf(uri string) string {
	if address, err := url.Parse(uri); err == nil && address.Scheme == "file" {
		return address.Path
	}
	return uri
}
