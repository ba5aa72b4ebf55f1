package command

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"
)

var someFlags = map[string]Flag{"in": func(words string) bool { return words == "2 hours" }, "gate": Word, "urgent": nil}

func TestFlagsAsPeopleTypeThem(t *testing.T) {
	for args, want := range map[string]string{
		"--in 2 hours don't  forget\nthe kids' lunch": "map[in:2 hours]don't  forget\nthe kids' lunch",
		"call mum —IN=5m --urgent":                    "map[in:5m urgent:yes]call mum",
		`--gate “grep \d 'a b'” 提醒 git push --force`:  `map[gate:grep \d 'a b']提醒 git push --force`,
		`--gate='a b' "say --urgent"`:                 "map[gate:a b]say --urgent",
		"－－urgent -- --in x":                          "map[urgent:yes]--in x",
		`--gate "grep '\bE' \"a b\"" x`:               `map[gate:grep '\bE' "a b"]x`,
		"--gate “a b”早报":                              "map[gate:a b]早报",
		"x --urgnt":                                   "map[]the flag --urgnt is unknown here, or stands twice",
		"--soon x":                                    "map[]the flag --soon is unknown here, or stands twice",
		"x --in":                                      "map[]the flag --in needs a value",
	} {
		values, rest, err := Flags(args, someFlags)
		if err != nil {
			rest = err.Error()
		}
		if got := fmt.Sprint(values) + rest; got != want {
			t.Errorf("%q gave %q", args, got)
		}
	}
}

func FuzzTheShellsArgumentsArriveWhole(f *testing.F) {
	f.Add(`test "$(cat a)" = 'b'`, "two\nlines")
	f.Fuzz(func(t *testing.T, gate, text string) {
		_, _, _ = Flags(gate+text, someFlags)
		text = "a " + text
		_, args := Parse(Spec{Name: "cron", Flags: true}.Line([]string{"--gate=" + gate, text}))
		if values, rest, err := Flags(args, someFlags); gate != "" && !strings.Contains(gate+text, shellClose) && len(args) < maxArgsBytes && utf8.ValidString(args) && (err != nil || values["gate"] != gate || strings.TrimSpace(rest) != strings.TrimSpace(text)) {
			t.Errorf("%q gave %q, %q, %v", args, values, rest, err)
		}
	})
}
