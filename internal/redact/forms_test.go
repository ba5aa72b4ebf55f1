package redact

import (
	"encoding/base64"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"golang.org/x/text/transform"
)

// streamed passes text through in chunks of seeded sizes.
func streamed(t *testing.T, text string, forms []string, seed uint64) string {
	random := rand.New(rand.NewPCG(seed, 0))
	var chunks []io.Reader
	for text != "" {
		size := min(len(text), 1+random.IntN(1<<random.IntN(10)))
		chunks, text = append(chunks, strings.NewReader(text[:size])), text[size:]
	}
	got, err := io.ReadAll(transform.NewReader(io.MultiReader(chunks...), Stream(forms)))
	if err != nil {
		t.Fatal(err)
	}
	return string(got)
}

// atOnce is what a Stream must equal.
func atOnce(text string, forms []string) string {
	var pairs []string
	for _, form := range forms {
		pairs = append(pairs, form, mask)
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

func TestASecretIsFoundAsServersRepeatIt(t *testing.T) {
	for _, text := range []string{`a/b "?~`, "a%2Fb+%22%3F~", "a%2Fb%20%22%3F~", `a\/b "?~`, `a/b \"?~`, "612f6220223f7e", "612F6220223F7E"} {
		if got := String(text, Forms(`a/b "?~`)...); got != mask {
			t.Errorf("%s became %s", text, got)
		}
	}
	for _, secret := range []string{"k?>~?>", "k?>~?>1", "k?>~?>12", "a-rather-longer-secret"} {
		for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.RawURLEncoding} {
			for i := range 9 {
				got := String(encoding.EncodeToString([]byte("zz"[:i%3]+secret+"zz"[:i/3])), Forms(secret)...)
				if rest, found := strings.CutPrefix(got[min(len(got), []int{0, 2, 3}[i%3]):], mask); !found || len(strings.TrimRight(rest, "=")) > 4 {
					t.Errorf("%s at %d became %s", secret, i, got)
				}
			}
		}
	}
	if forms := Forms("", "short"); forms != nil {
		t.Errorf("placeholders have the forms %q", forms)
	}
}

func TestChunkingChangesNothing(t *testing.T) {
	forms := Forms("abababc", "abababc-longer", "cabcab", strings.Repeat("<", 1000))
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 1))
		var text strings.Builder
		for range 30 {
			form := forms[random.IntN(len(forms))]
			text.WriteString(form[:min(len(form), random.IntN(2*len(form)))])
		}
		if streamed(t, text.String(), forms, seed) != atOnce(text.String(), forms) {
			t.Fatalf("seed %d differs", seed)
		}
	}
}

func TestOnlyTheStartOfASecretIsHeldBack(t *testing.T) {
	if written, read, _ := Stream(Forms("sk-secret")).Transform(make([]byte, 99), []byte("data: sk-se"), false); written != 6 || read != 6 {
		t.Errorf("wrote %d, read %d", written, read)
	}
}

func FuzzStream(f *testing.F) {
	f.Add("a sk-secret c2stc2VjcmV0 sk-sec", "sk-secret", uint64(1))
	f.Fuzz(func(t *testing.T, text, secret string, seed uint64) {
		forms := Forms(secret)
		if got, want := streamed(t, text+secret+text, forms, seed), atOnce(text+secret+text, forms); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
