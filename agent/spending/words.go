package spending

import (
	"fmt"
	"strconv"

	"github.com/chela-assistant/chela/internal/model"
)

// Words says what calls took.
func Words(u model.Usage) string {
	cost := Dollars(u.Dollars)
	switch {
	case u.Calls == 0:
		return "nothing"
	case u.Unpriced == u.Calls:
		cost = "price unknown"
	case u.Unpriced > 0:
		cost = "at least " + cost
	}
	return fmt.Sprintf("%s tokens in (%s cached), %s out, %s", Number(u.Input), Number(u.Cached), Number(u.Output), cost)
}

// Dollars shows fractions of a cent where they matter.
func Dollars(amount float64) string {
	if amount > 0 && amount < 0.1 {
		return fmt.Sprintf("$%.4f", amount)
	}
	return fmt.Sprintf("$%.2f", amount)
}

// Number sets off the thousands of a count.
func Number[T int | int64](n T) string {
	if n < 1000 {
		return strconv.FormatInt(int64(n), 10)
	}
	return fmt.Sprintf("%s,%03d", Number(n/1000), n%1000)
}
