package documents

import (
	"fmt"
	"strings"
	"testing"
)

// pdfOf numbers the objects from 1. The first is the catalog.
func pdfOf(objects ...string) string {
	var body, index strings.Builder
	body.WriteString("%PDF-2.0\n")
	for i, object := range objects {
		fmt.Fprintf(&index, "%010d 00000 n \n", body.Len())
		fmt.Fprintf(&body, "%d 0 obj\n%s\nendobj\n", i+1, object)
	}
	return fmt.Sprintf("%sxref\n1 %d\n%strailer\n<</Size 99/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF\n\x00\x00", &body, len(objects), &index, body.Len())
}

func stream(keys, content string) string {
	return fmt.Sprintf("<<%s/Length %d>>\nstream\n%s\nendstream", keys, len(content), content)
}

// onePage has the font F, and object 5, the first of more, as the form X.
func onePage(content, font string, more ...string) string {
	return pdfOf(append([]string{
		"<</Pages 2 0 R>>", "<</Kids[3 0 R]/Resources<</Font<</F<<" + font + ">>>>/XObject<</X 5 0 R>>>>>>",
		"<</Contents 4 0 R>>", stream("", "BT/F 10 Tf "+content),
	}, more...)...)
}

func TestPDF(t *testing.T) {
	const (
		widths    = "/FirstChar 97/Widths[500 500 500]"
		composite = "/Subtype/Type0/Encoding/Identity-H/DescendantFonts[<</W[1[1000 1000]3 4 2000]>>]"
		one       = "[page 1]\n"
		rest      = "[the rest of this page cannot be read: "
	)
	toUnicode := stream("", `/CIDInit/ProcSet findresource begin 12 dict begin begincmap 1 beginbfchar<0001><4e2d>endbfchar
		2 beginbfrange<0002><0002>[<6587>]<0003><0004><0041>endbfrange endcmap end end`)
	expect(t, []example{
		{"gaps", onePage("[(a)-50(b)-250(c)-3000(a)]TJ 0 -12 TD(b)Tj 5 0 Td(c)Tj 12 TL(a)'", widths), one + "ab c\ta\nbc\na\n"},
		{"turned", onePage("0 1 -1 0 0 0 cm(a)Tj 5 0 Td(b)Tj 8 0 Td(c)Tj", widths), one + "ab c\n"},
		{"drawn twice", onePage("(a)Tj .2 0 Td(aa)Tj", widths), one + "aa\n"},
		{"names", onePage(`(\1\2\3\4\223)Tj`, "/Encoding<</Differences[1/fi/eacute/uni4E2D/f_f]>>"), one + "fié中ff“\n"},
		{"font program", onePage(`(\14t)Tj`, "/FontDescriptor<</FontFile 5 0 R>>", stream("", "dup 12 /fi put\n")), one + "fit\n"},
		{"map first", onePage(`(\1)Tj`, "/Encoding/WinAnsiEncoding/ToUnicode 5 0 R", toUnicode), one + "中\n"},
		{"composite", onePage("[<0001>-300<00020003>]TJ 43 0 Td<0004>Tj", composite+"/ToUnicode 5 0 R", toUnicode), one + "中文AB\n"},
		{"UCS-2", onePage("<4e2d6587>Tj", "/Subtype/Type0/Encoding/UniGB-UCS2-H"), one + "中文\n"},
		{"actual text", onePage("/Span<</ActualText(x)>>BDC(ab)Tj EMC(c)Tj", widths), one + "xc\n"},
		{"form", onePage("(a)Tj/X Do", widths, stream("/Subtype/Form/Matrix[1 0 0 1 0 -20]", "(b)Tj")), one + "a\nb\n"},
		{"inline image", onePage("BI/W 1 ID )(< EI (a BI b ID c)Tj", ""), one + "a BI b ID c\n"},
		{"scan", onePage("/X Do", "", stream("/Subtype/Image", "")), one + "[this page has no text; it is blank, or a scan or picture that needs OCR]\n"},
		{"unmapped", onePage("<00410042>Tj", composite), one + "[this page's fonts do not say which characters they draw; it needs OCR or another copy]\n"},
		{"partly unmapped", onePage(`(ab\1)Tj`, ""), one + "ab\ufffd\n[each \ufffd is a character that its font does not name]\n"},
		{"open string", onePage("(a)Tj<61", ""), one + "a\n" + rest + string(errDamaged) + "]\n"},
		{"form in itself", onePage("/X Do", "", stream("/Subtype/Form", "/X Do")), one + rest + string(errTooLarge) + "]\n"},
		{"page after a damaged one", pdfOf("<</Pages<</Kids[<</Contents 2 0 R>><</Contents[3 0 R 4 0 R]>>]>>>>",
			stream("/Filter/FlateDecode", "x"), stream("", "/F 9 Tf(a)Tj"), stream("", "T*")),
			one + rest + string(errDamaged) + "]\n[page 2]\na\n"},
	})
}
