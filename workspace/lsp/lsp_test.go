package lsp

import (
	"bufio"
	"reflect"
	"strings"
	"testing"

	"github.com/chela-assistant/chela/internal/config"
)

func TestTheConfigReplacesAUsualServer(t *testing.T) {
	configured := map[string]config.LanguageServer{"pyright": {}, "ty": {Command: []string{"ty", "server"}, Extensions: []string{".py"}}}
	for path, want := range map[string][][]string{"a.PY": {{"ty", "server"}, {"pylsp"}}, "a.go": {{"gopls"}}, "a.p": nil, "Makefile": nil} {
		if got := Commands(configured, path); !reflect.DeepEqual(got, want) {
			t.Errorf("%s has %q", path, got)
		}
	}
}

func TestANameIsFoundAsAWholeWord(t *testing.T) {
	for symbol, want := range map[string]position{"id": {1, 3}, "os.Open": {1, 11}, "Open": {1, 11}, "grid": {0, 0}, "late": {3, 0}} {
		if got, err := locate("grid\r\n🦀 id = os.Open()\n// late\nlate", 0, symbol); got != want || err != nil {
			t.Errorf("%s is at %v (%v)", symbol, got, err)
		}
	}
}

func FuzzFrames(f *testing.F) {
	f.Add("Content-Length: 62\r\n\r\n"+`{"id":1,"result":[{"name":"a","children":[{"location":null}]}]}`, "a.b")
	f.Add("content-length:60\n\n"+`{"params":{"items":[1],"diagnostics":[{"severity":-1}]}}    `, "\xff")
	f.Fuzz(func(t *testing.T, stream, symbol string) {
		_, _ = locate(stream, 0, symbol)
		for from := bufio.NewReader(strings.NewReader(stream)); ; {
			frame, err := readFrame(from)
			if err != nil {
				return
			}
			emptyAnswer(frame)
			new(watcher).take(frame.Params)
			if lines := describePlaces("absent", frame.Result); len(lines) > maxPlaces+1 {
				t.Errorf("%d lines", len(lines))
			}
		}
	})
}
