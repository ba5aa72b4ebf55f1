package telegram

import (
	"context"
	"encoding/json"
	"time"

	"github.com/go-telegram/bot"

	"github.com/chela-assistant/chela/channels"
	"github.com/chela-assistant/chela/inbox"
)

// tap is a press of a button.
type tap struct {
	ID, Data string
	From     json.RawMessage
	Message  json.RawMessage // which the button is under
}

// readTap takes it for the button's command, typed there by whoever tapped.
func (g *Gateway) readTap(t tap) inbox.Arrival {
	var under, typed incoming
	_, _ = json.Unmarshal(t.Message, &under), json.Unmarshal(t.From, &typed.From)
	typed.ID, typed.Chat, typed.Thread, typed.InTopic, typed.Text, typed.Date = under.ID, under.Chat, under.Thread, under.InTopic, t.Data, time.Now().Unix()
	a := g.read(typed, false)
	a.Key, a.Addressed = Name+":tap:"+t.ID, true
	return a
}

// acknowledge stops the button's spinner. The answer comes all the same.
func (g *Gateway) acknowledge(ctx context.Context, id string) {
	ctx, cancel := context.WithTimeout(ctx, channels.RequestTimeout)
	defer cancel()
	_, _ = g.bot.AnswerCallbackQuery(ctx, &bot.AnswerCallbackQueryParams{CallbackQueryID: id})
}
