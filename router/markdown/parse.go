package markdown

import (
	"bytes"
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/yuin/goldmark/ast"
	extast "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/text"
)

const (
	maxURL    = 1000
	maxIndent = 8
	// Parsing is quadratic in the markup signs of one paragraph. Text that costs more than a
	// paragraph with this many goes unformatted.
	maxSigns = 20_000
	maxLines = 20_000 // a line can cost kilobytes, in a table or a deep list
)

// Other backslashes stay: they are more often a path, a formula or a pattern than an escape.
var unescape = strings.NewReplacer(`\\`, `\\`, `\*.`, `\*.`, `\*`, `*`, `\_`, `_`, "\\`", "`", `\~`, `~`, `\#`, `#`)

var (
	lineEnds   = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\v", "\n", "\f", "\n")
	itemMarker = regexp.MustCompile(`^(\d+[.)]|[-+*])`)
	starsOnly  = regexp.MustCompile(`^\*( \*)+ *(?m: |$)`) // a cron line, rather than a rule or lists in lists
)

// Parse reads Markdown.
func Parse(source string) Text {
	source = lineEnds.Replace(source)
	if tooDense(source) {
		return Text{Content: source}
	}
	w := writer{source: []byte(source)}
	w.blocks(dialect().Parse(text.NewReader(w.source)), "\n\n")
	if parsed := w.text(); strings.TrimSpace(parsed.Content) != "" {
		return parsed
	}
	return Text{Content: source} // nothing but markup, such as "#"
}

func tooDense(source string) bool {
	if strings.Count(source, "\n") > maxLines {
		return true
	}
	cost := 0
	for line := range strings.Lines(source) { // an address that is not closed is read to the end of its line
		cost += strings.Count(line, "](") * len(line)
	}
	for paragraph := range strings.SplitSeq(source, "\n\n") {
		signs := 0
		for _, c := range []byte(paragraph) {
			if strings.IndexByte("*_~`[>-+.)", c) >= 0 {
				signs++
			}
		}
		cost += signs * signs
	}
	return cost > maxSigns*maxSigns
}

type writer struct {
	source  []byte
	content strings.Builder
	spans   []Span
	open    [Link + 1]bool
	depth   int // of lists
}

func (w *writer) text() Text {
	return Text{w.content.String(), slices.DeleteFunc(w.spans, func(s Span) bool { return s.Start == s.End })}
}

func (w *writer) write(s string) { w.content.WriteString(s) }

func (w *writer) styled(style Style, detail string, write func()) {
	if w.open[style] {
		write()
		return
	}
	i := len(w.spans)
	w.spans = append(w.spans, Span{Style: style, Start: w.content.Len(), Detail: detail})
	w.open[style] = true
	write()
	w.open[style] = false
	w.spans[i].End = w.content.Len()
}

func (w *writer) blocks(parent ast.Node, separator string) {
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		if node != parent.FirstChild() {
			w.write(separator)
		}
		w.block(node)
	}
}

func (w *writer) block(node ast.Node) {
	switch node := node.(type) {
	case *ast.Heading:
		w.styled(Bold, "", func() { w.inlines(node) })
	case *ast.ThematicBreak:
		w.write(cmp.Or(w.match(starsOnly, node), "———"))
	case *ast.FencedCodeBlock:
		w.code(node, string(node.Language(w.source)))
	case *ast.CodeBlock:
		w.code(node, "")
	case *ast.Blockquote:
		w.styled(Quote, "", func() { w.blocks(node, "\n\n") })
	case *ast.List:
		w.blocks(node, "\n")
	case *ast.ListItem:
		w.item(node)
	case *extast.Table:
		w.styled(Block, "", func() { w.table(node) })
	default:
		w.inlines(node)
	}
}

func (w *writer) code(node ast.Node, language string) {
	if len(language) > 32 {
		language = ""
	}
	w.styled(Block, language, func() { w.write(strings.TrimRight(string(node.Lines().Value(w.source)), "\n")) })
}

// item keeps the marker that was written: "3." after "1." may be meant, and so may "+" and "-".
func (w *writer) item(node *ast.ListItem) {
	marker, written := w.match(itemMarker, node), w.content.String()
	if written == "" || strings.HasSuffix(written, "\n") {
		w.write(strings.Repeat("   ", min(w.depth, maxIndent)))
		if marker == "*" && w.match(starsOnly, node) == "" {
			marker = "•"
		}
	}
	w.write(marker + " ")
	w.depth++
	w.blocks(node, "\n")
	w.depth--
}

func (w *writer) match(pattern *regexp.Regexp, at ast.Node) string {
	return string(pattern.Find(bytes.TrimLeft(w.source[min(max(at.Pos(), 0), len(w.source)):], " \t")))
}

func (w *writer) inlines(parent ast.Node) {
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		children := func() { w.inlines(node) }
		switch node := node.(type) {
		case *ast.Text:
			w.words(node)
		case *ast.CodeSpan:
			w.styled(Code, "", children)
		case *ast.Emphasis:
			w.styled([]Style{1: Italic, 2: Bold}[node.Level], "", children)
		case *extast.Strikethrough:
			w.styled(Strike, "", children)
		case *ast.Link:
			w.link(node, "[", string(node.Destination), string(node.Title))
		case *ast.Image:
			w.link(node, "![", string(node.Destination), string(node.Title))
		}
	}
}

func (w *writer) words(node *ast.Text) {
	words := string(node.Value(w.source))
	if !node.IsRaw() {
		words = unescape.Replace(words)
	}
	w.write(words)
	if node.HardLineBreak() && bytes.HasPrefix(w.source[node.Segment.Stop:], []byte(`\`)) {
		w.write(`\`) // a command goes on in the next line
	}
	if node.SoftLineBreak() || node.HardLineBreak() {
		w.write("\n")
	}
}

// link spells out what is not a web link: handlers[i](event) is code, and a platform refuses a path.
func (w *writer) link(node ast.Node, opening, destination, title string) {
	address, err := url.Parse(destination)
	web := err == nil && (address.Scheme == "https" || address.Scheme == "http") && strings.Contains(address.Host, ".")
	if web && title == "" && len(destination) <= maxURL && node.HasChildren() && !w.open[Link] {
		w.styled(Link, destination, func() { w.inlines(node) })
		return
	}
	if title != "" {
		destination += ` "` + title + `"`
	}
	w.write(opening)
	w.inlines(node)
	w.write("](" + destination + ")")
}
