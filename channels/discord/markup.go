package discord

import (
	"strings"

	"github.com/chela-assistant/chela/router/markdown"
)

// render writes a text in Discord's Markdown.
func render(text markdown.Text) string {
	w := &markup{content: text.Content}
	text.Walk(w)
	return w.String()
}

type markup struct {
	strings.Builder
	content string
	quoting bool
}

func (w *markup) Open(span markdown.Span) {
	switch span.Style {
	case markdown.Quote:
		w.WriteString("> ")
		w.quoting = true
	case markdown.Block:
		w.write("```" + language(span.Detail) + "\n")
	case markdown.Link:
		if w.masks(span) {
			w.write("[")
		}
	default:
		w.write(w.fence(span, "`` "))
	}
}

func (w *markup) Close(span markdown.Span) {
	switch span.Style {
	case markdown.Quote:
		w.quoting = false
	case markdown.Block:
		w.write("\n```")
	case markdown.Link:
		address := strings.NewReplacer("<", "%3C", ">", "%3E", " ", "%20").Replace(span.Detail)
		if w.masks(span) {
			w.write("](<" + address + ">)")
		} else if w.content[span.Start:span.End] != span.Detail {
			w.write(" (<" + address + ">)")
		}
	default:
		w.write(w.fence(span, " ``"))
	}
}

func (w *markup) fence(span markdown.Span, wide string) string {
	if span.Style == markdown.Code && strings.Contains(w.content[span.Start:span.End], "`") {
		return wide
	}
	return []string{markdown.Bold: "**", markdown.Italic: "*", markdown.Strike: "~~", markdown.Code: "`"}[span.Style]
}

// masks reports whether Discord shows a link under its words. It does not if they look like an address.
func (w *markup) masks(span markdown.Span) bool {
	return !strings.Contains(w.content[span.Start:span.End], "://")
}

func (w *markup) Words(words string, within []markdown.Span) {
	switch {
	case markdown.Has(within, markdown.Block): // code has no escape, so a space of no width parts the signs
		w.write(strings.ReplaceAll(words, "```", "`\u200b`\u200b`\u200b"))
	case markdown.Has(within, markdown.Code):
		w.write(strings.ReplaceAll(words, "``", "`\u200b`\u200b"))
	default:
		for piece, isAddress := range markdown.Addresses(words) {
			if !isAddress {
				piece = escape(piece)
			}
			w.write(piece)
		}
	}
}

func (w *markup) write(s string) {
	if w.quoting {
		s = strings.ReplaceAll(s, "\n", "\n> ")
	}
	w.WriteString(s)
}

// escape leaves the signs that cannot be markup where they stand: a backslash counts towards the length.
func escape(words string) string {
	var escaped strings.Builder
	at := func(i int) byte {
		if i < 0 || i >= len(words) {
			return '\n'
		}
		return words[i]
	}
	isWord := func(c byte) bool { return c >= '0' && c <= '9' || c|0x20 >= 'a' && c|0x20 <= 'z' }
	for i, c := range []byte(words) {
		before, after, special := at(i-1), at(i+1), false
		switch c {
		case '\\', '`', '*':
			special = true
		case '_':
			special = !isWord(before) || !isWord(after)
		case '~', '|':
			special = before == c || after == c || after == '\n' && c == '~'
		case '<': // a mention, an emoji, a time, a command or an address
			token, _, _ := strings.Cut(words[i+1:min(i+8, len(words))], ">")
			special = strings.ContainsAny(token, "@#:") || after == '\n'
		case '(':
			special = before == ']'
		case '#', '>':
			special = strings.HasSuffix(strings.TrimRight("\n"+words[max(i-8, 0):i], " -"), "\n")
		}
		if special {
			escaped.WriteByte('\\')
		}
		escaped.WriteByte(c)
	}
	return escaped.String()
}

// language returns nothing for a name that Discord would show as the first line of the code.
func language(name string) string {
	if strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789+-.#_") != "" {
		return ""
	}
	return name
}
