package spending

import (
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/model"
	"github.com/chela-assistant/chela/internal/store"
)

// Cap bounds spending. A zero part does not count.
type Cap struct {
	Tokens  int64   `json:"tokens,omitempty"`
	Dollars float64 `json:"dollars,omitempty"`
}

// Reached reports whether either part is used up.
func (c Cap) Reached(u model.Usage) bool {
	return c.Tokens > 0 && u.Tokens() >= c.Tokens || c.Dollars > 0 && u.Dollars >= c.Dollars
}

// Less returns what is left after some usage.
func (c Cap) Less(u model.Usage) Cap { return c.moved(-u.Tokens(), -u.Dollars) }

// Above returns the cap on a total that includes earlier usage.
func (c Cap) Above(u model.Usage) Cap { return c.moved(u.Tokens(), u.Dollars) }

// Half is a subagent's share.
func (c Cap) Half() Cap { return c.moved(-c.Tokens/2, -c.Dollars/2) }

func (c Cap) moved(tokens int64, dollars float64) Cap {
	if c.Tokens > 0 {
		c.Tokens = max(c.Tokens+tokens, 1)
	}
	if c.Dollars > 0 {
		c.Dollars = max(c.Dollars+dollars, 1e-9)
	}
	return c
}

// Within returns the tighter of two caps, part by part.
func (c Cap) Within(other Cap) Cap {
	return Cap{tighter(c.Tokens, other.Tokens), tighter(c.Dollars, other.Dollars)}
}

func tighter[T int64 | float64](a, b T) T {
	if a == 0 || b == 0 {
		return a + b
	}
	return min(a, b)
}

// Today returns what a person's runs have spent today.
func (b Books) Today(tx *store.Tx, person string) (model.Usage, error) {
	e, err := ledger.Get(tx, key(b.day(0), "person/"+person))
	return e.Usage, err
}

// Total returns all that an errand has spent, with its subagents.
func Total(tx *store.Tx, lane message.Lane) (model.Usage, error) {
	e, err := ledger.Get(tx, key(totalDay, string(lane)))
	return e.Usage, err
}

// Everyone returns what all runs have used today.
func (b Books) Everyone(tx *store.Tx) (model.Usage, error) {
	today, err := ledger.Get(tx, key(b.day(0), everyone))
	return today.Usage, err
}
