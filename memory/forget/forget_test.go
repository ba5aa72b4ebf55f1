package forget

import (
	"encoding/json"
	"fmt"
	"testing"
)

func TestOnlyTheSentenceGoes(t *testing.T) {
	const record = `{"role":"user","content":"Hi. My USER  code is 7. 再见。","tool_calls":[{"id":"user code","arguments":"{\"x\":\"a\\nuser code\"}"}]}`
	const want = `{"role":"user","content":"Hi. [forgotten]. 再见。","tool_calls":[{"id":"user code","arguments":"{\"x\":\"a\\n[forgotten]\"}"}]}`
	if got := string(New("user code.").JSON([]byte(record))); got != want {
		t.Errorf("got %s", got)
	}
}

func FuzzARecordStaysWhole(f *testing.F) {
	f.Add("a \"b\"。密码是 1", "密码")
	f.Fuzz(func(t *testing.T, text, phrase string) {
		record, _ := json.Marshal(map[string]string{"role": "user", "content": text})
		var after map[string]string
		if err := json.Unmarshal(New(phrase).JSON(record), &after); err != nil || after["role"] != "user" {
			t.Errorf("got %v, %v", after, err)
		}
	})
}

func TestAPartOfAWordIsNotTheWord(t *testing.T) {
	for text, want := range map[string]bool{
		"planning": false, "Annual": false, "14711": false, "Ann's": true, "two Anns": true, "_ann_": true, `a\nAnn`: true, "给Ann写信": true, "zq4711": true,
	} {
		if New("Ann", "4711").In(text) != want {
			t.Errorf("in %q: want %v", text, want)
		}
	}
}

func TestManyPhrasesAroundOneCostNoMoreThanIt(t *testing.T) {
	phrases := []string{"A zebra. It is mine.", "zebra", "a horse"}
	for i := range 1000 {
		phrases = append(phrases, fmt.Sprintf("I like zebra %d.", i))
	}
	w := New(phrases...)
	if got := w.Text("I like zebra 7. Kept. A zebra. It is mine. And a horse"); len(w.clues) != 3 || got != mark+". Kept. "+mark+". "+mark {
		t.Errorf("%d phrases gave %q", len(w.clues), got)
	}
}
