package routines

import (
	"context"

	"github.com/chela-assistant/chela/agent/jobs"
	"github.com/chela-assistant/chela/internal/store"
)

// Expire drops the trails of jobs that are gone.
func Expire(ctx context.Context, db *store.DB) error {
	return store.Bucket(trails).Expire(ctx, db, nil, func(tx *store.Tx, key, _ []byte) (bool, error) {
		return store.LastNumber(key) != 0 && !jobs.Exists(tx, key), nil
	})
}
