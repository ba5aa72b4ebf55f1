package model

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/sashabaranov/go-openai"

	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/message"
)

// MaxVoiceBytes is the most that the audio endpoint takes.
const MaxVoiceBytes = 25 << 20

const voiceTimeout = 5 * time.Minute

// Transcribe returns the words in a recording, whose name tells its format. Its error is fit to
// show in a chat, and is a message.Unfit if trying again will not help.
func Transcribe(ctx context.Context, settings config.Voice, name string, recording io.Reader) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, voiceTimeout)
	defer cancel()
	options := openai.DefaultConfig(settings.APIKey)
	options.BaseURL = settings.BaseURL
	heard, err := openai.NewClientWithConfig(options).CreateTranscription(ctx, openai.AudioRequest{Model: settings.Name, FilePath: name, Reader: recording})
	if text := strings.TrimSpace(heard.Text); err == nil && text != "" {
		return text, nil
	} else if err == nil {
		return "", message.Unfit("there are no words in it")
	}
	switch status := statusOf(err); {
	case status == http.StatusUnauthorized: // the server's words repeat part of the key
		return "", message.Unfit("the server refused the key; check voice.api_key in config.toml")
	case status >= http.StatusBadRequest && status < http.StatusTooManyRequests || status == http.StatusNotImplemented:
		slog.Warn("a recording was refused", "error", err)
		return "", message.Unfit("the server does not take it; [voice] in config.toml must name a server and a model that transcribe")
	}
	slog.Warn("a recording was not transcribed", "error", err)
	return "", errors.New("the server is not answering")
}

// statusOf returns the status behind an error of go-openai's, or 0.
func statusOf(err error) int {
	if refusal, ok := errors.AsType[*openai.APIError](err); ok {
		return refusal.HTTPStatusCode
	} else if refusal, ok := errors.AsType[*openai.RequestError](err); ok {
		return refusal.HTTPStatusCode
	}
	return 0
}
