package terminal

import (
	"context"
	"net"
	"slices"
	"strings"

	"github.com/chela-assistant/chela/inbox"
	"github.com/chela-assistant/chela/internal/message"
)

// A terminal that falls further behind misses some of what happens elsewhere; it holds up nothing.
const watchBacklog = 256

// watch shows a client the owner's conversation, until ctx ends.
func (s *Server) watch(ctx context.Context, chat string, conn net.Conn) {
	events := make(chan Event, watchBacklog)
	s.watchers.Store(events, chat)
	go func() {
		defer s.watchers.Delete(events)
		for {
			select {
			case event := <-events:
				_ = write(conn, event)
			case <-ctx.Done():
				return
			}
		}
	}()
}

// Heard shows attached terminals a message that the owner sent elsewhere. It does not block.
func (s *Server) Heard(m message.Message) {
	if m.Key == "" || m.Approval != 0 { // nobody said it
		return
	}
	words := []string{m.Text, m.Forwarded}
	for _, file := range m.Files {
		words = append(words, "["+file.Name+"]")
	}
	s.mirror([]message.Message{m}, Event{Answer: message.Answer{Text: strings.TrimSpace(strings.Join(words, " "))}, Said: true})
}

// Answered shows attached terminals an answer that went elsewhere. It does not block.
func (s *Server) Answered(asked []message.Message, answer message.Answer) {
	s.ended(asked)
	s.mirror(asked, Event{Answer: message.Answer{Text: answer.Text}})
}

func (s *Server) mirror(asked []message.Message, event Event) {
	if len(asked) == 0 || asked[0].Lane != inbox.LaneOf(s.owner) {
		return
	}
	event.Via = asked[0].Chat.Gateway
	switch first := asked[0]; {
	case event.Via == "", event.Via == Name && first.Command != "": // news finds its own way, and a shell's commands are no talk
	case event.Said:
		s.offer(first.Key, event)
	case !slices.ContainsFunc(asked, func(m message.Message) bool { return m.Chat == screens }):
		s.offer("", event)
	}
	for events, chat := range s.watchers.Range {
		if slices.ContainsFunc(asked, func(m message.Message) bool { return m.Chat.ID == chat }) {
			continue
		}
		select {
		case events.(chan Event) <- event:
		default:
		}
	}
}
