package setup

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/model"
)

const (
	requestTimeout   = 15 * time.Second
	trialTimeout     = 3 * time.Minute // a local model may have to load
	maxResponseBytes = 16 << 20
	maxValueBytes    = 4096
	leastWindow      = 2048
	mostWindow       = 200_000 // a larger one makes each turn dear, so it is the owner's to ask for
)

var errRefused = errors.New("it was refused")

// listed is a model, with its window under each server's name for that.
type listed struct {
	ID             string `json:"id"`
	Created        int64  `json:"created"`
	ContextLength  int    `json:"context_length"`
	MaxModelLen    int    `json:"max_model_len"`
	MaxInputTokens int    `json:"max_input_tokens"`
	Owner          string `json:"owned_by"`
}

// list returns the models that a server has for chat, the newest first.
func list(ctx context.Context, server config.Model) ([]listed, error) {
	address, header := strings.TrimRight(server.BaseURL, "/")+"/models", bearer(server.APIKey)
	if server.API == config.Messages {
		address, header = address+"?limit=1000", http.Header{"X-Api-Key": {server.APIKey}, "Anthropic-Version": {"2023-06-01"}}
	}
	var body struct{ Data []listed }
	err := fetch(ctx, http.MethodGet, address, header, &body)
	for i := range body.Data {
		body.Data[i].ID = strings.TrimPrefix(body.Data[i].ID, "models/") // Gemini's
	}
	slices.SortStableFunc(body.Data, func(a, b listed) int { return cmp.Compare(b.Created, a.Created) })
	return slices.DeleteFunc(body.Data, func(m listed) bool {
		others := strings.Fields("embed whisper tts transcribe audio realtime image dall-e sora moderation rerank")
		return m.ID == "" || !plain(m.ID) || slices.ContainsFunc(others, func(kind string) bool { return strings.Contains(m.ID, kind) })
	}), err
}

// window returns the tokens that a model takes, or 0 if its server does not say.
func window(ctx context.Context, server config.Model, models []listed) int {
	i := slices.IndexFunc(models, func(m listed) bool { return m.ID == server.Name })
	if i < 0 {
		return 0
	}
	tokens := cmp.Or(models[i].ContextLength, models[i].MaxModelLen, models[i].MaxInputTokens)
	switch models[i].Owner {
	case "llamacpp":
		var props struct {
			Settings struct {
				Tokens int `json:"n_ctx"`
			} `json:"default_generation_settings"`
		}
		_ = fetch(ctx, http.MethodGet, strings.TrimSuffix(server.BaseURL, "/v1")+"/props", bearer(server.APIKey), &props) // else the default holds
		tokens = props.Settings.Tokens
	case "library": // Ollama's
		tokens, _ = strconv.Atoi(os.Getenv("OLLAMA_CONTEXT_LENGTH"))
	}
	if tokens < leastWindow {
		return 0
	}
	return min(tokens, mostWindow)
}

// TryModel makes one real call. It offers a tool, since a model that takes none is of no use.
func TryModel(ctx context.Context, settings config.Config, name string) error {
	ctx, cancel := context.WithTimeoutCause(ctx, trialTimeout, errors.New("it did not answer within three minutes"))
	defer cancel()
	settings.Model.Fallbacks = nil // or one would answer for it
	_, err := model.New(settings).Complete(ctx, model.Request{
		Messages: []json.RawMessage{
			model.Message{Role: model.System, Content: "This is a test of the connection."}.Encode(),
			model.Message{Role: model.User, Content: "Say OK."}.Encode(),
		},
		Tools: json.RawMessage(`[{"type":"function","function":{"name":"wait","description":"Not needed here.","parameters":{"type":"object","properties":{"why":{"type":"string"}}}}}]`),
	}, name)
	return err
}

func try(ctx context.Context, plan Plan) error {
	settings, err := plan.settings()
	if err != nil {
		return err
	} else if err = TryModel(ctx, settings, settings.Model.Name); err == nil {
		return nil
	}
	cause := err.Error()
	for _, remedy := range []string{": check ", "; if it is up", ": /new ", ": set "} { // those are for a running Chela
		if i := strings.LastIndex(cause, remedy); i > 0 {
			cause = cause[:i]
		}
	}
	return fmt.Errorf("%s at %s failed the test. %s", plan.Model.Name, hostOf(plan.Model.BaseURL), strings.TrimSuffix(printable(cause), "."))
}

func bearer(key string) http.Header {
	if key == "" {
		return http.Header{}
	}
	return http.Header{"Authorization": {"Bearer " + key}}
}

// fetch decodes a JSON response. Its errors hold neither the path, which may have a token, nor the server's words.
func fetch(ctx context.Context, method, address string, header http.Header, into any) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, address, nil)
	if err != nil {
		return errors.New("its address cannot be read")
	}
	request.Header = header
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }} // a key follows none
	response, err := client.Do(request)
	if err != nil {
		if wrapped, ok := errors.AsType[*url.Error](err); ok {
			err = wrapped.Err
		}
		return fmt.Errorf("cannot reach %s (%w)", hostOf(address), err)
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusUnauthorized {
		return fmt.Errorf("%w by %s", errRefused, hostOf(address))
	} else if response.StatusCode != http.StatusOK || json.NewDecoder(io.LimitReader(response.Body, maxResponseBytes)).Decode(into) != nil {
		return fmt.Errorf("%s gave no usable answer (status %d)", hostOf(address), response.StatusCode)
	}
	return nil
}
