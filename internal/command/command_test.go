package command

import (
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	for text, want := range map[string][2]string{
		"/stop":                {"stop", ""},
		" /STOP! \r\n":         {"stop", ""},
		"／ｓｔｏｐ。":               {"stop", ""},
		"/aside@my_bot\u3000清": {"aside", "清"},
		"/start payload":       {"start", "payload"},
		"/etc/hosts is what?":  {},
		"please /stop":         {},
		"/":                    {},
	} {
		if name, args := Parse(text); [2]string{name, args} != want {
			t.Errorf("%q gave %q and %q", text, name, args)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("/aside@bot clear")
	f.Fuzz(func(t *testing.T, text string) {
		name, args := Parse(text)
		if again, sameArgs := Parse("/" + name + " " + args); again != name || sameArgs != args || !strings.Contains(text, args) {
			t.Errorf("%q gave %q and %q", text, name, args)
		}
	})
}
