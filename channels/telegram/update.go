package telegram

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/chela-assistant/chela/channels"
	"github.com/chela-assistant/chela/inbox"
	"github.com/chela-assistant/chela/internal/message"
)

// An album has no end marker. Its parts come within this of each other.
const albumGap = time.Second

type update struct {
	ID      int64           `json:"update_id"`
	Message json.RawMessage `json:"message"`
	Edited  json.RawMessage `json:"edited_message"`
	Tap     *tap            `json:"callback_query"`
}

// incoming has only the fields that Chela reads, so a new kind of content cannot fail to decode.
type incoming struct {
	ID       int64 `json:"message_id"`
	Date     int64
	EditDate int64 `json:"edit_date"`
	From     struct {
		ID   int64
		Name string `json:"first_name"`
	}
	Chat struct {
		ID   int64
		Type string
	}
	Thread  int64 `json:"message_thread_id"`
	InTopic bool  `json:"is_topic_message"`

	Text, Caption string
	Entities      []struct{ URL string }
	InCaption     []struct{ URL string } `json:"caption_entities"`
	Rich          json.RawMessage        `json:"rich_message"`
	Forwarded     any                    `json:"forward_origin"`
	Quote         struct{ Text string }
	RepliesTo     *incoming `json:"reply_to_message"`

	Album                         string `json:"media_group_id"`
	Photo                         []file // sizes of one picture, the largest last
	Document, Voice, Audio, Video file
	VideoNote                     file `json:"video_note"`

	// Events, which nobody said.
	MovedTo      int64 `json:"migrate_to_chat_id"`
	MovedFrom    int64 `json:"migrate_from_chat_id"`
	Pinned       any   `json:"pinned_message"`
	TimerChanged any   `json:"message_auto_delete_timer_changed"`
	Background   any   `json:"chat_background_set"`
	TopicCreated any   `json:"forum_topic_created"`
}

type file struct {
	ID   string `json:"file_id"`
	Name string `json:"file_name"`
	Type string `json:"mime_type"`
	Size int64  `json:"file_size"`
}

func (g *Gateway) store(ctx context.Context, updates []update) (err error) {
	var arrivals []inbox.Arrival
	for _, update := range updates {
		if update.Tap != nil {
			arrivals = append(arrivals, g.readTap(*update.Tap))
			continue
		}
		var in incoming
		_ = json.Unmarshal(slices.Concat(update.Message, update.Edited), &in) // a field of the wrong type stays empty; the rest still counts
		a := g.read(in, update.Edited != nil)
		switch {
		case in.MovedTo != 0 || in.MovedFrom != 0:
			err = g.inbox.Move(chat(cmp.Or(in.MovedFrom, in.Chat.ID)), chat(cmp.Or(in.MovedTo, in.Chat.ID)))
		case in.Chat.ID == 0 || in.Pinned != nil || in.TimerChanged != nil || in.Background != nil || in.TopicCreated != nil:
		case a.InGroup:
			err = g.address(ctx, &a, in)
			fallthrough
		default:
			arrivals = append(arrivals, a)
		}
		if err != nil {
			return err
		}
	}
	for i, a := range arrivals { // an album's caption may be on its last part
		sibling := func(b inbox.Arrival) bool { return b.Addressed && b.Strand == a.Strand }
		arrivals[i].Addressed = a.Addressed || a.Strand != "" && slices.ContainsFunc(arrivals, sibling)
	}
	if err := g.inbox.Put(arrivals...); err != nil {
		return &channels.Fault{Err: fmt.Errorf("new messages are not taken: %w", err), Remedy: "Telegram keeps them for 24 hours"}
	}
	for _, update := range updates {
		if update.Tap != nil {
			go g.acknowledge(ctx, update.Tap.ID)
		}
	}
	return nil
}

func chat(id int64) message.Chat { return message.Chat{Gateway: Name, ID: strconv.FormatInt(id, 10)} }

func (g *Gateway) read(in incoming, edited bool) inbox.Arrival {
	a := inbox.Arrival{
		Message: message.Message{
			Key:    fmt.Sprintf("%s:%s:%d:%d", Name, g.botID, in.Chat.ID, in.ID), // each bot numbers a chat anew
			Ref:    strconv.FormatInt(in.ID, 10),
			Chat:   chat(in.Chat.ID),
			Time:   time.Unix(cmp.Or(in.EditDate, in.Date, time.Now().Unix()), 0),
			Text:   in.words(),
			Files:  in.files(),
			Edited: edited,
			Sender: chat(in.From.ID).String(),
		},
		SenderName: in.From.Name, Direct: chat(in.From.ID).ID,
		InGroup: in.Chat.Type != "private", Strand: in.Album,
	}
	if in.InTopic {
		a.Chat.Thread = strconv.FormatInt(in.Thread, 10)
	}
	if in.Album != "" {
		a.Settles = time.Now().Add(albumGap)
	}
	if a.Text == "" && a.Files == nil {
		a.Notice = channels.Unsupported
	} else if in.Forwarded != nil {
		a.Text, a.Forwarded = "", cmp.Or(a.Text, "(a file)")
	}
	a.Quoted = in.Quote.Text
	if quoted := in.repliesTo(); quoted != nil {
		a.Quoted = cmp.Or(a.Quoted, quoted.words())
		if a.InGroup && !g.wrote(quoted) { // Chela has not seen those
			a.Files = append(a.Files, quoted.files()...)
		}
	}
	return a
}

// address finds out whether a group's message is for the bot, and takes the bot's name out of it.
func (g *Gateway) address(ctx context.Context, a *inbox.Arrival, in incoming) error {
	username, err := g.identify(ctx)
	if err != nil {
		return err
	}
	name := `(?i)@` + regexp.QuoteMeta(username) + `\b`
	a.Addressed = g.wrote(in.repliesTo()) || regexp.MustCompile(name).MatchString(a.Text)
	if bare := regexp.MustCompile(`^\s*`+name+`[\s,:，：]*`).ReplaceAllString(a.Text, ""); bare != "" {
		a.Text = bare
	}
	return nil
}

func (g *Gateway) wrote(in *incoming) bool { return in != nil && chat(in.From.ID).ID == g.botID }

// repliesTo leaves out a topic's first message, which everything in the topic formally replies to.
func (in incoming) repliesTo() *incoming {
	if in.RepliesTo == nil || in.RepliesTo.TopicCreated != nil {
		return nil
	}
	return in.RepliesTo
}

// words returns the text, with the links that it hides.
func (in incoming) words() string {
	lines := []string{cmp.Or(in.Text, string(in.Rich), in.Caption)}
	for _, entity := range append(in.Entities, in.InCaption...) {
		if entity.URL != "" {
			lines = append(lines, "[The text links to "+entity.URL+"]")
		}
	}
	return strings.Join(lines, "\n")
}

func (in incoming) files() (all []message.Attachment) {
	add := func(f file, name, kind string) {
		if f.ID != "" {
			all = append(all, message.Attachment{Name: cmp.Or(f.Name, name), Type: cmp.Or(f.Type, kind), Size: f.Size, Source: f.ID})
		}
	}
	if len(in.Photo) > 0 {
		add(in.Photo[len(in.Photo)-1], "photo.jpg", "image/jpeg")
	}
	add(in.Document, "file", "")
	add(in.Voice, "voice.ogg", "audio/ogg")
	add(in.Audio, "audio.mp3", "audio/mpeg")
	add(in.Video, "video.mp4", "video/mp4")
	add(in.VideoNote, "video-note.mp4", "audio/mp4") // somebody talking to the camera
	return all
}
