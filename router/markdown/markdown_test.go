package markdown

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/yuin/goldmark/text"
)

// show writes each span as {style text}.
func show(t Text) string {
	marks := make([]string, len(t.Content)+1)
	for _, s := range t.Spans {
		marks[s.Start] += "{" + []string{"b", "i", "s", "code", "block", "quote", "link"}[s.Style] + s.Detail + " "
		marks[s.End] = "}" + marks[s.End]
	}
	var shown strings.Builder
	for i, mark := range marks {
		shown.WriteString(mark + t.Content[i:min(i+1, len(t.Content))])
	}
	return shown.String()
}

var intact = []string{
	"List<String> and Map<K, V>", "a < b && c > d", "<div>\nhello\n</div>", "<!-- note -->", "&amp; &copy=1",
	"my_file_name.py, __init__.py and _private_var", "2*3*4 and a * b * c", "src/**/*.go and lib/**/*.js", "count(*), max(*)",
	"f(*args, **kwargs)", "~/a and ~/b", "**unclosed, `also [this", `C:\Users\me and \\host\share and \d+\.\d`,
	"handlers[i](event)", "[1]: https://example.org", "<https://example.org>", "https://example.org/a_b_c?x=*&y=*", "#", "#hashtag",
	"长*宽*高", "单价*数量，税率*金额", "(a+b)*c*(d)", "SELECT *, count(*) FROM t; a.*", `del C:\*.tmp`, `grep 'a\|b'`, "docker run \\\n--rm",
	">= 3 needed", ">>> import os", "* * * * * run.sh", "* * * * *", "0 * * * *",
	"1. one\n3. three", "2024) a year", "第一行\n第二行 😀", "| a |\n|---|\n| `x | y` |",
}

var formatted = map[string]string{
	"**bold**, *italic*, _too_, ~~gone~~, `a*b`": "{b bold}, {i italic}, {i too}, {s gone}, {code a*b}",
	"***both*** \\*not\\*":                       "{i {b both}} *not*",
	"这是**注意：**事项":                                "这是{b 注意：}事项",
	"# Title\r\ntext":                            "{b Title}\n\ntext",
	"[a **b**](https://example.org/x)":           "{linkhttps://example.org/x a {b b}}",
	"```go\nif a < b {\n\n}":                     "{blockgo if a < b {\n\n}}",
	"> a\n> > b":                                 "{quote a\n\nb}",
	"+ added\n- removed":                         "+ added\n\n- removed",
	"**foo**/**bar**":                            "{b foo}/{b bar}",
	"* **a**\n  * b\n* [x] c":                    "• {b a}\n   • b\n• [x] c",
	"| 名字 | n |\n|---|--:|\n| **a** | 100 |":     "{block 名字 |   n\n-----+----\na    | 100}",
}

func TestParse(t *testing.T) {
	for _, source := range intact {
		if got := Parse(source).Content; strings.ReplaceAll(got, "`", "") != strings.ReplaceAll(source, "`", "") {
			t.Errorf("%q became %q", source, got)
		}
	}
	for source, want := range formatted {
		if got := show(Parse(source)); got != want {
			t.Errorf("%q\n got %q\nwant %q", source, got, want)
		}
	}
}

func TestSplit(t *testing.T) {
	for source, want := range map[string][]string{
		"one two\n\nthree\nfour":       {"one two", "three\nfour"},
		"```sh\nline 1\n  line 2\n```": {"{blocksh line 1}", "{blocksh   line 2}"},
		"😀😀😀😀😀😀😀":                      {"😀😀😀😀😀😀", "😀"},
		"abcdefghi👩‍💻":                 {"abcdefghi", "👩‍💻"},
		"*a* *b* *c*":                  {"{i a} {i b} ", "{i c}"},
		"这是比较长的第一句话。这是第二句话。":           {"这是比较长的第一句话。", "这是第二句话。"},
	} {
		var got []string
		for _, part := range Parse(source).Split(12, 2) {
			got = append(got, show(part))
		}
		if !slices.Equal(got, want) {
			t.Errorf("%q\n got %q\nwant %q", source, got, want)
		}
	}
}

func visible(s string) string { return strings.Join(strings.Fields(s), "") }

