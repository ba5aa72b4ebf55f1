package web

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/chela-assistant/chela/inbox"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/router"
	"github.com/chela-assistant/chela/router/markdown"
)

const (
	keptLines = 200
	keptBytes = 2 * message.MaxBytes
)

// line is a message in the chat.
type line struct {
	Number  uint64           `json:"number"`
	At      time.Time        `json:"at,omitzero"`
	Said    bool             `json:"said,omitempty"` // by the person, and so not Markdown
	Via     string           `json:"via,omitempty"`  // the gateway, if it was on another
	Text    string           `json:"text"`
	Body    *markdown.Node   `json:"body,omitempty"`
	Failed  bool             `json:"failed,omitempty"`
	Buttons []message.Button `json:"buttons,omitempty"`
	Keys    []string         `json:"keys,omitempty"`  // of the messages that it answers
	Trace   message.ID       `json:"trace,omitempty"` // a message's number
}

// chat is what a platform would keep, so that a page which was away misses nothing.
type chat struct {
	mu       sync.Mutex
	lines    []line
	last     uint64
	progress map[string]string // by the router's token
	pages    []chan struct{}   // each is woken by a change
}

func (c *chat) change(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
	for _, woken := range c.pages {
		if len(woken) == 0 {
			woken <- struct{}{}
		}
	}
}

// add needs the lock.
func (c *chat) add(l line) {
	c.last++
	l.Number = c.last
	c.lines = append(c.lines, l)
	size := 0
	for i, kept := range slices.Backward(c.lines) {
		if size += len(kept.Text); len(c.lines)-i > keptLines || size > keptBytes && kept.Number != c.last {
			c.lines = slices.Delete(c.lines, 0, i+1)
			break
		}
	}
}

// recall starts the chat afresh from the owner's conversation.
func (s *site) recall(tx *store.Tx) error {
	var lines []line
	server := s.server.Load()
	err := server.Recent(tx, inbox.LaneOf(server.Owner), func(text string, theirs bool, at time.Time) bool {
		lines = append(lines, line{Text: text, Said: theirs, At: at})
		return len(lines) < keptLines
	})
	s.chat.change(func() {
		s.chat.lines = nil
		for _, l := range slices.Backward(lines) {
			s.chat.add(l)
		}
	})
	return err
}

// Heard shows what the owner says on the page, and in their conversation elsewhere. It does not block.
func (s *Server) Heard(m message.Message) {
	open, here := s.site.Load(), m.Chat.Gateway == Name
	if open == nil || m.Key == "" || m.Approval != 0 || !here && m.Lane != inbox.LaneOf(s.Owner) {
		return
	}
	words := []string{m.Text, m.Forwarded}
	for _, file := range m.Files {
		words = append(words, "["+file.Name+"]")
	}
	l := line{At: m.Time, Said: true, Text: strings.TrimSpace(strings.Join(words, " "))}
	if !here {
		l.Via = m.Chat.Gateway
	}
	if m.ForModel() {
		l.Trace = m.ID
	}
	if l.Text != "" {
		open.chat.change(func() { open.chat.add(l) })
	}
}

// Answered shows an answer that went elsewhere. It does not block.
func (s *Server) Answered(asked []message.Message, answer message.Answer) {
	open := s.site.Load()
	if open == nil || len(asked) == 0 || asked[0].Lane != inbox.LaneOf(s.Owner) {
		return
	}
	if !answer.Failed && slices.Contains([]string{"new", "resume", "memory"}, asked[0].Command) { // in this lane, memory is forget
		if _, err := store.Read(s.DB, func(tx *store.Tx) (any, error) { return nil, open.recall(tx) }); err != nil {
			slog.Error("the page lacks the conversation", "error", err)
		}
	}
	if !slices.ContainsFunc(asked, func(m message.Message) bool { return m.Chat.Gateway == Name }) {
		open.chat.change(func() {
			open.chat.add(line{At: time.Now(), Via: asked[0].Chat.Gateway, Text: answer.Text, Failed: answer.Failed})
		})
	}
}

// Limits are none.
func (s *Server) Limits() router.Limits { return router.Limits{} }

// Send adds to the chat. With no page in view, news and failures must also go elsewhere, since the
// chat ends with the daemon; an answer need not, since the journal has it.
func (s *Server) Send(_ context.Context, part router.Part) (ref string, err error) {
	reply, seen := part.Reply, false
	if open := s.site.Load(); open != nil {
		open.chat.change(func() {
			if seen = len(open.chat.pages) > 0; part.Interim {
				open.chat.progress[part.Token] = reply.Text
			} else {
				open.chat.add(line{At: time.Now(), Text: reply.Text, Failed: reply.Failed, Buttons: reply.Buttons, Keys: reply.Keys})
			}
		})
	}
	if seen || part.Interim || len(reply.Keys) > 0 && !reply.Failed {
		return part.Token, nil
	}
	return "", &router.SendError{Outcome: router.Gone, Err: errors.New("the web page was not in view")}
}

// Edit shows newer progress.
func (s *Server) Edit(ctx context.Context, _ string, part router.Part) error {
	_, err := s.Send(ctx, part)
	return err
}

// Delete removes progress.
func (s *Server) Delete(_ context.Context, ref string, _ message.Chat) error {
	if open := s.site.Load(); open != nil {
		open.chat.change(func() { delete(open.chat.progress, ref) })
	}
	return nil
}
