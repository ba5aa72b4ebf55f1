package catalog

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/text/width"
)

var (
	dated = lazy(`(^|\D)((?:19|20)\d\d)(?:[-_.年](\d\d?)[-_.月](\d\d?)日?|(\d\d)(\d\d))($|\D)`)
	// A mark ends a name. A bare number is none: "chapter 2" does not replace "chapter 1".
	marked = lazy(`(?:(?:[^a-z]|^)(final|copy|draft|old|new|revised|version|ver|rev|v)|(最终版?|终[版稿]|定稿|副本|拷贝|草稿|初稿|修[改订][版稿]|版本)|第(\d+)[版稿]|\((\d{1,3})\))[ _.-]?(\d+(?:\.\d+)*)?\)?$`)
	number = lazy(`\d+`)
)

func lazy(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// version is what a file's name says of its place among those like it.
type version struct {
	record
	family  string // the folder, the name without its marks, and the type; empty if only marks are left
	stage   int    // 1 if final, -1 if a draft or old
	numbers []int
	date    time.Time // in the name, or else of the last change
	copy    []int
}

func versionOf(r record) version {
	v := version{record: r, date: r.Time}
	name := strings.ToLower(width.Fold.String(path.Base(r.Path)))
	kind := path.Ext(name)
	name = strings.TrimPrefix(strings.TrimPrefix(strings.TrimSuffix(name, kind), "copy of "), "副本")
	if m := dated().FindStringSubmatch(name); m != nil {
		if date, err := time.Parse("2006-1-2", m[2]+"-"+m[3]+m[5]+"-"+m[4]+m[6]); err == nil {
			v.date, name = date, strings.Replace(name, m[0], m[1]+m[7], 1)
		}
	}
	for {
		name = strings.TrimRight(strings.TrimSuffix(name, "()"), " _-.(")
		at := marked().FindStringSubmatchIndex(name)
		if at == nil {
			break
		}
		mark := name[at[0]:]
		if at[2] >= 0 { // the sign before a Latin word is the name's
			mark = name[at[2]:]
		}
		name = strings.TrimSuffix(name, mark)
		v.note(mark)
	}
	if words := strings.FieldsFunc(name, func(r rune) bool { return strings.ContainsRune(" _-.", r) }); len(words) > 0 {
		v.family = path.Join(path.Dir(r.Path), strings.Join(words, " ")+kind)
	}
	return v
}

func (v *version) note(mark string) {
	var numbers []int
	for _, digits := range number().FindAllString(mark, -1) {
		n, _ := strconv.Atoi(digits) // too large is the largest
		numbers = append(numbers, n)
	}
	is := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.HasPrefix(mark, word) })
	}
	switch {
	case is("(", "copy", "副本", "拷贝"):
		v.copy = append(numbers, v.copy...)
		return
	case is("final", "最终", "终", "定稿"):
		v.stage = cmp.Or(v.stage, 1)
	case is("draft", "old", "草稿", "初稿"):
		v.stage = cmp.Or(v.stage, -1)
	}
	v.numbers = append(numbers, v.numbers...)
}

// compare goes by what a person wrote in the name first, since copying and syncing change times.
func (v version) compare(w version) int {
	return cmp.Or(cmp.Compare(v.stage, w.stage), slices.Compare(v.numbers, w.numbers), v.date.Compare(w.date),
		v.Time.Compare(w.Time), slices.Compare(v.copy, w.copy), cmp.Compare(v.Path, w.Path))
}
