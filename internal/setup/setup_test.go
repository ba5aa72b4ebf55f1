package setup

import (
	"strings"
	"testing"

	"github.com/chela-assistant/chela/internal/config"
)

func TestLocalAddresses(t *testing.T) {
	for address, want := range map[string]string{
		"": "http://127.0.0.1:11434/v1", "0.0.0.0": "http://127.0.0.1:11434/v1", ":9": "http://127.0.0.1:9/v1", "box:9/": "http://box:9/v1",
		"::1": "http://[::1]:11434/v1", "https://box/": "https://box/v1", "http://box:9/v1": "http://box:9/v1",
	} {
		if got := localURL(address, "11434"); got != want {
			t.Errorf("%q gave %s", address, got)
		}
	}
}

func FuzzWhatIsWrittenLoadsAsItWasGiven(f *testing.F) {
	f.Add("org/模型:7b", "a$B#c d=", "user:pass@box")
	f.Add("a\"\n[x]", "k'", "${HOME}")
	f.Fuzz(func(t *testing.T, name, key, host string) {
		home := config.Home(t.TempDir())
		given := config.Model{Name: name, APIKey: key, BaseURL: localURL(host, "1")}
		if (Plan{Model: given}).write(home, false) != nil {
			if Done(home) {
				t.Error("a refused plan was written")
			}
			return
		}
		loaded, err := config.Load(home)
		if m := loaded.Model; err != nil || m.Name != strings.TrimSpace(name) || m.APIKey != strings.TrimSpace(key) || m.BaseURL != given.BaseURL {
			t.Errorf("loaded %+v: %v", m, err)
		}
	})
}
