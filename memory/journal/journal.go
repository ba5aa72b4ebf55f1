// Package journal keeps each lane's conversations. Entries are added and never changed, and a
// session that is opened always has a result for every tool call, whatever a crash interrupted.
package journal

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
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
)

const headerBytes = 9

// head is where a lane's current session stands.
type head struct {
	Session uint64     `json:"session"`
	Start   uint64     `json:"start"` // the first entry that the model still sees
	Next    uint64     `json:"next"`
	Heard   message.ID `json:"heard"` // the last inbox message that was entered
}

type entry struct {
	seq   uint64
	value []byte
}

func (e entry) is(role model.Role) bool { return unicode.ToLower(rune(e.value[0])) == rune(role[0]) }
func (e entry) encoded() []byte         { return e.value[headerBytes:] }

// Session is the part of a conversation that the model still sees. Additions are in memory
// until its Changes are committed.
type Session struct {
	lane    string
	head    head
	window  []entry
	unsaved []entry
	calls   []model.Call // of the last appended message; their results take the numbers before head.Next
}

// Open loads a lane's current session.
func Open(tx *store.Tx, lane message.Lane) (*Session, error) {
	s := &Session{lane: string(lane)}
	var err error
	if s.head, err = heads.Get(tx, store.Key(s.lane)); err != nil {
		return nil, err
	}
	for key, value := range entries.Range(tx, store.Key(s.lane, s.head.Session), store.Key(s.lane, s.head.Session, s.head.Start)) {
		s.window = append(s.window, entry{binary.BigEndian.Uint64(key[len(key)-8:]), slices.Clone(value)})
	}
	return s, s.closeOpenCalls()
}

// StartNew ends a lane's session. Its entries stay stored.
func StartNew(tx *store.Tx, lane message.Lane) error {
	key := store.Key(string(lane))
	old, err := heads.Get(tx, key)
	if err != nil {
		return err
	}
	return heads.Put(tx, key, head{Session: old.Session + 1})
}

// Heard reports whether the session already holds an inbox message.
func (s *Session) Heard(id message.ID) bool { return id <= s.head.Heard }

// Hear enters an inbox message as the given entry.
func (s *Session) Hear(id message.ID, m model.Message) {
	s.Append(m)
	s.head.Heard = id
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
	lane, head, added := s.lane, s.head, s.unsaved
	s.unsaved = nil
	return func(tx *store.Tx) error {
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
	header := binary.BigEndian.AppendUint64([]byte{m.Role[0]}, uint64(time.Now().UnixMilli()))
	e := entry{seq, append(header, m.Encode()...)}
	i, _ := s.find(seq)
	s.window = slices.Insert(s.window, i, e)
	s.unsaved = append(s.unsaved, e)
}

func (s *Session) find(seq uint64) (int, bool) {
	return slices.BinarySearchFunc(s.window, seq, func(e entry, seq uint64) int { return cmp.Compare(e.seq, seq) })
}

func (s *Session) placeOf(call int) uint64 { return s.head.Next - uint64(len(s.calls)-call) }
