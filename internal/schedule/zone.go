package schedule

import (
	"fmt"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // small systems have no zone files
)

// oddWords are the words of zone names that are not simply capitalized.
const oddWords = "au es of ACT BajaNorte BajaSur CDT CHAT ComodRivadavia CST DeNoronha DumontDUrville " +
	"EasterIsland EDT EST GB GMT IN LHI McMurdo MDT MST NSW NZ PDT PRC PST ROC ROK SU UCT US UTC"

var (
	zones        sync.Map // by lower-case name
	abbreviation = whole(`[a-z]{1,3}t|msk`)
)

// Zone finds a time zone by its IANA name, "UTC" or "Local", in any letter case.
func Zone(name string) (*time.Location, error) {
	key := normalize(name)
	if zone, ok := zones.Load(key); ok {
		return zone.(*time.Location), nil
	}
	if key != "gmt" && key != "uct" && abbreviation.match(key) != nil {
		return nil, ambiguous("an abbreviation such as %q can mean several time zones, as CST means both America/Chicago and Asia/Shanghai; write the region and city like that", name)
	}
	zone, err := time.LoadLocation(capitalize(key))
	if err != nil || key == "" {
		return nil, fmt.Errorf("%q is not a known time zone; write a region and city, such as Asia/Shanghai or America/New_York", name)
	}
	zones.Store(key, zone)
	return zone, nil
}

// capitalize restores a zone name's letter case, since the database cannot be listed.
func capitalize(key string) (name string) {
	for word := range strings.FieldsFuncSeq(key, func(r rune) bool { return r < 'a' || r > 'z' }) {
		before, rest, _ := strings.Cut(key, word)
		word = strings.ToUpper(word[:1]) + word[1:]
		for odd := range strings.FieldsSeq(oddWords) {
			if strings.EqualFold(odd, word) {
				word = odd
			}
		}
		name, key = name+before+word, rest
	}
	return name + key
}

// wall returns what t's clock shows, labeled UTC so that arithmetic meets no daylight saving.
func wall(t time.Time) time.Time { return t.UTC().Add(offset(t)) }

func offset(t time.Time) time.Duration {
	_, seconds := t.Zone()
	return time.Duration(seconds) * time.Second
}

// instants returns the first and last moments at which zone's clocks show w. They differ only in
// an overlap; in a gap, both are its end.
func instants(w time.Time, zone *time.Location) (first, last time.Time) {
	t := w.In(zone)
	first, last = t.Add(-offset(t.Add(-day))), t.Add(-offset(t.Add(day)))
	switch early, late := wall(first).Equal(w), wall(last).Equal(w); {
	case early && late:
		return first, last
	case early:
		return first, first
	case late:
		return last, last
	}
	end, _ := first.ZoneBounds()
	return end, end
}
