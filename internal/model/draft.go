package model

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"
)

const (
	maxReplyBytes = 4 << 20
	maxCalls      = 128
	maxCallID     = 40 // OpenAI's
	thoughtEnd    = "</think>"
)

var (
	errCut      = errors.New("the stream ended before the answer did")
	errEmpty    = errors.New("the answer is empty")
	errTooLarge = errors.New("the answer is too large")
)

// reader takes in one API's stream.
type reader interface {
	add(d *draft, event []byte) error
	// native returns what must go back to the server beside the plain message, if anything.
	native(d *draft) json.RawMessage
}

// draft is a reply that is still arriving.
type draft struct {
	content strings.Builder
	calls   []*draftCall
	size    int
	finish  string // in Chat Completions' words
	usage   Usage
	begun   bool // the server has started work that it charges for
	ollama  bool
	// thinksFirst is set if the server's template opens the thinking, so that only its end is marked.
	thinksFirst bool
}

type draftCall struct {
	Call
	index     *int
	arguments strings.Builder
}

func (d *draft) write(to *strings.Builder, text string) {
	to.WriteString(text)
	d.size += len(text)
}

func (d *draft) newCall(id, name string) *draftCall {
	d.calls = append(d.calls, &draftCall{Call: Call{ID: id, Function: Function{Name: name}}})
	return d.calls[len(d.calls)-1]
}

// message returns the reply. Only a finish reason shows that it is whole: a dropped connection looks
// like a normal end.
func (d *draft) message(origin string, r reader) (Message, error) {
	reply := Message{Role: Assistant, Content: d.spoken(), Native: r.native(d)}
	for _, draft := range d.calls {
		call := draft.Call
		repeated := slices.ContainsFunc(reply.Calls, func(c Call) bool { return c.ID == call.ID })
		if call.ID == "" || repeated || len(call.ID) > maxCallID && reply.Native == nil {
			call.ID = "call_" + rand.Text()
		}
		call.Type = "function"
		call.Function.Name = cmp.Or(call.Function.Name, "unnamed")
		call.Function.Arguments = cmp.Or(strings.TrimSpace(draft.arguments.String()), "{}")
		if !isObject(call.Function.Arguments) {
			call.Malformed, call.Function.Arguments = call.Function.Arguments, "{}"
		}
		reply.Calls = append(reply.Calls, call)
	}
	if reply.Native != nil || slices.ContainsFunc(reply.Calls, func(c Call) bool { return c.Extra != nil }) {
		reply.Origin = origin
	}
	switch {
	case slices.Contains([]string{"", "error", "abort", "network_error", "insufficient_system_resource"}, d.finish):
		return Message{}, errCut
	case len(reply.Calls) > 0:
	case strings.TrimSpace(reply.Content) == "":
		return Message{}, errEmpty
	case d.finish == "length":
		reply.Content += "\n\n(Cut off at the model's output limit.)"
	case d.finish == "content_filter":
		reply.Content += "\n\n(Cut off by the provider's content filter.)"
	}
	return reply, nil
}

func (d *draft) spoken() string {
	written := d.content.String()
	if end := strings.Index(written, thoughtEnd); end >= 0 && !strings.Contains(written[:end], "<think>") {
		alone := strings.HasSuffix("\n"+written[:end], "\n") && strings.HasPrefix(written[end+len(thoughtEnd):]+"\n", "\n")
		if d.thinksFirst = d.thinksFirst || alone || !strings.Contains(written[:end], "`"); d.thinksFirst {
			written = strings.TrimSpace(written[end+len(thoughtEnd):])
		}
	}
	return spoken(written)
}

// sofar returns the part of an unfinished text that may be shown.
func sofar(written string, thinksFirst bool) string {
	if _, after, ended := strings.Cut(written, thoughtEnd); thinksFirst && !ended {
		return ""
	} else if thinksFirst {
		written = after
	}
	return spoken(written)
}

func isObject(text string) bool { return strings.HasPrefix(text, "{") && json.Valid([]byte(text)) }

var thoughtTag = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`</?(?:think|thinking|thought)>`) })

// spoken takes out the thinking that some servers leave in the text. A tag in code, or one that
// opens in the middle of a line and never closes, is being talked about, and stays.
func spoken(text string) string {
	if !strings.Contains(text, "th") || !strings.Contains(text, "<") {
		return text
	}
	var said strings.Builder
	from, opened, ticks, counted := 0, -1, 0, 0
	startsLine := func(at int) bool { return at == from || text[at-1] == '\n' }
	for _, at := range thoughtTag().FindAllStringIndex(text, -1) {
		if opened < 0 {
			ticks, counted = ticks+strings.Count(text[counted:at[0]], "`"), at[0]
		}
		switch closes := text[at[0]+1] == '/'; {
		case ticks%2 == 1:
		case !closes && opened < 0:
			opened = at[0]
		case closes && opened >= 0:
			said.WriteString(text[from:opened])
			from, opened, counted = at[1], -1, at[1]
		}
	}
	if opened >= 0 && (startsLine(opened) || strings.TrimSpace(text[from:opened]) == "") {
		text = text[:opened]
	} else if from == 0 {
		return text
	}
	return strings.TrimSpace(said.String() + text[from:])
}
