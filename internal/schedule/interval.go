package schedule

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

const maxSpan = 3653 * day

var spanPart = whole(`(?:(?P<n>\d+(?:\.\d+)?|` + numeral + `) ?个?(?P<half>半)?|(?P<half>半)个?) ?` +
	`(?P<unit>[a-z]+|秒钟?|分钟?|小时|钟头|天|周|星期|礼拜|月|年)(?:(?:,? and |,? ?)(?P<rest>[^ ,].*))?`)

// units run from long to short, each with its usual name first. Those of no fixed length have 0.
var units = [...]struct {
	length time.Duration
	names  string
}{
	{7 * day, "week weeks w wk wks 周 星期 礼拜"},
	{day, "day days d 天"},
	{time.Hour, "hour hours h hr hrs 小时 钟头"},
	{time.Minute, "minute minutes m min mins 分 分钟"},
	{time.Second, "second seconds s sec secs 秒 秒钟"},
	{time.Millisecond, "millisecond milliseconds ms"},
	{0, "month months mo year years y 月 年"},
}

// parseSpan reads a length of time.
func parseSpan(text string) (time.Duration, error) {
	total, calendar := 0.0, false // a float cannot wrap around
	for rest, more := text, true; more; {
		m := spanPart.match(rest)
		length := time.Duration(-1)
		for _, unit := range units {
			if slices.Contains(strings.Fields(unit.names), m["unit"]) {
				length = unit.length
			}
		}
		if length < 0 {
			return 0, fmt.Errorf("%q is not a length of time; write one like 90s, 1h30m, 2 hours or 3 days", text)
		}
		n, err := strconv.ParseFloat(m["n"], 64)
		if err != nil {
			n = float64(Number(m["n"]))
		}
		if m["half"] != "" {
			n += 0.5
		}
		total, calendar = total+n*float64(length), calendar || length == 0
		rest, more = m["rest"]
	}
	switch {
	case calendar:
		return 0, unusable("months and years vary in length; write days or weeks, a date, or a cron expression such as @monthly")
	case total < float64(time.Second):
		return 0, unusable("%q is too short; give at least 1 second", text)
	case total > float64(maxSpan):
		return 0, unusable("%q is too long; give at most 10 years", text)
	}
	return time.Duration(math.Round(total/1e6)) * time.Millisecond, nil
}

func spanWords(span time.Duration) string {
	var words []string
	for _, unit := range units {
		if unit.length == 0 || span < unit.length || unit.length == 7*day && span%unit.length != 0 {
			continue
		}
		n, names := span/unit.length, strings.Fields(unit.names)
		words = append(words, fmt.Sprintf("%d %s", n, names[min(n-1, 1)]))
		span %= unit.length
	}
	if len(words) == 1 {
		return strings.TrimPrefix(words[0], "1 ")
	}
	return strings.Join(words, " ")
}

// nextInterval counts from the anchor, so that neither a late run nor a gap shifts later times.
func nextInterval(anchor time.Time, every time.Duration, after time.Time) time.Time {
	wholeDays, from := every%day == 0, after
	if wholeDays {
		anchor, from = wall(anchor), wall(after)
	}
	t := anchor.Add(max(from.Sub(anchor).Truncate(every), every))
	for range 3 { // the last occurrence, the next, and one more if an overlap has used that
		next := t
		if wholeDays {
			next, _ = instants(t, after.Location())
		}
		if next.After(after) {
			return next
		}
		t = t.Add(every)
	}
	return time.Time{}
}
