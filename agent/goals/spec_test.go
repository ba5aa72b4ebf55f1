package goals

import (
	"reflect"
	"testing"

	"github.com/chela-assistant/chela/agent/spending"
)

func TestAGoalReadsTheSameHoweverItIsTyped(t *testing.T) {
	want := Spec{Text: "Fix it\n\nsoon: please", Scope: "src", Invariants: "- a\n- b", Checks: []string{"go test ./...", "echo a：b"}, Budget: Budget{Turns: 3}}
	for _, text := range []string{
		"Fix it\nscope: src\ninvariants:\n- a\n- b\ncheck: go test ./...\ncheck: echo a：b\nbudget: 3 turns\n\nsoon: please",
		"\ufeffFix it\r\n\r\nsoon: please\r\n  SCOPE : src\r\nInvariants:\r\n- a\r\n- b\r\nChecks:\r\n- `go test ./...`\r\n- echo a：b\r\nBudget: 3\r\n",
		"Fix it\n\nsoon: please\n范围：src\n不变量：\n- a\n- b\n检查：\n1. go test ./...\n* echo a：b\n预算：３轮",
		"Fix it\n\nsoon: please\n- **scope:** src\n**invariants**:\n- a\n- b\nｃｈｅｃｋ：go test ./...\n- check: echo a：b\nbudget:3 Turns.",
	} {
		if got, err := Parse(text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q gave %#v, %v", text, got, err)
		}
	}
	if got, _ := Parse("a\ncheck:\n```sh\ncd app\nmake\n```"); !reflect.DeepEqual(got.Checks, []string{"set -e\ncd app\nmake"}) {
		t.Errorf("got %q", got.Checks)
	}
	const code = "Write this:\n```\ncheck: not one\n```\nsize: 20 px"
	if got, _ := Parse(code); got.Text != code || got.Checks != nil {
		t.Errorf("got %#v", got)
	}
}

func TestBudgets(t *testing.T) {
	for text, want := range map[string]Budget{
		"10 turns, 1h30m or $2.50": {10, 5400, spending.Cap{Dollars: 2.5}},
		"1.5M tokens":              {Cap: spending.Cap{Tokens: 1_500_000}},
		"二十五轮，半小时":                 {Turns: 25, Seconds: 1800},
		"200,000 tokens":           {Cap: spending.Cap{Tokens: 200_000}},
		"50万 token，2个小时，５美元":       {0, 7200, spending.Cap{Tokens: 500_000, Dollars: 5}},
	} {
		var got Budget
		if err := got.read(text); err != nil || got != want {
			t.Errorf("%s gave %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"plenty", "0 turns", "-3 turns", "5 euros", "1001 turns", "99999999999999999999 tokens", "3 turns maybe"} {
		if new(Budget).read(text) == nil {
			t.Errorf("%s was taken", text)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("a\n检查：\n```\nb\n```\nbudget: 2h, $1")
	f.Fuzz(func(t *testing.T, text string) {
		s, err := Parse(text)
		if b := s.Budget; err == nil && (len(s.Checks) > maxChecks || b.Turns < 0 || b.Turns > maxTurns || b.Seconds < 0 || b.Tokens < 0) {
			t.Errorf("took %#v", s)
		}
	})
}
