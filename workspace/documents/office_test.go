package documents

import (
	"archive/zip"
	"fmt"
	"strings"
	"testing"
)

// zipOf takes names and contents in turn, and does not compress them.
func zipOf(parts ...string) string {
	var file strings.Builder
	archive := zip.NewWriter(&file)
	for i := 0; i < len(parts); i += 2 {
		part, err := archive.CreateHeader(&zip.FileHeader{Name: parts[i]})
		check(err)
		fmt.Fprint(part, parts[i+1])
	}
	check(archive.Close())
	return file.String()
}

func link(id, kind, target string) string {
	return fmt.Sprintf(`<Relationship Id=%q Type="relationships/%s" Target=%q/>`, id, kind, target)
}

func docx(body string, more ...string) string {
	return zipOf(append(more, "_rels/.rels", link("r", "officeDocument", "word/document.xml"), "word/document.xml", "<w:body>"+body+"</w:body>")...)
}

func odf(body string) string { return zipOf("META-INF/manifest.xml", "", "content.xml", body) }

func xlsx(properties, rows, shared string) string {
	return zipOf("_rels/.rels", link("r", "officeDocument", "xl/workbook.xml"),
		"xl/workbook.xml", properties+`<sheet name="数据" r:id="b"/><sheet name="Last" r:id="a"/>`,
		"xl/_rels/workbook.xml.rels", link("a", "worksheet", "1.xml")+link("b", "worksheet", "/xl/2.xml")+
			link("c", "sharedStrings", "Shared.xml")+link("d", "styles", "styles.xml"),
		"xl/1.xml", "", "xl/2.xml", rows, "xl/Shared.xml", shared,
		"xl/styles.xml", `<numFmt numFmtId="164" formatCode="[$-804]yyyy&quot;年&quot;"/><numFmt numFmtId="165" formatCode="[Red]0&quot; days&quot;\h"/>
			<numFmt numFmtId="166" formatCode="[h]:mm"/><cellStyleXfs><xf numFmtId="14"/></cellStyleXfs><cellXfs><xf/><xf numFmtId="14"/>
			<xf numFmtId="31"/><xf numFmtId="164"/><xf numFmtId="165"/><xf numFmtId="166"/><xf numFmtId="10"/><xf numFmtId="32"/></cellXfs>`)
}

func TestProse(t *testing.T) {
	expect(t, []example{
		{"docx", docx(`<w:p><w:pPr><w:tabs><w:tab/></w:tabs><w:numId w:val="1"/></w:pPr><w:t>a</w:t><w:tab/><w:del><w:t>gone</w:t></w:del>
			<w:ins><w:t>新</w:t></w:ins><w:instrText>PAGE</w:instrText><w:footnoteReference w:id="2"/>
			<mc:Choice><w:p><w:t>box</w:t></w:p></mc:Choice><mc:Fallback><w:p><w:t>box</w:t></w:p></mc:Fallback></w:p>
			<tr><tc><gridSpan val="2"/><p><t>b</t></p><p><t>c</t></p></tc><tc/><tc><tr><tc><p><t>d</t></p></tc><tc><p><t>e</t></p></tc></tr></tc></tr>`,
			"word/_rels/document.xml.rels", link("f", "footnotes", "f.xml"),
			"word/f.xml", `<footnote id="0" type="separator"><p/></footnote><footnote id="2"><p><t>why</t></p></footnote>`),
			"- a\t新[footnote 2]\nbox\nb c\t\t\td e\n[footnote 2] why\n"},
		{"long line", docx("<p><t>" + strings.Repeat("字", maxLine/3+1) + "</t></p>"), strings.Repeat("字", maxLine/3) + "\n字\n"},
		{"pptx", zipOf("_rels/.rels", link("r", "officeDocument", "ppt/p.xml"), "ppt/p.xml", `<sldId id="7" r:id="b"/><sldId r:id="a" id="8"/>`,
			"ppt/_rels/p.xml.rels", link("a", "slide", "s/1.xml")+link("b", "slide", "s/2.xml"),
			"ppt/s/1.xml", "<p><t>last</t></p>", "ppt/s/2.xml", "<p><t>a</t><br/><t>b</t></p>",
			"ppt/s/_rels/2.xml.rels", link("n", "notesSlide", "../n.xml"), "ppt/n.xml", `<p><t>say</t></p><p><fld type="slidenum"><t>1</t></fld></p>`),
			"[slide 1]\na\nb\n[notes]\nsay\n[slide 2]\nlast\n"},
		{"odt", odf(`<tracked-changes><p>gone</p></tracked-changes><h>a<s c="2"/>b</h>
			<p>c<note><note-citation>1</note-citation><note-body><p>why</p></note-body></note>.</p>`), "a  b\nc [note: why].\n"},
		{"odp", odf("<page><frame><p>a</p></frame><notes><p>say</p></notes></page>"), "[slide 1]\na\n[notes]\nsay\n"},
		{"ods", odf(`<spreadsheet><table name="S"><table-row number-rows-repeated="2"><table-cell number-columns-repeated="2"/>
			<table-cell number-columns-repeated="2"><p>a</p></table-cell><table-cell number-columns-repeated="999999999"/></table-row>
			<table-row number-rows-repeated="999999999"><table-cell/></table-row></table></spreadsheet>`), "[sheet S]\n\t\ta\ta\n\t\ta\ta\n"},
	})
}

func TestWorkbook(t *testing.T) {
	sheets := func(rows string) string { return "[sheet 数据]\n" + rows + "\n[sheet Last]\n" }
	expect(t, []example{
		{"kinds", xlsx("", `<row><c r="B1" t="s"><v>1</v></c><c t="inlineStr"><is><t>a&#10;b</t></is></c><c r="E1" t="b"><v>1</v></c>
			<c><f>0.1+0.2</f><v>0.30000000000000004</v></c><c><f>A1</f></c><c t="e"><v>#N/A</v></c></row><row><c r="AA2" t="s"><v>0</v></c></row>`,
			"<si><t>x</t></si><si><r><t>東</t></r><r><t>京</t></r><rPh><t>とう</t></rPh></si>"),
			sheets("\t東京\ta b\t\tTRUE\t0.3\t=A1\t#N/A\n" + strings.Repeat("\t", 26) + "x")},
		{"formats", xlsx("", `<row><c s="1"><v>45123</v></c><c s="2"><v>45123.5</v></c><c s="3"><v>1</v></c><c s="4"><v>3</v></c>
			<c s="5"><v>1.5</v></c><c s="6"><v>0.07</v></c><c s="7"><v>0.395833333333</v></c></row>`, ""),
			sheets("2023-07-16\t2023-07-16 12:00:00\t1900-01-01\t3\t36:00:00\t7%\t09:30:00")},
		{"1904", xlsx(`<workbookPr date1904="1"/>`, `<row><c s="1"><v>43661</v></c></row>`, ""), sheets("2023-07-16")},
		{"far column", xlsx("", `<row><c r="ZZZZZZZZZZZZZZZ1"><v>1</v></c></row>`, ""),
			"[sheet 数据]\n[the rest of the file cannot be read: " + string(errTooLarge) + "]\n"},
	})
}
