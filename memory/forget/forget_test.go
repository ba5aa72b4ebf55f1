package forget

import (
	"encoding/json"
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
