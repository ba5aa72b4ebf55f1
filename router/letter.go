package router

import (
	"log/slog"
	"strconv"
	"time"

	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/internal/workers"
	"github.com/chela-assistant/chela/router/markdown"
)

const clockSlack = 5 * time.Minute

var outbox = store.Table[letter]("outbox")

// letter is a reply and how far its delivery has come.
type letter struct {
	message.Reply
	ID      uint64         `json:"id"`
	Posted  time.Time      `json:"posted"`
	Asked   []message.ID   `json:"asked,omitempty"`   // whose traces it ends
	Passing bool           `json:"passing,omitempty"` // it is not worth keeping if it cannot be delivered
	InGroup bool           `json:"in_group,omitempty"`
	Else    []message.Chat `json:"else,omitempty"` // where it goes if its chat is gone
	File    *File          `json:"file,omitempty"`
	// Placeholder is set on work in progress. In the outbox, such a letter is to be removed from its chat.
	Placeholder *placed `json:"placeholder,omitempty"`

	Sent int `json:"sent,omitempty"` // parts
	// HeldUntil is set while no send is under way. A letter that is first in its chat after a crash
	// and not held may have been sent; assuming so saves a commit before every send.
	HeldUntil time.Time `json:"held_until,omitzero"`
	// Doubtful is set when the next part may have arrived already.
	Doubtful bool `json:"doubtful,omitempty"`
	// Problem is why the last attempt failed.
	Problem string `json:"problem,omitempty"`

	total int // parts
}

type placed struct {
	Token string `json:"token"`
	Ref   string `json:"ref,omitempty"` // empty if the send's outcome is unknown
}

func (l letter) key() []byte { return store.Key(l.Chat.String(), l.ID) }

// part addresses the letter's next part. The time tells its token from those of another home.
func (l letter) part(body markdown.Text) Part {
	part := Part{Reply: l.Reply, Body: body, File: l.File, Since: l.Posted.Add(-clockSlack)}
	part.Token = strconv.FormatInt(l.Posted.UnixMilli(), 36) + "-" + strconv.FormatUint(l.ID, 36) + "-" + strconv.FormatInt(int64(l.Sent), 36)
	if l.Placeholder != nil {
		part.Interim, part.Token = true, l.Placeholder.Token
	}
	if l.Sent+1 < l.total {
		part.Reply.Buttons = nil // nobody approves before they have all of it
	}
	if l.Sent > 0 {
		part.Reply.Quotes = ""
	}
	return part
}

// parts cuts the letter into what a platform takes. A file is one part with no text.
func (l letter) parts(limits Limits) []markdown.Text {
	text := markdown.Text{Content: l.Text}
	if limits.Length == 0 || l.File != nil {
		return []markdown.Text{text}
	}
	if err := workers.Recover(func() error { text = markdown.Parse(l.Text); return nil }); err != nil {
		slog.Error("a reply goes unformatted", "error", err)
	}
	room := limits.Length - len(repeatMark)
	for length := room; ; {
		parts, longest := text.Split(length, limits.Spans), 0
		for i := 0; limits.Measure != nil && i < len(parts); i++ {
			longest = max(longest, limits.Measure(parts[i]), limits.Measure(parts[i].Plain()))
		}
		if longest <= room || length < room/8 {
			return parts
		}
		length = min(length*room/longest, length*15/16)
	}
}
