package index

import (
	"time"
	"unicode"
)

// A date is a stretch of time that a text names.
type date struct {
	from, to   time.Time
	start, end int  // offsets in the text
	full       bool // a day with its year
}

// In a spelling, Y is a year, M and D are a month's and a day's number, N is a month's name, C is
// all of 20230508, # is a count, U a unit, W a weekday, and _ one of "-/._". The first to fit wins.
const spellings = `Y _ M _ D|C|Y 年 M 月 D 日|Y 年 M 月 D 号|Y 年 M 月 D|D N Y|N D Y|D _ N _ Y|D _ M _ Y|M _ D _ Y|` +
	`Y 年 M 月|N Y|Y - M|M 月 D 日|M 月 D 号|D N|N D|in N|during N|last N|M 月|Y 年|in Y|during Y`

// Each of these counts units back from the present one: from how far, and for how many.
var relatives = [...]struct {
	spelling    string
	unit        byte
	back, count int
}{
	{"day before yesterday|前 天", 'd', 2, 1},
	{"yesterday|last night|昨 天|昨 晚|昨 日", 'd', 1, 1},
	{"today|tonight|this morning|this afternoon|今 天|今 晚|今 早|今 日", 'd', 0, 1},
	{"last W|on W|上 周 W|上 星 期 W", 'W', 0, 1},
	{"上 上 周", 'w', 2, 1},
	{"last weekend|上 周|上 星 期|上 个 星 期|上 礼 拜", 'w', 1, 1},
	{"这 周|本 周|这 星 期|这 个 星 期", 'w', 0, 1},
	{"上 个 月|上 月", 'm', 1, 1},
	{"这 个 月|本 月", 'm', 0, 1},
	{"前 年", 'y', 2, 1},
	{"去 年", 'y', 1, 1},
	{"今 年", 'y', 0, 1},
	{"last # U|past # U|最 近 # U|过 去 # U", 0, -1, -1},
	{"# U ago|# U 前|# 个 U 前", 0, -1, 1},
	{"past U", 0, 1, 2},
	{"last U", 0, 1, 1},
	{"this U", 0, 0, 1},
}

func readDates(text []letter, now time.Time) (dates []date) {
	for ps := pieces(text); len(ps) > 0; {
		d, n := readDate(ps, now)
		if n > 1 && unicode.IsLower(rune(ps[0].text[0])) {
			if next, m := readDate(ps[1:], now); m >= n { // "in May" gives way to "May 2023"
				d, n, ps = next, m, ps[1:]
			}
		}
		if n > 0 && !d.to.IsZero() {
			d.start, d.end = ps[0].start, ps[n-1].end
			dates = append(dates, d)
		}
		ps = ps[max(n, 1):]
	}
	return dates
}

func readDate(ps []piece, now time.Time) (d date, n int) {
	if !ps[0].opens() {
		return d, 0
	}
	if f, n := fit(spellings, ps); n > 0 {
		return f.absolute(now), n
	}
	for i := range relatives {
		r := relatives[i]
		f, n := fit(r.spelling, ps)
		if n == 0 {
			continue
		}
		if r.unit == 0 {
			r.unit = f.unit
		}
		if r.back < 0 {
			r.back = f.count
		}
		if r.count < 0 {
			r.count = f.count + 1
		}
		if r.unit == 'W' { // in English the latest such day, in Chinese that of last week
			r.unit, r.back = 'd', (weekday(now)-f.weekday+6)%7+1
			if f.weekday >= 7 {
				r.back = weekday(now) + 14 - f.weekday
			}
		}
		if r.unit == 'y' && r.count == 1 { // 去年5月
			if f, more := fit("M 月 D 日|M 月 D 号|M 月", ps[n:]); more > 0 {
				f.year = now.Year() - r.back
				return f.absolute(now), n + more
			}
		}
		return date{from: startOf(now, r.unit, -r.back), to: startOf(now, r.unit, r.count-r.back)}, n
	}
	return d, 0
}

// absolute takes a date without a year to be the latest that has begun. It is zero for 30 February.
func (f fields) absolute(now time.Time) date {
	in := func(year int) time.Time {
		return time.Date(year, time.Month(max(f.month, 1)), max(f.day, 1), 0, 0, 0, 0, now.Location())
	}
	from := in(f.year)
	if f.year == 0 {
		if from = in(now.Year()); from.After(now) {
			from = in(now.Year() - 1)
		}
	}
	switch {
	case f.day > 0 && int(from.Add(12*time.Hour).Month()) != f.month:
		return date{}
	case f.day > 0:
		return date{from: from, to: from.AddDate(0, 0, 1), full: f.year > 0}
	case f.month > 0:
		return date{from: from, to: from.AddDate(0, 1, 0)}
	}
	return date{from: from, to: from.AddDate(1, 0, 0)}
}

// weekday counts from Monday.
func weekday(t time.Time) int { return (int(t.Weekday()) + 6) % 7 }

// startOf returns the start of the day, week, month or year that is n after the present one.
func startOf(now time.Time, unit byte, n int) time.Time {
	year, month, day := now.Date()
	switch unit {
	case 'd':
		day += n
	case 'w':
		day += 7*n - weekday(now)
	case 'm':
		month, day = month+time.Month(n), 1
	default:
		year, month, day = year+n, 1, 1
	}
	return time.Date(year, month, day, 0, 0, 0, 0, now.Location())
}
