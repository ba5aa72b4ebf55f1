package inbox

import (
	"encoding/binary"
	"hash/crc32"
	"slices"
	"time"

	"github.com/chela-assistant/chela/internal/store"
)

// Keys are kept in one bucket per period, and the two latest buckets stay. So a key is remembered
// for at least a period, far longer than any platform redelivers, and forgetting needs no scan.
const (
	period  = 30 * 24 * time.Hour
	periods = store.Bucket("seen")
)

// sighting is what is remembered of a message: enough to tell an edit from a reaction, which
// Telegram reports alike, and whether the edit is for Chela.
func sighting(text string, asked bool) []byte {
	value := []byte{0}
	if asked {
		value[0] = 1
	}
	return binary.BigEndian.AppendUint32(value, crc32.ChecksumIEEE([]byte(text)))
}

// recall returns the latest sighting of a key, or nil.
func recall(tx *store.Tx, key string) (found []byte) {
	for name := range periods.Range(tx, nil, nil) {
		if value := tx.Bucket([]byte(periods)).Bucket(name).Get([]byte(key)); value != nil {
			found = slices.Clone(value)
		}
	}
	return found
}

func remember(tx *store.Tx, key string, sighting []byte) error {
	all, err := tx.CreateBucketIfNotExists([]byte(periods))
	if err != nil {
		return err
	}
	now := store.Key("", uint64(time.Now().UnixNano()/int64(period)))
	cursor := all.Cursor()
	oldest, _ := cursor.First()
	if second, _ := cursor.Next(); second != nil && all.Bucket(now) == nil {
		if err := all.DeleteBucket(slices.Clone(oldest)); err != nil {
			return err
		}
	}
	current, err := all.CreateBucketIfNotExists(now)
	if err != nil {
		return err
	}
	return current.Put([]byte(key), sighting)
}
