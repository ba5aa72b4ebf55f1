package telegram

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"strconv"
	"time"

	"github.com/chela-assistant/chela/channels"
	"github.com/chela-assistant/chela/router"
)

const (
	pollSeconds      = 25
	pollSlack        = 10 * time.Second // after this much more, the poll has hung
	maxResponseBytes = 64 << 20
	// Two pollers take turns at failing, so one good poll does not show that the other is gone.
	conflictMemory = 30 * time.Second
)

// refusal is the Bot API's answer to a request that it did not carry out.
type refusal struct {
	Code        int    `json:"error_code"`
	Description string `json:"description"`
	Parameters  struct {
		RetryAfter int `json:"retry_after"`
	} `json:"parameters"`
}

func (r *refusal) Error() string { return fmt.Sprintf("%d %.200s", r.Code, r.Description) }

// poll receives updates until it fails. It does not use the library's loop, which confirms an
// update before its handler has stored it.
func (g *Gateway) poll(ctx context.Context) error {
	var offset int64                            // only ever confirms the last batch: update ids start over after a quiet week
	for seconds := 0; ; seconds = pollSeconds { // the first poll returns at once, for Health
		updates, err := g.getUpdates(ctx, offset, seconds)
		if err != nil {
			return err
		} else if err := g.store(ctx, updates); err != nil {
			return err
		}
		if offset = 0; len(updates) > 0 {
			offset = updates[len(updates)-1].ID + 1
		}
		g.Up()
	}
}

func (g *Gateway) getUpdates(ctx context.Context, offset int64, seconds int) ([]update, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(seconds)*time.Second+pollSlack)
	defer cancel()
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	// Writes to a buffer do not fail.
	_ = form.WriteField("timeout", strconv.Itoa(seconds))
	_ = form.WriteField("allowed_updates", `["message","edited_message","callback_query"]`)
	if offset != 0 {
		_ = form.WriteField("offset", strconv.FormatInt(offset, 10))
	}
	_ = form.Close()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, g.config.APIURL+"/bot"+g.config.Token+"/getUpdates", &body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", form.FormDataContentType())
	response, err := g.http.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	encoded, err := io.ReadAll(io.LimitReader(response.Body, maxResponseBytes))
	if err != nil {
		return nil, err
	}
	var answer struct {
		OK     bool     `json:"ok"`
		Result []update `json:"result"`
		refusal
	}
	if err := json.Unmarshal(encoded, &answer); err != nil {
		return nil, fmt.Errorf("the answer (HTTP %d) is not the Bot API's", response.StatusCode)
	} else if !answer.OK {
		return nil, answer.diagnose()
	}
	return answer.Result, nil
}

// diagnose adds the remedy, or the pause that Telegram asks for.
func (r *refusal) diagnose() error {
	switch r.Code {
	case http.StatusUnauthorized, http.StatusNotFound:
		return &channels.Fault{Err: r, Remedy: "the bot token is wrong or revoked: get it from @BotFather, and set telegram.token in config.toml"}
	case http.StatusConflict:
		return &channels.Fault{
			Err: r, Lasts: conflictMemory,
			Remedy: "another program polls with this token, or a webhook is set: stop it, call deleteWebhook, or give Chela a bot of its own",
		}
	}
	return &router.SendError{Err: r, RetryAfter: time.Duration(r.Parameters.RetryAfter) * time.Second}
}
