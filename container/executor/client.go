package executor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// An executor that takes longer to honour a cancellation is given up.
const cancelGrace = 3 * time.Second

// ErrLost means that the sandbox ended during a request.
var ErrLost = errors.New("the sandbox ended during this call, perhaps out of memory or processes; " +
	"the call may have had part of its effect, and the next one gets a new sandbox")

// Client is the daemon's end of the stream.
type Client struct {
	// Proxy is where the sandbox's programs connect to reach the network; nil if they cannot. It is closed with the client.
	Proxy net.Listener

	stream  io.Closer
	sender  sender
	lastID  atomic.Uint64
	waiting sync.Map // ID to chan Result
	done    chan struct{}
}

// Connect waits for the executor at the other end of stream. The client owns the stream.
func Connect(ctx context.Context, stream io.ReadWriteCloser) (*Client, error) {
	c := &Client{stream: stream, sender: sender{to: stream}, done: make(chan struct{})}
	defer context.AfterFunc(ctx, c.Close)()
	c.Proxy, _ = takeListener(stream) // a broken stream shows below
	greeting := c.expect(0)
	go func() {
		_ = receive(stream, maxResultBytes, func(frame resultFrame) {
			if caller, ok := c.waiting.LoadAndDelete(frame.ID); ok {
				caller.(chan Result) <- frame.Result
			}
		})
		if c.Close(); c.Proxy != nil {
			_ = c.Proxy.Close()
		}
		close(c.done)
	}()
	switch result, err := c.await(greeting); {
	case err != nil:
		return nil, errors.New("its first process did not start")
	case result.Failed:
		c.Close()
		return nil, errors.New(result.Text)
	}
	return c, nil
}

// Close ends the stream, and with it the executor.
func (c *Client) Close() { _ = c.stream.Close() }

// Done is closed once the stream has ended.
func (c *Client) Done() <-chan struct{} { return c.done }

// Do carries out a request. If ctx ends or the request times out, it returns a failed result with
// the output so far, once the operation and all its processes have been killed.
func (c *Client) Do(ctx context.Context, request Request) (Result, error) {
	if request.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, request.Timeout, fmt.Errorf("timed out after %v", request.Timeout))
		defer cancel()
	}
	id := c.lastID.Add(1)
	answer := c.expect(id)
	sent, returned := make(chan struct{}), make(chan struct{})
	defer close(returned)
	defer context.AfterFunc(ctx, func() {
		defer time.AfterFunc(cancelGrace, c.Close).Stop()
		<-sent
		_ = c.sender.send(requestFrame{ID: id, Cancel: true})
		<-returned
	})()
	if err := c.sender.send(requestFrame{ID: id, Request: request}); err != nil {
		c.Close()
	}
	close(sent)

	result, err := c.await(answer)
	if result.Cancelled {
		result.Text = withNote(result.Text, fmt.Sprintf("[interrupted: %v]", context.Cause(ctx)))
	}
	return result, err
}

func (c *Client) expect(id uint64) chan Result {
	answer := make(chan Result, 1)
	c.waiting.Store(id, answer)
	return answer
}

func (c *Client) await(answer chan Result) (Result, error) {
	select {
	case result := <-answer:
		return result, nil
	case <-c.done:
		if len(answer) > 0 {
			return <-answer, nil
		}
		return Result{}, ErrLost
	}
}
