package schedule

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

const (
	monthName = `(?P<name>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)`
	dayName   = `(?:(?P<weekday>sun(?:day)?|mon(?:day)?|tue(?:s|sday)?|wed(?:nesday)?|thu(?:rs?|rsday)?|fri(?:day)?|sat(?:urday)?)|(?:周|星期|礼拜)(?P<weekday>[一二三四五六日天]))`
	ordinal   = `(?P<day>\d\d?)(?:st|nd|rd|th)?`
	date      = `(?:(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)` +
		`|(?P<either>\d\d?)(?:/(?P<other>\d\d?)|[-/.](?P<other>\d\d?)[-/.](?P<year>\d{4}))` +
		`|(?:` + ordinal + ` ` + monthName + `|` + monthName + ` ` + ordinal + `)(?:,? (?P<year>\d{4}))?` +
		`|(?:(?P<year>\d{4})年 ?)?(?P<month>` + numeral + `)月 ?(?P<day>` + numeral + `)[日号]` +
		`|(?P<today>today|今天)|(?P<tomorrow>tomorrow|明天)|(?P<overmorrow>后天))`
)

var (
	datePattern = whole(`(?:on )?(?:(?:` + dayName + `,? ?)?` + date + `(?:,? ?` + dayName + `)?|(?P<next>next |下个?)?` + dayName + `)`)

	clockPattern = whole(`(?:at )?(?:(?P<noon>noon|midday|中午)|(?P<midnight>midnight|午夜)` +
		`|(?P<hour>\d\d?)(?::(?P<minute>\d\d)(?::(?P<second>\d\d))?)?(?: ?(?P<period>[ap])(?:m|\.m\.?))?` +
		`|(?P<period>凌晨|早上|早晨|上午|中午|下午|傍晚|晚上)? ?(?P<hour>` + numeral + `)` +
		`(?::(?P<minute>\d\d)| ?(?P<spoken>[点时])(?:[钟整]|(?P<minute>半|[一三]刻)|(?P<minute>` + numeral + `)分?)?))`)
)

// Clock reads a time of day.
func Clock(text string) (sinceMidnight time.Duration, err error) {
	m := clockPattern.match(normalize(text))
	if m == nil {
		return 0, fmt.Errorf("%q is not a time of day; write one like 9am or 21:30", text)
	}
	sinceMidnight, err = readClock(m)
	return sinceMidnight % day, err
}

// readClock gives a day or more for times, such as midnight, that may belong to the night before.
func readClock(m map[string]string) (time.Duration, error) {
	hour, second, period := Number(m["hour"]), Number(m["second"]), m["period"]
	minute := cmp.Or(map[string]int{"半": 30, "一刻": 15, "三刻": 45}[m["minute"]], Number(m["minute"]))
	morning := period == "a" || period == "凌晨" || period == "早上" || period == "早晨" || period == "上午"
	switch {
	case m["noon"] != "":
		hour = 12
	case m["midnight"] != "":
		hour = 24
	case hour > 23 || minute > 59 || second > 59 || morning && hour > 12 || period == "p" && hour == 0:
		return 0, unusable("there is no such time of day; write one from 00:00 to 23:59, or like 9:30pm")
	case period == "" && (m["minute"] == "" || m["spoken"] != "") && hour >= 1 && hour <= 12:
		return 0, ambiguous("%d o'clock could be %[1]dam or %[1]dpm; write one of those, or %02d:%02d or %d:%02[3]d", hour, hour%12, minute, hour%12+12)
	case period == "晚上" && (hour == 12 || hour < 5):
		hour = 24 + hour%12
	case period == "a" || period == "凌晨":
		hour %= 12
	case period != "" && !morning && hour < 12 && (period != "中午" || hour < 10):
		hour += 12
	}
	return time.Duration((hour*60+minute)*60+second) * time.Second, nil
}

// split finds a date and a time of day in either order. What is absent is nil.
func split(text string) (date, clock map[string]string) {
	text = strings.NewReplacer("今晚", "今天晚上", "明晚", "明天晚上", "明早", "明天早上").Replace(text)
	if date, clock = datePattern.match(text), clockPattern.match(text); date != nil || clock != nil {
		return date, clock
	}
	for i, r := range text {
		left, right := text[:i], text[i:]
		switch {
		case r == ' ' || r == ',' || r == 't' && i == len("2006-01-02"):
			left, right = strings.TrimSuffix(left, ","), right[1:]
		case i == 0 || r < 0x80 && text[i-1] < 0x80: // only Chinese goes without spaces
			continue
		}
		if date, clock = datePattern.match(left), clockPattern.match(right); date != nil && clock != nil {
			return date, clock
		}
		if date, clock = datePattern.match(right), clockPattern.match(left); date != nil && clock != nil {
			return date, clock
		}
	}
	return nil, nil
}

