package redact

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/text/transform"
)

// A transform.Reader can hold back no more than this.
const longestForm = 4000

// Forms returns secrets as they are, and as a server may repeat them: escaped, in hex, and at any
// place in base64.
func Forms(secrets ...string) (forms []string) {
	for _, secret := range secrets {
		if len(secret) < shortestSecret {
			continue
		}
		quoted, _ := json.Marshal(secret)
		inHex := hex.EncodeToString([]byte(secret))
		forms = append(forms, secret, url.QueryEscape(secret), url.PathEscape(secret), strings.ReplaceAll(secret, "/", `\/`), string(quoted[1:len(quoted)-1]), inHex, strings.ToUpper(inHex))
		for before := range 3 { // only the characters that owe no bit to what is around the secret
			shifted := append(make([]byte, before), secret...)
			for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
				forms = append(forms, encoding.EncodeToString(shifted)[(before*8+5)/6:len(shifted)*8/6])
			}
		}
	}
	for i, form := range forms {
		forms[i] = form[:min(len(form), longestForm)]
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
			}
			if bytes.HasPrefix(rest, []byte(form)) {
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
