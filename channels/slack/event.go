package slack

import (
	"cmp"
	"context"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/slack-go/slack"
	"github.com/slack-go/slack/socketmode"

	"github.com/chela-assistant/chela/channels"
	"github.com/chela-assistant/chela/inbox"
	"github.com/chela-assistant/chela/internal/command"
	"github.com/chela-assistant/chela/internal/message"
)

// Slack wants its acknowledgement within three seconds.
const parentTimeout = time.Second

// posted is a message, less the blocks that a new kind could keep from decoding.
type posted struct {
	slack.Msg
	Blocks json.RawMessage `json:"blocks"`
}

type payload struct {
	Event struct {
		posted
		Now posted `json:"message"`
	}

	// A slash command.
	Text    string
	Trigger string `json:"trigger_id"`
	User    string `json:"user_id"`
	Channel string `json:"channel_id"`

	// A tap on a button.
	Actions []struct{ Value string }
	Tapper  struct{ ID string } `json:"user"`
	In      struct{ ID string } `json:"channel"`
	Under   struct {
		Thread string `json:"thread_ts"`
	} `json:"message"`
}

// open returns what was said in an envelope, if anything was.
func (g *Gateway) open(ctx context.Context, request socketmode.Request) (inbox.Arrival, bool) {
	var p payload
	_ = json.Unmarshal(request.Payload, &p) // a field of the wrong type stays empty; the rest still counts
	event := p.Event
	switch {
	case request.Type == socketmode.RequestTypeSlashCommands:
		return slashCommand(p, cmp.Or(p.Trigger, request.EnvelopeID)), true
	case request.Type == socketmode.RequestTypeInteractive && len(p.Actions) > 0:
		a := slashCommand(payload{Text: strings.TrimPrefix(p.Actions[0].Value, "/"), User: p.Tapper.ID, Channel: p.In.ID}, cmp.Or(p.Trigger, request.EnvelopeID))
		a.Chat.Thread = p.Under.Thread
		return a, true
	case event.Type != "message" && event.Type != "app_mention":
		return inbox.Arrival{}, false
	case event.SubType != slack.MsgSubTypeMessageChanged:
		a, ok := g.read(event.Channel, event.Msg)
		if ok && needsParent(a) {
			a.Quoted = g.parent(ctx, event.Channel, a.Chat.Thread)
		}
		return a, ok
	case event.Now.Edited == nil: // a preview or a count of replies changed
		return inbox.Arrival{}, false
	}
	a, ok := g.read(event.Channel, event.Now.Msg)
	a.Time, a.Edited = timeOf(event.Now.Edited.Timestamp), true
	return a, ok
}

func slashCommand(p payload, id string) inbox.Arrival {
	a := from(p.User, p.Channel)
	a.Key, a.Time, a.Addressed = Name+":command:"+id, time.Now(), true
	if a.Text = plain(p.Text); command.Is("/" + cmp.Or(a.Text, "help")) {
		a.Text = "/" + cmp.Or(a.Text, "help")
	}
	if !a.InGroup { // it may be a chat with somebody else
		a.Chat.ID = a.Direct
	}
	return a
}

func from(user, channel string) inbox.Arrival {
	return inbox.Arrival{
		Message: message.Message{Chat: message.Chat{Gateway: Name, ID: channel}, Sender: Name + ":" + user},
		Direct:  "@" + user, InGroup: !strings.HasPrefix(channel, "D"),
	}
}

