package inbox

import (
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

func seen(tx *store.Tx, key string) bool {
	for name := range periods.Range(tx, nil, nil) {
		if tx.Bucket([]byte(periods)).Bucket(name).Get([]byte(key)) != nil {
			return true
		}
	}
	return false
}

func remember(tx *store.Tx, key string) error {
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
	return current.Put([]byte(key), []byte{1})
}
