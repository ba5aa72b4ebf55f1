package goals

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/text/width"

	"github.com/chela-assistant/chela/agent/spending"
	"github.com/chela-assistant/chela/internal/model"
	"github.com/chela-assistant/chela/internal/schedule"
)

const (
	defaultTurns = 20
	maxTurns     = 1000 // also for a budget that names none
)

// Budget ends a goal at whichever of its parts is used up first. A zero part does not count.
type Budget struct {
	Turns   int `json:"turns,omitempty"`
	Seconds int `json:"seconds,omitempty"` // of work
	spending.Cap
}

var amount = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(\$?)\s*(\d{1,3}(?:,\d{3})+|\d+(?:\.\d+)?)\s*(?:(k|m|万)\s*(?:个\s*)?(tokens?|词元)|个?\s*([a-z]+|\$|小时|分钟|美元|回合|词元|[天秒轮次])?)`)
})

// read adds amounts such as "10 turns, 2h, 500k tokens, $3" and "30分钟".
func (b *Budget) read(text string) error {
	folded := strings.NewReplacer("more", "", "max", "", "半小时", "30分钟", "半个小时", "30分钟").Replace(strings.ToLower(width.Fold.String(text)))
	folded = regexp.MustCompile(`[一二两三四五六七八九十]+`).ReplaceAllStringFunc(folded, func(numeral string) string { return strconv.Itoa(schedule.Number(numeral)) })
	understood := strings.Trim(strings.NewReplacer("and", "", "or", "").Replace(amount().ReplaceAllString(folded, "")), " ,;.、。或和者") == ""
	for _, parts := range amount().FindAllStringSubmatch(folded, -1) {
		n, _ := strconv.ParseFloat(strings.ReplaceAll(parts[2], ",", ""), 64)
		n *= map[string]float64{"": 1, "k": 1e3, "m": 1e6, "万": 1e4}[parts[3]]
		unit := parts[4] + parts[5]
		is := func(names string) bool { return strings.Contains(" "+names+" ", " "+unit+" ") }
		switch understood = understood && n > 0 && n < 1e12; {
		case parts[1] == "$" || is("$ usd dollar dollars 美元"):
			b.Dollars += n
		case unit == "" || is("turn turns round rounds 轮 次 回合"):
			b.Turns += int(math.Ceil(n))
		case is("token tokens 词元"):
			b.Tokens += int64(math.Ceil(n))
		case is("s sec secs second seconds 秒"):
			b.Seconds += int(math.Ceil(n))
		case is("m min mins minute minutes 分钟"):
			b.Seconds += int(math.Ceil(n * 60))
		case is("h hr hrs hour hours 小时"):
			b.Seconds += int(math.Ceil(n * 3600))
		case is("d day days 天"):
			b.Seconds += int(math.Ceil(n * 86400))
		default:
			understood = false
		}
	}
	if !understood || *b == (Budget{}) || b.Turns > maxTurns || b.Seconds > 366*86400 {
		return fmt.Errorf(`%.60q is no budget: write it like "10 turns", "2 hours", "500k tokens" or "$3", up to %d turns or a year`, text, maxTurns)
	}
	return nil
}

func (b Budget) String() string {
	var parts []string
	if b.Turns > 0 {
		parts = append(parts, fmt.Sprint(b.Turns, " turns"))
	}
	if b.Seconds > 0 {
		parts = append(parts, (time.Duration(b.Seconds) * time.Second).String())
	}
	if b.Tokens > 0 {
		parts = append(parts, spending.Number(b.Tokens)+" tokens")
	}
	if b.Dollars > 0 {
		parts = append(parts, spending.Dollars(b.Dollars))
	}
	return strings.Join(parts, ", ")
}

func (g Goal) outOfBudget(spent model.Usage) bool {
	b := g.Budget
	if b.Turns == 0 && b.Dollars > 0 && spent.Unpriced > 0 && b.Seconds == 0 && b.Tokens == 0 { // money would never run out
		b.Turns = g.Resumed + defaultTurns
	}
	return b.Turns > 0 && g.Turns >= b.Turns || g.Turns >= g.Resumed+maxTurns || g.TimeLeft() <= 0 || b.Reached(spent)
}

// TimeLeft is how much longer the goal may be worked on.
func (g Goal) TimeLeft() time.Duration {
	if g.Budget.Seconds == 0 {
		return math.MaxInt64
	}
	return time.Duration(g.Budget.Seconds)*time.Second - g.Worked
}

// extend adds to each part that is named, and gives one that is used up as much again as at first.
func (g *Goal) extend(more Budget, spent model.Usage) {
	grow(&g.Budget.Turns, g.Turns, more.Turns, g.First.Turns)
	grow(&g.Budget.Seconds, int(g.Worked/time.Second), more.Seconds, g.First.Seconds)
	grow(&g.Budget.Tokens, spent.Tokens(), more.Tokens, g.First.Tokens)
	grow(&g.Budget.Dollars, spent.Dollars, more.Dollars, g.First.Dollars)
}

func grow[T int | int64 | float64](limit *T, used, more, first T) {
	if more > 0 {
		*limit = max(*limit, used) + more
	} else if *limit > 0 && used >= *limit {
		*limit = used + max(first, 0)
		if first == 0 {
			*limit = 2 * used
		}
	}
}