// read translates a message, unless it is Chela's own or an event that nobody said.
func (g *Gateway) read(channel string, m slack.Msg) (inbox.Arrival, bool) {
	self := g.self.Load()
	if g.wrote(m) || !slices.Contains([]string{"", "file_share", "thread_broadcast", "me_message", "bot_message"}, m.SubType) {
		return inbox.Arrival{}, false
	}
	a := from(m.User, channel)
	a.Key, a.Ref, a.Time, a.Chat.Thread = Name+":"+channel+":"+m.Timestamp, m.Timestamp, timeOf(m.Timestamp), m.ThreadTimestamp
	if m.BotID != "" { // even one that posts under a person's name
		a.Sender, a.SenderName = "", cmp.Or(m.Username, "a bot")
	} else if !a.InGroup {
		a.Chat.ID = g.directs.Learn(m.User, channel)
	}
	mention := "<@" + self.UserID + ">"
	a.Addressed = strings.Contains(m.Text, mention)
	text := strings.TrimSpace(m.Text)
	if rest, ok := strings.CutPrefix(text, mention); ok {
		text = cmp.Or(strings.TrimLeft(rest, " ,:，：\u00a0\n"), text)
	}
	a.Text = plain(strings.ReplaceAll(text, mention, "@Chela"))
	if a.InGroup {
		a.Chat.Thread = cmp.Or(m.ThreadTimestamp, m.Timestamp)
		if a.Addressed || !strings.HasPrefix(text, "<@") { // else it is for somebody else
			a.Strand, a.Addressed = a.Chat.Thread, a.Addressed || m.ParentUserId == self.UserID
		}
	} else if a.Chat.Thread == a.Ref {
		a.Chat.Thread = ""
	}
	for _, shared := range m.Attachments {
		if shared.IsShare {
			a.Forwarded, m.Files = strings.TrimSpace(a.Forwarded+"\n"+plain(shared.Text)), append(m.Files, shared.Files...)
		}
	}
	for _, file := range m.Files {
		a.Files = append(a.Files, attachment(file))
	}
	if a.Text == "" && a.Forwarded == "" && a.Files == nil {
		a.Notice = channels.Unsupported
	}
	return a, true
}

func attachment(file slack.File) message.Attachment {
	a := message.Attachment{Name: cmp.Or(file.Name, file.Title), Type: file.Mimetype, Size: int64(file.Size)}
	if !file.IsExternal {
		a.Source = cmp.Or(file.URLPrivateDownload, file.URLPrivate)
	}
	if file.MediaDisplayType == "audio" { // a clip's container may be video's
		a.Type = strings.Replace(a.Type, "video/", "audio/", 1)
	}
	return a
}

func (g *Gateway) wrote(m slack.Msg) bool {
	self := g.self.Load()
	return m.User == self.UserID || m.BotID != "" && m.BotID == self.BotID
}

func needsParent(a inbox.Arrival) bool {
	return a.Chat.Thread != "" && a.Chat.Thread != a.Ref && (a.Addressed || !a.InGroup)
}

// parent returns the text that a thread hangs from, or nothing.
func (g *Gateway) parent(ctx context.Context, channel, thread string) string {
	ctx, cancel := context.WithTimeout(ctx, parentTimeout)
	defer cancel()
	var found page
	if g.get(ctx, "conversations.replies", url.Values{"channel": {channel}, "ts": {thread}, "limit": {"1"}}, &found) != nil || len(found.Messages) == 0 {
		return ""
	}
	return plain(found.Messages[0].Text)
}

var (
	reference = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`<[^<>]+>`) })
	unescape  = strings.NewReplacer("&lt;", "<", "&gt;", ">", "&amp;", "&")
)

// plain returns what the person typed, which Slack has escaped and wrapped.
func plain(text string) string {
	return strings.TrimSpace(unescape.Replace(reference().ReplaceAllStringFunc(text, func(wrapped string) string {
		target, label, _ := strings.Cut(wrapped[1:len(wrapped)-1], "|")
		switch {
		case strings.HasPrefix(target, "!"):
			return cmp.Or(label, "@"+target[1:])
		case label == "" || target == "":
			return target + label
		case target[0] == '@' || target[0] == '#':
			return target[:1] + label
		case strings.HasSuffix(target, label): // Slack made a link of main.py or example.org
			return label
		}
		return label + " (" + target + ")"
	})))
}

func timeOf(ts string) time.Time {
	seconds, micros, _ := strings.Cut(ts, ".")
	s, _ := strconv.ParseInt(seconds, 10, 64)
	us, _ := strconv.ParseInt(micros, 10, 64)
	return time.Unix(s, us*1000)
}
