package web

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/router/markdown"
)

const (
	lookEvery = time.Second      // for commits, which bounds how often a page refreshes its view
	beatEvery = 15 * time.Second // so that a proxy keeps the stream, and a page can tell that it lives
)

// frame is a server-sent event: how the chat differs from what a page has.
type frame struct {
	First    uint64           `json:"first"` // earlier lines are gone
	Lines    []line           `json:"lines"`
	Progress []*markdown.Node `json:"progress"`
	Commit   int              `json:"commit"` // while it stays, so do the views
}

// stream sends frames until the page leaves or its session ends. A slow page holds up nothing.
func (s *site) stream(w http.ResponseWriter, r *http.Request, after uint64) {
	woken := make(chan struct{}, 1)
	s.chat.change(func() { s.chat.pages = append(s.chat.pages, woken) })
	defer s.chat.change(func() {
		s.chat.pages = slices.DeleteFunc(s.chat.pages, func(page chan struct{}) bool { return page == woken })
	})
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no") // for nginx
	out, look := http.NewResponseController(w), time.Tick(lookEvery)
	for commit, sent := s.commit(), time.Now(); ; {
		select {
		case <-r.Context().Done():
			return
		case <-woken:
		case <-look:
			if s.commit() == commit && time.Since(sent) < beatEvery {
				continue
			}
			commit = s.commit()
		}
		if !s.sessions.holds(bearer(r)) {
			return
		}
		f := s.chat.since(&after)
		f.Commit, sent = commit, time.Now()
		encoded, _ := json.Marshal(f) // plain data
		_ = out.SetWriteDeadline(sent.Add(ioTimeout))
		if _, err := fmt.Fprintf(w, "data: %s\n\n", encoded); err != nil || out.Flush() != nil {
			return
		}
	}
}

func (s *site) commit() int {
	id, _ := store.Read(s.server.Load().DB, func(tx *store.Tx) (int, error) { return tx.ID(), nil }) // it fails only at shutdown
	return id
}

// since returns what follows a line, and moves past that. It parses outside the lock, for which commits wait.
func (c *chat) since(after *uint64) frame {
	c.mu.Lock()
	f := frame{First: c.last + 1 - uint64(len(c.lines)), Progress: []*markdown.Node{}}
	f.Lines = slices.DeleteFunc(append([]line{}, c.lines...), func(l line) bool { return l.Number <= *after })
	progress := maps.Clone(c.progress)
	*after = c.last
	c.mu.Unlock()
	for i, l := range f.Lines {
		if !l.Said {
			f.Lines[i].Body = format(l.Text)
		}
	}
	for _, token := range slices.Sorted(maps.Keys(progress)) {
		f.Progress = append(f.Progress, format(progress[token]))
	}
	return f
}
