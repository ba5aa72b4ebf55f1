package documents

import (
	"archive/zip"
	"cmp"
	"encoding/xml"
	"errors"
	"io"
	"iter"
	"path"
	"slices"
	"strconv"
	"strings"
)

const maxListed = 1 << 16 // links from one part, and styles of one workbook

// An archive is an Office or OpenDocument file: XML parts in a zip.
type archive struct {
	*conversion
	parts map[string]*zip.File // by name in lower case
}

func (c *conversion) office() {
	index, err := zip.NewReader(c, c.size)
	check(err)
	c.left = maxWork
	a := archive{c, map[string]*zip.File{}}
	for _, file := range index.File {
		a.parts[strings.ToLower(file.Name)] = file
	}
	main := a.links("")["officeDocument"]
	switch links := a.links(main); {
	case strings.HasPrefix(main, "word/"):
		a.prose(main, "")
		a.prose(links["footnotes"], "")
		a.prose(links["endnotes"], "")
	case strings.HasPrefix(main, "xl/") && strings.HasSuffix(main, ".xml"):
		a.workbook(main, links)
	case strings.HasPrefix(main, "ppt/"):
		number := 0
		for e := range a.parse(main) {
			if slide := links[e.attr("id")]; e.open == "sldId" && slide != "" {
				number++
				a.note("slide %d", number)
				a.prose(slide, "")
				a.prose(a.links(slide)["notesSlide"], "notes")
			}
		}
	case a.parts["meta-inf/manifest.xml"] != nil:
		for e := range a.parse("meta-inf/manifest.xml") {
			if e.open == "encryption-data" {
				panic(errEncrypted)
			}
		}
		a.prose("content.xml", "")
	default:
		panic(errArchive)
	}
}

// links gives the parts that a part refers to, both by the link's id and by the last word of its type.
func (a archive) links(from string) map[string]string {
	folder, name := path.Split(from)
	links, list := map[string]string{}, folder+"_rels/"+name+".rels"
	if a.parts[list] == nil {
		return links
	}
	size := 0
	for e := range a.parse(list) {
		if target := strings.ToLower(e.attr("Target")); target != "" {
			if !path.IsAbs(target) {
				target = path.Join("/", folder, target)
			}
			links[e.attr("Id")], links[path.Base(e.attr("Type"))] = target[1:], target[1:]
			size += len(target) + len(e.attr("Id")) + len(e.attr("Type"))
			limit(len(links) <= maxListed && size <= maxPiece)
		}
	}
	return links
}

// An event is an element's start, its end, or text. Names lack their prefixes.
type event struct {
	open, close, text string
	parent            string
	attrs             []xml.Attr
}

// attr prefers a name with a prefix: a slide has both id and r:id.
func (e event) attr(name string) (value string) {
	for _, attr := range e.attrs {
		if attr.Name.Local == name && (value == "" || attr.Name.Space != "") {
			value = attr.Value
		}
	}
	return value
}

// count reads an attribute that says how many, from 1 to maxColumns.
func (e event) count(name string) int {
	n, _ := strconv.Atoi(e.attr(name))
	return min(max(n, 1), maxColumns)
}

// parse streams a part, less the elements to skip. The name "" is a part with nothing in it.
func (a archive) parse(name string, skip ...string) iter.Seq[event] {
	return func(yield func(event) bool) {
		if name == "" {
			return
		} else if a.parts[name] == nil {
			panic(errDamaged)
		}
		part, err := a.parts[name].Open()
		check(err)
		defer part.Close()
		a.spend(32 << 10) // the unpacker's window
		token := &io.LimitedReader{R: part}
		decoder, stack, skipping := xml.NewDecoder(token), []string{""}, 0
		for {
			token.N = maxPiece
			next, err := decoder.RawToken()
			limit(token.N > 0 && len(stack) <= maxDepth)
			a.spend(maxPiece - int(token.N))
			if errors.Is(err, io.EOF) && len(stack) == 1 {
				return
			}
			check(err)
			e := event{parent: stack[len(stack)-1]}
			switch next := next.(type) {
			case xml.StartElement:
				e.open, e.attrs = next.Name.Local, next.Attr
				if stack = append(stack, e.open); skipping == 0 && slices.Contains(skip, e.open) {
					skipping = len(stack)
				}
				limit(len(e.open) <= 1<<10)
			case xml.EndElement:
				e.close, stack = e.parent, stack[:len(stack)-1]
			case xml.CharData:
				e.text = string(next)
			}
			if skipping == 0 && cmp.Or(e.open, e.close, e.text) != "" && !yield(e) {
				return
			} else if len(stack) < skipping {
				skipping = 0
			}
		}
	}
}
