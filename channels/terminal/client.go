package terminal

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"github.com/chela-assistant/chela/internal/backoff"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/socket"
)

const reconnectEvery = 50 * time.Millisecond

// ErrNoDaemon means that nothing listens on the socket.
var ErrNoDaemon = errors.New("no daemon answers")

// ErrDaemonGone means that a client waited in vain for the daemon to come back.
var ErrDaemonGone = errors.New("the daemon stopped and did not come back. Start it with `chela` or `chela serve`: " +
	"it answers what it had stored, and the chat or `chela aside` then shows those answers")

// Client is one terminal's conversation with the daemon. One goroutine may Say while another waits in Next.
type Client struct {
	path   string
	chat   string
	mode   Mode
	folder string

	sending sync.Mutex // keeps messages in order, also when they are sent again

	mu         sync.Mutex
	conn       net.Conn
	unanswered []request
	said       int

	responses *json.Decoder
	away      bool // Next has said that the daemon is
}

// Dial connects to the daemon.
func Dial(ctx context.Context, path string, mode Mode) (*Client, error) {
	conn, err := socket.Dial(ctx, path)
	if err != nil {
		return nil, fmt.Errorf("%w at %s: start one with `chela` or `chela serve`", ErrNoDaemon, path)
	}
	c := &Client{path: path, chat: rand.Text(), mode: mode}
	c.folder, _ = unix.Getwd() // the kernel's, with no symlink
	c.resume(conn)
	return c, nil
}

// Close hangs up. Work that was asked for goes on.
func (c *Client) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.conn.Close()
}

// Say sends a message or a slash command.
func (c *Client) Say(text string) error {
	if len(text) > message.MaxBytes {
		return message.Unfit(message.TooLong)
	}
	if !utf8.ValidString(text) {
		return message.Unfit("the text is not UTF-8: convert it first, as with iconv -f GBK -t UTF-8")
	}
	c.sending.Lock()
	defer c.sending.Unlock()
	c.mu.Lock()
	c.said++
	r, conn := request{c.chat, c.mode, fmt.Sprintf("%s:%s:%d", Name, c.chat, c.said), text, c.folder}, c.conn
	c.unanswered = append(c.unanswered, r)
	c.mu.Unlock()
	_ = write(conn, r) // Next notices a broken connection, and sends it again
	return nil
}

// Waiting reports whether something that was said has no answer yet.
func (c *Client) Waiting() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.unanswered) > 0
}

// Next returns the next event, across a restart of the daemon.
func (c *Client) Next(ctx context.Context) (Event, error) {
	for {
		var event Event
		if err := c.responses.Decode(&event); errors.Is(err, net.ErrClosed) {
			return Event{}, err
		} else if c.away = err != nil && c.mode == Screen && !c.away; c.away {
			return Event{Interim: true, Live: Live{Away: true}}, nil
		} else if err != nil {
			if err := c.reconnect(ctx); err != nil {
				return Event{}, err
			}
		} else if len(event.Keys) == 0 || c.settle(event.Keys) || c.mode == Screen && !sentBy(c.chat, event.Keys[0]) {
			return event, nil
		}
	}
}

// Call runs one command of the table, and returns its answer.
func Call(ctx context.Context, path, command string) (message.Answer, error) {
	c, err := Dial(ctx, path, Command)
	if err != nil {
		return message.Answer{}, err
	}
	defer c.Close()
	defer context.AfterFunc(ctx, func() { _ = c.Close() })()
	return c.Call(ctx, command)
}

// Call runs one command on a connection that stays open.
func (c *Client) Call(ctx context.Context, command string) (message.Answer, error) {
	var event Event
	err := c.Say(command)
	for err == nil && len(event.Keys) == 0 {
		event, err = c.Next(ctx)
	}
	return event.Answer, err
}

// settle marks messages as answered, and reports whether any was not before.
func (c *Client) settle(keys []string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	before := len(c.unanswered)
	c.unanswered = slices.DeleteFunc(c.unanswered, func(r request) bool { return slices.Contains(keys, r.Key) })
	return len(c.unanswered) < before
}

func (c *Client) reconnect(ctx context.Context) error {
	_ = c.Close()
	for idle := time.Now(); time.Since(idle) < reconnectFor; {
		if err := backoff.Sleep(ctx, reconnectEvery); err != nil {
			return err
		} else if !c.Waiting() {
			idle = time.Now()
		}
		if conn, err := socket.Dial(ctx, c.path); err == nil {
			c.resume(conn)
			return nil
		}
	}
	return ErrDaemonGone
}

func (c *Client) resume(conn net.Conn) {
	c.sending.Lock()
	defer c.sending.Unlock()
	c.mu.Lock()
	c.conn, c.responses = conn, json.NewDecoder(conn)
	again := append([]request{{Chat: c.chat, Mode: c.mode}}, c.unanswered...)
	c.mu.Unlock()
	for _, r := range again {
		_ = write(conn, r)
	}
}
