package index

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestTerms(t *testing.T) {
	for text, want := range map[string]string{
		"Hello, thanks! 你好，谢谢":          "",
		"She went and bought paintings": "go buy paint",
		"I won't, but Ann’s team won":   "ann team win",
		"Café cafe\u0301 Straße Łódź":   "cafe cafe strass lodz",
		"ＡＢＣ １２３":                       "abc 123",
		"user_id userId":                "userid user id userid user id",
		"10.0.0.1 costs 3.50.":          "10.0.0.1 cost 3.50",
		"ERR-4012":                      "err4012 err 4012",
		"用Redis缓存":                      "用 redi 缓 缓存 存",
		"我的猫":                           "的猫 猫",
	} {
		if got := strings.Join(Terms(text), " "); got != want {
			t.Errorf("Terms(%q) = %q, want %q", text, got, want)
		}
	}
}

func FuzzTerms(f *testing.F) {
	for _, seed := range []string{"won't a_b-c,1.2 getURL2", "我的ｃａｆé㍿½", "\xff\u0301", strings.Repeat("长", 300)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		before := 0
		for _, token := range tokens(fold(text)) {
			if token.term == "" || !utf8.ValidString(token.term) || token.at < before || token.at >= len(text) {
				t.Fatalf("%+v after offset %d", token, before)
			}
			before = token.at
			if got := passage([]byte(text), token.at, token.at); len(got) > passageBytes || utf8.ValidString(text) && !utf8.ValidString(got) {
				t.Fatalf("passage %q", got)
			}
		}
	})
}
