package tools

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/model"
)

// Describe says in one short line of Markdown what a call does.
func Describe(call model.Call) string {
	var args struct{ Command, Pattern, Path, Query, Name string }
	_ = json.Unmarshal([]byte(call.Function.Arguments), &args) // whatever is there
	line := call.Function.Name + " " + cmp.Or(args.Command, args.Pattern, args.Path, args.Query, args.Name)
	return "`" + message.Clip(strings.Join(strings.Fields(strings.ReplaceAll(line, "`", "'")), " "), 100) + "`"
}