// check holds for any source: every part is within the limits, and no word is lost.
func check(t *testing.T, source string) {
	const maxUnits, maxSpans = maxURL + 50, 8
	parsed := Parse(source)
	var joined string
	for _, part := range parsed.Split(maxUnits, maxSpans) {
		joined += part.Content
		if Units(part.Plain().Content) > maxUnits || len(part.Spans) > maxSpans || !utf8.ValidString(part.Content) {
			t.Fatalf("%q has the part %+v", source, part)
		}
		for _, s := range part.Spans {
			if s.Start >= s.End || !utf8.ValidString(part.Content[s.Start:s.End]) {
				t.Fatalf("%q has the span %+v", source, s)
			}
		}
	}
	if visible(joined) != visible(parsed.Content) {
		t.Fatalf("splitting changed %q", source)
	}
	kept := parsed.Plain().Content
	for _, r := range source {
		// Only the words after an opening fence are not shown.
		if unicode.IsLetter(r) && !strings.ContainsRune(kept, r) && !strings.Contains(source, "```") && !strings.Contains(source, "~~~") {
			t.Fatalf("%q lost %q: %q", source, r, kept)
		}
	}
}

func TestRandomMarkupLosesNothing(t *testing.T) {
	pieces := []string{"*", "**", "_", "~~", "`", "\n", "\n\n", "\n> ", "\n- ", "\n1. ", "\n# ", "[", "](https://a.b/c)", "](", ")", "|", "\n|-|-|\n", " ", "    ", "😀", "\\", "<"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		var source string
		for i := range random.IntN(200) {
			source += pieces[random.IntN(len(pieces))]
			if random.IntN(2) == 0 {
				source += string(rune('一' + i))
			}
		}
		check(t, source)
	}
}

func TestCostlyMarkupStaysAsWritten(t *testing.T) {
	repeat := strings.Repeat
	for name, c := range map[string]struct {
		source    string
		formatted bool
	}{
		"signs at the limit":    {repeat(".", maxSigns-4), true},
		"signs past it":         {repeat(".", maxSigns), false},
		"many dense paragraphs": {repeat(repeat("[", maxSigns/2)+"\n\n", 5), false},
		"many usual paragraphs": {repeat("Some *usual* [text](https://a.b).\n\n", 5000), true},
		"unclosed addresses":    {repeat("[a](", 1000) + repeat("a", 1<<20), false},
		"lines at the limit":    {repeat("a\n", maxLines), true},
		"lines past it":         {repeat("a\n", maxLines+1), false},
	} {
		source := "**a** " + c.source
		if got := Parse(source); (got.Content != source) != c.formatted {
			t.Errorf("%s gave %.20q", name, got.Content)
		}
	}
}

func TestNestingIsBounded(t *testing.T) {
	for _, marker := range []string{"- ", "> ", "1. > "} {
		source := strings.Repeat(marker, 1000) + "a"
		depth := 0
		for node := dialect().Parse(text.NewReader([]byte(source))); node.HasChildren(); node = node.FirstChild() {
			depth++
		}
		if depth > maxNesting+3 {
			t.Errorf("%q nests %d deep", marker, depth)
		}
		check(t, source)
	}
}

func FuzzParseAndSplit(f *testing.F) {
	for _, source := range intact {
		f.Add(source)
	}
	for source := range formatted {
		f.Add(source)
	}
	f.Add(strings.Repeat("- ", 20) + "a\n" + strings.Repeat("  ", 15) + "- b\n\n- c")
	f.Fuzz(func(t *testing.T, source string) { check(t, strings.ToValidUTF8(source, "")) })
}

func BenchmarkParseAndSplit(b *testing.B) {
	for _, unit := range []string{"Some **usual** text, with `code`.\n\n", "[a](", "*a_ ", "> ", "- ", "`a``"} {
		for _, size := range []int{20_000, 200_000, 2_000_000} {
			source := strings.Repeat(unit, size/len(unit))
			b.Run(fmt.Sprintf("%.4s/%d", unit, size), func(b *testing.B) {
				for b.Loop() {
					Parse(source).Split(4096, 100)
				}
			})
		}
	}
}
