package index

import (
	"path"
	"slices"
	"strings"
	"time"
)

// DateOf returns the date that a file's name or first lines give it, or the zero time.
func DateOf(name, text string, zone *time.Location) time.Time {
	lines := strings.Split(strings.TrimPrefix(text[:min(len(text), 2000)], "\ufeff"), "\n")
	var dated, others []string
	if strings.TrimSpace(lines[0]) == "---" {
		n := 1 + slices.IndexFunc(lines[1:], func(l string) bool { return strings.TrimSpace(l) == "---" })
		for _, line := range lines[:n] {
			if key, _, _ := strings.Cut(strings.ToLower(line), ":"); key == "date" || key == "created" || key == "日期" {
				dated = append(dated, line)
			}
		}
		others, lines = lines[:n], lines[n+1:]
	}
	lines = slices.DeleteFunc(lines, func(l string) bool { return strings.TrimSpace(l) == "" })
	for _, s := range slices.Concat(dated, []string{path.Base(name), name}, lines[:min(len(lines), 3)], others) {
		for _, d := range readDates(fold(s), time.Time{}.In(zone)) {
			if d.full {
				return d.from
			}
		}
	}
	return time.Time{}
}
