package screen

import (
	"encoding/json"
	"io"
	"os"
	"strings"
)

const (
	maxHistoryBytes = 1 << 20
	maxEntryBytes   = 16 << 10
)

// history is what was sent, a line of JSON each. A file that cannot be used only means that none is kept.
type history struct {
	path    string
	entries []string
	back    int // how many entries before the draft the editor is
	draft   string
}

func loadHistory(path string) *history {
	h := &history{path: path}
	file, err := os.Open(path)
	if err != nil {
		return h
	}
	defer file.Close()
	size, _ := file.Seek(0, io.SeekEnd)
	tail, _ := io.ReadAll(io.NewSectionReader(file, max(size-maxHistoryBytes, 0), maxHistoryBytes))
	for encoded := range strings.Lines(string(tail)) {
		var entry string
		if json.Unmarshal([]byte(encoded), &entry) == nil { // the first may be cut
			h.entries = append(h.entries, clean(entry))
		}
	}
	if size > 2*maxHistoryBytes {
		_ = os.WriteFile(path, tail, 0o600)
	}
	return h
}

// add leaves out an entry that starts with a space, as shells do.
func (h *history) add(entry string) {
	if h.back = 0; entry[0] == ' ' || len(entry) > maxEntryBytes || len(h.entries) > 0 && h.entries[len(h.entries)-1] == entry {
		return
	}
	h.entries = append(h.entries, entry)
	if file, err := os.OpenFile(h.path, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600); err == nil {
		_ = json.NewEncoder(file).Encode(entry)
		_ = file.Close()
	}
}

// move puts an older or newer entry in the editor, and after the newest what was being written.
func (h *history) move(e *editor, back int) {
	if h.back == 0 {
		h.draft = string(e.text)
	}
	switch to := h.back + back; {
	case to == 0:
		h.back = to
		e.set(h.draft)
	case to > 0 && to <= len(h.entries):
		h.back = to
		e.set(h.entries[len(h.entries)-to])
	}
}
