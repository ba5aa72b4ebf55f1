package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"runtime"
	"runtime/metrics"
	"strings"
	"time"

	"github.com/chela-assistant/chela/channels"
	"github.com/chela-assistant/chela/internal/store"
)

// serveMetrics answers /healthz and /metrics until ctx ends. Anyone who reaches the address can read
// them, so they hold names of parts and numbers alone.
func (s *status) serveMetrics(ctx context.Context, listener net.Listener) {
	server := &http.Server{ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute, MaxHeaderBytes: 16 << 10, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		whole, err := store.Read(s.db, s.installation)
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		switch {
		case err != nil:
			http.Error(w, "failing: database", http.StatusServiceUnavailable)
		case r.URL.Path == "/metrics":
			fmt.Fprint(w, whole.metrics())
		case r.URL.Path != "/healthz":
			http.Error(w, "there are /healthz and /metrics", http.StatusNotFound)
		case whole.failing() != nil:
			http.Error(w, "failing: "+strings.Join(whole.failing(), ", "), http.StatusServiceUnavailable)
		default:
			fmt.Fprintln(w, "ok")
		}
	})}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	_ = server.Serve(listener)
}

type partState struct {
	name string
	up   bool
}

func (i *installation) parts() []partState {
	parts := []partState{{"database", i.DiskProblem == ""}, {"disk", i.RoomProblem == ""}, {"model", i.ModelProblem == ""}, {"sandbox", i.Sandbox.Problem == ""}}
	for _, gateway := range i.Gateways {
		parts = append(parts, partState{gateway.Name, gateway.State == channels.Connected})
	}
	return parts
}

func (i *installation) failing() (names []string) {
	for _, part := range i.parts() {
		if !part.up {
			names = append(names, part.name)
		}
	}
	return names
}

func (i *installation) metrics() string {
	var text strings.Builder
	heading := func(name, help string) { fmt.Fprintf(&text, "# HELP %s %s\n# TYPE %[1]s gauge\n", name, help) }
	gauge := func(name, help string, value any) {
		heading(name, help)
		fmt.Fprintln(&text, name, value)
	}
	heading("chela_part_up", "Whether a part works.")
	for _, part := range append(i.parts(), partState{"config", i.ConfigProblem == ""}) {
		up := 0
		if part.up {
			up = 1
		}
		fmt.Fprintf(&text, "chela_part_up{part=%q} %d\n", part.name, up)
	}
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(heap)
	descriptors, _ := os.ReadDir("/dev/fd")
	gauge("chela_runs", "Agent runs under way.", i.Runs)
	gauge("chela_sandboxes", "Sandboxes that are up.", i.Sandboxes)
	gauge("chela_inbox_messages", "Messages that have no answer yet.", i.Waiting)
	gauge("chela_outbox_replies", "Replies that are not delivered yet.", i.Undelivered)
	gauge("chela_aside_items", "Messages and replies that were set aside.", i.AsideAll)
	gauge("chela_today_tokens", "Tokens used today.", i.Today.Tokens())
	gauge("chela_today_dollars", "Today's cost.", i.Today.Dollars)
	gauge("chela_database_bytes", "The database's size.", i.DatabaseBytes)
	gauge("chela_live_heap_bytes", "Memory in use after the last collection.", heap[0].Value.Uint64())
	gauge("go_goroutines", "Goroutines.", runtime.NumGoroutine())
	gauge("process_open_fds", "Open descriptors.", len(descriptors))
	gauge("process_start_time_seconds", "When the daemon started.", i.Started.Unix())
	return text.String()
}
