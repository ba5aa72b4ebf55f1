package slack

import (
	"strings"
	"testing"

	"github.com/slack-go/slack/slackutilsx"
)

// What a person typed comes back from Slack's escaping, and no other text breaks the reading.
func FuzzPlain(f *testing.F) {
	f.Add("a &amp; <b|c> <|> <!here> <@U1|x>")
	f.Fuzz(func(t *testing.T, typed string) {
		plain(typed)
		if got := plain(slackutilsx.EscapeMessage(typed)); got != strings.TrimSpace(typed) {
			t.Errorf("%q came back as %q", typed, got)
		}
	})
}
