package store

import (
	"bytes"
	"context"
	"errors"
	"slices"
)

// A commit that a turn may have to share deals with so many records.
const expireBatch = 200

// ErrKeepRest ends an Expire early, where records are in the order of their age.
var ErrKeepRest = errors.New("keep the rest")

// Expire deletes the chosen records with a prefix, a few in each commit. It asks first in a reading
// transaction, and again in the one that deletes.
func (t Table[T]) Expire(ctx context.Context, db *DB, prefix []byte, chosen func(tx *Tx, key []byte, record T) (bool, error)) error {
	return Bucket(t).Expire(ctx, db, prefix, func(tx *Tx, key, value []byte) (bool, error) {
		record, err := t.decode(value)
		if err != nil {
			return false, err
		}
		return chosen(tx, key, record)
	})
}

// Expire is a Table's, for values of any kind.
func (b Bucket) Expire(ctx context.Context, db *DB, prefix []byte, chosen func(tx *Tx, key, value []byte) (bool, error)) error {
	for from, more := prefix, true; more; {
		keys, err := Read(db, func(tx *Tx) (keys [][]byte, _ error) {
			seen := 0
			more = false
			for key, value := range b.Range(tx, prefix, from) {
				if seen++; seen > expireBatch {
					from, more = slices.Clone(key), true
					break
				} else if old, err := chosen(tx, key, value); err != nil {
					return keys, err
				} else if old {
					keys = append(keys, slices.Clone(key))
				}
			}
			return keys, ctx.Err()
		})
		if err != nil && !errors.Is(err, ErrKeepRest) {
			return err
		} else if keys == nil {
			continue
		}
		if err := db.Update(func(tx *Tx) error { return b.deleteChosen(tx, keys, chosen) }); err != nil {
			return err
		}
	}
	return nil
}

func (b Bucket) deleteChosen(tx *Tx, keys [][]byte, chosen func(tx *Tx, key, value []byte) (bool, error)) error {
	bucket := tx.Bucket([]byte(b))
	for _, key := range keys {
		found, value := bucket.Cursor().Seek(key)
		if !bytes.Equal(found, key) {
			continue
		}
		old, err := chosen(tx, key, value)
		if old && err == nil {
			err = bucket.Delete(key)
		}
		if err != nil && !errors.Is(err, ErrKeepRest) {
			return err
		}
	}
	return nil
}
