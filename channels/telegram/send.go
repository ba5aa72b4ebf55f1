package telegram

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-telegram/bot"
	"github.com/go-telegram/bot/models"

	"github.com/chela-assistant/chela/channels"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/redact"
	"github.com/chela-assistant/chela/router"
	"github.com/chela-assistant/chela/router/markdown"
)

const maxPhoto = 10 << 20

var entityTypes = map[markdown.Style]models.MessageEntityType{
	markdown.Bold:   models.MessageEntityTypeBold,
	markdown.Italic: models.MessageEntityTypeItalic,
	markdown.Strike: models.MessageEntityTypeStrikethrough,
	markdown.Code:   models.MessageEntityTypeCode,
	markdown.Block:  models.MessageEntityTypePre,
	markdown.Quote:  models.MessageEntityTypeBlockquote,
	markdown.Link:   models.MessageEntityTypeTextLink,
}

// Limits are Telegram's. It names no size for the bursts that it allows; a 429 corrects the guess.
func (g *Gateway) Limits() router.Limits {
	return router.Limits{
		Length:    4096,
		Spans:     100,
		FileBytes: 50 << 20,
		PerGroup:  router.Pace{PerSecond: 20.0 / 60, Burst: 10},
		PerChat:   router.Pace{PerSecond: 1, Burst: 20},
		Overall:   router.Pace{PerSecond: 30, Burst: 30},
	}
}

// Send sends a part as text with entities, so there is no markup for Telegram to misread.
func (g *Gateway) Send(ctx context.Context, part router.Part) (ref string, err error) {
	ctx, cancel := channels.Timeout(ctx, part)
	defer cancel()
	var inDoubt atomic.Bool
	ctx = context.WithValue(ctx, doubtKey{}, &inDoubt)
	sent, err := g.send(ctx, part)
	if moved, ok := errors.AsType[*bot.MigrateError](err); ok {
		to := chat(int64(moved.MigrateToChatID))
		if err := g.inbox.Move(part.Reply.Chat, to); err != nil {
			return "", err
		}
		part.Reply.Chat, part.Reply.Quotes = to, ""
		sent, err = g.send(ctx, part)
	}
	if err != nil {
		return "", g.explain(err, inDoubt.Load())
	}
	return strconv.FormatInt(sent.Chat.ID, 10) + ":" + strconv.Itoa(sent.ID), nil // the chat may have moved
}

func (g *Gateway) send(ctx context.Context, part router.Part) (*models.Message, error) {
	to, thread := part.Reply.Chat.ID, number(part.Reply.Chat.Thread)
	if part.File == nil {
		params := &bot.SendMessageParams{
			ChatID: to, MessageThreadID: thread, Text: part.Body.Content, Entities: entities(part.Body),
			LinkPreviewOptions: noPreview(), DisableNotification: part.Interim,
		}
		var row []models.InlineKeyboardButton
		for _, button := range part.Reply.Buttons {
			row = append(row, models.InlineKeyboardButton{Text: button.Label, CallbackData: button.Command})
			params.ReplyMarkup = models.InlineKeyboardMarkup{InlineKeyboard: [][]models.InlineKeyboardButton{row}}
		}
		if part.Reply.Quotes != "" {
			params.ReplyParameters = &models.ReplyParameters{MessageID: number(part.Reply.Quotes), AllowSendingWithoutReply: true}
		}
		return g.bot.SendMessage(ctx, params)
	}
	content, err := part.File.Open()
	if err != nil {
		return nil, err
	}
	defer content.Close()
	upload := func() models.InputFile {
		return &models.InputFileUpload{Filename: part.File.Name, Data: io.NewSectionReader(content, 0, part.File.Size)}
	}
	if slices.Contains([]string{".jpg", ".jpeg", ".png", ".webp"}, strings.ToLower(path.Ext(part.File.Name))) && part.File.Size <= maxPhoto {
		sent, err := g.bot.SendPhoto(ctx, &bot.SendPhotoParams{ChatID: to, MessageThreadID: thread, Photo: upload(), Caption: part.Body.Content})
		if !errors.Is(err, bot.ErrorBadRequest) { // as for a very long picture
			return sent, err
		}
	}
	return g.bot.SendDocument(ctx, &bot.SendDocumentParams{ChatID: to, MessageThreadID: thread, Document: upload(), Caption: part.Body.Content})
}

