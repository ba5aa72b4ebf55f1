package store

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
)

// Key builds a key that sorts by group and then by each number. Key(group) prefixes the group's keys.
func Key(group string, numbers ...uint64) []byte {
	key := append([]byte(group), 0)
	for _, n := range numbers {
		key = binary.BigEndian.AppendUint64(key, n)
	}
	return key
}

// LastNumber returns the number that a key ends in.
func LastNumber(key []byte) uint64 { return binary.BigEndian.Uint64(key[len(key)-8:]) }

// Bucket names a bbolt bucket, which exists from its first write.
type Bucket string

// Write stores value under key.
func (b Bucket) Write(tx *Tx, key, value []byte) error {
	bucket, err := tx.CreateBucketIfNotExists([]byte(b))
	if err != nil {
		return err
	}
	bucket.FillPercent = 0.9 // keys are mostly appended, so half-empty pages would stay so
	return bucket.Put(key, value)
}

// Range yields the entries with a prefix, in order, starting at the key from.
func (b Bucket) Range(tx *Tx, prefix, from []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		bucket := tx.Bucket([]byte(b))
		if bucket == nil {
			return
		}
		cursor := bucket.Cursor()
		key, value := cursor.Seek(from)
		for key != nil && bytes.HasPrefix(key, prefix) && yield(key, value) {
			key, value = cursor.Next()
		}
	}
}

// Backward yields the entries with a prefix, which is a Key, from the last.
func (b Bucket) Backward(tx *Tx, prefix []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		bucket := tx.Bucket([]byte(b))
		if bucket == nil {
			return
		}
		cursor := bucket.Cursor()
		step := cursor.Prev
		if after, _ := cursor.Seek(append(slices.Clone(prefix), 0xff)); after == nil {
			step = cursor.Last
		}
		for key, value := step(); key != nil && bytes.HasPrefix(key, prefix) && yield(key, value); {
			key, value = cursor.Prev()
		}
	}
}

// Has reports whether any key starts with prefix.
func (b Bucket) Has(tx *Tx, prefix []byte) bool {
	for range b.Range(tx, prefix, prefix) {
		return true
	}
	return false
}

// Table is a bucket of JSON records.
type Table[T any] Bucket

// Put stores a record.
func (t Table[T]) Put(tx *Tx, key []byte, record T) error {
	value, err := json.Marshal(record)
	if err != nil {
		return err
	}
	return Bucket(t).Write(tx, key, value)
}

// Get returns the first record whose key starts with prefix, or the zero value.
func (t Table[T]) Get(tx *Tx, prefix []byte) (record T, err error) {
	for _, value := range Bucket(t).Range(tx, prefix, prefix) {
		return t.decode(value)
	}
	return record, nil
}

// List returns the records whose keys start with prefix, in order.
func (t Table[T]) List(tx *Tx, prefix []byte) ([]T, error) {
	records := []T{}
	for _, value := range Bucket(t).Range(tx, prefix, prefix) {
		record, err := t.decode(value)
		if err != nil {
			return nil, err
		}
		records = append(records, record)
	}
	return records, nil
}

// Backward yields the records whose keys start with prefix, from the last.
func (t Table[T]) Backward(tx *Tx, prefix []byte) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for _, value := range Bucket(t).Backward(tx, prefix) {
			if !yield(t.decode(value)) {
				return
			}
		}
	}
}

// Count returns how many keys start with prefix.
func (t Table[T]) Count(tx *Tx, prefix []byte) (n int) {
	for range Bucket(t).Range(tx, prefix, prefix) {
		n++
	}
	return n
}

// Delete removes a record if it exists.
func (t Table[T]) Delete(tx *Tx, key []byte) error {
	if bucket := tx.Bucket([]byte(t)); bucket != nil {
		return bucket.Delete(key)
	}
	return nil
}

// NextID returns a number above any that the table has given before.
func (t Table[T]) NextID(tx *Tx) (uint64, error) {
	bucket, err := tx.CreateBucketIfNotExists([]byte(t))
	if err != nil {
		return 0, err
	}
	return bucket.NextSequence()
}

func (t Table[T]) decode(value []byte) (record T, err error) {
	if err := json.Unmarshal(value, &record); err != nil {
		return record, fmt.Errorf("read a record in %s: %w", string(t), err)
	}
	return record, nil
}
