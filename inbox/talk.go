package inbox

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/store"
)

const (
	keptLines    = 200
	shownLines   = 20
	maxLineBytes = 2000
)

// A group gets a shelf of its own once a known person speaks there. All others share the one with
// no name, so that strangers can neither fill the disk nor push anyone's talk out.
// A key is the shelf, the line's number and the message's key.
var talk = store.Table[line]("talk")

type line struct {
	Group  string `json:"group"`
	Text   string `json:"text"`
	Thread string `json:"thread,omitempty"`
	Opens  bool   `json:"opens,omitempty"` // it stands in the group itself, and its thread hangs from it
	Asked  bool   `json:"asked,omitempty"` // it went to the model, with the talk before it
}

// asLine marks a stranger, who may have taken a known person's name.
func (a Arrival) asLine() line {
	words := []string{a.Text}
	if a.Forwarded != "" {
		words = append(words, "(forwarded)", a.Forwarded)
	}
	for _, file := range a.Files {
		words = append(words, "(file: "+file.Name+")")
	}
	l := line{Group: a.Group.Name, Thread: a.Chat.Thread, Opens: a.Ref != "" && a.Ref == a.Chat.Thread}
	if text := strings.TrimSpace(strings.Join(words, " ")); text != "" {
		who := cmp.Or(a.Person, "guest "+message.Clip(cmp.Or(a.SenderName, a.Sender), 80))
		if a.Edited {
			who += " (edited)"
		}
		l.Text = strings.Join(strings.Fields(who+": "+message.Clip(text, maxLineBytes)), " ")
	}
	return l
}

func overhear(tx *store.Tx, a Arrival, said line) error {
	shelf, suffix, kept := said.Group, []byte("\x00"+a.Key), map[string][][]byte{}
	for _, name := range []string{"", shelf} {
		for key := range store.Bucket(talk).Range(tx, store.Key(name), store.Key(name)) {
			if bytes.HasSuffix(key, suffix) {
				return nil // delivered again
			}
			kept[name] = append(kept[name], key)
		}
	}
	if said.Text == "" {
		return nil
	} else if a.Person == "" && kept[shelf] == nil {
		shelf = ""
	}
	number, err := talk.NextID(tx)
	if len(kept[shelf]) >= keptLines {
		err = errors.Join(err, talk.Delete(tx, slices.Clone(kept[shelf][0])))
	}
	return errors.Join(err, talk.Put(tx, append(store.Key(shelf, number), suffix...), said))
}

// recentTalk returns what the session that will hear a line has missed before it.
func recentTalk(tx *store.Tx, before line) (string, error) {
	var lines []string
	for _, shelf := range []string{before.Group, ""} {
		for l, err := range talk.Backward(tx, store.Key(shelf)) {
			switch {
			case err != nil:
				return "", err
			case l.Group != before.Group:
			case len(lines) == shownLines || l.Asked && l.Thread == before.Thread:
				return strings.Join(lines, "\n"), nil
			case l.Thread == before.Thread || l.Opens && before.Opens:
				lines = slices.Insert(lines, 0, l.Text)
			}
		}
	}
	return strings.Join(lines, "\n"), nil
}
