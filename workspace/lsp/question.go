package lsp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/workspace/files"
)

// The kinds of question.
const (
	Definition  = "definition"
	References  = "references"
	Symbols     = "symbols"
	Diagnostics = "diagnostics"
	AfterEdit   = "after an edit" // diagnostics, with nothing said if there are none
)

const (
	maxPlaces   = 200
	maxProblems = 20
	warning     = 2
	// A server that does not even read its input is ended, this long after a question was given up.
	deafAfter = time.Second
)

// Question is one about a file, for the first of some servers that is installed.
type Question struct {
	Kind     string
	Commands [][]string
	Path     string
	Line     int    // from 1; 0 for the first that has the symbol
	Symbol   string // or, for Symbols, what to look for in the project
}

type position struct {
	Line      int `json:"line"`
	Character int `json:"character"` // in UTF-16
}

type span struct{ Start position }

// place is any of the shapes in which servers give a location or a symbol.
type place struct {
	Name     string
	URI      string
	Range    span
	Location *place
	Children []place
}

// Answer writes the answer to a question.
func (s *Servers) Answer(ctx context.Context, q Question, out io.Writer) error {
	command := Installed(q.Commands)
	if command == nil {
		return fmt.Errorf("the sandbox has no language server for %s. Use grep, or install one of %q", q.Path, q.Commands)
	}
	path, _ := filepath.Abs(files.Local(q.Path)) // else it cannot be read
	text, err := read(path)
	if err != nil {
		return err
	}
	c, err := s.client(command, rootOf(path), q.Kind != AfterEdit)
	if err != nil {
		return err
	}
	asking, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(c.life, func() { cancel(context.Cause(c.life)) })()
	lines, err := c.answer(asking, q, path, text)
	if err != nil {
		return fmt.Errorf("%s: %w", filepath.Base(command[0]), err)
	} else if len(lines) == 0 && q.Kind != AfterEdit {
		lines = []string{filepath.Base(command[0]) + " finds no " + q.Kind + "."}
	}
	_, err = io.WriteString(out, strings.Join(lines, "\n"))
	return err
}

func (c *client) answer(ctx context.Context, q Question, path, text string) (lines []string, err error) {
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case <-c.turn:
	}
	returned := make(chan struct{})
	defer func() { close(returned); c.turn <- struct{}{} }()
	defer context.AfterFunc(ctx, func() {
		defer time.AfterFunc(deafAfter, func() { _ = c.process.Close() }).Stop()
		<-returned
	})()
	if c.catchUp(); q.Kind == Diagnostics || q.Kind == AfterEdit {
		problems, err := c.diagnose(ctx, path, text)
		return describeProblems(path, problems), err
	}
	c.show(path, text)
	method, params := "textDocument/documentSymbol", object{"textDocument": object{"uri": uriOf(path)}}
	if q.Kind != Symbols {
		method, params["context"] = "textDocument/"+q.Kind, object{"includeDeclaration": true}
		if params["position"], err = locate(text, q.Line, q.Symbol); err != nil {
			return nil, err
		}
	} else if q.Symbol != "" {
		method, params = "workspace/symbol", object{"query": q.Symbol}
	}
	var result json.RawMessage
	if err := c.call(ctx, method, params, &result); err != nil {
		return nil, err
	}
	return describePlaces(path, result), nil
}

// locate finds a name on a line, since a model cannot count columns. Of a.b it takes b.
func locate(text string, line int, symbol string) (position, error) {
	last := symbol[strings.LastIndexAny(symbol, ".:")+1:]
	word, err := regexp.Compile(`(?:^|[^\pL\pN_])(` + regexp.QuoteMeta(symbol) + `)(?:[^\pL\pN_]|$)`)
	if err != nil || last == "" {
		return position{}, errors.New(`field "symbol" must be a name in the file`)
	}
	for i, content := range strings.Split(text, "\n") {
		if line != i+1 && (line != 0 || isComment(content)) {
			continue
		} else if at := word.FindStringSubmatchIndex(content); at != nil {
			return position{i, len(utf16.Encode([]rune(content[:max(at[3]-len(last), 0)])))}, nil
		}
	}
	return position{}, fmt.Errorf("%.80q does not stand there: find its line with grep", symbol)
}

func isComment(line string) bool {
	return slices.ContainsFunc([]string{"//", "/*", "* ", "# "}, func(mark string) bool { return strings.HasPrefix(strings.TrimSpace(line), mark) })
}

func describePlaces(asked string, result json.RawMessage) (lines []string) {
	var places []place
	if json.Unmarshal(result, &places) != nil {
		places = make([]place, 1)
		if json.Unmarshal(result, &places[0]) != nil {
			return nil
		}
	}
	var path string
	var source []string
	for i := 0; i < len(places); i++ {
		p := places[i]
		if places = slices.Insert(places, i+1, p.Children...); i == maxPlaces {
			return append(lines, fmt.Sprintf("[and %d more]", len(places)-i))
		}
		at := cmp.Or(p.Location, &p)
		if next := cmp.Or(pathOf(at.URI), asked); next != path {
			text, _ := read(next) // then the place goes alone
			path, source = next, strings.Split(text, "\n")
		}
		content, line := "", at.Range.Start.Line
		if line >= 0 && line < len(source) {
			content = strings.TrimSpace(source[line])
		}
		if !strings.Contains(content, p.Name) {
			content = p.Name + ": " + content
		}
		lines = append(lines, fmt.Sprintf("%s:%d: %s", shown(path), line+1, message.Clip(content, 200)))
	}
	return lines
}

// describeProblems leaves out hints, and puts errors first.
func describeProblems(path string, problems []diagnostic) (lines []string) {
	problems = slices.DeleteFunc(problems, func(d diagnostic) bool { return d.Severity > warning })
	slices.SortStableFunc(problems, func(a, b diagnostic) int { return a.Severity - b.Severity })
	for i, d := range problems {
		if i == maxProblems {
			return append(lines, fmt.Sprintf("[and %d more]", len(problems)-i))
		}
		severity := "error"
		if d.Severity == warning {
			severity = "warning"
		}
		lines = append(lines, fmt.Sprintf("%s:%d: %s: %s", shown(path), d.Range.Start.Line+1, severity, message.Clip(d.Message, 400)))
	}
	return lines
}

// shown names a file in the workspace from there.
func shown(path string) string {
	workspace, _ := os.Getwd()
	return strings.TrimPrefix(path, workspace+"/")
}
