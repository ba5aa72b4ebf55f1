package background

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/testkit"
)

func TestTheLogKeepsItsEndWithinBounds(t *testing.T) {
	home := config.Home(t.TempDir())
	file, err := os.OpenFile(home.Log(), os.O_CREATE|os.O_RDWR|os.O_APPEND, 0o600)
	testkit.Must(t, err)
	defer file.Close()
	for i := range 3500 {
		fmt.Fprintf(bounded{file, home}, "%1023d\n", i)
	}
	older, _ := os.ReadFile(home.Log() + ".1")
	newer, _ := os.ReadFile(home.Log())
	if len(older) != maxLogBytes || len(newer) != 3500<<10-3*maxLogBytes || !strings.HasSuffix(string(older), " 3071\n") {
		t.Errorf("the files have %d and %d bytes", len(older), len(newer))
	}
}
