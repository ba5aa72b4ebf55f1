package page

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/net/html/charset"
)

func read(t *testing.T, kind, content string, number int) (string, error) {
	t.Helper()
	var out strings.Builder
	err := Page{Content: []byte(content), Type: kind, URL: "https://site.test/docs/page", Number: number}.Run(t.Context(), &out)
	return out.String(), err
}

func encoded(name, text string) string {
	encoding, _ := charset.Lookup(name)
	text, _ = encoding.NewEncoder().String(text)
	return text
}

func pdf() string {
	const content = "BT/F 10 Tf(Hello)Tj"
	body, index := "%PDF-2.0\n", ""
	for i, object := range []string{"<</Pages<</Kids[<</Contents 2 0 R>>]>>>>", fmt.Sprintf("<</Length %d>>\nstream\n%s\nendstream", len(content), content)} {
		index += fmt.Sprintf("%010d 00000 n \n", len(body))
		body += fmt.Sprintf("%d 0 obj\n%s\nendobj\n", i+1, object)
	}
	return fmt.Sprintf("%sxref\n1 2\n%strailer\n<</Size 3/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF\n", body, index, len(body))
}

func TestText(t *testing.T) {
	const html = "text/html"
	late := "<!--" + strings.Repeat(" ", 2000) + "-->"
	for _, c := range []struct{ name, kind, content, want string }{
		{"markdown", html, "<title>A\n B</title><nav>menu</nav><script>x</script><h1>Head</h1><p>a_b <b>c</b><p hidden>no<ul><li>d</ul>", "Title: A B\n\n# Head\n\na_b **c**\n\n- d"},
		{"main", html, "<svg><title>icon</title></svg><p>banner<main>text<img src='data:image/png,x'></main>", "text"},
		{"links", html, `<a href=next>a</a> <a href="/x?b=1&amp;a=%2F">b</a> <a href=//other.test/>c</a>`, "[a](https://site.test/docs/next) [b](https://site.test/x?b=1&a=%2F) [c](https://other.test/)"},
		{"base", html, "<base href=/v2/><a href=next>a</a>", "[a](https://site.test/v2/next)"},
		{"table", html, "<table><tr><th>a<th>b<tr><td>1<br>2<td>3</table>", "|a|b|\n|---|---|\n|1  <br />2|3|"},
		{"huge span", html, "<table><tr><th colspan=999999999 rowspan=999999999>a</table>", "|a|\n|---|"},
		{"no type", "", "\ufeff<html><b>a</b>", "**a**"},
		{"JSON", "application/json", `{"a":"<b>中</b>"}`, `{"a":"<b>中</b>"}`},
		{"like a picture", "text/plain", "BMW", "BMW"},
		{"late UTF-8", html, late + "中文", "中文"},
		{"GBK", html + "; charset=GB2312", encoded("gbk", "<p>中文"), "中文"},
		{"late GBK", html, late + encoded("gbk", "<meta charset=gbk>中文"), "中文"},
		{"GBK feed", "application/xml", encoded("gbk", `<?xml version="1.0" encoding="GBK"?>中文`), `<?xml version="1.0" encoding="GBK"?>中文`},
		{"Shift-JIS", html, encoded("sjis", `<meta http-equiv=Content-Type content="text/html; charset=Shift_JIS">日本語`), "日本語"},
		{"ISO-2022-JP", html, encoded("iso-2022-jp", "<meta charset=iso-2022-jp>日本語"), "日本語"},
		{"UTF-16", html, encoded("utf-16le", "\ufeff<title>T</title>中文"), "Title: T\n\n中文"},
		{"UTF-16 without BOM", "text/plain; charset=utf-16be", encoded("utf-16be", "a中"), "a中"},
		{"BOM over header", "text/plain; charset=latin1", "\ufeff中文", "中文"},
		{"PDF", "application/octet-stream", pdf(), "[page 1]\nHello\n"},
	} {
		if got, err := read(t, c.kind, c.content, 1); got != c.want || err != nil {
			t.Errorf("%s: got %.200q, %v; want %q", c.name, got, err, c.want)
		}
	}
}

func TestRefusals(t *testing.T) {
	const png = "\x89PNG\r\n\x1a\n\x00\x00"
	for _, c := range []struct{ kind, content, want string }{
		{"image/png", png, "not text"},
		{"text/plain", png, "not text"},
		{"text/html", "", "no text"},
		{"text/html", "<title>App</title><script>x</script>", "JavaScript"},
		{"text/html", strings.Repeat("<div>", 200_000) + "a", "cannot be read"},
	} {
		if got, err := read(t, c.kind, c.content, 1); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.30q: got %.30q, %v; want %q", c.content, got, err, c.want)
		}
	}
}

func TestPagesAddUp(t *testing.T) {
	var lines strings.Builder
	for i := range 9000 {
		fmt.Fprintln(&lines, "第", i)
	}
	for _, want := range []string{lines.String(), "a" + strings.Repeat("中😀", partBytes/2), strings.Repeat("a", 2*partBytes), strings.Repeat("a", partBytes+1)} {
		whole, number := "", 1
		for more := true; more; number++ {
			part, err := read(t, "text/plain", want, number)
			if part, more = strings.CutSuffix(part, fmt.Sprintf("\n[more follows: use page %d]", number+1)); err != nil || len(part) > partBytes || !utf8.ValidString(part) {
				t.Fatalf("page %d of %.9q: %d bytes, %v", number, want, len(part), err)
			}
			whole += part
		}
		if _, err := read(t, "text/plain", want, number+3); whole != want || fmt.Sprint(err) != fmt.Sprintf("it has only %d pages", number-1) {
			t.Errorf("%.9q: %d bytes of %d, and then %v", want, len(whole), len(want), err)
		}
	}
}
