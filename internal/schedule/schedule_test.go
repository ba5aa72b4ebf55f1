package schedule

import (
	"encoding/json"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

var monday = time.Date(2027, 1, 4, 15, 0, 0, 0, time.UTC) // 10:00 in New York

func mustZone(t testing.TB, name string) *time.Location {
	t.Helper()
	zone, err := Zone(name)
	if err != nil {
		t.Fatal(err)
	}
	return zone
}

func mustParse(t *testing.T, input string, zone *time.Location, now time.Time) Schedule {
	t.Helper()
	kind, text, _ := strings.Cut(input, " ")
	s, err := Parse(kind, text, zone, now)
	if err != nil {
		t.Errorf("%s: %v", input, err)
	}
	return s
}

func class(err error) error {
	for _, kind := range []error{ErrAmbiguous, ErrUnusable} {
		if errors.Is(err, kind) {
			return kind
		}
	}
	return nil
}

func TestFirstTime(t *testing.T) {
	for want, inputs := range map[string][]string{
		"2027-01-05 09:00:00": {"at 2027-01-05T14:00:00Z", "at 2027-01-05 09:00", "at 2027-01-05T09:00", "at 2027/1/5 9:00", "at 5 Jan 2027 9am", "at Tue, January 5th, 2027, 9 a.m.", "at tomorrow 9am", "at 9am tomorrow", "at ９：００", "at 明早九点", "cron ０　９ ＊ * 1-5"},
		"2027-01-05 09:30:00": {"at 2027年1月5日 早上9点半", "at 1月5号周二上午9点30分"},
		"2027-01-05 21:30:00": {"at Jan 5 at 9:30 pm"},
		"2027-01-05 15:00:00": {"at 明天下午3点", "at 明天15:00"},
		"2027-01-05 00:00:00": {"at midnight", "at 12am", "at 晚上12点", "cron @daily"},
		"2027-12-25 09:00:00": {"at 25/12/2027 9:00", "at 12/25/2027 9:00", "at 25/12 9am"},
		"2027-01-08 20:00:00": {"at 周五 晚上8点", "at friday 20:00", "at 8pm on fri"},
		"2027-01-11 10:00:00": {"at monday 10:00", "in 1 week"},
		"2028-02-29 09:00:00": {"at feb 29 9am", "cron 0 9 29 2 *"},
		"2027-01-04 12:00:00": {"at noon", "at 12pm", "at 中午12点", "in 两个小时", "every 2 hours"},
		"2027-01-04 10:01:30": {"in 90s", "in 1 minute and 30 seconds"},
		"2027-01-04 10:30:00": {"in 30分钟", "in 半小时", "in 三十分钟"},
		"2027-01-04 11:30:00": {"in 1h30m", "in 1.5h", "every 一个半小时"},
		"2027-01-07 10:00:00": {"in 3天", "every 3 days"},
		"2027-01-10 09:00:00": {"cron 0 9 * * 7", "cron 0 9 * * 1-7/6", "cron 0 9 * * MON-SUN/6", "cron 0 9 * * sun-sun"},
	} {
		for _, input := range inputs {
			s := mustParse(t, input, mustZone(t, "America/New_York"), monday)
			if got := s.Next(monday).Format(time.DateTime); got != want {
				t.Errorf("%s: got %s, want %s", input, got, want)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	for kind, inputs := range map[error]map[string]string{
		ErrAmbiguous: {
			"at 03/04/2027": "3 Apr 2027 or 4 Mar 2027", "at 9": "9am or 9pm", "at 明天3点": "3am or 3pm", "at 3点半": "03:30 or 15:30",
			"at next friday 9am": "8 Jan or 15 Jan", "at next monday": "11 Jan or 18 Jan", "at friday midnight": "00:00",
			"at 2027-11-07 01:30": "2027-11-07T01:30:00-05:00",
		},
		ErrUnusable: {
			"at today 9am": "past", "at 2020-01-01T00:00:00Z": "past", "at 15 jan": "no time", "at 2027-03-14 02:30": "03:00",
			"at friday 5 jan 2027 9am": "Tuesday", "at 30 feb 9am": "no such date", "at 25:00": "no such time",
			"in 0s": "short", "every 500ms": "short", "in 99999999999999999999w": "long", "every 1 month": "@monthly",
			"cron 0 0 30 2 *": "never", "cron */90 * * * *": "interval",
		},
		nil: {
			"at ": "", "at 9 call": "", "at tomorrow 9am at": "", "at next friday call": "", "at 明天下午3点开会": "",
			"in ": "", "in 5": "", "in -5m": "", "in 2 hours and": "", "in 1 month call": "", "in 2 hours 3 cats": "",
			"cron TZ=UTC": "prefix", "cron 0 0 9 * * *": "five", "cron @every 0s": "interval", "cron 0 9 L * *": "last day",
			"cron , * * * *": "field", "cron 0 9 * * 8": "0-7", "cron 0 9 * * 1-7/0": "field", "cron @daily call": "", "soon 5m": "kind",
		},
	} {
		for input, want := range inputs {
			word, text, _ := strings.Cut(input, " ")
			_, err := Parse(word, text, mustZone(t, "America/New_York"), monday)
			if err == nil || !errors.Is(class(err), kind) || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v (%v), want %q (%v)", input, err, class(err), want, kind)
			}
		}
	}
}

func TestWords(t *testing.T) {
	now := time.Date(2027, 3, 13, 7, 30, 0, 0, time.UTC) // a day before New York's gap
	for _, c := range []struct{ input, short, coming string }{
		{"every 1 day", "every day", "Sun 14 Mar 2027 03:00, Mon 15 Mar 2027 02:30, Tue 16 Mar 2027 02:30"},
		{"every 90s", "every 1 minute 30 seconds", "Sat 13 Mar 2027 02:31:30, Sat 13 Mar 2027 02:33:00, Sat 13 Mar 2027 02:34:30"},
		{"in 2 hours", "once", "Sat 13 Mar 2027 04:30"},
		{"cron 0 * 7 11 *", "`0 * 7 11 *` (America/New_York)", "Sun 7 Nov 2027 00:00, Sun 7 Nov 2027 01:00 EDT, Sun 7 Nov 2027 01:00 EST"},
		{"cron 0 9 13 * 5", "`0 9 13 * 5` (America/New_York), when either the day of the month or the weekday matches", "Sat 13 Mar 2027 09:00, Fri 19 Mar 2027 09:00, Fri 26 Mar 2027 09:00"},
	} {
		s := mustParse(t, c.input, mustZone(t, "America/New_York"), now)
		if s.String() != c.short || s.Coming(now) != c.coming+" (America/New_York)" {
			t.Errorf("%s: got %s; %s", c.input, s, s.Coming(now))
		}
	}
}

func TestZone(t *testing.T) {
	for _, name := range []string{"UTC", "Japan", "America/Port-au-Prince", "Antarctica/McMurdo", "US/Eastern", "Etc/GMT+8", "America/Argentina/Buenos_Aires"} {
		if got := mustZone(t, strings.ToUpper(name)).String(); got != name {
			t.Errorf("got %s, want %s", got, name)
		}
	}
	if mustZone(t, "local") != time.Local {
		t.Error("local is not the machine's zone")
	}
	for name, kind := range map[string]error{"CST": ErrAmbiguous, "est": ErrAmbiguous, "": nil, "Mars/Olympus": nil, "../UTC": nil} {
		if _, err := Zone(name); err == nil || !errors.Is(class(err), kind) {
			t.Errorf("%q: got %v", name, err)
		}
	}
}

func TestClock(t *testing.T) {
	for text, want := range map[string]time.Duration{"22:30": 1350, "7 AM": 420, "midnight": 0, "晚上十一点一刻": 1395, "中午1点": 780, "9": -1, "friday": -1} {
		if got, err := Clock(text); (err != nil) != (want < 0) || err == nil && got != want*time.Minute {
			t.Errorf("%s: got %v, %v", text, got, err)
		}
	}
}

// The oracle watches a year of minutes go by, and knows nothing of offsets.
func TestNextAgainstOracle(t *testing.T) {
	for _, name := range []string{"America/New_York", "America/Santiago", "Australia/Lord_Howe", "America/Havana", "Asia/Shanghai"} {
		zone, random := mustZone(t, name), rand.New(rand.NewPCG(7, 7))
		shown := make([]time.Time, 365*24*60)
		var changes []int
		for i := range shown {
			c := monday.Add(time.Duration(i) * time.Minute).In(zone)
			shown[i] = time.Date(c.Year(), c.Month(), c.Day(), c.Hour(), c.Minute(), 0, 0, time.UTC)
			if i > 0 && shown[i].Sub(shown[i-1]) != time.Minute {
				changes = append(changes, i)
			}
		}
		for input, matches := range map[string]func(h, m int, d time.Weekday) bool{
			"cron 30 2 * * *":      func(h, m int, _ time.Weekday) bool { return h == 2 && m == 30 },
			"cron 15,45 0-2 * * *": func(h, m int, _ time.Weekday) bool { return h <= 2 && m%30 == 15 },
			"cron 0 0 * * 7":       func(h, m int, d time.Weekday) bool { return h == 0 && m == 0 && d == 0 },
			"cron 30 0,23 * * 6":   func(h, m int, d time.Weekday) bool { return h%23 == 0 && m == 30 && d == 6 },
			"cron 0 */2 * * *":     func(h, m int, _ time.Weekday) bool { return h%2 == 0 && m == 0 },
			"cron 20,35 * * * *":   func(_, m int, _ time.Weekday) bool { return m == 20 || m == 35 },
			"cron */10 * * * 0":    func(_, m int, d time.Weekday) bool { return m%10 == 0 && d == 0 },
			"every 1 day":          func(h, m int, _ time.Weekday) bool { return h == 1 && m == 45 },
		} {
			s := mustParse(t, input, zone, time.Date(2027, 1, 1, 1, 45, 0, 0, zone))
			bothPasses, latest := strings.Fields(input)[2] == "*", shown[0]
			var want []time.Time
			for i := 1; i < len(shown); i++ {
				due := bothPasses && matches(shown[i].Hour(), shown[i].Minute(), shown[i].Weekday())
				for latest.Before(shown[i]) {
					latest = latest.Add(time.Minute)
					due = due || matches(latest.Hour(), latest.Minute(), latest.Weekday())
				}
				if due {
					want = append(want, monday.Add(time.Duration(i)*time.Minute))
				}
			}
			probes := append([]time.Time{monday}, want...)
			for _, i := range changes {
				for range 200 {
					probes = append(probes, monday.Add(time.Duration(i-180)*time.Minute+time.Duration(random.Int64N(int64(6*time.Hour)))))
				}
			}
			for _, after := range probes {
				i, _ := slices.BinarySearchFunc(want, after.Add(1), time.Time.Compare)
				if got := s.Next(after); i < len(want) && !got.Equal(want[i]) {
					t.Fatalf("%s in %s after %v: got %v, want %v", input, name, after.In(zone), got, want[i].In(zone))
				}
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, text := range []string{"*/5 1-3 * jan 5-7", "@daily", "1h30m", "两个半小时", "2 weeks", "fri 8 Jan 2027 at 9:30 pm", "明天下午3点半", "25/12/2027 9:00", "2027-01-05T14:00:00Z"} {
		f.Add(text, uint32(0))
	}
	f.Fuzz(func(t *testing.T, text string, seconds uint32) {
		now := monday.Add(time.Duration(seconds/4) * time.Second)
		for _, kind := range []string{"cron", "at", "in", "every"} {
			s, err := Parse(kind, text, mustZone(t, "America/Santiago"), now)
			if err != nil {
				continue
			}
			var stored Schedule
			if data, err := json.Marshal(s); err != nil || json.Unmarshal(data, &stored) != nil {
				t.Fatalf("%s %q cannot be stored: %v", kind, text, err)
			}
			next := s.Next(now)
			if !next.After(now) || !stored.Next(next.Add(-1)).Equal(next) || s.Next(next).After(next) == s.Once() {
				t.Fatalf("%s %q (%s) after %v: %s", kind, text, s, now, s.Coming(now))
			}
		}
	})
}
