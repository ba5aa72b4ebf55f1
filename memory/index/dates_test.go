package index

import (
	"strings"
	"testing"
	"time"
)

func TestDatesInQueries(t *testing.T) {
	for want, texts := range map[string]string{
		"2023-05-01 2023-06-01": "in May 2023|in May|2023年5月|五月|2023-05|last month|上个月|２０２３年５月|May, 2023",
		"2023-05-08 2023-05-09": "on 8 May|May 8th, 2023|the 8th of May|5月8号|二〇二三年五月八日|20230508|8/5/2023",
		"2022-12-25 2022-12-26": "Dec. 25|十二月二十五日|12/25/2022",
		"2023-06-05 2023-06-12": "last week|上周|a week ago",
		"2023-06-13 2023-06-14": "yesterday|昨天|on Tuesday",
		"2023-06-12 2023-06-13": "the day before yesterday|前天|two days ago|两天前",
		"2023-06-09 2023-06-10": "last Friday|上周五",
		"2023-06-11 2023-06-15": "the last 3 days|最近三天",
		"2022-01-01 2023-01-01": "in 2022|last year|去年|2022年",
		"2022-05-01 2022-06-01": "去年5月|in May 2022",
		"":                      "may I ask|invoice 2023|30 February 2023|version 1.2.3|march on|12345678",
	} {
		for text := range strings.SplitSeq(texts, "|") {
			got := ""
			for _, d := range readDates(fold(text), now) {
				got += d.from.Format(time.DateOnly) + " " + d.to.Format(time.DateOnly)
			}
			if got != want {
				t.Errorf("%q is %q, want %q", text, got, want)
			}
		}
	}
}

func TestDateOf(t *testing.T) {
	day := time.Date(2023, 5, 8, 0, 0, 0, 0, now.Location())
	for _, c := range []struct {
		name, text string
		want       time.Time
	}{
		{"2023-05-08.md", "Due 1 June 2024", day},
		{"2020-01-01/IMG_20230508_1201.txt", "", day},
		{"journal/2023/05/08.md", "", day},
		{"may/2-2023-05-08.md", "", day},
		{"a.md", "1:56 pm on 8 May, 2023\nAnn: hi", day},
		{"a.md", "\n# 会议\n\n2023年5月8日", day},
		{"a.md", "---\r\ntitle: After 2020-01-01\r\na: b\r\nc: d\r\ndate: 2023-05-08T10:00:00Z\r\n---\r\n", day},
		{"a.md", "yesterday, on 8 May", time.Time{}},
		{"a.md", "a\nb\nc\nd\n2023-05-08", time.Time{}},
		{"", "---", time.Time{}},
	} {
		if got := DateOf(c.name, c.text, now.Location()); !got.Equal(c.want) {
			t.Errorf("DateOf(%q, %q) = %v", c.name, c.text, got)
		}
	}
}

func FuzzDates(f *testing.F) {
	for _, seed := range []string{"in May 8th, 2023", "去年十二月3号 上周五", "---\ndate: 202305081200\n---", "past 3 weeks ago"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		DateOf(text, text, time.UTC)
		for _, d := range readDates(fold(text), now) {
			if !d.from.Before(d.to) || d.start >= d.end || d.end > len(text) {
				t.Fatalf("%+v", d)
			}
		}
	})
}
