package goals

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/memory/journal"
	"github.com/chela-assistant/chela/router"
)

const keptEnded = 1000 // over all people

// Hold pauses the goals that would go on by themselves, or that wait for an approval. Their lanes must be empty.
func (d *Desk) Hold(tx *store.Tx) error {
	entries, err := unfinished.List(tx, nil)
	for _, e := range entries {
		g, failure := all.Get(tx, store.Key(e.Person, e.ID))
		if err = errors.Join(err, failure); g.State == Active || g.State == Waiting && g.Reason == needsApproval {
			g.State, g.Reason = Paused, "It was restored from a backup."
			g.dropPassingFollowers()
			release := message.Message{Person: g.Person, Text: fmt.Sprint("/goal resume ", g.ID)}
			err = errors.Join(err, d.save(tx, g), d.halt(tx, g), router.Hold(tx, "goal", g.Title()+" is paused.", release))
		}
	}
	return err
}

// Unfinished reports whether a lane is that of a goal that can still go on.
func Unfinished(tx *store.Tx, lane message.Lane) bool {
	kind, id := lane.Errand()
	for key := range store.Bucket(unfinished).Range(tx, nil, nil) {
		if kind == Kind && store.LastNumber(key) == id {
			return true
		}
	}
	return false
}

// Expire drops ended goals other than the latest, once their journals have gone. It returns the lanes of those that stay.
func Expire(ctx context.Context, db *store.DB) (staying map[message.Lane]bool, err error) {
	staying = map[message.Lane]bool{}
	ids, _ := store.Read(db, func(tx *store.Tx) (ids []uint64, _ error) {
		for key := range store.Bucket(all).Range(tx, nil, nil) {
			ids, staying[message.Errand(Kind, store.LastNumber(key))] = append(ids, store.LastNumber(key)), true
		}
		return ids, nil
	})
	if slices.Sort(ids); len(ids) <= keptEnded {
		return staying, nil
	}
	return staying, all.Expire(ctx, db, nil, func(tx *store.Tx, key []byte, g Goal) (bool, error) {
		if !g.ended() || g.ID >= ids[len(ids)-keptEnded] || journal.Has(tx, g.Lane()) {
			return false, nil
		}
		return true, works.Delete(tx, key)
	})
}
