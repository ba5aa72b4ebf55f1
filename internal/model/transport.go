package model

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

const (
	// A model may think, or read a long prompt, for minutes; once it writes it does not pause for long.
	// Each stall doubles both, for a server that is only slow.
	firstSilence   = 2 * time.Minute
	laterSilence   = 30 * time.Second
	maxIdle        = 20 * time.Minute // with nothing but keep-alives
	maxDoublings   = 3
	maxStreamBytes = 128 << 20 // framing is about 100 times the text
	maxErrorBytes  = 64 << 10
)

var errStalled = errors.New("the server has gone silent")

// exchange carries what go-openai has no field for, into and out of one HTTP request. The library
// thus reads the event stream of all three APIs.
type exchange struct {
	url     string
	header  http.Header
	body    []byte
	stalls  int
	flowing bool // the answer's text has begun

	status     int
	retryAfter time.Duration
	webPage    bool   // the response is HTML
	complaint  []byte // the body of an error response
}

type exchangeKey struct{}

func (e *exchange) attach(ctx context.Context) context.Context {
	return context.WithValue(ctx, exchangeKey{}, e)
}

func (e *exchange) patience() time.Duration {
	if e.flowing {
		return laterSilence << min(e.stalls, maxDoublings)
	}
	return firstSilence << min(e.stalls, maxDoublings)
}

// quiet stands in for an error that may repeat part of a key.
func (e *exchange) quiet() error {
	if e.status == http.StatusUnauthorized {
		return errors.New("the key was refused")
	}
	return nil
}

// transport is go-openai's HTTP client.
type transport struct{ client *http.Client }

func newTransport() transport {
	pool := http.DefaultTransport.(*http.Transport).Clone()
	pool.MaxIdleConnsPerHost = pool.MaxIdleConns
	pool.WriteBufferSize = 32 << 10                                   // most requests then take one write
	pool.HTTP2 = &http.HTTP2Config{SendPingTimeout: 30 * time.Second} // notices a dead connection
	return transport{&http.Client{Transport: pool}}
}

func (t transport) Do(original *http.Request) (*http.Response, error) {
	caller := original.Context()
	exchange := caller.Value(exchangeKey{}).(*exchange)

	// The request outlives its caller briefly, for watched.Close.
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(caller))
	body := &watched{
		ctx:      ctx,
		cancel:   cancel,
		detach:   context.AfterFunc(caller, func() { cancel(context.Cause(caller)) }),
		silence:  time.AfterFunc(exchange.patience(), func() { cancel(errStalled) }),
		left:     maxStreamBytes,
		exchange: exchange,
	}
	request := original.Clone(ctx)
	maps.Copy(request.Header, exchange.header)
	request.URL, _ = url.Parse(exchange.url) // config has checked it
	request.ContentLength = int64(len(exchange.body))
	request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(exchange.body)), nil }
	request.Body, _ = request.GetBody()

	response, err := t.client.Do(request)
	if err != nil {
		defer body.release()
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	exchange.status = response.StatusCode
	if seconds, err := strconv.ParseFloat(response.Header.Get("Retry-After"), 64); err == nil && seconds > 0 {
		exchange.retryAfter = time.Duration(min(seconds, maxRest.Seconds()) * float64(time.Second))
	} else if date, err := http.ParseTime(response.Header.Get("Retry-After")); err == nil {
		exchange.retryAfter = max(time.Until(date), 0)
	}
	exchange.webPage = strings.HasPrefix(response.Header.Get("Content-Type"), "text/html")
	body.source, response.Body = response.Body, body
	if response.StatusCode >= http.StatusBadRequest { // go-openai reads these without a limit and never closes them
		defer body.Close()
		exchange.complaint, _ = io.ReadAll(io.LimitReader(body, maxErrorBytes))
		response.Body = io.NopCloser(bytes.NewReader(exchange.complaint))
	}
	return response, nil
}

// watched is a response body that fails when it stalls or does not end.
type watched struct {
	source   io.ReadCloser
	ctx      context.Context
	cancel   context.CancelCauseFunc
	detach   func() bool
	silence  *time.Timer
	left     int
	exchange *exchange
}

func (w *watched) Read(p []byte) (int, error) {
	w.silence.Reset(w.exchange.patience())
	n, err := w.source.Read(p)
	if w.left -= n; w.left < 0 {
		return 0, errTooLarge
	}
	if err != nil {
		err = cmp.Or(context.Cause(w.ctx), err)
	}
	return n, err
}

// Close reads the few bytes after the last event, off the caller's time: only a connection that
// was read to its end is used again.
func (w *watched) Close() error {
	w.detach()
	w.silence.Reset(time.Second)
	go func() {
		_, _ = io.CopyN(io.Discard, w.source, 4096)
		_ = w.source.Close()
		w.release()
	}()
	return nil
}

func (w *watched) release() {
	w.detach()
	w.silence.Stop()
	w.cancel(nil)
}