// Edit replaces a message's text.
func (g *Gateway) Edit(ctx context.Context, ref string, part router.Part) error {
	ctx, cancel := channels.Timeout(ctx, part)
	defer cancel()
	chat, id, _ := strings.Cut(ref, ":")
	_, err := g.bot.EditMessageText(ctx, &bot.EditMessageTextParams{
		ChatID: chat, MessageID: number(id), Text: part.Body.Content, Entities: entities(part.Body), LinkPreviewOptions: noPreview(),
	})
	if err != nil && strings.Contains(err.Error(), "not modified") {
		return nil
	}
	return g.explain(err, false)
}

// Delete removes a message.
func (g *Gateway) Delete(ctx context.Context, ref string, _ message.Chat) error {
	ctx, cancel := context.WithTimeout(ctx, channels.RequestTimeout)
	defer cancel()
	chat, id, _ := strings.Cut(ref, ":")
	_, err := g.bot.DeleteMessage(ctx, &bot.DeleteMessageParams{ChatID: chat, MessageID: number(id)})
	return g.explain(err, false)
}

// Typing shows "typing…" for five seconds.
func (g *Gateway) Typing(ctx context.Context, chat message.Chat) error {
	ctx, cancel := context.WithTimeout(ctx, channels.RequestTimeout)
	defer cancel()
	_, err := g.bot.SendChatAction(ctx, &bot.SendChatActionParams{ChatID: chat.ID, MessageThreadID: number(chat.Thread), Action: models.ChatActionTyping})
	return err
}

// explain says what to do about an error of the library's.
func (g *Gateway) explain(err error, inDoubt bool) error {
	if router.Settled(err) {
		return err
	}
	failure := &router.SendError{Err: errors.New("telegram: " + redact.String(err.Error(), g.config.Token))}
	limited, isLimited := errors.AsType[*bot.TooManyRequestsError](err)
	switch {
	case isLimited:
		failure.RetryAfter = time.Duration(limited.RetryAfter) * time.Second
	case errors.Is(err, bot.ErrorForbidden):
		failure.Outcome = router.Gone
	case errors.Is(err, bot.ErrorBadRequest), bot.IsMigrateError(err), strings.Contains(err.Error(), "Request Entity Too Large"):
		failure.Outcome = router.Refused
	case inDoubt:
		failure.Outcome = router.Unknown
	}
	return failure
}

// A preview would fetch an address that the model wrote.
func noPreview() *models.LinkPreviewOptions {
	return &models.LinkPreviewOptions{IsDisabled: bot.True()}
}

func number(id string) int {
	n, _ := strconv.Atoi(id)
	return n
}

func entities(text markdown.Text) (all []models.MessageEntity) {
	for _, span := range text.Spans {
		entity := models.MessageEntity{
			Type:   entityTypes[span.Style],
			Offset: markdown.Units(text.Content[:span.Start]),
			Length: markdown.Units(text.Content[span.Start:span.End]),
		}
		if span.Style == markdown.Link {
			entity.URL = span.Detail
		} else {
			entity.Language = span.Detail
		}
		all = append(all, entity)
	}
	return all
}

type doubtKey struct{}

// observer is the library's HTTP client. It notes what the library's errors do not tell: whether
// a request left, with no clear word that it was not carried out.
type observer struct{ client *http.Client }

func (o observer) Do(request *http.Request) (*http.Response, error) {
	inDoubt, ok := request.Context().Value(doubtKey{}).(*atomic.Bool)
	if !ok {
		return o.client.Do(request)
	}
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { inDoubt.Store(true) }}
	response, err := o.client.Do(request.WithContext(httptrace.WithClientTrace(request.Context(), trace)))
	if err == nil && response.StatusCode != http.StatusOK {
		fromProxy := !strings.Contains(response.Header.Get("Content-Type"), "json")
		inDoubt.Store(response.StatusCode == http.StatusGatewayTimeout || response.StatusCode == http.StatusBadGateway && fromProxy)
	}
	return response, err
}
