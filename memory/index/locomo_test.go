package index

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"testing"
	"time"
)

type question struct {
	Query
	gold []string
}

// loadLoCoMo stores each session as a dated file, and each conversation as a scope.
func loadLoCoMo(t *testing.T, x *Index) (questions []question) {
	if os.Getenv("CHELA_LOCOMO") == "" {
		t.Skip("set CHELA_LOCOMO to a file in the format of locomo10.json")
	}
	data, err := os.ReadFile(os.Getenv("CHELA_LOCOMO"))
	must(t, err)
	var samples []struct {
		ID           string `json:"sample_id"`
		Conversation map[string]json.RawMessage
		QA           []struct {
			Question string
			Evidence []string
		}
	}
	must(t, json.Unmarshal(data, &samples))
	session := regexp.MustCompile(`D:?(\d+):`)
	for _, s := range samples {
		if !slices.Contains([]string{"conv-26", "conv-30", "conv-41", "conv-42", "conv-43"}, s.ID) {
			continue // held out
		}
		var last time.Time
		for n := 1; s.Conversation[fmt.Sprint("session_", n)] != nil; n++ {
			var text string
			var turns []struct{ Speaker, Text string }
			must(t, json.Unmarshal(s.Conversation[fmt.Sprint("session_", n, "_date_time")], &text))
			must(t, json.Unmarshal(s.Conversation[fmt.Sprint("session_", n)], &turns))
			lines := bytes.NewBufferString(text)
			for _, turn := range turns {
				fmt.Fprintf(lines, "\n%s: %s", turn.Speaker, turn.Text)
			}
			last = DateOf("", lines.String(), time.UTC)
			put(t, x, Doc{Scope: s.ID, Source: fmt.Sprint("session ", n), Text: lines.String(), Time: last})
		}
		for _, qa := range s.QA {
			q := question{Query: Query{Scopes: []string{s.ID}, Text: qa.Question, Now: last.AddDate(0, 0, 1), Limit: 5}}
			for _, m := range session.FindAllStringSubmatch(fmt.Sprint(qa.Evidence), -1) {
				if !slices.Contains(q.gold, "session "+m[1]) {
					q.gold = append(q.gold, "session "+m[1])
				}
			}
			if q.gold != nil {
				questions = append(questions, q)
			}
		}
	}
	return questions
}

// measure returns how often the first hit is gold, and the mean share of gold in the first five.
func measure(t *testing.T, x *Index, questions []question) (hit1, recall5 float64) {
	for _, q := range questions {
		for i, hit := range find(t, x, q.Query) {
			if slices.Contains(q.gold, hit.Source) {
				recall5 += 1 / float64(len(q.gold))
				if i == 0 {
					hit1++
				}
			}
		}
	}
	return hit1 / float64(len(questions)), recall5 / float64(len(questions))
}

// With CHELA_LOCOMO_EMBED, a URL that answers a JSON list of texts with one of vectors, it also fuses.
func TestLoCoMo(t *testing.T) {
	x := open(t)
	questions := loadLoCoMo(t, x)
	hit1, recall5 := measure(t, x, questions)
	t.Logf("%d questions: Hit@1 %.3f, recall@5 %.3f", len(questions), hit1, recall5)
	if hit1 < 0.752 || recall5 < 0.894 {
		t.Error("the targets are 0.752 and 0.894")
	}
	if url := os.Getenv("CHELA_LOCOMO_EMBED"); url != "" {
		embedFrom(t, x, url, questions)
		hit1, recall5 = measure(t, x, questions)
		t.Logf("with embeddings: Hit@1 %.3f, recall@5 %.3f", hit1, recall5)
	}
}

func embedFrom(t *testing.T, x *Index, url string, questions []question) {
	x.Embed = func(_ context.Context, texts []string) (found [][]float32, err error) {
		body, _ := json.Marshal(texts)
		res, err := http.Post(url, "application/json", bytes.NewReader(body))
		if err != nil {
			return nil, err
		}
		defer res.Body.Close()
		err = json.NewDecoder(res.Body).Decode(&found)
		return found, err
	}
	finish(t, x, x.embed)
	for i, q := range questions {
		questions[i].Vector = x.Vector(t.Context(), q.Text)
	}
}
