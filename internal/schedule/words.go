package schedule

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

const numeral = `(?:\d{1,2}|[二三四五六七八九]?十[一二三四五六七八九]?|零?[零一二两三四五六七八九])`

// pattern is a regular expression for a whole text, compiled on first use.
type pattern struct {
	source string
	once   sync.Once
	re     *regexp.Regexp
}

func whole(source string) *pattern { return &pattern{source: source} }

// match returns the named groups that are not empty, or nil if text does not match.
func (p *pattern) match(text string) map[string]string {
	p.once.Do(func() { p.re = regexp.MustCompile(`^(?:` + p.source + `)$`) })
	found := p.re.FindStringSubmatch(text)
	if found == nil {
		return nil
	}
	groups := map[string]string{}
	for i, name := range p.re.SubexpNames() {
		if name != "" && found[i] != "" {
			groups[name] = found[i]
		}
	}
	return groups
}

// Number reads digits, or a Chinese numeral below 100; anything else is 0.
func Number(text string) int {
	if n, _ := strconv.Atoi(text); n != 0 {
		return n
	}
	n := 0
	for _, r := range strings.ReplaceAll(text, "两", "二") {
		if r == '十' {
			n = max(n, 1) * 10
		} else {
			n += max(slices.Index([]rune("零一二三四五六七八九"), r), 0)
		}
	}
	return n
}

// weekday reads an English name or a Chinese day's last character; anything else is -1.
func weekday(name string) int {
	return slices.IndexFunc([]string{"sun 日 天", "mon 一", "tue 二", "wed 三", "thu 四", "fri 五", "sat 六"}, func(names string) bool {
		return slices.Contains(strings.Fields(names), name[:min(len(name), 3)])
	})
}
