package skills

import (
	"strings"
	"testing"
	"testing/fstest"
)

func TestASkillReadsTheSameHoweverItIsSaved(t *testing.T) {
	const want = "Use when: a PDF is to be filled 填表"
	for name, text := range map[string]string{
		"plain":     "---\nname: pdf\ndescription: " + want + "\n---\nSteps",
		"BOM, CRLF": "\ufeff---\r\nname: pdf\r\ndescription: " + want + "\r\n---\r\nSteps\r\n",
		"folded":    "---\nname: pdf\ndescription: >-\n  Use when: a PDF\n  is to be filled 填表\nlicense: MIT\n---\nSteps",
		"literal":   "---\nname: pdf\ndescription: |\n  Use when: a PDF\n\n  is to be filled 填表\n---\nSteps",
		"continued": "---\ndescription:\n  Use when: a PDF\n  is to be filled 填表\nname: pdf\n---\nSteps",
		"quoted":    "---\nname: 'pdf'\ndescription: \"Use when: a PDF\\nis to be filled \\u586b表\"\n---\nSteps",
		"nested":    "---\n# a comment\nName: PDF\nDescription： " + want + "\nmetadata:\n  name: other\n---  \n\nSteps",
		"no name":   "\n---\ndescription: " + want + "\n---\nSteps",
	} {
		s, body := load(fstest.MapFS{File: {Data: []byte(text)}}, File, "pdf")
		if s.Name != "pdf" || s.Description != want || body != "Steps" || s.Problem != "" {
			t.Errorf("%s: got %q, %q, %q, %q", name, s.Name, s.Description, body, s.Problem)
		}
	}
}

func TestAFaultySkillNamesTheCause(t *testing.T) {
	for text, cause := range map[string]string{"---\nname: a\nSteps": "do not end", "": "empty", "---\nname: ../\n---\nx": "its name", strings.Repeat("a", maxFileBytes+1): "256 KiB"} {
		if s, _ := load(fstest.MapFS{File: {Data: []byte(text)}}, File, "a"); !strings.Contains(s.Problem, cause) {
			t.Errorf("%.20q: got %q, want %q", text, s.Problem, cause)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("---\nname: a\ndescription: >\n  \"b\"\n---\nc")
	f.Fuzz(func(t *testing.T, text string) {
		if s, _, err := parse(text, "a"); err == nil && (strings.ContainsAny(s.Name, "/. \n") || strings.Contains(s.Description, "\n")) {
			t.Errorf("%q, %q is no safe line", s.Name, s.Description)
		}
	})
}

func TestACarriageReturnAloneEndsALine(t *testing.T) {
	if s, _, err := parse("---\rname: tide\rdescription: Tides\r---\rSteps", "other"); err != nil || s.Name != "tide" || s.Description != "Tides" {
		t.Errorf("got %+v, %v", s, err)
	}
}
