package journal

import (
	"encoding/json"
	"slices"
	"strings"
	"unicode"

	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/model"
)

const (
	summaryHeading  = "[Summary of the conversation so far. The history tool has all of it.]\n"
	maxSummaryBytes = 16 << 10
)

// Summariser returns a summary of about limit bytes that covers an earlier one and what came after it.
type Summariser func(earlier string, dropped []model.Message, limit int) string

// Window returns the messages to show the model.
func (s *Session) Window() []json.RawMessage {
	messages := make([]json.RawMessage, len(s.window))
	for i, e := range s.window {
		messages[i] = e.encoded()
	}
	return messages
}

// Size is the window's weight, in bytes of text.
func (s *Session) Size() int { return weight(s.window) }

// Sizes splits Size between the summary and the roles.
func (s *Session) Sizes() (summary int, byRole map[model.Role]int) {
	byRole = map[model.Role]int{}
	for _, role := range []model.Role{model.User, model.Assistant, model.Tool} {
		byRole[role] = weight(slices.DeleteFunc(slices.Clone(s.window), func(e entry) bool { return !e.is(role) }))
	}
	return s.Size() - byRole[model.User] - byRole[model.Assistant] - byRole[model.Tool], byRole
}

// Summary returns the text that stands for what has left the window, if anything has.
func (s *Session) Summary() string {
	if len(s.window) == 0 || !s.window[0].isSummary() {
		return ""
	}
	return strings.TrimPrefix(s.window[0].words(), summaryHeading)
}

// Compact brings the window down to half of budget, so that each prompt is then a prefix of the
// next for a long while; if thorough, to the last exchanges. It reports whether anything changed.
func (s *Session) Compact(budget int, thorough bool, summarise Summariser) bool {
	summary := s.window[:max(slices.IndexFunc(s.window, func(e entry) bool { return !e.isSummary() }), 0)]
	w, limit := newWindow(s.window[len(summary):]), min(budget/8, maxSummaryBytes)
	before := w.size
	if len(w.entries) == 0 {
		return false
	}
	if w.stubOldWork(); thorough {
		w.shrink(budget-limit, 0)
	} else if w.size+weight(summary) > budget/2 {
		w.shrink(budget-limit, budget/2-limit)
	}
	if len(w.dropped) > 0 || weight(summary) > 2*limit+500 {
		var dropped []model.Message
		for _, e := range w.dropped {
			m, _ := model.Decode(e.encoded()) // it was encoded here
			dropped = append(dropped, m)
		}
		text := message.Clip(summarise(s.Summary(), dropped, limit), limit)
		// Some servers want the roles to alternate.
		summary = []entry{newEntry(summaryKind, model.Message{Role: model.User, Content: summaryHeading + text}), newEntry(summaryKind, model.Message{Role: model.Assistant, Content: "[Noted.]"})}
		for i := range summary {
			summary[i].seq = s.head.Next + uint64(i)
		}
	} else if w.size == before {
		return false
	}
	s.replaceWindow(slices.Concat(summary, w.entries))
	return true
}

// Amend changes the messages in the window, which costs the provider's cache if any differs.
func (s *Session) Amend(change func(model.Message) model.Message) {
	w := newWindow(s.window)
	for i, e := range w.entries {
		if m, err := model.Decode(e.encoded()); err == nil {
			w.replace(i, change(m).Encode())
		}
	}
	if w.size < s.Size() {
		s.replaceWindow(w.entries)
	}
}

// replaceWindow enters a changed window anew. The originals stay as they are, and the window
// remains one run of entries.
func (s *Session) replaceWindow(kept []entry) {
	s.head.Start = s.head.Next
	for i, e := range kept {
		if kept[i] = (entry{s.head.Next, slices.Clone(e.value)}); e.seq < s.head.Start {
			kept[i].value[0] = byte(unicode.ToUpper(rune(e.value[0])))
		}
		s.head.Next++
	}
	s.window, s.unsaved = kept, append(s.unsaved, kept...)
}
