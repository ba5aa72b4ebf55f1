package slack

import (
	"slices"
	"strings"

	"github.com/slack-go/slack"

	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/router/markdown"
)

// content is a text as a rich-text block, and the words of its notification. Such a block holds no
// markup to misread and no mention; mrkdwn has no way to write a plain * or _.
func content(text markdown.Text, notification string, buttons ...message.Button) []slack.MsgOption {
	var w richText
	text.Walk(&w)
	w.flush()
	blocks, row := []slack.Block{slack.NewRichTextBlock("", w.sections...)}, slack.NewActionBlock("")
	for _, b := range buttons {
		row.Elements.ElementSet = append(row.Elements.ElementSet, slack.NewButtonBlockElement(b.Command, b.Command, slack.NewTextBlockObject(slack.PlainTextType, b.Label, false, false)))
		blocks = append(blocks[:1], row)
	}
	return []slack.MsgOption{
		slack.MsgOptionBlocks(blocks...),
		slack.MsgOptionText(notification, true), slack.MsgOptionDisableMarkdown(),
	}
}

// richText is a row of sections, which do not nest: code in a quote stands between two quotes.
type richText struct {
	sections []slack.RichTextElement
	kind     slack.RichTextElementType
	elements []slack.RichTextSectionElement
}

func (w *richText) Open(markdown.Span)  {}
func (w *richText) Close(markdown.Span) {}

func (w *richText) Words(words string, within []markdown.Span) {
	kind := slack.RTESection
	if markdown.Has(within, markdown.Block) {
		kind = slack.RTEPreformatted
	} else if markdown.Has(within, markdown.Quote) {
		kind = slack.RTEQuote
	}
	if kind != w.kind {
		w.flush()
		if w.kind = kind; kind != slack.RTEPreformatted {
			words = strings.TrimPrefix(words, "\n") // a section starts a line by itself
		}
	}
	style := &slack.RichTextSectionTextStyle{
		Bold: markdown.Has(within, markdown.Bold), Italic: markdown.Has(within, markdown.Italic),
		Strike: markdown.Has(within, markdown.Strike), Code: markdown.Has(within, markdown.Code),
	}
	if *style == (slack.RichTextSectionTextStyle{}) {
		style = nil
	}
	if i := slices.IndexFunc(within, func(s markdown.Span) bool { return s.Style == markdown.Link }); i >= 0 {
		w.elements = append(w.elements, slack.NewRichTextSectionLinkElement(within[i].Detail, words, style))
		return
	}
	for piece, isAddress := range markdown.Addresses(words) { // Slack makes no links in a block
		if isAddress && kind != slack.RTEPreformatted {
			w.elements = append(w.elements, slack.NewRichTextSectionLinkElement(piece, piece, style))
		} else {
			w.elements = append(w.elements, slack.NewRichTextSectionTextElement(piece, style))
		}
	}
}

func (w *richText) flush() {
	switch {
	case len(w.elements) == 0:
	case w.kind == slack.RTEPreformatted:
		w.sections = append(w.sections, &slack.RichTextPreformatted{Type: w.kind, Elements: w.elements})
	case w.kind == slack.RTEQuote:
		w.sections = append(w.sections, &slack.RichTextQuote{Type: w.kind, Elements: w.elements})
	default:
		w.sections = append(w.sections, slack.NewRichTextSection(w.elements...))
	}
	w.elements = nil
}
