package markdown

import (
	"bytes"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	extast "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

const (
	maxColumns = 32
	maxNesting = 32 // a list and its item count as two
)

// dialect is CommonMark with tables, less the parts that swallow text in a chat: HTML, autolinks
// in angle brackets and link definitions.
var dialect = sync.OnceValue(func() parser.Parser {
	return parser.NewParser(
		parser.WithBlockParsers(inOrder(
			parser.NewSetextHeadingParser(), parser.NewThematicBreakParser(), shallow{parser.NewListParser()},
			parser.NewListItemParser(), parser.NewCodeBlockParser(), parser.NewATXHeadingParser(),
			parser.NewFencedCodeBlockParser(), shallow{spacedQuotes{parser.NewBlockquoteParser()}}, parser.NewParagraphParser())...),
		parser.WithInlineParsers(inOrder(parser.NewCodeSpanParser(), parser.NewLinkParser(), emphasis{})...),
		parser.WithParagraphTransformers(inOrder(wholeTables{extension.NewTableParagraphTransformer()})...),
		parser.WithASTTransformers(inOrder(extension.NewTableASTTransformer())...),
	)
})

func inOrder(values ...any) (ranked []util.PrioritizedValue) {
	for i, value := range values {
		ranked = append(ranked, util.Prioritized(value, i))
	}
	return ranked
}

// emphasis replaces CommonMark's rule, which eats the stars of 2*3*4 and src/**/*.go and the
// underscores of __init__.py, yet leaves those of **注意：**这里.
type emphasis struct{ mark byte }

func (emphasis) Trigger() []byte         { return []byte("*_~") }
func (emphasis) IsDelimiter(b byte) bool { return b == '*' || b == '_' || b == '~' }

func (emphasis) CanOpenCloser(opener, closer *parser.Delimiter) bool {
	return opener.Char == closer.Char
}

func (e emphasis) OnMatch(length int) ast.Node {
	if e.mark == '~' {
		return extast.NewStrikethrough()
	}
	return ast.NewEmphasis(length)
}

func (emphasis) Parse(_ ast.Node, block text.Reader, pc parser.Context) ast.Node {
	before := block.PrecendingCharacter()
	line, segment := block.PeekLine()
	mark := line[0]
	length := len(line) - len(bytes.TrimLeft(line, string(mark)))
	after := ' '
	if length < len(line) {
		after, _ = utf8.DecodeRune(line[length:])
	}
	opens, closes := flanking(mark, length, before, after)
	block.Advance(length)
	segment = segment.WithStop(segment.Start + length)
	if !opens && !closes {
		return ast.NewTextSegment(segment)
	}
	delimiter := parser.NewDelimiter(opens, closes, length, mark, emphasis{mark})
	delimiter.Segment = segment
	pc.PushDelimiter(delimiter)
	return delimiter
}

func flanking(mark byte, length int, before, after rune) (opens, closes bool) {
	isWord := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
	isLatinWord := func(r rune) bool { return r < utf8.RuneSelf && isWord(r) }
	switch {
	case length == 1 && mark != '~': // also a product, a wildcard or a pointer, so only around whole words
		opens = (unicode.IsSpace(before) || strings.ContainsRune(`("[*~“（`, before)) && isWord(after)
		closes = !unicode.IsSpace(before) && before != '/' && before != '(' && !isWord(after)
	case mark == '*' && length <= 3, mark == '~' && length == 2:
		opens = !unicode.IsSpace(after) && after != '/' && !isLatinWord(before)
		closes = !unicode.IsSpace(before) && before != '/' && !isLatinWord(after)
	}
	return opens, closes
}

// spacedQuotes needs a space after the sign, which ">= 3" and ">>> import os" lack.
type spacedQuotes struct{ parser.BlockParser }

func (q spacedQuotes) Open(parent ast.Node, reader text.Reader, pc parser.Context) (ast.Node, parser.State) {
	if line, _ := reader.PeekLine(); !bytes.HasPrefix(bytes.TrimLeft(line, " "), []byte("> ")) {
		return nil, parser.NoChildren
	}
	return q.BlockParser.Open(parent, reader, pc)
}

// shallow leaves deeper markers as words, since each later line costs memory for every open block.
type shallow struct{ parser.BlockParser }

func (s shallow) Open(parent ast.Node, reader text.Reader, pc parser.Context) (ast.Node, parser.State) {
	depth := 0
	for node := parent; node.Parent() != nil; node = node.Parent() {
		depth++
	}
	// The list parser also sees each further item of a list, and keeps state for it.
	if depth >= maxNesting && parent.Kind() != ast.KindList {
		return nil, parser.NoChildren
	}
	return s.BlockParser.Open(parent, reader, pc)
}

// wholeTables leaves a table as a paragraph if a row has more cells than its header: the standard
// drops those cells.
type wholeTables struct{ parser.ParagraphTransformer }

func (w wholeTables) Transform(paragraph *ast.Paragraph, reader text.Reader, pc parser.Context) {
	columns := 0
	for _, segment := range paragraph.Lines().Sliced(0, paragraph.Lines().Len()) {
		line := strings.TrimSpace(string(segment.Value(reader.Source())))
		inner := strings.TrimSuffix(strings.TrimPrefix(line, "|"), "|")
		cells := 1 + strings.Count(inner, "|") - strings.Count(inner, `\|`)
		if strings.Trim(line, "|-: \t") == "" && (columns == 0 || cells < columns) {
			columns = cells
		}
		if columns > 0 && cells > min(columns, maxColumns) {
			return
		}
	}
	w.ParagraphTransformer.Transform(paragraph, reader, pc)
}
