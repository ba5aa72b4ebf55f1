package journal

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/model"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/internal/testkit"
)

func reopen(t testing.TB, db *store.DB, old *Session) *Session {
	if old != nil {
		testkit.Must(t, db.Update(old.Changes()))
	}
	s, err := store.Read(db, func(tx *store.Tx) (*Session, error) { return Open(tx, "lane") })
	testkit.Must(t, err)
	return s
}

// fitted compacts as a run does, with the longest summary that a model could give.
func fitted(s *Session, budget int) []json.RawMessage {
	if s.Size() > budget {
		s.Compact(budget, false, func(_ string, _ []model.Message, limit int) string { return strings.Repeat("s", 2*limit) })
	}
	return s.Window()
}

func shown(t *testing.T, s *Session, budget int) (texts []string) {
	for _, encoded := range fitted(s, budget) {
		var m model.Message
		testkit.Must(t, json.Unmarshal(encoded, &m))
		texts = append(texts, m.CallID+m.Content)
	}
	return texts
}

func calling(ids ...string) model.Message {
	m := model.Message{Role: model.Assistant}
	for _, id := range ids {
		m.Calls = append(m.Calls, model.Call{ID: id})
	}
	return m
}

func TestACrashKeepsFinishedResultsAndMarksTheRestUnknown(t *testing.T) {
	db := testkit.DB(t)
	s := reopen(t, db, nil)
	s.Hear(message.Message{ID: 7}, model.Message{Role: model.User, Content: "go"})
	s.Append(calling("a", "b", "c"))
	s.Resolve(1, " done")
	want := []string{"go", "", "a" + Unknown, "b done", "c" + Unknown}
	for range 2 {
		s = reopen(t, db, s)
		if got := shown(t, s, 1e6); !slices.Equal(got, want) || !s.Heard(7) || s.Heard(8) {
			t.Fatalf("got %q", got)
		}
	}
}

func turn(s *Session, i int) {
	s.Hear(message.Message{ID: message.ID(i + 1)}, model.Message{Role: model.User, Content: fmt.Sprint("question ", i)})
	s.Append(calling("a"))
	s.Resolve(0, strings.Repeat("x", 800))
	s.Append(model.Message{Role: model.Assistant, Content: "answer"})
}

func TestTheWindowShrinksSeldomAndTheJournalKeepsAll(t *testing.T) {
	db := testkit.DB(t)
	s, shrunk := reopen(t, db, nil), 0
	var before []string
	for i := range 100 {
		turn(s, i)
		now := shown(t, s, 20_000)
		if len(now) < len(before) || !slices.Equal(now[:len(before)], before) {
			shrunk++
		}
		if s, before = reopen(t, db, s), now; !slices.Equal(shown(t, s, 20_000), now) || len(s.window) > 200 {
			t.Fatalf("turn %d reopens differently, with %d entries", i, len(s.window))
		}
	}
	testkit.Must(t, db.Update(func(tx *store.Tx) error {
		originals := 0
		for _, value := range entries.Range(tx, nil, nil) {
			if value[0] >= 'a' && value[0] != summaryKind && !strings.Contains(string(value), "left out") {
				originals++
			}
		}
		if originals != 400 || shrunk > 15 {
			t.Errorf("%d entries; the window shrank %d times", originals, shrunk)
		}
		return StartNew(tx, "lane")
	}))
	if got := shown(t, reopen(t, db, nil), 1e6); got != nil {
		t.Errorf("a new session has %q", got)
	}
}

// Whatever the sizes, the model sees a valid history within the budget, with the question at hand,
// the exchange before it, and the start of the newest result.
func TestAnyConversationFits(t *testing.T) {
	const budget = 12_000
	random := rand.New(rand.NewPCG(1, 2))
	text := func(label string, i int) string {
		return fmt.Sprint(label, i, ".", strings.Repeat("字\"", []int{0, 10, 200, 8000}[random.IntN(4)]))
	}
	s := reopen(t, testkit.DB(t), nil)
	check := func(want ...string) {
		t.Helper()
		var all []byte
		open := 0
		for _, encoded := range fitted(s, budget) {
			var m model.Message
			testkit.Must(t, json.Unmarshal(encoded, &m))
			if (m.Role == model.Tool) != (open > 0) {
				t.Fatalf("a message of the %s with %d calls open", m.Role, open)
			}
			all, open = append(all, encoded...), max(open-1, 0)+len(m.Calls)
		}
		for _, label := range want {
			if !strings.Contains(string(all), label+".") || len(all) > budget || open > 0 {
				t.Fatalf("%d bytes, in which %s should be", len(all), label)
			}
		}
	}
	var earlier []string
	for i := range 60 {
		s.Hear(message.Message{ID: message.ID(i + 1)}, model.Message{Role: model.User, Content: text("question", i)})
		earlier = append(earlier, fmt.Sprint("question", i))
		check(earlier...)
		for step := range []int{0, 2, 40}[random.IntN(3)] {
			call := calling("a", "b")
			call.Calls[0].Function.Arguments = fmt.Sprintf(`{"content":%q}`, text("file", step))
			s.Append(call)
			s.Resolve(0, "ok")
			s.Resolve(1, text("result", step))
			check(append(earlier, fmt.Sprint("result", step))...)
		}
		s.Append(model.Message{Role: model.Assistant, Content: text("answer", i)})
		earlier = []string{fmt.Sprint("question", i), fmt.Sprint("answer", i)}
	}
}

func BenchmarkOpenAfterTurns(b *testing.B) {
	for _, turns := range []int{200, 20_000} {
		b.Run(fmt.Sprint(turns), func(b *testing.B) {
			db := testkit.DB(b)
			s := reopen(b, db, nil)
			for i := range turns {
				turn(s, i)
			}
			fitted(s, 100_000)
			reopen(b, db, s)
			for b.Loop() {
				fitted(reopen(b, db, nil), 100_000)
			}
		})
	}
}

func TestPicturesCountAsTheirTokensAndLeaveTheWindowFirst(t *testing.T) {
	s := reopen(t, testkit.DB(t), nil)
	for i := range 20 {
		s.Hear(message.Message{ID: message.ID(i + 1)}, model.Message{Role: model.User, Content: "look", Pictures: []string{strings.Repeat("A", 500_000)}})
		window := fitted(s, 100_000)
		if len(window) != 2*i+1 || !model.HasPictures(window[2*i]) || model.HasPictures(window[0]) != (i < 10) {
			t.Fatalf("turn %d has %d entries", i, len(window))
		}
		s.Append(model.Message{Role: model.Assistant, Content: "nice"})
	}
}
