package index

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/chela-assistant/chela/internal/store"
)

const (
	embedBatch   = 32
	batchTimeout = 2 * time.Minute
	queryTimeout = 5 * time.Second
)

// A place is the start of a passage.
type place struct {
	ID     uint64
	Offset int
}

// Vector embeds a query, or returns nil if that is not set up or fails.
func (x *Index) Vector(ctx context.Context, text string) []float32 {
	if x.Embed == nil || strings.TrimSpace(text) == "" {
		return nil
	}
	found, err := x.ask(ctx, queryTimeout, []string{strings.ToValidUTF8(text[:min(len(text), 2*passageBytes)], "")})
	if err != nil {
		slog.Warn("searching by words alone", "error", err)
		return nil
	}
	return found[0]
}

func (x *Index) ask(ctx context.Context, timeout time.Duration, texts []string) ([][]float32, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	found, err := x.Embed(ctx, texts)
	if err == nil && (len(found) != len(texts) || slices.ContainsFunc(found, func(v []float32) bool { return len(v) == 0 })) {
		err = fmt.Errorf("%s gave no vector for some of %d texts; check that it is an embedding model", x.Model, len(texts))
	}
	return found, err
}

// embed gives vectors to a scope's next passages. Those of a new model overwrite the old.
func (x *Index) embed(ctx context.Context, t totals) (more bool, err error) {
	if t.Model != x.Model {
		t.Embedded = place{}
	}
	if t.Embedded.ID > t.Last {
		return false, nil
	}
	var places []place
	var texts []string
	next, err := store.Read(x.DB, func(tx *store.Tx) (place, error) {
		for key, value := range docs.Range(tx, store.Key(t.Scope), store.Key(t.Scope, t.Embedded.ID)) {
			_, text, err := decode(t.Scope, value)
			if err != nil {
				return place{}, err
			}
			p := place{ID: number(key, 1)}
			if p.ID == t.Embedded.ID {
				p = t.Embedded
			}
			for p.Offset < min(len(text), maxText) {
				if len(texts) == embedBatch {
					return p, nil
				}
				end := passageEnd(text, p.Offset)
				if s := bytes.TrimSpace(text[p.Offset:end]); len(s) > 0 {
					places, texts = append(places, p), append(texts, string(s))
				}
				p.Offset = end
			}
			t.Last = max(t.Last, p.ID)
		}
		return place{ID: t.Last + 1}, nil
	})
	var found [][]float32
	if err == nil && texts != nil {
		found, err = x.ask(ctx, batchTimeout, texts)
	}
	if err != nil {
		return false, err
	}
	return true, x.DB.Update(func(tx *store.Tx) (err error) {
		for i, p := range places {
			if read(tx, docs, store.Key(t.Scope, p.ID)) != nil { // else removed meanwhile
				key := store.Key(t.Scope, ^p.ID, uint64(p.Offset))
				err = errors.Join(err, vectors.Write(tx, key, quantise(found[i])), signs.Write(tx, key, signsOf(found[i])))
			}
		}
		return errors.Join(err, amend(tx, t.Scope, func(t *totals) { t.Model, t.Embedded = x.Model, next }))
	})
}

func dropVectors(tx *store.Tx, scope string, id uint64) (err error) {
	var keys [][]byte
	for key := range signs.Range(tx, store.Key(scope, ^id), store.Key(scope, ^id)) {
		keys = append(keys, bytes.Clone(key))
	}
	for _, key := range keys {
		err = errors.Join(err, erase(tx, signs, key), erase(tx, vectors, key))
	}
	return err
}
