package documents

import (
	"fmt"
	"iter"
	"math"
	"strconv"
	"strings"
	"time"
)

const maxSharedBytes = 128 << 20 // of a workbook's shared strings, which are held once read

// A style is what a cell's number stands for.
type style byte

const (
	plain style = iota
	percentage
	date // or time of day
	duration
)

func (a archive) workbook(main string, links map[string]string) {
	styles, from1904 := a.styles(links["styles"]), false
	// Shared strings are stored in order of first use, so the first rows need only the first few.
	next, stop := iter.Pull(a.parse(links["sharedStrings"], "rPh"))
	defer stop()
	var shared []string
	var item []byte
	size := 0
	show := func(cell event, value string) string {
		switch cell.attr("t") {
		case "s":
			index, err := strconv.Atoi(strings.TrimSpace(value))
			check(err)
			for index >= len(shared) {
				switch e, more := next(); {
				case !more:
					panic(errDamaged)
				case e.close == "si":
					shared, item, size = append(shared, string(item)), item[:0], size+16
				case e.parent == "t":
					item, size = append(item, e.text...), size+len(e.text)
				}
				limit(size <= maxSharedBytes)
			}
			return shared[index]
		case "b":
			return strings.ToUpper(strconv.FormatBool(value == "1" || value == "true"))
		case "", "n":
			index, _ := strconv.Atoi(cell.attr("s"))
			return styles[index].show(value, from1904)
		}
		return value
	}
	for e := range a.parse(main) {
		switch e.open {
		case "workbookPr":
			from1904 = from1904 || e.attr("date1904") == "1" || e.attr("date1904") == "true"
		case "sheet":
			a.note("sheet %s", e.attr("name"))
			a.sheet(links[e.attr("id")], show)
		}
	}
}

func (a archive) sheet(part string, show func(cell event, value string) string) {
	var (
		cells          row
		cell           event
		column         int
		value, formula []byte
	)
	for e := range a.parse(part, "rPh", "extLst") {
		switch {
		case e.open == "c":
			cell, value, formula = e, value[:0], formula[:0]
			if letters := strings.TrimRight(e.attr("r"), "0123456789"); letters != "" {
				column = -1
				for _, letter := range strings.ToUpper(letters) {
					column = min((column+1)*26+int(letter-'A'), maxColumns)
					limit(column >= 0)
				}
			}
		case e.close == "c":
			text := ""
			if len(value) > 0 {
				text = strings.ReplaceAll(show(cell, string(value)), "_x000D_", "")
			} else if len(formula) > 0 && cell.attr("t") != "str" { // never calculated
				text = "=" + string(formula)
			}
			a.spend(len(text))
			cells.put(column, text)
			column++
		case e.close == "row":
			a.line(cells.text)
			cells, column = row{}, 0
		case e.parent == "v", e.parent == "t":
			value = append(value, e.text...)
		case e.parent == "f":
			formula = append(formula, e.text...)
		}
		limit(len(value)+len(formula) <= maxPiece)
	}
}

func (a archive) styles(part string) map[int]style {
	styles, formats := map[int]style{}, map[int]style{9: percentage, 10: percentage}
	for _, ids := range [][2]int{{14, 22}, {45, 47}, {27, 36}, {50, 58}} { // the last two are East Asian
		for id := ids[0]; id <= ids[1]; id++ {
			formats[id] = date
		}
	}
	formats[46] = duration
	for e := range a.parse(part, "dxfs") {
		id, _ := strconv.Atoi(e.attr("numFmtId"))
		if e.open == "numFmt" {
			formats[id] = styleOf(strings.ToLower(e.attr("formatCode")))
		} else if e.open == "xf" && e.parent == "cellXfs" {
			styles[len(styles)] = formats[id]
		}
		limit(max(len(styles), len(formats)) <= maxListed)
	}
	return styles
}

// styleOf goes by a format's first telling sign outside quotes, brackets and escapes.
func styleOf(format string) style {
	for i := 0; i < len(format); i++ {
		switch format[i] {
		case '\\', '_', '*':
			i++
		case '"':
			quoted, _, _ := strings.Cut(format[i+1:], `"`)
			i += len(quoted) + 1
		case '[':
			inside, _, _ := strings.Cut(format[i+1:], "]")
			if inside != "" && strings.Trim(inside, "hms") == "" {
				return duration
			}
			i += len(inside) + 1
		case '%':
			return percentage
		case 'y', 'm', 'd', 'h', 's':
			return date
		}
	}
	return plain
}

func (s style) show(value string, from1904 bool) string {
	number, err := strconv.ParseFloat(value, 64)
	seconds := int64(math.Round(number * 86400))
	switch {
	case err != nil:
		return value
	case s == percentage:
		return fmt.Sprintf("%.15g%%", number*100)
	case s == plain || !(number >= 0 && number < 2958466): // the year 10000
		return fmt.Sprintf("%.15g", number) // as many digits as Excel keeps
	case s == duration || number < 1:
		return fmt.Sprintf("%02d:%02d:%02d", seconds/3600, seconds/60%60, seconds%60)
	case from1904:
		seconds += 1462 * 86400
	case number < 60: // Excel counts a 29 February 1900
		seconds += 86400
	}
	return strings.TrimSuffix(time.Unix(seconds-25569*86400, 0).UTC().Format(time.DateTime), " 00:00:00")
}
