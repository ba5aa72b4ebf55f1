package approvals

import (
	"errors"

	"github.com/chela-assistant/chela/internal/store"
)

// LapseAll ends every approval, and counts them. After a restore, any of their calls may have run already.
func LapseAll(tx *store.Tx) (int, error) {
	all, err := waiting.List(tx, nil)
	for _, a := range all {
		err = errors.Join(err, waiting.Delete(tx, key(a.ID)), a.audit(tx, "", "lapsed at a restore"))
	}
	return len(all), err
}
