package spending

import (
	"context"

	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/store"
)

const keptDays = 400 // so that a month can be set beside last year's

// Expire drops old days, and the totals of the errands that are gone.
func (b Books) Expire(ctx context.Context, db *store.DB, gone func(*store.Tx, message.Lane) bool) error {
	oldest := b.day(keptDays)
	return ledger.Expire(ctx, db, nil, func(tx *store.Tx, key []byte, e entry) (bool, error) {
		day := store.LastNumber(key[:len(store.Key("", 0))])
		if day >= oldest {
			return false, store.ErrKeepRest
		}
		return day > totalDay || day == totalDay && gone(tx, message.Lane(e.Account)), nil
	})
}
