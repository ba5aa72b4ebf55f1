// Package journal keeps each lane's conversations. Entries are added and, unless a
// person has them forgotten, never changed. Only an errand's expire. A session that is opened always has a result for every tool call, whatever a crash interrupted.
package journal

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/model"
	"github.com/chela-assistant/chela/internal/store"
)

// Unknown is the result of a call whose end a crash hid.
const Unknown = "Outcome unknown: Chela was restarted during this call, and did not run it again. " +
	"It may have had all, some or none of its effect. Check before you repeat it."

var (
	heads = store.Table[head]("sessions")
	// A value is the role's initial, the time in Unix milliseconds (8 bytes), and the message as
	// the model gets it. Opening a session thus copies its window and parses none of it.
	// A capital initial marks a copy of an earlier entry, made when the window shrank.
	entries = store.Bucket("journal")
	prompts = store.Table[Prompt]("prompts")
)

const (
	headerBytes   = 9
	summaryKind   = 'm' // in place of a role's initial
	maxTitleBytes = 80
)

// head is where a lane's current session stands.
type head struct {
	Session uint64     `json:"session"`
	Start   uint64     `json:"start"` // the first entry that the model still sees
	Next    uint64     `json:"next"`
	Heard   message.ID `json:"heard"` // the last inbox message that was entered
	First   message.ID `json:"first,omitempty"`
	Title   string     `json:"title,omitempty"`
	Updated time.Time  `json:"updated,omitzero"`
	Notes   Notes      `json:"notes,omitzero"`
}

// Notes are what runs keep with a session.
type Notes struct {
	Folder    string     `json:"folder,omitempty"`    // where tools start, if not in the workspace
	Entered   []string   `json:"entered,omitempty"`   // the folders that the window tells of
	Briefed   int        `json:"briefed,omitempty"`   // and in how many bytes
	Tainted   bool       `json:"tainted,omitempty"`   // it has held text from outside
	Density   float64    `json:"density,omitempty"`   // the tokens that a server counted, over the estimate
	Recalled  []string   `json:"recalled,omitempty"`  // the sources from memory that the window holds
	Shared    []string   `json:"shared,omitempty"`    // the marks of what the owner has shared with it
	Routed    []string   `json:"routed,omitempty"`    // what was chosen for the last message, and why
	News      uint64     `json:"news,omitempty"`      // the last item that it has heard
	Compacted message.ID `json:"compacted,omitempty"` // the last message before the last compaction
	Told      message.ID `json:"told,omitempty"`      // the last message whose sender heard of an outage
}

// Prompt is a session's system prompt. It is kept so that it stays the same, byte for byte.
type Prompt struct {
	Written []Section `json:"written"`
	Told    []Section `json:"told,omitempty"`   // as the model knows it from later messages, if that differs
	Folder  string    `json:"folder,omitempty"` // where work was when it was written, and what holds there
}

// Section is a part of a Prompt.
type Section struct {
	Name string `json:"name"`
	Text string `json:"text"`
}

type entry struct {
	seq   uint64
	value []byte
}

func (e entry) is(role model.Role) bool { return unicode.ToLower(rune(e.value[0])) == rune(role[0]) }
func (e entry) encoded() []byte         { return e.value[headerBytes:] }

func (e entry) isCopy() bool    { return unicode.IsUpper(rune(e.value[0])) }
func (e entry) isSummary() bool { return unicode.ToLower(rune(e.value[0])) == summaryKind }

// words returns what the entry says, and what it calls.
func (e entry) words() string {
	m, _ := model.Decode(e.encoded()) // it was encoded here
	for _, call := range m.Calls {
		m.Content += "\n" + call.Function.Name + " " + call.Function.Arguments
	}
	return m.Content
}

func newEntry(kind byte, m model.Message) entry {
	return entry{value: append(binary.BigEndian.AppendUint64([]byte{kind}, uint64(time.Now().UnixMilli())), m.Encode()...)}
}

// Session is the part of a conversation that the model still sees. Additions are in memory
// until its Changes are committed.
type Session struct {
	Notes Notes

	prompt        Prompt
	promptChanged bool
	lane          string
	head          head
	window        []entry
	unsaved       []entry
	calls         []model.Call // of the last appended message; their results take the numbers before head.Next
}

