package inbox

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/internal/testkit"
)

func said(key any, text string) Arrival {
	return Arrival{Message: message.Message{Key: fmt.Sprint(key), Person: "ada", Text: text}}
}

func TestAKeyIsRememberedForAPeriodAndThenForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stored := 0
		in := New(testkit.DB(t), nil, func(message.Message) { stored++ })
		for day := range 100 {
			testkit.Must(t, in.Put(said(day, ""), said(max(day-30, 0), "")))
			time.Sleep(24 * time.Hour)
		}
		if stored != 100 {
			t.Errorf("stored %d of 100", stored)
		}
		if testkit.Must(t, in.Put(said(0, ""))); stored != 101 {
			t.Error("an old key takes room for ever")
		}
	})
}

func TestWhatIsOverALimitIsRefusedBesideTheLane(t *testing.T) {
	var last message.Message
	in := New(testkit.DB(t), nil, func(m message.Message) { last = m })
	put := func(key, text string) message.Message {
		testkit.Must(t, in.Put(said(key, text)))
		return last
	}
	if m := put("long", strings.Repeat("x", message.MaxBytes+1)); m.ForModel() || m.Text != "" {
		t.Error("an overlong message was kept")
	}
	var backlog []Arrival
	for i := range MaxWaiting {
		backlog = append(backlog, said(i, "hi"))
	}
	if testkit.Must(t, in.Put(backlog...)); !last.ForModel() {
		t.Error("refused below the limit")
	}
	if m := put("more", "hi"); m.ForModel() || m.Lane == LaneOf("ada") {
		t.Errorf("over the limit: %+v", m)
	}
	if m := put("stop", "/stop"); m.Command != "stop" || m.Lane != LaneOf("ada") {
		t.Errorf("/stop in a full lane: %+v", m)
	}
}

func TestASideLanesStepReadsOneMessage(t *testing.T) {
	db := testkit.DB(t)
	testkit.Must(t, New(db, nil, func(message.Message) {}).Put(said(1, "/status"), said(2, "/status"), said(3, "a"), said(4, "b")))
	for lane, want := range map[message.Lane]int{LaneOf("ada") + side: 1, LaneOf("ada"): 2, LaneOf("bo") + side: 0} {
		if got, err := store.Read(db, func(tx *store.Tx) ([]message.Message, error) { return Ahead(tx, lane) }); len(got) != want {
			t.Errorf("%s: got %v, %v", lane, got, err)
		}
	}
}
