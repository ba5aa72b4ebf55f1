package model

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/sashabaranov/go-openai"

	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/redact"
)

const (
	embedBatch   = 32 // texts in a request; some servers take no more
	embedTimeout = 2 * time.Minute
)

var errNoVectors = errors.New("the server did not give one vector for each text: [embeddings] in config.toml must name a model that embeds")

// Embed returns a vector for each text, in order and all of one length.
func Embed(ctx context.Context, settings config.Embeddings, texts []string) (vectors [][]float32, err error) {
	options := openai.DefaultConfig(settings.APIKey)
	options.BaseURL, options.HTTPClient = settings.BaseURL, &http.Client{Timeout: embedTimeout}
	client := openai.NewClientWithConfig(options)
	for batch := range slices.Chunk(texts, embedBatch) {
		answer, err := client.CreateEmbeddings(ctx, openai.EmbeddingRequest{Model: openai.EmbeddingModel(settings.Name), Input: batch})
		switch {
		case err != nil && ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case statusOf(err) == http.StatusUnauthorized: // the server's words repeat part of the key
			return nil, errors.New("the server refused the key: check embeddings.api_key in config.toml")
		case err != nil:
			return nil, fmt.Errorf("the server gave no embeddings (%.300s): check [embeddings] in config.toml", redact.String(err.Error(), settings.APIKey))
		case len(answer.Data) != len(batch):
			return nil, errNoVectors
		}
		slices.SortStableFunc(answer.Data, func(a, b openai.Embedding) int { return a.Index - b.Index })
		for _, entry := range answer.Data {
			if vectors = append(vectors, entry.Embedding); len(entry.Embedding) == 0 || len(entry.Embedding) != len(vectors[0]) {
				return nil, errNoVectors
			}
		}
	}
	return vectors, nil
}
