package tools

import (
	"encoding/json"
	"path"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/chela-assistant/chela/internal/model"
)

const maxParsedBytes = 64 << 10

// Paths returns what a call names that may be a file or a folder, as it names them.
func Paths(call model.Call) (paths []string) {
	var args struct {
		Path, Command string
		Arguments     struct{ Path, Command string } // of call_tool
	}
	_ = json.Unmarshal([]byte(call.Function.Arguments), &args) // whatever is there
	if named := args.Path + args.Arguments.Path; named != "" {
		return []string{named}
	}
	command := args.Command + args.Arguments.Command
	if len(command) > maxParsedBytes || !strings.Contains(command, "/") && !strings.Contains(command, "cd ") && !strings.Contains(command, "-C ") {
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
			if word != "" && (before == "cd" || before == "-C" || strings.Contains(word, "/") && !strings.Contains(word, "://")) {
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
