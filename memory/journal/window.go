package journal

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/chela-assistant/chela/internal/model"
)

// What stays of old tool output and arguments: enough to see what was done, and how it ended.
const stubBytes = 300

// window is a session's entries while they are being made to fit.
type window struct {
	entries []entry
	size    int
	dropped []entry
}

func newWindow(entries []entry) *window {
	return &window{entries: slices.Clone(entries), size: weight(entries)}
}

func weight(entries []entry) (size int) {
	for _, e := range entries {
		size += model.Weight(e.encoded())
	}
	return size
}

// stubOldWork cuts the tool calls, their output and the pictures of all turns before the one at hand.
func (w *window) stubOldWork() {
	for i := range w.last(w.startsTurn) {
		if w.blind(i); w.entries[i].is(model.Tool) || w.startsStep(i) {
			w.cut(i, stubBytes)
		} else {
			w.cut(i, math.MaxInt) // only its reasoning
		}
	}
}

// shrink gives up what matters least first: as much as it takes to reach goal, and large entries
// only to get under budget. The question at hand and the exchange before it always stay.
func (w *window) shrink(budget, goal int) {
	for w.size > goal {
		second := w.next(0, w.startsTurn)
		if second >= w.last(w.startsTurn) {
			break
		}
		w.drop(0, second)
	}
	for i, end := 0, w.newestStep(); i < end && w.size > goal; i++ {
		if w.entries[i].is(model.Tool) || w.startsStep(i) {
			w.cut(i, stubBytes)
		}
	}
	for i := w.next(0, w.startsStep); i < w.newestStep() && w.size > goal; i = w.next(i-1, w.startsStep) {
		w.drop(i, w.next(i, func(j int) bool { return !w.entries[j].is(model.Tool) }))
	}
	// Only large single entries are left. Those of the exchange before go first.
	for _, end := range []int{w.last(w.startsTurn), len(w.entries)} {
		for limit := budget; w.size > budget*7/8 && limit > 0; limit = limit * 3 / 4 {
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
	w.size, w.dropped = w.size-weight(w.entries[from:to]), append(w.dropped, w.entries[from:to]...)
	w.entries = slices.Delete(w.entries, from, to)
}

// cut shortens each text in an entry to about limit bytes, and drops its reasoning.
func (w *window) cut(i, limit int) {
	old := w.entries[i]
	var m model.Message
	if len(old.encoded()) <= min(limit, stubBytes) || json.Unmarshal(old.encoded(), &m) != nil {
		return
	}
	m = m.Thoughtless()
	m.Content = headAndTail(m.Content, limit, old.seq)
	for j, call := range m.Calls {
		// Under a name of their own, so that a model that imitates them gets an error, not a cut file.
		if short := headAndTail(call.Function.Arguments, limit, old.seq); short != call.Function.Arguments {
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

func headAndTail(text string, limit int, seq uint64) string {
	const note = "\n[%d bytes left out to fit the context window; the history tool has them, as id %d]\n"
	if len(text)-2*len(note) <= limit { // which also leaves alone what was cut before
		return text
	}
	return strings.ToValidUTF8(text[:limit/2]+fmt.Sprintf(note, len(text)-limit, seq)+text[len(text)-limit/2:], "")
}
