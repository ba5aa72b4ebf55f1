// Package channels is what the gateways to chat platforms share: a supervised connection, and
// catching up with history. Each gateway is a subpackage.
package channels

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/router"
)

// How long one request may take.
const (
	RequestTimeout = 30 * time.Second
	FileTimeout    = 10 * time.Minute
)

// Unsupported is the answer to a message with nothing that Chela can read.
const Unsupported = "I can read text, pictures, voice notes and files, but not this kind of message. Please write it out."

// Gateway is a platform as the daemon sees it.
type Gateway interface {
	router.Gateway
	// Receive fills the inbox until ctx ends.
	Receive(ctx context.Context)
	// Download copies a file that came with a message.
	Download(ctx context.Context, file message.Attachment, to io.Writer) error
	// Health describes the connection in a word, and gives the remedy for what is wrong with it.
	Health() (state string, problem error)
	// Way says in a line how to bring a pairing code to the bot.
	Way(code string) string
}

// NewHTTPClient returns a client for a platform's API.
func NewHTTPClient() *http.Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = transport.MaxIdleConns
	transport.HTTP2 = &http.HTTP2Config{SendPingTimeout: 15 * time.Second} // else a dead connection is used again
	return &http.Client{Transport: transport}
}

// Timeout bounds the sending of a part.
func Timeout(ctx context.Context, part router.Part) (context.Context, context.CancelFunc) {
	if part.File != nil {
		return context.WithTimeout(ctx, FileTimeout)
	}
	return context.WithTimeout(ctx, RequestTimeout)
}

// Fetch copies what is at an address. Its error does not hold the address, which may be a secret.
func Fetch(ctx context.Context, client *http.Client, address string, to io.Writer) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return WithoutAddress(err)
	}
	response, err := client.Do(request)
	if err != nil {
		return WithoutAddress(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the platform answered %s", response.Status)
	}
	_, err = io.Copy(to, response.Body)
	return err
}

// WithoutAddress returns the cause of a failed request.
func WithoutAddress(err error) error {
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err
	}
	return err
}
