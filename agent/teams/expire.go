package teams

import (
	"context"
	"slices"

	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/memory/journal"
)

// Expire drops each team whose members' journals have all expired.
func Expire(ctx context.Context, db *store.DB) error {
	return teams.Expire(ctx, db, nil, func(tx *store.Tx, _ []byte, t team) (bool, error) {
		return !slices.ContainsFunc(t.Members, func(m Member) bool { return journal.Has(tx, m.Lane) }), nil
	})
}
