// Package spending keeps the books: what the models took each day, for everyone and by account.
package spending

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/chela-assistant/chela/internal/command"
	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/model"
	"github.com/chela-assistant/chela/internal/people"
	"github.com/chela-assistant/chela/internal/store"
)

const (
	everyone   = "all"
	monthDays  = 30
	maxListed  = 20
	lastRunDay = 0 // under which each person's latest run is kept
	totalDay   = 1 // and each errand's total
)

// A key is the day, as 20270102, and the account, so that one call's entries share a page.
var ledger = store.Table[entry]("usage")

type entry struct {
	Account string `json:"account"`
	model.Usage
}

// Books are the ledger and the caps.
type Books struct {
	Limits   config.Limits
	Location *time.Location
}

func key(day uint64, account string) []byte { return append(store.Key("", day), store.Key(account)...) }

// day returns the number of the day so many before today.
func (b Books) day(ago int) uint64 {
	year, month, day := time.Now().In(b.Location).AddDate(0, 0, -ago).Date()
	return uint64(year*10000 + int(month)*100 + day)
}

// Charge enters a call for a message: under its person, its model, and the work that it is part of.
// It also notes what the run has taken so far.
func (b Books) Charge(tx *store.Tx, m message.Message, modelName string, usage, run model.Usage) (err error) {
	add := func(day uint64, accounts ...string) {
		for _, account := range slices.Compact(accounts) {
			before, failure := ledger.Get(tx, key(day, account))
			err = errors.Join(err, failure, ledger.Put(tx, key(day, account), entry{account, before.Plus(usage)}))
		}
	}
	work := string(m.Lane.Root())
	if m.Group != nil {
		work = "group/" + m.Group.Name
	}
	if add(b.day(0), everyone, "model/"+modelName, "person/"+m.Person, work); m.Errand != "" {
		add(totalDay, string(m.Errand), string(m.Errand.Root()))
		return err
	}
	return errors.Join(err, ledger.Put(tx, key(lastRunDay, m.Person), entry{m.Person, run}))
}

// RunCap is what one run may spend.
func (b Books) RunCap() Cap { return Cap{int64(b.Limits.RunTokens), b.Limits.RunDollars} }

// Exceeded says which cap stops a run that has taken so much, if one does.
func (b Books) Exceeded(tx *store.Tx, run model.Usage) (sentence string, err error) {
	today, err := ledger.Get(tx, key(b.day(0), everyone))
	const (
		ofDay = "I stopped because today's cap of %s is reached. It starts afresh at midnight; the owner can raise limits.%s in config.toml."
		ofRun = "I stopped because this run reached its cap of %s (limits.%s in config.toml). The work so far is kept: tell me to go on, or what to change."
	)
	switch l := b.Limits; {
	case today.Dollars >= l.DayDollars:
		return fmt.Sprintf(ofDay, Dollars(l.DayDollars), "day_dollars"), err
	case today.Tokens() >= int64(l.DayTokens):
		return fmt.Sprintf(ofDay, Number(l.DayTokens)+" tokens", "day_tokens"), err
	case run.Dollars >= l.RunDollars:
		return fmt.Sprintf(ofRun, Dollars(l.RunDollars), "run_dollars"), err
	case run.Tokens() >= int64(l.RunTokens):
		return fmt.Sprintf(ofRun, Number(l.RunTokens)+" tokens", "run_tokens"), err
	}
	return "", err
}

type daily struct {
	Day string `json:"day"`
	model.Usage
}

type report struct {
	LastRun model.Usage `json:"last_run"`
	Today   model.Usage `json:"today"`
	Month   model.Usage `json:"last_30_days"`
	Days    []daily     `json:"days"` // all 30, the oldest first
	// Accounts cover the 30 days too. Only the owner gets them.
	Accounts []entry `json:"accounts"`
}

// Command is /usage, by account, and /usage days. The owner's totals are everyone's.
func (b Books) Command(tx *store.Tx, call command.Call) (message.Answer, error) {
	own, whose := "person/"+call.Person.Name, "You"
	if call.Person.Role == people.Owner {
		own, whose = everyone, "Everyone"
	}
	last, err := ledger.Get(tx, key(lastRunDay, call.Person.Name))
	r, sums := report{LastRun: last.Usage, Accounts: []entry{}}, map[string]model.Usage{}
	for ago := monthDays - 1; ago >= 0; ago-- {
		entries, failure := ledger.List(tx, store.Key("", b.day(ago)))
		day := daily{Day: time.Now().In(b.Location).AddDate(0, 0, -ago).Format(time.DateOnly)}
		for _, e := range entries {
			if sums[e.Account] = sums[e.Account].Plus(e.Usage); e.Account == own {
				day.Usage = e.Usage
			}
		}
		r.Days, r.Today, err = append(r.Days, day), day.Usage, errors.Join(err, failure)
	}
	if r.Month = sums[own]; err != nil {
		return message.Answer{}, err
	}
	l := b.Limits
	lines := []string{"Your last run: " + Words(r.LastRun), whose + ", today: " + Words(r.Today), whose + ", in 30 days: " + Words(r.Month)}
	delete(sums, everyone)
	if verb, _ := command.Cut(call.Args); verb == "days" {
		for _, day := range r.Days {
			if day.Calls > 0 {
				lines = append(lines, "- "+day.Day+": "+Words(day.Usage))
			}
		}
	} else if own == everyone {
		for _, account := range slices.SortedFunc(maps.Keys(sums), func(a, b string) int { return int(sums[b].Tokens() - sums[a].Tokens()) }) {
			if r.Accounts = append(r.Accounts, entry{account, sums[account]}); len(r.Accounts) <= maxListed {
				lines = append(lines, "- "+strings.Replace(account, "/", " ", 1)+": "+Words(sums[account]))
			}
		}
	}
	caps := fmt.Sprintf("%s or %s tokens a run; %s or %s tokens a day", Dollars(l.RunDollars), Number(l.RunTokens), Dollars(l.DayDollars), Number(l.DayTokens))
	if call.Person.Role == people.Collaborator {
		caps = fmt.Sprintf("%s or %s tokens a day", Dollars(l.GuestDollars), Number(l.GuestTokens))
	}
	lines = append(lines, "", "Caps: "+caps+". A cached token counts as a tenth.")
	if r.Month.Unpriced > 0 && own == everyone {
		lines = append(lines, "To count a model's cost, set its price in config.toml.")
	}
	return command.Answer(strings.Join(lines, "\n"), r)
}