// readDate lists in order the days that m may mean, as wall-clock midnights.
func readDate(m map[string]string, today time.Time) (days []time.Time, err error) {
	for n, name := range []string{"today", "tomorrow", "overmorrow"} {
		if m[name] != "" {
			return []time.Time{today.AddDate(0, 0, n)}, nil
		}
	}
	if m["day"] == "" && m["either"] == "" {
		for n := range 15 {
			d := today.AddDate(0, 0, n)
			if m["weekday"] == "" || weekday(m["weekday"]) == int(d.Weekday()) && (n > 0 || m["next"] == "") {
				days = append(days, d)
			}
		}
		if m["next"] != "" {
			return nil, ambiguous("next %s could be %s or %s; write one of those dates", days[0].Weekday(), days[0].Format("2 Jan"), days[1].Format("2 Jan"))
		}
		return days, nil
	}
	month, dom := time.Month(Number(m["month"])), Number(m["day"])
	if m["name"] != "" {
		named, _ := time.Parse("Jan", m["name"][:3])
		month = named.Month()
	}
	if a, b := Number(m["either"]), Number(m["other"]); m["either"] != "" {
		month, dom = time.Month(min(a, b)), max(a, b)
		if a != b && month > 0 && dom <= 12 {
			year := strings.TrimRight(" "+m["year"], " ")
			return nil, ambiguous("the date could be %d %.3s%s or %d %.3s%s; write one of those", a, time.Month(b), year, b, time.Month(a), year)
		}
	}
	from, to := today.Year(), today.Year()+8 // far enough for 29 February
	if m["year"] != "" {
		from, to = Number(m["year"]), Number(m["year"])
	}
	for year := from; year <= to; year++ {
		if d := time.Date(year, month, dom, 0, 0, 0, 0, time.UTC); d.Month() == month && d.Day() == dom {
			days = append(days, d)
		}
	}
	if days == nil {
		return nil, unusable("the calendar has no such date; check the day and the month")
	}
	return days, nil
}

// parseAt reads a moment after now, in now's zone.
func parseAt(text string, now time.Time) (time.Time, error) {
	t, err := time.Parse(time.RFC3339, strings.ToUpper(text))
	if err != nil {
		t, err = parseWall(text, now)
	}
	switch {
	case err != nil:
		return t, err
	case !t.After(now):
		return t, unusable("%q is in the past; give a time after %s", text, now.Format("2 Jan 2006 15:04"))
	case t.After(now.AddDate(100, 0, 0)):
		return t, unusable("%q is over 100 years away; check the year", text)
	}
	return t.In(now.Location()), nil
}

// parseWall returns the first moment after now that text may mean, or zero if all have passed.
func parseWall(text string, now time.Time) (none time.Time, err error) {
	date, clock := split(text)
	if date == nil && clock == nil {
		return none, fmt.Errorf(`%q is not a date and time; write one like "2027-01-05 09:00", "tomorrow 9am" or "15:00"`, text)
	}
	days, dateErr := readDate(date, wall(now).Truncate(day))
	since, clockErr := readClock(clock)
	switch err := cmp.Or(dateErr, clockErr); {
	case err != nil:
		return none, err
	case clock == nil:
		return none, unusable(`%q has no time of day; add one, as in "%s 9am"`, text, text)
	case since >= day && date != nil:
		return none, ambiguous("%q could be as that day begins or after it ends; write %s with that day or with the next", text, none.Add(since).Format("15:04"))
	}
	for _, d := range days {
		w := d.Add(since % day)
		switch first, last := instants(w, now.Location()); {
		case !last.After(now):
		case date["weekday"] != "" && weekday(date["weekday"]) != int(w.Weekday()):
			return none, unusable("%s is a %s; correct the weekday or the date", w.Format("2 Jan 2006"), w.Weekday())
		case !wall(first).Equal(w):
			return none, unusable("the clocks skip %s in %s; choose another time, such as %s", w.Format("15:04 on 2 Jan 2006"), now.Location(), first.Format("15:04"))
		case !first.Equal(last):
			return none, ambiguous("%s comes twice as the clocks go back; write %s for the first or %s for the second", w.Format("15:04 on 2 Jan 2006"), first.Format(time.RFC3339), last.Format(time.RFC3339))
		default:
			return first, nil
		}
	}
	return none, nil
}
