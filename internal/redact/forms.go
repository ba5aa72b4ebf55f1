package redact

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/text/transform"
)

// Forms returns secrets as they are, and as a server may repeat them: escaped, in hex, and at any
// place in base64.
func Forms(secrets ...string) (forms []string) {
	for _, secret := range secrets {
		if len(secret) < shortestSecret {
			continue
		}
		forms = append(forms, secret, url.QueryEscape(secret), strings.ReplaceAll(secret, "/", `\/`), hex.EncodeToString([]byte(secret)))
		for skip := range 3 { // whole groups of three bytes encode the same whatever is around them
			if groups := secret[skip : skip+(len(secret)-skip)/3*3]; len(groups) >= shortestSecret {
				forms = append(forms, base64.StdEncoding.EncodeToString([]byte(groups)), base64.URLEncoding.EncodeToString([]byte(groups)))
			}
		}
	}
	slices.SortFunc(forms, func(a, b string) int { return strings.Compare(b, a) }) // a longer one before its own start
	return slices.Compact(forms)
}

// Stream masks its forms in what passes through. It holds back only what may be the start of one.
type Stream []string

// Reset has nothing to do.
func (Stream) Reset() {}

// Transform is part of transform.Transformer.
func (s Stream) Transform(to, from []byte, atEOF bool) (written, read int, err error) {
	for read < len(from) {
		rest := from[read:]
		out, size := rest[:1], 1
		for _, form := range s {
			if rest[0] != form[0] {
				continue
			} else if bytes.HasPrefix(rest, []byte(form)) {
				out, size = []byte(mask), len(form)
				break
			} else if !atEOF && len(rest) < len(form) && strings.HasPrefix(form, string(rest)) {
				return written, read, transform.ErrShortSrc
			}
		}
		if len(out) > len(to)-written {
			return written, read, transform.ErrShortDst
		}
		written, read = written+copy(to[written:], out), read+size
	}
	return written, read, nil
}
