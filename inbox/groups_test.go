package inbox

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/internal/testkit"
)

func TestTalkIsBoundedAndOnlyTheLatestIsShown(t *testing.T) {
	var asked message.Message
	db := testkit.DB(t)
	in := New(db, nil, func(m message.Message) { asked = m })
	var all []Arrival
	for i := range 2001 {
		a := said(i, fmt.Sprint("line ", i, " ", strings.Repeat("字", 1000)))
		if a.InGroup, a.Addressed = true, i == 2000; i >= 500 && i < 2000 { // then strangers, each in a group of their own
			a.Person, a.Chat.ID = "", fmt.Sprint(i)
		}
		all = append(all, a)
	}
	testkit.Must(t, in.Put(all...))
	lines := strings.Split(asked.Group.Talk, "\n")
	if len(lines) != shownLines || !strings.HasPrefix(lines[shownLines-1], "ada: line 499 字") || len(lines[0]) > maxLineBytes+20 {
		t.Errorf("the talk is %.100q", lines)
	}
	if kept, _ := store.Read(db, func(tx *store.Tx) (int, error) { return talk.Count(tx, nil), nil }); kept != 2*keptLines {
		t.Errorf("%d lines are kept", kept)
	}
}
