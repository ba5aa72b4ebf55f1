package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// explain words a decoding error. It never quotes the line, which may hold a key.
func explain(err error, text []byte) error {
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		first := unknown.Errors[0]
		line, _ := first.Position()
		key := strings.Join(first.Key(), ".")
		return fmt.Errorf("line %d: unknown key %.100s; the nearest known key is %s", line, key, nearestKey(key))
	}
	syntax, ok := errors.AsType[*toml.DecodeError](err)
	if !ok {
		return err
	}
	line, _ := syntax.Position()
	cause := strings.TrimPrefix(syntax.Error(), "toml: ")
	if lines := bytes.Split(text, []byte("\n")); line <= len(lines) && bytes.ContainsAny(lines[line-1], "“”‘’＂＝［］【】，\u3000\u00a0") {
		cause = `it has curly quotes, or a full-width or non-breaking sign or space: retype it with plain " = [ ] ,`
	} else if key := strings.Join(syntax.Key(), "."); strings.Contains(cause, "struct field") {
		cause = key + " has the wrong kind of value: put text in quotes, numbers without, and lists in [ ]; a person starts with [[people]]"
	}
	return fmt.Errorf("line %d: %s", line, cause)
}

// upToUnknown cuts a large text after its first unknown key, since the decoder would read all of it
// again for each one.
func upToUnknown(text []byte) []byte {
	var parser unstable.Parser
	root := reflect.TypeFor[Config]()
	table, unknown, fields := root, false, fieldsByType{}
	for parser.Reset(text); len(text) > 16<<10 && parser.NextExpression(); {
		node, t := parser.Expression(), root
		if node.Kind == unstable.KeyValue {
			t = table
		}
		for key := node.Key(); key.Next() && t != nil; {
			if unknown {
				return text[:bytes.LastIndexByte(text[:key.Node().Raw.Offset], '\n')+1]
			}
			t = fields.typeOf(t, string(key.Node().Data))
		}
		if unknown = t == nil; node.Kind != unstable.KeyValue {
			table = cmp.Or(t, root)
		}
	}
	return text
}

type fieldsByType map[reflect.Type][]reflect.StructField

// typeOf returns what a table's key holds, or nil.
func (known fieldsByType) typeOf(table reflect.Type, key string) reflect.Type {
	for table.Kind() == reflect.Slice || table.Kind() == reflect.Pointer {
		table = table.Elem()
	}
	if table.Kind() == reflect.Map {
		return table.Elem()
	} else if table.Kind() == reflect.Struct {
		if known[table] == nil {
			known[table] = reflect.VisibleFields(table)
		}
		for _, field := range known[table] {
			if strings.EqualFold(cmp.Or(field.Tag.Get("toml"), field.Name), key) {
				return field.Type
			}
		}
	}
	return nil
}

// nearestKey also finds a key that is spelled right but stands in the wrong table.
func nearestKey(key string) string {
	last := func(key string) string { return key[strings.LastIndexByte(key, '.')+1:] }
	key = strings.ToLower(key[:min(len(key), 100)])
	cost := func(known string) int { return distance(key, known) + 3*distance(last(key), last(known)) }
	return slices.MinFunc(keys(reflect.TypeFor[Config](), ""), func(a, b string) int { return cost(a) - cost(b) })
}

func keys(t reflect.Type, table string) (all []string) {
	if t.Kind() == reflect.Slice || t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Kind() == reflect.Map {
		return keys(t.Elem(), table+".NAME")
	} else if t.Kind() != reflect.Struct {
		return nil
	}
	for field := range t.Fields() {
		if name := field.Tag.Get("toml"); field.Anonymous {
			all = append(all, keys(field.Type, table)...)
		} else if name != "-" {
			all = append(append(all, join(table, name)), keys(field.Type, join(table, name))...)
		}
	}
	return all
}

// distance counts the insertions and deletions that turn a into b.
func distance(a, b string) int {
	common := make([]int, len(b)+1)
	for i := range len(a) {
		above := slices.Clone(common)
		for j := range len(b) {
			if common[j+1] = max(common[j], above[j+1]); a[i] == b[j] {
				common[j+1] = above[j] + 1
			}
		}
	}
	return len(a) + len(b) - 2*common[len(b)]
}
