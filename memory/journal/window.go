package journal

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/chela-assistant/chela/internal/model"
)

// What stays of old tool output and arguments: enough to see what was done, and how it ended.
const stubBytes = 300

// Window returns the messages to show the model, within budget bytes. When it must shrink, it
// goes down to half, so that each prompt is then a prefix of the next for a long while.
func (s *Session) Window(budget int) []json.RawMessage {
	if w := newWindow(s.window); w.size > budget {
		w.shrink(budget)
		s.replaceWindow(w.entries)
	}
	messages := make([]json.RawMessage, len(s.window))
	for i, e := range s.window {
		messages[i] = e.encoded()
	}
	return messages
}

// DropPictures takes every picture out of the window.
func (s *Session) DropPictures() {
	w := newWindow(s.window)
	for i := range w.entries {
		w.blind(i)
	}
	s.replaceWindow(w.entries)
}

// replaceWindow enters a shrunken window anew, unless it is just the end of the old one. The
// originals stay as they are, and the window remains one run of entries.
func (s *Session) replaceWindow(kept []entry) {
	same := func(a, b entry) bool { return a.seq == b.seq && len(a.value) == len(b.value) }
	if !slices.EqualFunc(kept, s.window[len(s.window)-len(kept):], same) {
		for i, e := range kept {
			kept[i] = entry{s.head.Next, slices.Clone(e.value)}
			kept[i].value[0] = byte(unicode.ToUpper(rune(e.value[0])))
			s.head.Next++
		}
		s.unsaved = append(s.unsaved, kept...)
	}
	s.window, s.head.Start = kept, kept[0].seq
}

type window struct {
	entries []entry
	size    int
}

func newWindow(entries []entry) *window {
	w := &window{entries: slices.Clone(entries)}
	for _, e := range entries {
		w.size += model.Weight(e.encoded())
	}
	return w
}

// shrink gives up what matters least first. The question at hand and the exchange before it always stay.
func (w *window) shrink(budget int) {
	over := func() bool { return w.size > budget/2 }
	stubWork := func(end int) {
		for i := 0; i < end && over(); i++ {
			if w.entries[i].is(model.Tool) || w.startsStep(i) {
				w.cut(i, stubBytes)
			} else if i < w.last(w.startsTurn) {
				w.blind(i)
			}
		}
	}

	stubWork(w.last(w.startsTurn))
	for over() {
		second := w.next(0, w.startsTurn)
		if second >= w.last(w.startsTurn) {
			break
		}
		w.drop(0, second)
	}
	stubWork(w.newestStep())
	for i := w.next(0, w.startsStep); i < w.newestStep() && over(); i = w.next(i-1, w.startsStep) {
		w.drop(i, w.next(i, func(j int) bool { return !w.entries[j].is(model.Tool) }))
	}
	// Only large single entries are left. Those of the exchange before go first.
	for _, end := range []int{w.last(w.startsTurn), len(w.entries)} {
		for limit := budget; w.size > budget*7/8 && limit > stubBytes; limit = limit * 3 / 4 {
			for i := 0; i < end && w.size > budget*7/8; i++ {
				w.blind(i)
				w.cut(i, limit)
			}
		}
	}
}

// A user message after a tool result joined a turn; only one after an answer starts one.
func (w *window) startsTurn(i int) bool {
	return i == 0 || w.entries[i].is(model.User) && w.entries[i-1].is(model.Assistant)
}

// A step is a reply with calls, and their results.
func (w *window) startsStep(i int) bool {
	return w.entries[i].is(model.Assistant) && i+1 < len(w.entries) && w.entries[i+1].is(model.Tool)
}

// newestStep returns the step whose results the model has yet to see, or the end.
func (w *window) newestStep() int {
	if step := w.last(w.startsStep); step > w.last(w.startsTurn) {
		return step
	}
	return len(w.entries)
}

func (w *window) next(after int, holds func(int) bool) int {
	i := after + 1
	for i < len(w.entries) && !holds(i) {
		i++
	}
	return i
}

func (w *window) last(holds func(int) bool) int {
	i := len(w.entries) - 1
	for i > 0 && !holds(i) {
		i--
	}
	return i
}

func (w *window) drop(from, to int) {
	w.size -= newWindow(w.entries[from:to]).size
	w.entries = slices.Delete(w.entries, from, to)
}

// cut shortens each text in an entry to about limit bytes.
func (w *window) cut(i, limit int) {
	old := w.entries[i]
	var m model.Message
	if len(old.encoded()) <= limit || json.Unmarshal(old.encoded(), &m) != nil {
		return
	}
	m.Content, m.Reasoning = headAndTail(m.Content, limit), headAndTail(m.Reasoning, limit)
	for j, call := range m.Calls {
		// Under a name of their own, so that a model that imitates them gets an error, not a cut file.
		if short := headAndTail(call.Function.Arguments, limit); short != call.Function.Arguments {
			arguments, _ := json.Marshal(map[string]string{"abridged": short})
			m.Calls[j].Function.Arguments = string(arguments)
		}
	}
	w.replace(i, m.Encode())
}

func (w *window) blind(i int) { w.replace(i, model.WithoutPictures(w.entries[i].encoded())) }

// replace takes a new form of an entry, if it is lighter.
func (w *window) replace(i int, encoded []byte) {
	if old := w.entries[i]; model.Weight(encoded) < model.Weight(old.encoded()) {
		w.entries[i].value = slices.Concat(old.value[:headerBytes], encoded)
		w.size -= model.Weight(old.encoded()) - model.Weight(encoded)
	}
}

func headAndTail(text string, limit int) string {
	const note = "\n[%d bytes left out to fit the context window; if you need them, get them again in smaller pieces]\n"
	if len(text) <= limit+2*len(note) { // which also leaves alone what was cut before
		return text
	}
	return strings.ToValidUTF8(text[:limit/2]+fmt.Sprintf(note, len(text)-limit)+text[len(text)-limit/2:], "")
}
