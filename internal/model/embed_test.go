package model

import (
	"slices"
	"strings"
	"testing"

	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/testkit/modeltest"
)

func TestEmbed(t *testing.T) {
	server, stop := modeltest.Start(nil)
	defer stop()
	settings := config.Embeddings{Name: "e", BaseURL: server.URL, APIKey: modeltest.Key}
	texts := append(slices.Repeat([]string{"my car is red"}, embedBatch), "an Automobile", "我的汽车", "lunch at noon")
	vectors, err := Embed(t.Context(), settings, texts)
	if err != nil || len(vectors) != len(texts) {
		t.Fatalf("got %d vectors, %v", len(vectors), err)
	}
	for i, vector := range vectors {
		var cosine float32
		for j, x := range vector {
			cosine += x * vectors[0][j]
		}
		if near := i+1 < len(texts); cosine > 0.7 != near {
			t.Errorf("%q is at %v", texts[i], cosine)
		}
	}
	settings.APIKey = "sk-wrong"
	if _, err := Embed(t.Context(), settings, texts); err == nil || !strings.Contains(err.Error(), "embeddings.api_key") || strings.Contains(err.Error(), "sk-wrong") {
		t.Errorf("a wrong key gave %v", err)
	}
}
