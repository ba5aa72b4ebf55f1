package markdown

import (
	"strings"
	"testing"
	"unicode"
)

func outline(n *Node) string {
	inner := n.Text
	for _, child := range n.Children {
		inner += outline(child)
	}
	if n.Tag == "" {
		return inner
	}
	return "<" + strings.TrimSpace(n.Tag+" "+n.Detail) + ">" + inner + "</>"
}

func TestTreeLaysOutBlocks(t *testing.T) {
	for source, want := range map[string]string{
		"# A\n\n**b** <i>":              "<h3>A</><p><strong>b</> <i></>",
		"3. a\n   - b":                  "<ul><li 3.><p>a</><ul><li -><p>b</></></></></>",
		"| a |\n|--:|\n| `b` |":         "<table><tr><th right>a</></><tr><td right><code>b</></></></>",
		"see https://example.org/a.":    "<p>see <a https://example.org/a>https://example.org/a</>.</>",
		"[a](javascript:b)":             "<p>[a](javascript:b)</>",
		"* * * * * run":                 "<p>* * * * * run</>",
		"```\nhttps://example.org\n```": "<p><pre>https://example.org</></>",
	} {
		if got := outline(Tree(source)); got != "<div>"+want+"</>" {
			t.Errorf("%q gives %s", source, got)
		}
	}
	if deep := outline(Tree(strings.Repeat("> ", 500) + "a")); strings.Count(deep, "<blockquote>") > maxDepth+1 {
		t.Errorf("quotes nest without end: %.200s", deep)
	}
}

// FuzzTree holds the web page to the letters that a chat shows.
func FuzzTree(f *testing.F) {
	for source := range formatted {
		f.Add(source)
	}
	f.Fuzz(func(t *testing.T, source string) {
		source = strings.ToValidUTF8(source, "")
		var words func(*Node) string
		words = func(n *Node) string {
			if n.Tag == "a" && !strings.HasPrefix(strings.ToLower(n.Detail), "http") {
				t.Errorf("%q links to %q", source, n.Detail)
			}
			all := n.Text + n.Detail
			for _, child := range n.Children {
				all += words(child)
			}
			return all
		}
		shown, parsed := words(Tree(source)), Parse(source).Content
		for _, r := range parsed {
			if parsed != lineEnds.Replace(source) && unicode.IsLetter(r) && !strings.ContainsRune(shown, r) {
				t.Fatalf("%q lost %q: %q", source, r, shown)
			}
		}
	})
}
