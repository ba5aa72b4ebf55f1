//go:build linux

package main

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"sync"

	"github.com/chela-assistant/chela/internal/testkit/chattest"
	"github.com/chela-assistant/chela/internal/testkit/modeltest"
)

const faultOneIn = 20 // requests

// weather is what befalls requests to the platforms and the model, until it clears.
type weather struct {
	cleared chan struct{}

	mu     sync.Mutex
	random *rand.Rand
	counts map[string]int
}

func newWeather() *weather {
	return &weather{cleared: make(chan struct{}), random: rand.New(rand.NewPCG(*seed, 1)), counts: map[string]int{}}
}

// pick returns one of some faults, or mostly nothing.
func (w *weather) pick(where string, faults ...string) string {
	select {
	case <-w.cleared:
		return ""
	default:
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.random.IntN(faultOneIn) > 0 {
		return ""
	}
	fault := faults[w.random.IntN(len(faults))]
	w.counts[where+": "+fault]++
	return fault
}

func (w *weather) count(fault string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.counts[fault]++
}

// clear ends the faults, and returns how many there were.
func (w *weather) clear() string {
	close(w.cleared)
	w.mu.Lock()
	defer w.mu.Unlock()
	return tally(w.counts)
}

func (w *weather) stall(r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body) // or the server would not notice the client's end
	select {
	case <-r.Context().Done():
	case <-w.cleared:
	}
	panic(http.ErrAbortHandler)
}

func (w *weather) network(out http.ResponseWriter, r *http.Request, platform http.Handler) {
	faults := []string{"429", "503", "dropped", "stalled"}
	if r.Header.Get("Upgrade") == "" {
		faults = append(faults, "done, then 504", "done, then dropped", "done, then stalled")
	}
	switch fault := w.pick("platforms", faults...); fault {
	case "":
		platform.ServeHTTP(out, r)
	case "429": // in the words of all three
		out.Header().Set("Retry-After", "1")
		chattest.Respond(out, http.StatusTooManyRequests, chattest.Object{
			"error_code": http.StatusTooManyRequests, "parameters": chattest.Object{"retry_after": 1}, "retry_after": 1, "error": "ratelimited",
		})
	case "503":
		http.Error(out, "upstream is away", http.StatusServiceUnavailable)
	case "dropped":
		panic(http.ErrAbortHandler)
	case "stalled":
		w.stall(r)
	default:
		if platform.ServeHTTP(httptest.NewRecorder(), r); fault == "done, then stalled" {
			w.stall(r)
		} else if fault == "done, then dropped" {
			panic(http.ErrAbortHandler)
		}
		http.Error(out, "upstream is slow", http.StatusGatewayTimeout)
	}
}

func (w *weather) over(script modeltest.Script) modeltest.Script {
	return func(ctx context.Context, request modeltest.Request) modeltest.Reply {
		fault := w.pick("model", "429", "500", "dropped", "stream cut", "stream stalled")
		switch fault {
		case "":
			return script(ctx, request)
		case "429":
			return modeltest.Fail(http.StatusTooManyRequests, "rate_limit_exceeded", "Rate limit reached.")
		case "500":
			return modeltest.Fail(http.StatusInternalServerError, "server_error", "The server had an error.")
		}
		return modeltest.Reply{Raw: func(out http.ResponseWriter, r *http.Request) {
			if fault != "dropped" {
				out.Header().Set("Content-Type", "text/event-stream")
				fmt.Fprint(out, `data: {"choices":[{"delta":{"content":"half an ans"}}]}`+"\n\n")
				_ = http.NewResponseController(out).Flush()
			}
			if fault == "stream stalled" {
				w.stall(r)
			}
			panic(http.ErrAbortHandler)
		}}
	}
}
