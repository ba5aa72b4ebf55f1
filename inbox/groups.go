package inbox

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/chela-assistant/chela/internal/command"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/store"
)

const (
	keptLines    = 5000 // over all groups, so that no crowd can fill the disk
	shownLines   = 20
	maxLineBytes = 2000
)

var (
	// A key is the line's number, the group's name and the message's key, so that a scan decodes only one group's lines.
	talk  = store.Table[line]("talk")
	moved = store.Table[string]("moved")
)

type line struct {
	Text   string `json:"text"`
	Thread string `json:"thread,omitempty"`
	Opens  bool   `json:"opens,omitempty"` // it stands in the group itself, and its thread hangs from it
	Asked  bool   `json:"asked,omitempty"` // it went to the model, with the talk before it
}

// Move records that a group has a new chat id. It keeps its name, and so its session and files.
func (in *Inbox) Move(from, to message.Chat) error {
	return in.db.Update(func(tx *store.Tx) error {
		name, err := groupName(tx, from)
		return errors.Join(err, moved.Put(tx, store.Key(to.String()), name))
	})
}

func groupName(tx *store.Tx, chat message.Chat) (string, error) {
	name, err := moved.Get(tx, store.Key(chat.Room().String()))
	return cmp.Or(name, chat.Room().String()), err
}

// receiveInGroup takes what a known person addresses to Chela, and keeps the rest as talk.
func (in *Inbox) receiveInGroup(tx *store.Tx, a Arrival) error {
	name, err := groupName(tx, a.Chat)
	if err != nil {
		return err
	}
	a.Group = &message.Group{Name: name, Direct: message.Chat{Gateway: a.Chat.Gateway, ID: a.Direct}}
	strand, isCommand := "strand:"+name+":"+a.Strand, !a.Edited && command.Is(a.Text)
	asked := a.Person != "" && (a.Addressed || isCommand || a.Strand != "" && seen(tx, strand))
	said := line{Text: a.asLine(), Thread: a.Chat.Thread, Opens: a.Ref != "" && a.Ref == a.Chat.Thread, Asked: asked}
	if !asked {
		return overhear(tx, name, a.Key, said)
	}
	if !isCommand && a.Notice == "" {
		a.Group.Talk, err = recentTalk(tx, name, said)
		err = errors.Join(err, overhear(tx, name, a.Key, said))
		if a.Strand != "" {
			err = errors.Join(err, remember(tx, strand))
		}
	}
	return errors.Join(err, in.enqueue(tx, a.Message))
}

// asLine marks a stranger, who may have taken a known person's name.
func (a Arrival) asLine() string {
	words := []string{a.Text}
	if a.Forwarded != "" {
		words = append(words, "(forwarded)", a.Forwarded)
	}
	for _, file := range a.Files {
		words = append(words, "(file: "+file.Name+")")
	}
	text := strings.Join(words, " ")
	if strings.TrimSpace(text) == "" {
		return ""
	} else if a.Edited {
		text = "(edited) " + text
	}
	who := cmp.Or(a.Person, "guest "+message.Clip(cmp.Or(a.SenderName, a.Sender), 80))
	return strings.Join(strings.Fields(who+": "+message.Clip(text, maxLineBytes)), " ")
}

func overhear(tx *store.Tx, group, key string, said line) error {
	suffix := append(store.Key(group), key...)
	var oldest []byte
	for stored := range store.Bucket(talk).Range(tx, nil, nil) {
		if bytes.Equal(stored[8:], suffix) {
			return nil // delivered again
		} else if oldest == nil {
			oldest = slices.Clone(stored)
		}
	}
	if said.Text == "" {
		return nil
	}
	number, err := talk.NextID(tx)
	if number > keptLines {
		err = talk.Delete(tx, oldest)
	}
	return errors.Join(err, talk.Put(tx, append(binary.BigEndian.AppendUint64(nil, number), suffix...), said))
}

// recentTalk returns what the session that will hear a line has missed before it.
func recentTalk(tx *store.Tx, group string, before line) (string, error) {
	var lines []string
	prefix := store.Key(group)
	for key, value := range store.Bucket(talk).Backward(tx) {
		if !bytes.HasPrefix(key[8:], prefix) {
			continue
		}
		var l line
		if err := json.Unmarshal(value, &l); err != nil {
			return "", err
		}
		if len(lines) == shownLines || l.Asked && l.Thread == before.Thread {
			break
		} else if l.Thread == before.Thread || l.Opens && before.Opens {
			lines = append(lines, l.Text)
		}
	}
	slices.Reverse(lines)
	return strings.Join(lines, "\n"), nil
}
