package modeltest

import (
	"crypto/sha256"
	"encoding/json"
	"math"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/chela-assistant/chela/internal/testkit/chattest"
)

var (
	word     = regexp.MustCompile(`汽车|医生|\p{Han}|[\p{Latin}\d]+`)
	synonyms = map[string]string{"automobile": "car", "汽车": "car", "physician": "doctor", "医生": "doctor", "puppy": "dog", "狗": "dog"}
)

// Vector is the server's embedding of a text, of length 1. Texts are close if they share words, or
// one of car, automobile and 汽车; doctor, physician and 医生; dog, puppy and 狗.
func Vector(text string) []float32 {
	vector := make([]float32, 8*sha256.Size)
	for _, w := range append(word.FindAllString(strings.ToLower(text), -1), "") { // the last, so that none is zero
		weight := float32(1)
		if meaning, ok := synonyms[w]; ok {
			w = meaning
		}
		switch w {
		case "car", "doctor", "dog": // they stand out of a sentence
			weight = 5
		case "":
			weight = 0.1
		}
		bits := sha256.Sum256([]byte(w))
		for i := range vector {
			vector[i] += weight * (float32(bits[i/8]>>(i%8)&1) - 0.5)
		}
	}
	var squares float64
	for _, x := range vector {
		squares += float64(x * x)
	}
	for i := range vector {
		vector[i] /= float32(math.Sqrt(squares))
	}
	return vector
}

// embed answers backwards, since only each entry's index is promised.
func embed(w http.ResponseWriter, r *http.Request) {
	var body struct {
		Model string
		Input []string
	}
	if key := r.Header.Get("Authorization"); key != "Bearer "+Key {
		Fail(http.StatusUnauthorized, "invalid_api_key", "Incorrect API key provided: "+key).Raw(w, r)
		return
	} else if json.NewDecoder(r.Body).Decode(&body) != nil || body.Model == "" || len(body.Input) == 0 || slices.Contains(body.Input, "") {
		Fail(http.StatusBadRequest, "", "A model and an input that is not empty are required.").Raw(w, r)
		return
	}
	var data []object
	for i, text := range slices.Backward(body.Input) {
		data = append(data, object{"index": i, "embedding": Vector(text)})
	}
	chattest.Respond(w, http.StatusOK, object{"data": data})
}
