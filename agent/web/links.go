package web

import (
	"bytes"
	"crypto/sha256"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/chela-assistant/chela/internal/store"
)

const (
	keptLinks   = 4000 // in a workspace
	digestBytes = 12
)

// known holds the digests of the addresses that a workspace has seen, the latest last.
var known = store.Table[[]byte]("links")

var link = sync.OnceValue(func() *regexp.Regexp {
	const inside = `[^\s\pZ<>"“”«»，。：；！？、（）「」『』【】《》]`
	return regexp.MustCompile(`(?i:https?://)` + inside + `+|(?:[a-zA-Z0-9][a-zA-Z0-9-]*\.)+[a-zA-Z]{2,}(?::\d+)?(?:[/?]` + inside + `*)?`)
})

// Links returns the addresses in a text. Where it is unclear at which sign one ends, it returns each reading.
func Links(text string) (links []string) {
	if !strings.Contains(text, ".") && !strings.Contains(text, "://") {
		return nil
	}
	for piece := range strings.SplitSeq(text, "](") { // the words of a link may be an address too
		for _, found := range link().FindAllString(piece, keptLinks/4) {
			links = append(links, found, strings.TrimRight(found, ".,;:!?"), strings.TrimRight(found, ".,;:!?)]}*_~|`'’…"))
			if i := strings.LastIndexByte(found, ')'); i > 0 {
				if links = append(links, found[:i]); strings.Contains(found[:i], "(") {
					links = append(links, found[:i+1])
				}
			}
			if i := strings.IndexFunc(found, func(r rune) bool { return r == ')' || r > unicode.MaxLatin1 }); i > 0 {
				links = append(links, found[:i])
			}
		}
	}
	return slices.Compact(links)
}

// digest is of the very bytes that a server would get: a choice among spellings could carry data.
func digest(text string) []byte {
	address, host, err := Parse(text)
	if err != nil {
		return nil
	}
	sum := sha256.Sum256([]byte(host.String() + " " + address.User.String() + " " + address.RequestURI()))
	return sum[:digestBytes]
}

// Note remembers addresses for a workspace.
func Note(tx *store.Tx, workspace string, links []string) error {
	if len(links) == 0 {
		return nil
	}
	digests, err := known.Get(tx, store.Key(workspace))
	if err != nil {
		return err
	}
	for _, link := range links[:min(len(links), keptLinks/2)] {
		digests = append(digests, digest(link)...)
	}
	return known.Put(tx, store.Key(workspace), digests[max(len(digests)-keptLinks*digestBytes, 0):])
}

// Seen reports whether a workspace has seen an address, or it is among some that are not stored yet.
func Seen(tx *store.Tx, workspace string, fresh []string, address string) bool {
	digests, _ := known.Get(tx, store.Key(workspace)) // if that fails, the person is asked
	for _, link := range fresh {
		digests = append(digests, digest(link)...)
	}
	wanted := digest(address)
	for d := range slices.Chunk(digests, digestBytes) {
		if bytes.Equal(d, wanted) {
			return true
		}
	}
	return false
}
