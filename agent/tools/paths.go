package tools

import (
	"cmp"
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"mvdan.cc/sh/v3/syntax"

	"github.com/chela-assistant/chela/internal/model"
)

const maxParsedBytes = 64 << 10

// Paths returns what a call names that may be a file or a folder, as it names them.
func Paths(call model.Call) (paths []string) {
	var args struct {
		Name, Path, Pattern, Command string
		Arguments                    json.RawMessage
	}
	_ = json.Unmarshal([]byte(call.Function.Arguments), &args) // whatever is there
	_ = json.Unmarshal(args.Arguments, &args)                  // those of call_tool
	command := args.Command
	switch {
	case cmp.Or(args.Name, call.Function.Name) == "glob":
		fixed, _ := doublestar.SplitPattern(args.Pattern)
		return []string{path.Join(args.Path, fixed)}
	case args.Path != "":
		return []string{args.Path}
	case len(command) > maxParsedBytes:
		return nil
	}
	script, err := syntax.NewParser().Parse(strings.NewReader(command), "")
	if err != nil {
		return nil
	}
	folder := ""
	for node := range syntax.Preorder(script) {
		simple, ok := node.(*syntax.CallExpr)
		for i, before := 0, ""; ok && i < len(simple.Args); i++ {
			word := literal(simple.Args[i].Parts)
			if word != "" && (slices.Contains([]string{"cd", "-C", "ls", "tree", "find"}, before) && word[0] != '-' || strings.Contains(word, "/") && !strings.Contains(word, "://")) {
				if !path.IsAbs(word) && word[0] != '~' {
					word = path.Join(folder, word)
				}
				if paths = append(paths, word); before == "cd" {
					folder = word
				}
			}
			before = word
		}
	}
	return paths
}

// literal returns a word's text, or nothing if that depends on the shell's state.
func literal(parts []syntax.WordPart) (text string) {
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			text += strings.ReplaceAll(part.Value, `\ `, " ")
		case *syntax.SglQuoted:
			text += part.Value
		case *syntax.DblQuoted:
			inner := literal(part.Parts)
			if text += inner; inner == "" && len(part.Parts) > 0 {
				return ""
			}
		default:
			return ""
		}
	}
	return text
}
