package command

import (
	"slices"
	"strings"
)

// verbs has a line for each command that takes any: its name, and then they.
const verbs = `
goal list status show follow unfollow edit pause resume clear
cron add list show run stop pause resume remove quiet heartbeat
routine save run list show remove accept
eval add list remove
tasks done remove
share list revoke preview digest read
precedents withdraw
grants revoke
undo list show
memory add search list why edit forget review accept reject reflect import index
skills list install remove
plugins list install remove
rule add list remove
model default
trace list retry
usage days
aside clear release
web link off
people remove
`

// Complete returns the verbs or flags that start with prefix, and may follow some arguments.
func (s Spec) Complete(args []string, prefix string) (words []string) {
	if strings.HasPrefix(prefix, "-") {
		words = strings.FieldsFunc(s.Usage, func(r rune) bool { return r != '-' && (r < 'a' || r > 'z') })
	} else if _, rest, found := strings.Cut(verbs, "\n"+s.Name+" "); found && len(args) == 0 {
		line, _, _ := strings.Cut(rest, "\n")
		words = strings.Fields(line)
	}
	slices.Sort(words)
	return slices.DeleteFunc(slices.Compact(words), func(word string) bool { return !strings.HasPrefix(word, prefix) || strings.Trim(word, "-") == "" })
}
