// Package schedule reads the ways people say when, and finds a schedule's next time. Daylight
// saving neither skips nor doubles an occurrence, input with two readings is never guessed at, and
// every error is fit to show a person.
package schedule

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

const (
	day      = 24 * time.Hour
	maxBytes = 256
)

var (
	// ErrAmbiguous is wrapped by errors for input with two readings.
	ErrAmbiguous = errors.New("ambiguous")
	// ErrUnusable is wrapped by errors for input that is well formed but cannot be scheduled.
	ErrUnusable = errors.New("unusable")
)

// Schedule is a cron expression, an interval or a single time.
type Schedule struct {
	Cron string `json:"cron,omitempty"`
	// At is a one-shot's time, or the anchor of an interval, which first comes Every after it.
	At    time.Time     `json:"at,omitzero"`
	Every time.Duration `json:"every_nanoseconds,omitempty"`
	Zone  string        `json:"zone"`
}

// Parse reads text of the kind "cron", "at", "in" or "every". It refuses any word that it does not
// understand, with an error that wraps neither ErrAmbiguous nor ErrUnusable.
func Parse(kind, text string, zone *time.Location, now time.Time) (Schedule, error) {
	if len(text) > maxBytes {
		return Schedule{}, fmt.Errorf("the schedule is too long; write it in at most %d bytes", maxBytes)
	}
	name := zone.String()
	if zone == time.Local {
		name = "Local" // $TZ may have named it after a file
	}
	zone, err := Zone(name) // only the name is stored, so it has to load
	if err != nil {
		return Schedule{}, err
	}
	s := Schedule{Zone: name}
	text, now = normalize(text), now.Round(0).In(zone)
	switch kind {
	case "cron":
		s.Cron = text
		if _, err = compile(text); err == nil && s.Next(now).IsZero() {
			err = unusable("the date in %q never comes; check the day of the month and the month", text)
		}
	case "at":
		s.At, err = parseAt(text, now)
	case "in":
		var wait time.Duration
		wait, err = parseSpan(text)
		s.At = now.Add(wait)
	case "every":
		s.At = now
		s.Every, err = parseSpan(text)
	default:
		err = fmt.Errorf("%q is not a kind of schedule; use cron, at, in or every", kind)
	}
	if err != nil {
		return Schedule{}, err
	}
	return s, nil
}

// Next returns the first occurrence strictly after the given time, in the schedule's zone, or zero
// if there is none.
func (s Schedule) Next(after time.Time) time.Time {
	zone, err := Zone(s.Zone)
	switch {
	case err != nil:
		return time.Time{}
	case s.Cron != "":
		return nextCron(s.Cron, after.In(zone))
	case s.Every > 0:
		return nextInterval(s.At.In(zone), s.Every, after.In(zone))
	case s.At.After(after):
		return s.At.In(zone)
	}
	return time.Time{}
}

// Once reports whether the schedule has a single occurrence.
func (s Schedule) Once() bool { return s.Cron == "" && s.Every <= 0 }

// String describes the schedule in a few words.
func (s Schedule) String() string {
	if s.Once() {
		return "once"
	}
	if s.Cron == "" {
		return "every " + spanWords(s.Every)
	}
	text := fmt.Sprintf("`%s` (%s)", s.Cron, s.Zone)
	if spec, err := compile(s.Cron); err == nil && (spec.Dom|spec.Dow)&star == 0 {
		text += ", when either the day of the month or the weekday matches"
	}
	return text
}

// Coming gives the next three times in words.
func (s Schedule) Coming(now time.Time) string {
	var times []string
	for t := s.Next(now); !t.IsZero() && len(times) < 3; t = s.Next(t) {
		layout := "Mon 2 Jan 2006 15:04"
		if t.Second() != 0 || s.Every%time.Minute != 0 {
			layout += ":05"
		}
		// "Local" names no place, and a repeated hour needs its two passes told apart.
		if first, last := instants(wall(t), t.Location()); s.Zone == "Local" || !first.Equal(last) {
			layout += " MST"
		}
		times = append(times, t.Format(layout))
	}
	if times == nil {
		return "never"
	}
	return fmt.Sprintf("%s (%s)", strings.Join(times, ", "), s.Zone)
}

// normalize folds letter case, spacing and full-width characters.
func normalize(text string) string {
	text = strings.Map(func(r rune) rune {
		if r >= '！' && r <= '～' {
			return r - '！' + '!'
		}
		return r
	}, text)
	return strings.Join(strings.Fields(strings.ToLower(text)), " ")
}

// refusal wraps a sentinel without showing its text.
type refusal struct {
	text string
	kind error
}

func (r refusal) Error() string { return r.text }
func (r refusal) Unwrap() error { return r.kind }

func ambiguous(format string, args ...any) error {
	return refusal{fmt.Sprintf(format, args...), ErrAmbiguous}
}

func unusable(format string, args ...any) error {
	return refusal{fmt.Sprintf(format, args...), ErrUnusable}
}
