// Package page makes readable text of what web_fetch has downloaded. It runs in a sandbox.
package page

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/base"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/commonmark"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/table"
	"golang.org/x/net/html"
	"golang.org/x/net/html/charset"

	"github.com/chela-assistant/chela/workspace/documents"
	"github.com/chela-assistant/chela/workspace/files"
)

const partBytes = files.PageBytes - 2000

// Page is a part of a download.
type Page struct {
	Content []byte
	Type    string // the Content-Type header
	URL     string
	Number  int // from 1
}

// Run writes the part, as Markdown if it is a web page.
func (p Page) Run(ctx context.Context, out io.Writer) error {
	source, err := p.text(ctx)
	if err != nil {
		return err
	}
	defer source.Close()
	read, err := io.ReadAll(io.LimitReader(source, int64(p.Number)*partBytes+utf8.UTFMax))
	if err != nil {
		return err
	}
	text := string(read)
	for number := 1; ; number++ {
		end := cut(text)
		if number == p.Number && text != "" {
			if fmt.Fprint(out, text[:end]); end < len(text) {
				fmt.Fprintf(out, "\n[more follows: use page %d]", number+1)
			}
			return nil
		} else if text = text[end:]; text == "" && p.Number > 1 {
			return fmt.Errorf("it has only %d pages", number)
		} else if text == "" {
			return errors.New("it has no text; a site that needs JavaScript cannot be read")
		}
	}
}

// cut ends a part at a line if it can, so that no link is parted.
func cut(text string) int {
	if len(text) <= partBytes {
		return len(text)
	} else if i := strings.LastIndexByte(text[:partBytes], '\n'); i > partBytes/2 {
		return i + 1
	}
	end := partBytes
	for end > partBytes-utf8.UTFMax && !utf8.RuneStart(text[end]) {
		end--
	}
	return end
}

func (p Page) text(ctx context.Context) (io.ReadCloser, error) {
	if document, ok := documents.Open(ctx, bytes.NewReader(p.Content), int64(len(p.Content))); ok {
		return document, nil
	}
	kind, _, _ := mime.ParseMediaType(p.Type)
	sniffed := http.DetectContentType(p.Content)
	if !strings.HasPrefix(sniffed, "text/") && !strings.HasPrefix(kind, "text/") {
		return nil, fmt.Errorf("it is %s and not text; download it with curl in the shell", sniffed)
	}
	if !strings.Contains(strings.ToLower(p.Type), "charset") && utf8.Valid(p.Content) { // the library looks only at the start
		p.Type = "text/html; charset=utf-8"
	}
	decoded, err := charset.NewReader(bytes.NewReader(p.Content), p.Type)
	if errors.Is(err, io.EOF) {
		return http.NoBody, nil
	} else if err != nil || !strings.Contains(kind, "html") && (kind != "" || !strings.Contains(sniffed, "html")) {
		return io.NopCloser(decoded), err
	}
	markdown, err := p.markdown(ctx, decoded)
	return io.NopCloser(strings.NewReader(markdown)), err
}

func (p Page) markdown(ctx context.Context, source io.Reader) (string, error) {
	document, err := html.Parse(source)
	if err != nil {
		return "", err
	}
	title, main := "", document
	var furniture []*html.Node
	for node := range document.Descendants() {
		has := func(key, value string) bool {
			return slices.ContainsFunc(node.Attr, func(a html.Attribute) bool { return a.Key == key && strings.HasPrefix(a.Val, value) })
		}
		switch {
		case node.Type != html.ElementNode:
		case node.Data == "title" && title == "" && node.FirstChild != nil:
			title = strings.Join(strings.Fields(node.FirstChild.Data), " ")
		case main == document && (node.Data == "main" || has("role", "main")) && !has("hidden", ""):
			main = node
		case slices.Contains([]string{"nav", "footer", "aside", "svg", "dialog", "select", "button", "template"}, node.Data), has("role", "navigation"), has("hidden", ""), has("src", "data:"):
			furniture = append(furniture, node)
		}
	}
	for _, node := range furniture {
		node.Parent.RemoveChild(node)
	}
	convert := converter.NewConverter(converter.WithEscapeMode(converter.EscapeModeDisabled),
		converter.WithPlugins(base.NewBasePlugin(), commonmark.NewCommonmarkPlugin(), table.NewTablePlugin(table.WithCellPaddingBehavior(table.CellPaddingBehaviorNone))))
	text, err := convert.ConvertNode(main, converter.WithDomain(p.URL), converter.WithContext(ctx))
	if title != "" && len(text) > 0 {
		title = "Title: " + title + "\n\n"
	} else {
		title = ""
	}
	return title + string(text), err
}
