package inbox

import (
	"errors"
	"slices"
	"time"

	"github.com/chela-assistant/chela/internal/store"
)

// SkipHistory moves each gateway's mark to now. What was said since a backup has most likely been
// answered, and reading it again would do that work twice.
func SkipHistory(tx *store.Tx) (err error) {
	var keys [][]byte
	for key := range store.Bucket(marks).Range(tx, nil, nil) {
		keys = append(keys, slices.Clone(key))
	}
	for _, key := range keys {
		err = errors.Join(err, marks.Put(tx, key, time.Now()))
	}
	return err
}
