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
	"net/url"
	"regexp"
	"slices"
	"strconv"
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

const (
	partBytes = files.PageBytes - 2000
	headBytes = 64 << 10 // in which a page names its charset
	maxSpan   = 100      // of a table's cell, which is written out as that many
)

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
	text, err := p.decode()
	if err != nil {
		return nil, err
	} else if !strings.HasPrefix(sniffed, "text/") && (!strings.HasPrefix(kind, "text/") || strings.Contains(text[:min(len(text), 512)], "\x00")) {
		return nil, fmt.Errorf("it is %s and not text; download it with curl in the shell", sniffed)
	}
	if strings.Contains(kind, "html") || kind == "" && strings.Contains(http.DetectContentType([]byte(text[:min(len(text), 512)])), "html") {
		text, err = p.markdown(ctx, strings.NewReader(text))
	}
	return io.NopCloser(strings.NewReader(text)), err
}

// decode looks further than the library, which guesses from the first kilobyte and knows no XML.
func (p Page) decode() (string, error) {
	encoding, _, certain := charset.DetermineEncoding(p.Content, p.Type)
	if !certain && utf8.Valid(p.Content) && !bytes.Contains(p.Content, []byte("\x1b$B")) { // ISO-2022-JP is valid too
		return string(p.Content), nil
	} else if !certain {
		declaration := regexp.MustCompile(`(?i)<(?:meta[^>]+charset|\?xml[^>]+encoding)\s*=\s*["']?([\w-]+)`)
		if found := declaration.FindSubmatch(p.Content[:min(len(p.Content), headBytes)]); found != nil {
			if declared, _ := charset.Lookup(string(found[1])); declared != nil {
				encoding = declared
			}
		}
	}
	text, err := encoding.NewDecoder().Bytes(p.Content)
	return strings.TrimPrefix(string(text), "\ufeff"), err
}

func (p Page) markdown(ctx context.Context, source io.Reader) (string, error) {
	document, err := html.Parse(source)
	if err != nil {
		return "", fmt.Errorf("its HTML cannot be read (%w); download it with curl in the shell", err)
	}
	title, main, based := "", document, false
	var furniture []*html.Node
	for node := range document.Descendants() {
		has := func(key, value string) bool {
			return slices.ContainsFunc(node.Attr, func(a html.Attribute) bool { return a.Key == key && strings.HasPrefix(a.Val, value) })
		}
		node.Attr = slices.DeleteFunc(node.Attr, func(a html.Attribute) bool {
			span, _ := strconv.Atoi(a.Val)
			return (a.Key == "colspan" || a.Key == "rowspan") && span > maxSpan
		})
		switch {
		case node.Type != html.ElementNode:
		case node.Data == "base" && !based && has("href", ""):
			p.URL, based = rebase(p.URL, node), true
		case node.Data == "title" && node.Namespace == "" && title == "" && node.FirstChild != nil:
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
		converter.WithPlugins(base.NewBasePlugin(), commonmark.NewCommonmarkPlugin(), table.NewTablePlugin(
			table.WithNewlineBehavior(table.NewlineBehaviorPreserve), table.WithCellPaddingBehavior(table.CellPaddingBehaviorNone))))
	text, err := convert.ConvertNode(main, converter.WithDomain(p.URL), converter.WithContext(ctx))
	if title != "" && len(text) > 0 {
		title = "Title: " + title + "\n\n"
	} else {
		title = ""
	}
	return title + string(text), err
}

// rebase returns the address that a <base> makes links relative to.
func rebase(address string, base *html.Node) string {
	href := base.Attr[slices.IndexFunc(base.Attr, func(a html.Attribute) bool { return a.Key == "href" })].Val
	if own, err := url.Parse(address); err == nil {
		if other, err := own.Parse(href); err == nil {
			return other.String()
		}
	}
	return address
}