// Open loads a lane's current session.
func Open(tx *store.Tx, lane message.Lane) (*Session, error) {
	s := &Session{lane: string(lane)}
	var err error
	if s.head, err = heads.Get(tx, store.Key(s.lane)); err != nil {
		return nil, err
	}
	if s.prompt, err = prompts.Get(tx, store.Key(s.lane, s.head.Session)); err != nil {
		return nil, err
	}
	s.Notes = s.head.Notes
	for key, value := range entries.Range(tx, store.Key(s.lane, s.head.Session), store.Key(s.lane, s.head.Session, s.head.Start)) {
		s.window = append(s.window, entry{binary.BigEndian.Uint64(key[len(key)-8:]), slices.Clone(value)})
	}
	return s, s.closeOpenCalls()
}

// Clone returns a session that changes apart from s. Only one of the two may be saved.
func (s *Session) Clone() *Session {
	clone := *s
	clone.window, clone.unsaved = slices.Clone(s.window), slices.Clone(s.unsaved)
	return &clone
}

// Prompt returns the system prompt, which is empty in a new session.
func (s *Session) Prompt() Prompt { return s.prompt }

// SetPrompt replaces it.
func (s *Session) SetPrompt(prompt Prompt) { s.prompt, s.promptChanged = prompt, true }

// Heard reports whether the session already holds an inbox message.
func (s *Session) Heard(id message.ID) bool { return id <= s.head.Heard }

// Number tells a lane's sessions apart. The first has 0.
func (s *Session) Number() uint64 { return s.head.Session }

// Shows reports whether a message is certain to be in the window.
func (s *Session) Shows(id message.ID) bool {
	return s.head.First != 0 && s.head.First <= id && id > s.Notes.Compacted
}

// LastHeard returns the latest inbox message that the session holds.
func (s *Session) LastHeard() message.ID { return s.head.Heard }

// Hear enters an inbox message as the given entry.
func (s *Session) Hear(m message.Message, as model.Message) {
	s.Append(as)
	s.head.First, s.head.Heard, s.head.Updated = cmp.Or(s.head.First, m.ID), m.ID, time.Now()
	if s.head.Title == "" {
		s.head.Title = strings.Join(strings.Fields(message.Clip(cmp.Or(m.Text, m.Forwarded), maxTitleBytes)), " ")
	}
}

// Append adds a message, and leaves a place after it for the result of each of its calls.
func (s *Session) Append(m model.Message) {
	s.put(s.head.Next, m)
	s.calls = m.Calls
	s.head.Next += uint64(1 + len(m.Calls))
}

// Resolve fills the place of the last message's i-th call. Calls may end in any order.
func (s *Session) Resolve(i int, result string) {
	s.put(s.placeOf(i), model.Message{Role: model.Tool, CallID: s.calls[i].ID, Content: result})
}

// Changes hands over what was added, as a function that stores it. The session may be used
// meanwhile; the functions must be committed in order.
func (s *Session) Changes() func(*store.Tx) error {
	s.head.Notes = s.Notes
	lane, head, added, prompt, promptChanged := s.lane, s.head, s.unsaved, s.prompt, s.promptChanged
	s.unsaved, s.promptChanged = nil, false
	return func(tx *store.Tx) error {
		if promptChanged {
			if err := prompts.Put(tx, store.Key(lane, head.Session), prompt); err != nil {
				return err
			}
		}
		for _, e := range added {
			if err := entries.Write(tx, store.Key(lane, head.Session, e.seq), e.value); err != nil {
				return err
			}
		}
		return heads.Put(tx, store.Key(lane), head)
	}
}

func (s *Session) closeOpenCalls() error {
	if len(s.window) == int(s.head.Next-s.head.Start) {
		return nil
	}
	for _, e := range slices.Backward(s.window) {
		if e.is(model.Assistant) {
			var asked model.Message
			if err := json.Unmarshal(e.encoded(), &asked); err != nil {
				return fmt.Errorf("read entry %d of %s: %w", e.seq, s.lane, err)
			}
			s.calls = asked.Calls
			break
		}
	}
	for i := range s.calls {
		if _, resolved := s.find(s.placeOf(i)); !resolved {
			s.Resolve(i, Unknown)
		}
	}
	return nil
}

func (s *Session) put(seq uint64, m model.Message) {
	e := entry{seq, newEntry(m.Role[0], m).value}
	i, _ := s.find(seq)
	s.window = slices.Insert(s.window, i, e)
	s.unsaved = append(s.unsaved, e)
}

func (s *Session) find(seq uint64) (int, bool) {
	return slices.BinarySearchFunc(s.window, seq, func(e entry, seq uint64) int { return cmp.Compare(e.seq, seq) })
}

func (s *Session) placeOf(call int) uint64 { return s.head.Next - uint64(len(s.calls)-call) }
