package journal

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/store"
)

const exportBatch = 1 << 20 // bytes in one transaction, which must not last

// shelved holds the heads of the sessions that a lane has left.
var shelved = store.Table[head]("shelved")

// Info describes a session.
type Info struct {
	ID      uint64    `json:"id"` // from 1, in its lane
	Title   string    `json:"title"`
	Updated time.Time `json:"updated"`
	Current bool      `json:"current"`
}

// List returns a lane's sessions that hold anything, oldest first.
func List(tx *store.Tx, lane message.Lane) ([]Info, error) {
	current, err := heads.Get(tx, store.Key(string(lane)))
	all, failure := shelved.List(tx, store.Key(string(lane)))
	infos := []Info{}
	for _, h := range append(all, current) {
		if h.Next > 0 {
			infos = append(infos, Info{h.Session + 1, h.Title, h.Updated, h.Session == current.Session})
		}
	}
	slices.SortFunc(infos, func(a, b Info) int { return int(a.ID) - int(b.ID) })
	return infos, errors.Join(err, failure)
}

// StartNew shelves a lane's session, and starts an empty one.
func StartNew(tx *store.Tx, lane message.Lane) error {
	current, err := heads.Get(tx, store.Key(string(lane)))
	next := current.Session + 1
	for last, failure := range shelved.Backward(tx, store.Key(string(lane))) {
		next, err = max(next, last.Session+1), errors.Join(err, failure)
		break
	}
	if err != nil || current.Next == 0 {
		return err
	}
	return swap(tx, string(lane), current, head{Session: next, Notes: Notes{Folder: current.Notes.Folder, News: current.Notes.News}})
}

// Begin is StartNew with other notes.
func Begin(tx *store.Tx, lane message.Lane, notes Notes) error {
	err := StartNew(tx, lane)
	current, failure := heads.Get(tx, store.Key(string(lane)))
	current.Notes = notes
	return errors.Join(err, failure, heads.Put(tx, store.Key(string(lane)), current))
}

// NotesOf returns those of a lane's current session.
func NotesOf(tx *store.Tx, lane message.Lane) (Notes, error) {
	current, err := heads.Get(tx, store.Key(string(lane)))
	return current.Notes, err
}

// Amend has change go through each bucket with records of some lanes, and returns what it does for their entries.
func Amend(lanes []byte, change func(bucket store.Bucket, prefix []byte, header int) int) int {
	for _, bucket := range []store.Bucket{store.Bucket(heads), store.Bucket(shelved), store.Bucket(prompts), store.Bucket(told)} {
		change(bucket, lanes, 0)
	}
	return change(entries, lanes, headerBytes)
}

// Spans reports whether a lane's current session began before a message and lasted until it.
func Spans(tx *store.Tx, lane message.Lane, id message.ID) bool {
	current, _ := heads.Get(tx, store.Key(string(lane)))
	return current.First <= id && id <= current.Heard
}

// Resume goes back to a session that List gave.
func Resume(tx *store.Tx, lane message.Lane, id uint64) error {
	current, err := heads.Get(tx, store.Key(string(lane)))
	wanted, failure := shelved.Get(tx, store.Key(string(lane), id-1))
	if err := errors.Join(err, failure); err != nil || wanted.Next == 0 {
		return err
	}
	return swap(tx, string(lane), current, wanted)
}

func swap(tx *store.Tx, lane string, from, to head) (err error) {
	if from.Next > 0 {
		err = shelved.Put(tx, store.Key(lane, from.Session), from)
	}
	return errors.Join(err, shelved.Delete(tx, store.Key(lane, to.Session)), heads.Put(tx, store.Key(lane), to))
}

// Export emits each entry that the chosen lanes ever had, in order, as a line of JSON: the message,
// and its lane, session, number and time.
func Export(db *store.DB, chosen func(message.Lane) bool, emit func(json.RawMessage) error) error {
	for from, more := []byte(nil), true; more; {
		lines, err := store.Read(db, func(tx *store.Tx) (lines []json.RawMessage, err error) {
			size := 0
			for key, value := range entries.Range(tx, nil, from) {
				if size += len(value); size > exportBatch && size > len(value) {
					from = slices.Clone(key)
					return lines, nil
				}
				numbers := key[len(key)-16:]
				lane, e := message.Lane(key[:len(key)-17]), entry{binary.BigEndian.Uint64(numbers[8:]), value}
				if !e.isCopy() && chosen(lane) {
					lines = append(lines, e.exported(lane, binary.BigEndian.Uint64(numbers)))
				}
			}
			more = false
			return lines, nil
		})
		for i := 0; i < len(lines) && err == nil; i++ {
			err = emit(lines[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (e entry) exported(lane message.Lane, session uint64) json.RawMessage {
	place, _ := json.Marshal(struct { // plain data
		Lane    message.Lane `json:"lane"`
		Session uint64       `json:"session"`
		Entry   uint64       `json:"entry"`
		Time    time.Time    `json:"time"`
		Summary bool         `json:"summary,omitempty"`
	}{lane, session + 1, e.seq, time.UnixMilli(int64(binary.BigEndian.Uint64(e.value[1:]))).UTC(), e.isSummary()})
	return slices.Concat(place[:len(place)-1], []byte(","), e.encoded()[1:])
}

// Entry returns the words of one of the session's entries, also one that has left the window.
func (s *Session) Entry(tx *store.Tx, number uint64) string {
	key := store.Key(s.lane, s.head.Session, number)
	for _, value := range entries.Range(tx, key, key) {
		return entry{number, value}.words()
	}
	return ""
}

// Search returns the latest entries of the session that hold some text, and a stretch around it in each.
func (s *Session) Search(tx *store.Tx, text string, limit int) (numbers []uint64, stretches []string) {
	const around = 150
	text = strings.ToLower(text)
	for key, value := range entries.Backward(tx, store.Key(s.lane, s.head.Session)) {
		if e := (entry{binary.BigEndian.Uint64(key[len(key)-8:]), value}); !e.isCopy() && e.seq < s.head.Next-uint64(1+len(s.calls)) {
			words := e.words()
			if at := strings.Index(strings.ToLower(words), text); at >= 0 && at < len(words) {
				numbers = append(numbers, e.seq)
				stretches = append(stretches, strings.ToValidUTF8(words[max(at-around, 0):min(at+len(text)+around, len(words))], ""))
			}
		}
		if len(numbers) == limit {
			break
		}
	}
	return numbers, stretches
}
