package screen

import (
	"bufio"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"unicode"

	"github.com/chela-assistant/chela/internal/message"
)

func bare(rows []line) string {
	var out strings.Builder
	for _, row := range rows {
		row.encode(&out, 0, "\t")
		out.WriteByte('\n')
	}
	return strings.TrimSuffix(out.String(), "\n")
}

func typing(input string, each func(key)) {
	board := keyboard{bufio.NewReader(strings.NewReader(input)), func() bool { return false }}
	for k, err := board.next(); err == nil; k, err = board.next() {
		each(k)
	}
}

func TestLayout(t *testing.T) {
	for source, want := range map[string]string{
		"一二三四五六七八，九":                                "一二三四五六七\n八，九",
		"1. one two three four":                     "1. one two three\n   four",
		"> one two three four\n\nend":               "│ one two three\n│ four\n\nend",
		"```sh\n\techo a line that is long\n```":    "─── sh\n\techo a line that is long\n───",
		"```\na long command | sh\n-+-\nb | c\n```": "───\na long command | sh\n-+-\nb | c\n───",
		"[a](https://b.org)":                        "a\n(https://b.org)",
		"|k|v|\n|-|-|\n|名|one two three|\n|b||":     "k: 名\nv: one two three\n\nk: b\nv: ",
	} {
		if got := bare(render(source, 0, 16)); got != want {
			t.Errorf("%q gave\n%s", source, got)
		}
	}
}

func TestKeys(t *testing.T) {
	for input, want := range map[string]string{
		"e\u0301👩\u200d💻x\x7f\x7f":                                                 "e\u0301",
		"你好，世界\x17\x1b[H\x1b[3~":                                                   "好，",
		"中文字\nab\x1b[Ax\x1b[B\x1b[1;5Dy":                                           "中x文字\nyab",
		"\x1b[200~a\r\nb\x1b[Dc\x1b[201~\x1b":                                      "a\nb[Dc",
		"\x1b[200~" + strings.Repeat("x", message.MaxBytes+1) + pasteEnd + "after": "after",
	} {
		var e editor
		if typing(input, func(k key) { e.edit(k) }); string(e.text) != want {
			t.Errorf("%.40q gave %.40q", input, string(e.text))
		}
	}
}

func TestHistoryIsBounded(t *testing.T) {
	path := filepath.Join(t.TempDir(), "history")
	h := loadHistory(path)
	for i := range 300 {
		h.add(strings.Repeat("x", 10_000) + strconv.Itoa(i))
	}
	h.add(" private")
	var e editor
	loadHistory(path).move(&e, 1)
	if info, err := os.Stat(path); err != nil || info.Size() > maxHistoryBytes || !strings.HasSuffix(string(e.text), "x299") {
		t.Errorf("the file is %v (%v), and ends with %.20q", info, err, string(e.text))
	}
}

func FuzzRender(f *testing.F) {
	f.Add("# a\n\n> - **b** \x1b[2J\u009b\u202e\n\n|a|b|\n|-|-|\n|宽宽宽宽宽宽|[d](https://e.f)|\n\n```\x07\nc\n```", uint8(0))
	f.Fuzz(func(t *testing.T, source string, more uint8) {
		room := minColumns - 1 + int(more)
		for _, row := range render(source, 0, room) {
			if text := bare([]line{row}); row.clip(room).columns() > room || strings.ContainsFunc(text, func(r rune) bool { return unicode.IsControl(r) && r != '\t' || r == '\u202e' }) {
				t.Errorf("the row %q", text)
			}
		}
	})
}

func FuzzKeys(f *testing.F) {
	f.Add("/go a宽\n\t\x1b[A\x1b[200~x\ty\x1b[201~\x17\x1bb\x0b\xff")
	f.Fuzz(func(t *testing.T, input string) {
		var e editor
		typing(input, func(k key) {
			e.edit(k)
			completion(choices(string(e.text[:e.cursor]), []choice{{word: "/宽"}, {word: "/宾"}}))
			rows, cursor := e.layout(styled(0, "> "), 9, 3)
			if row := rows[cursor.row]; len(rows) > 3 || cursor.cell > len(row) || row.columns() > 9 {
				t.Errorf("the cursor is at %v in %q", cursor, bare(rows))
			}
		})
	})
}
