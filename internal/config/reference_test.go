package config

import (
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "write the reference in docs/configuration.md")

// comments returns the one after each field of the config's types, by type and field.
func comments(t *testing.T) map[string]string {
	found := map[string]string{}
	names, _ := filepath.Glob("*.go")
	for _, name := range append(names, "../people/people.go") {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments)
		if err != nil {
			t.Fatal(err)
		}
		var within string
		for node := range ast.Preorder(file) {
			if spec, ok := node.(*ast.TypeSpec); ok {
				within = spec.Name.Name
			} else if field, ok := node.(*ast.Field); ok && field.Comment != nil && field.Names != nil {
				found[within+"."+field.Names[0].Name] = strings.TrimSpace(field.Comment.Text())
			}
		}
	}
	return found
}

type reference struct {
	*testing.T
	comments map[string]string
	shown    map[reflect.Type]bool
}

const header = "\n| Key | Default | Meaning |\n|---|---|---|\n"

// describe returns the rows of a table's plain keys, and the sections of the tables in it.
func (r reference) describe(table reflect.Value, prefix string, top bool) (rows, sections string) {
	if r.shown[table.Type()] {
		return "", ""
	}
	r.shown[table.Type()] = true
	for field, value := range table.Fields() {
		key, comment, inner := field.Tag.Get("toml"), r.comments[table.Type().Name()+"."+field.Name], value
		if kind := value.Kind(); kind == reflect.Slice || kind == reflect.Map || kind == reflect.Pointer {
			inner = reflect.Zero(field.Type.Elem())
		}
		switch {
		case key == "-":
		case field.Anonymous:
			more, _ := r.describe(value, prefix, false)
			rows += more
		case comment == "":
			r.Errorf("%s.%s needs a comment after it, for the manual", table.Type().Name(), field.Name)
		case inner.Kind() == reflect.Struct && top:
			more, _ := r.describe(inner, "", false)
			form := map[reflect.Kind]string{reflect.Struct: "[%s]", reflect.Slice: "[[%s]]", reflect.Map: "[%s.NAME]"}[value.Kind()]
			sections += fmt.Sprintf("\n### `"+form+"`\n\n%s\n%s%s", key, comment, header, more)
		default:
			usual := ""
			if !value.IsZero() {
				usual = fmt.Sprintf("`%v`", value)
			}
			if rows += fmt.Sprintf("| `%s%s` | %s | %s |\n", prefix, key, usual, comment); inner.Kind() == reflect.Struct {
				more, _ := r.describe(inner, key+".", false)
				rows += more
			}
		}
	}
	return rows, sections
}

func TestTheManualHasTheReferenceOfTheseTypes(t *testing.T) {
	const path, heading = "../../docs/configuration.md", "## Reference\n"
	t.Setenv("CONTAINERD_ADDRESS", "")
	rows, sections := reference{t, comments(t), map[reflect.Type]bool{}}.describe(reflect.ValueOf(Default()), "", true)
	manual, err := os.ReadFile(path)
	start, _, _ := strings.Cut(string(manual), heading)
	want := start + heading + "\n`go generate ./internal/config` writes this part from the config's types. The first keys stand before any table.\n" + header + rows + sections
	if *update {
		err = os.WriteFile(path, []byte(want), 0o644)
	} else if string(manual) != want {
		t.Error("the reference is out of date: run go generate ./internal/config")
	}
	if err != nil {
		t.Fatal(err)
	}
}
