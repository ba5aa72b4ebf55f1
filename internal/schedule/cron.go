package schedule

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

// star is the parser's mark on a field that was written as *.
const star = 1 << 63

var (
	cronItem   = whole(`(?:[*?]|(?P<from>\d+|[a-z]{3})(?:-(?P<to>\d+|[a-z]{3}))?)(?:/(?P<step>\d+))?`)
	quartzItem = whole(`\d*l|lw|l-\d+|\d+w|\w+#\d`)
)

// compile parses a normalized expression, refusing first what the parser would misread or panic on.
func compile(text string) (*cron.SpecSchedule, error) {
	fields := strings.Fields(text)
	switch {
	case strings.Contains(text, "tz="):
		return nil, errors.New("a cron expression takes no TZ= prefix; give the time zone separately")
	case strings.HasPrefix(text, "@every"):
		return nil, errors.New(`@every is not a cron expression; use an interval, such as "every 2 hours"`)
	case strings.HasPrefix(text, "@"): // the parser knows the names
	case len(fields) != 5:
		return nil, fmt.Errorf(`a cron expression has five fields, not %d; write minute, hour, day, month and weekday with no seconds or year, such as "0 9 * * 1-5"`, len(fields))
	default:
		for i, field := range fields {
			var err error
			if fields[i], err = cronField(i, field); err != nil {
				return nil, err
			}
		}
	}
	parsed, err := cron.ParseStandard(strings.Join(fields, " "))
	spec, ok := parsed.(*cron.SpecSchedule)
	if err != nil || !ok {
		return nil, fmt.Errorf("%q is not a cron expression; write minute 0-59, hour 0-23, day 1-31, month 1-12 and weekday 0-7 with ranges from low to high, or @hourly, @daily, @weekly, @monthly or @yearly", text)
	}
	return spec, nil
}

// cronField checks the i-th field, and rewrites Sunday at the end of the week as the parser's 0.
func cronField(i int, field string) (string, error) {
	var items []string
	for item := range strings.SplitSeq(field, ",") {
		m := cronItem.match(item)
		step := Number(cmp.Or(m["step"], "1"))
		switch {
		case quartzItem.match(item) != nil:
			return "", fmt.Errorf("cron's L, W and # (last day, nearest workday, nth weekday) are not supported, as in %q; name fixed days, such as 1 or 28", item)
		case m == nil || step == 0:
			return "", fmt.Errorf("%q is not a cron field; write one like *, 5, 1-5, 1,15 or */10", field)
		case step > [...]int{60, 24, 31, 12, 7}[i]:
			return "", unusable(`the step in %q is longer than its field; use an interval, such as "every 90 minutes"`, item)
		}
		from := Number(m["from"])
		if name := m["from"]; len(name) == 3 && from == 0 {
			from = weekday(name)
		}
		toSunday := m["to"] == "7" || m["to"] == "sun" && from > 0 || m["to"] == "" && from == 7
		if i != 4 || !toSunday || from < 0 || from > 7 {
			items = append(items, item)
			continue
		}
		for d := from; d <= 7; d += step {
			items = append(items, strconv.Itoa(d%7))
		}
	}
	return strings.Join(items, ","), nil
}

// nextCron searches wall-clock time, because the library skips gaps and repeats overlaps.
func nextCron(text string, after time.Time) (next time.Time) {
	spec, err := compile(text)
	if err != nil {
		return next
	}
	// If the clocks are about to go back, times that they have shown already may come again.
	from := after.UTC().Add(min(offset(after), offset(after.Add(day))))
	for w := spec.Next(from); !w.IsZero(); w = spec.Next(w) {
		first, last := instants(w, after.Location())
		if first.After(after) {
			if next.IsZero() || first.Before(next) {
				return first
			}
			break
		}
		if spec.Hour&star != 0 && next.IsZero() && last.After(after) {
			next = last
		}
	}
	return next
}
