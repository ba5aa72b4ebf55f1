package documents

import (
	"bytes"
	"fmt"
	"strings"
)

const maxColumns = 16384 // as in Excel; also the most that a cell, a row or a space repeats

// A row is a line of cells with tabs between them.
type row struct {
	text []byte
	tabs int
}

func (r *row) put(column int, cell string) {
	if cell = strings.Join(strings.Fields(cell), " "); cell == "" {
		return
	}
	limit(column < maxColumns && len(r.text) <= maxPiece)
	if r.text != nil && column <= r.tabs { // a cell out of order goes last
		column = r.tabs + 1
	}
	r.text = append(append(r.text, strings.Repeat("\t", column-r.tabs)...), cell...)
	r.tabs = column
}

// prose writes a part's paragraphs and tables, under a heading if there are any. Word, PowerPoint
// and OpenDocument name their elements so nearly alike that one loop reads all three.
func (a archive) prose(part, heading string) {
	var (
		text                        []byte // of a paragraph or a cell
		cells                       row
		column, span, copies, rows  int
		inCell, inParagraph, slides int
		slideNumber                 bool
	)
	odf := part == "content.xml"
	write := func(line []byte) {
		if heading != "" && len(bytes.TrimSpace(line)) > 0 {
			a.note("%s", heading)
			heading = ""
		}
		a.line(line)
	}
	endLine := func() {
		if text = append(text, ' '); inCell == 0 {
			write(text)
			text = text[:0]
		}
	}
	// A Fallback repeats a text box for older programs.
	for e := range a.parse(part, "del", "moveFrom", "Fallback", "tabs", "tabLst", "pPrChange", "tcPrChange", "rt",
		"tracked-changes", "annotation", "desc", "title", "page-number", "binary-data") {
		switch e.open {
		case "p", "h":
			if inParagraph++; inParagraph > 1 && len(text) > 0 && !odf { // a text box
				endLine()
			}
		case "br", "cr", "line-break", "frame":
			endLine()
		case "tab", "ptab":
			text = append(text, '\t')
		case "s":
			text = append(text, strings.Repeat(" ", e.count("c"))...)
		case "noBreakHyphen":
			text = append(text, '-')
		case "numId":
			if e.attr("val") != "0" {
				text = append(text, "- "...)
			}
		case "fld":
			slideNumber = e.attr("type") == "slidenum"
		case "footnoteReference", "endnoteReference":
			text = fmt.Appendf(text, "[%s %s]", strings.TrimSuffix(e.open, "Reference"), e.attr("id"))
		case "footnote", "endnote":
			if e.attr("type") == "" || e.attr("type") == "normal" { // the others are separators
				text = fmt.Appendf(text, "[%s %s] ", e.open, e.attr("id"))
			}
		case "note-body":
			text = append(text, " [note: "...)
		case "table":
			if e.parent == "spreadsheet" {
				a.note("sheet %s", e.attr("name"))
			}
		case "page":
			slides, heading = slides+1, ""
			a.note("slide %d", slides)
		case "notes":
			if odf {
				heading = "notes"
			}
		case "tr", "table-row":
			if inCell == 0 {
				cells, column, rows = row{}, 0, e.count("number-rows-repeated")
			}
		case "tc", "table-cell", "covered-table-cell":
			if inCell++; inCell == 1 {
				span, copies = 0, e.count("number-columns-repeated")
			}
		case "gridSpan":
			if inCell == 1 {
				span = e.count("val") - 1
			}
		case "gridBefore":
			if inCell == 0 && e.attr("val") != "0" {
				column = e.count("val")
			}
		}
		switch e.close {
		case "p", "h":
			if inParagraph--; inParagraph > 0 && odf { // a note stays in its sentence
				text = append(text, ' ')
			} else {
				endLine()
			}
		case "note-body":
			text = append(bytes.TrimRight(text, " "), ']')
		case "fld":
			slideNumber = false
		case "tc", "table-cell", "covered-table-cell":
			if inCell--; inCell == 0 {
				for i := 0; i < copies && len(text) > 0; i++ {
					a.spend(len(text))
					cells.put(column+i, string(text))
				}
				column, text = column+copies+span, text[:0]
			}
		case "tr", "table-row":
			for i := 0; i < rows && inCell == 0 && cells.text != nil; i++ {
				write(cells.text)
			}
		}
		if odf && inParagraph > 0 && e.parent != "note-citation" || e.parent == "t" && !slideNumber {
			text = append(text, e.text...)
		}
		limit(len(text) <= maxPiece)
	}
}
