package journal

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/store"
)

const (
	errandKeptFor = 30 * 24 * time.Hour
	// A session with more entries is emptied by commits of its own.
	smallSession = 20
)

// Has reports whether anything is kept of a lane.
func Has(tx *store.Tx, lane message.Lane) bool {
	return store.Bucket(heads).Has(tx, store.Key(string(lane)))
}

// Expire drops the sessions that have rested for 30 days in the lanes that are spent.
// Each is shelved first and loses its record last, so no crash leaves a part of one in use or behind.
func Expire(ctx context.Context, db *store.DB, spent func(*store.Tx, message.Lane) bool) error {
	old := func(tx *store.Tx, key []byte, h head) (lane string, _ bool) {
		lane = string(key[:bytes.IndexByte(key, 0)])
		return lane, time.Since(h.Updated) > errandKeptFor && spent(tx, message.Lane(lane))
	}
	shelve := func(tx *store.Tx, key []byte, h head) (bool, error) {
		lane, old := old(tx, key, h)
		if old && tx.Writable() {
			return false, StartNew(tx, message.Lane(lane))
		}
		return old && h.Next > 0, nil
	}
	var large [][]byte
	drop := func(tx *store.Tx, key []byte, h head) (bool, error) {
		if _, old := old(tx, key, h); !old || !tx.Writable() {
			return old, nil
		}
		var keys [][]byte
		for entry := range entries.Range(tx, key, key) {
			if keys = append(keys, bytes.Clone(entry)); len(keys) > smallSession {
				large = append(large, key)
				return false, nil
			}
		}
		err := prompts.Delete(tx, key)
		for _, entry := range keys {
			err = errors.Join(err, store.Table[struct{}](entries).Delete(tx, entry))
		}
		return true, err
	}

	err := errors.Join(heads.Expire(ctx, db, nil, shelve), shelved.Expire(ctx, db, nil, drop))
	for _, session := range large {
		err = errors.Join(err, entries.Expire(ctx, db, session, func(*store.Tx, []byte, []byte) (bool, error) { return true, nil }), shelved.Expire(ctx, db, session, drop))
	}
	return errors.Join(err, heads.Expire(ctx, db, nil, func(tx *store.Tx, key []byte, h head) (bool, error) {
		_, old := old(tx, key, h)
		return old && h.Next == 0 && !store.Bucket(shelved).Has(tx, key), nil
	}))
}
