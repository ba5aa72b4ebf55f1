package gateway

import (
	"context"
	"crypto/rand"
	"net/http"
	"strings"
)

// toolsHost is answered by the daemon. No name under .invalid is ever resolved.
const toolsHost = "chela.invalid"

// Offer has a handler answer the sandbox under an address that only this run is given, until the run ends.
func (p *Pass) Offer(handler http.Handler) (address string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.prefix, p.offered = "/"+rand.Text()+"/", handler
	return "http://" + toolsHost + strings.TrimSuffix(p.prefix, "/")
}

func (p *proxy) serveOffered(w http.ResponseWriter, r *http.Request) {
	for _, pass := range p.passesOf(p.sandbox) {
		pass.mu.Lock()
		prefix, handler := pass.prefix, pass.offered
		pass.mu.Unlock()
		if handler != nil && strings.HasPrefix(r.URL.Path, prefix) {
			ctx, cancel := context.WithCancel(r.Context())
			defer cancel()
			defer context.AfterFunc(pass.ended, cancel)()
			pass.note(nil) // what comes back is from outside
			http.StripPrefix(prefix, handler).ServeHTTP(w, r.WithContext(ctx))
			return
		}
	}
	http.Error(w, "This address has ended with its run. Use $CHELA_TOOLS/TOOL, in a command of the present one.", http.StatusForbidden)
}
