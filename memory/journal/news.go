package journal

import (
	"errors"
	"slices"

	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/store"
)

const (
	keptNews     = 10
	maxNewsBytes = 4000
)

// told holds what other lanes have said to a lane's person. Only a lane's own runs write its session.
var told = store.Table[[]item]("news")

type item struct {
	ID   uint64 `json:"id"`
	Text string `json:"text"`
}

// Tell has a lane's next run know of something that its person was told.
func Tell(tx *store.Tx, lane message.Lane, text string) error {
	items, err := told.Get(tx, store.Key(string(lane)))
	id, failure := told.NextID(tx)
	items = append(items[max(len(items)+1-keptNews, 0):], item{id, message.Clip(text, maxNewsBytes)})
	return errors.Join(err, failure, told.Put(tx, store.Key(string(lane)), items))
}

// DropNews forgets what a lane has been told.
func DropNews(tx *store.Tx, lane message.Lane) error { return told.Delete(tx, store.Key(string(lane))) }

// News returns what the lane has been told since it last asked.
func (s *Session) News(tx *store.Tx) (texts []string, err error) {
	items, err := told.Get(tx, store.Key(s.lane))
	for _, i := range slices.DeleteFunc(items, func(i item) bool { return i.ID <= s.Notes.News }) {
		texts, s.Notes.News = append(texts, i.Text), i.ID
	}
	return texts, err
}
