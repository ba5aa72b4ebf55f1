package markdown

import (
	"fmt"

	"github.com/yuin/goldmark/ast"
	extast "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/text"
)

const maxDepth = 16 // below that, blocks are laid out as for a chat

// Node is words, or an element with an HTML tag's name. Words are never markup.
type Node struct {
	Tag      string  `json:"tag,omitempty"`
	Text     string  `json:"text,omitempty"`
	Detail   string  `json:"detail,omitempty"` // a link's address, an item's marker or a cell's alignment
	Children []*Node `json:"children,omitempty"`
}

// Tree is Parse for a gateway that can lay out headings, lists and tables.
func Tree(source string) *Node {
	if source = lineEnds.Replace(source); tooDense(source) {
		return &Node{Tag: "p", Text: source}
	}
	bytes := []byte(source)
	return branch(bytes, dialect().Parse(text.NewReader(bytes)), 0)
}

func branch(source []byte, node ast.Node, depth int) *Node {
	w, n := writer{source: source}, &Node{Tag: "div"}
	switch node := node.(type) {
	case *ast.Heading:
		w.inlines(node)
		return leaf(fmt.Sprint("h", min(node.Level+2, 6)), "", w.text())
	case *extast.TableCell:
		w.inlines(node)
		tag := "td"
		if node.Parent().Kind() == extast.KindTableHeader {
			tag = "th"
		}
		return leaf(tag, node.Alignment.String(), w.text())
	case *ast.Blockquote:
		n.Tag = "blockquote"
	case *ast.List:
		n.Tag = "ul"
	case *ast.ListItem:
		n.Tag, n.Detail = "li", w.match(itemMarker, node)
	case *extast.Table:
		n.Tag = "table"
	case *extast.TableHeader, *extast.TableRow:
		n.Tag = "tr"
	}
	if depth > 0 && n.Tag == "div" || depth >= maxDepth && n.Tag != "tr" || n.Tag == "ul" && w.match(starsOnly, node) != "" {
		w.block(node)
		return leaf("p", "", w.text())
	}
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		n.Children = append(n.Children, branch(source, child, depth+1))
	}
	return n
}

func leaf(tag, detail string, t Text) *Node {
	open := &path{{Tag: tag, Detail: detail}}
	t.Walk(open)
	return (*open)[0]
}

// path is a Writer that holds the open nodes, the innermost last.
type path []*Node

func (p *path) add(n *Node) *Node {
	last := (*p)[len(*p)-1]
	last.Children = append(last.Children, n)
	return n
}

func (p *path) Open(s Span) {
	tags := [...]string{Bold: "strong", Italic: "em", Strike: "s", Code: "code", Block: "pre", Quote: "blockquote", Link: "a"}
	*p = append(*p, p.add(&Node{Tag: tags[s.Style], Detail: s.Detail}))
}

func (p *path) Close(Span) { *p = (*p)[:len(*p)-1] }

func (p *path) Words(words string, within []Span) {
	for piece, address := range Addresses(words) {
		if address && !Has(within, Code) && !Has(within, Block) && !Has(within, Link) {
			p.add(&Node{Tag: "a", Detail: piece, Text: piece})
		} else {
			p.add(&Node{Text: piece})
		}
	}
}
