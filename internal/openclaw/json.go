package openclaw

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/titanous/json5"

	"github.com/chela-assistant/chela/internal/textfile"
)

const (
	maxIncludes = 100
	maxBrackets = 100_000 // in one text, which bounds the parser's depth
)

// node is an object. Most keys have had several shapes, so a value of another counts as absent.
type node map[string]any

func asNode(value any) node {
	object, _ := value.(map[string]any)
	return object
}

// get follows keys that are joined by dots.
func (n node) get(path string) any {
	if key, rest, more := strings.Cut(path, "."); more {
		return asNode(n[key]).get(rest)
	}
	return n[path]
}

func (n node) at(path string) node     { return asNode(n.get(path)) }
func (n node) text(path string) string { return asText(n.get(path)) }
func (n node) list(path string) []any  { return asList(n.get(path)) }
func (n node) off() bool               { return n["enabled"] == false }

func (n node) each(path string) iter.Seq2[string, node] {
	return func(yield func(string, node) bool) {
		all := n.at(path)
		for _, name := range slices.Sorted(maps.Keys(all)) {
			if !yield(name, asNode(all[name])) {
				return
			}
		}
	}
}

func asText(value any) string {
	switch value.(type) {
	case string, json5.Number, bool:
		return fmt.Sprint(value)
	}
	return ""
}

// asList takes one value for a list of it.
func asList(value any) []any {
	if list, ok := value.([]any); ok || value == nil {
		return list
	}
	return []any{value}
}

// first returns the first value that is there.
func first(values ...any) any {
	for _, value := range values {
		if value != nil && value != "" {
			return value
		}
	}
	return nil
}

func merge(under, over node) node {
	merged := node{}
	maps.Copy(merged, under)
	for key, value := range over {
		if below, above := asNode(merged[key]), asNode(value); below != nil && above != nil {
			value = map[string]any(merge(below, above))
		}
		merged[key] = value
	}
	return merged
}

// decode reads JSON5. Its errors quote none of the text.
func decode(text string) (value any, err error) {
	if strings.Count(text, "[")+strings.Count(text, "{") > maxBrackets {
		return nil, fmt.Errorf("it has over %d lists and objects: is it the right file?", maxBrackets)
	}
	decoder := json5.NewDecoder(strings.NewReader(cmp.Or(strings.TrimSpace(text), "{}") + "\n"))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		where := "at its end"
		if syntax, ok := errors.AsType[*json5.SyntaxError](json5.Unmarshal([]byte(text), new(any))); ok {
			where = fmt.Sprint("in line ", 1+strings.Count(text[:min(int(syntax.Offset), len(text))], "\n"))
		}
		return nil, fmt.Errorf("it is not JSON5, %s: mend it, as with `openclaw doctor`", where)
	}
	return value, nil
}

func (h *Home) decode(what, text string) any {
	value, err := decode(text)
	if err != nil {
		h.Leave(what, err)
	}
	return value
}

func (h *Home) json(path ...string) any { return h.decode(filepath.Join(path...), h.text(path...)) }

func readConfig(file string) (node, error) {
	if file == "" {
		return nil, nil
	}
	var c includer
	return asNode(c.read(file)), c.err
}

// includer reads a config with the files that its $include keys name.
type includer struct {
	files int
	err   error
}

func (c *includer) read(file string) any {
	text, err := textfile.Load(file, maxFileBytes)
	value, failure := decode(text)
	if c.files++; c.files > maxIncludes {
		failure = fmt.Errorf("the config includes over %d files: see whether one includes itself", maxIncludes)
	} else if existing(file, ".") == "" {
		failure = errors.New("it is included, but does not exist: put it there")
	}
	if failure != nil {
		failure = fmt.Errorf("%s: %w", file, failure)
	}
	if c.err = cmp.Or(c.err, err, failure); c.err != nil {
		return nil
	}
	return c.resolve(value, filepath.Dir(file))
}

func (c *includer) resolve(value any, dir string) any {
	list, _ := value.([]any)
	for i, item := range list {
		list[i] = c.resolve(item, dir)
	}
	object := asNode(value)
	if object == nil {
		return value
	}
	includes, included := object.list("$include"), node{}
	delete(object, "$include")
	for key, child := range object {
		object[key] = c.resolve(child, dir)
	}
	for _, name := range includes {
		content := c.read(absolute(dir, asText(name)))
		if asNode(content) == nil {
			return content
		}
		included = merge(included, asNode(content))
	}
	return map[string]any(merge(included, object))
}
