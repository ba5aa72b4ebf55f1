package openclaw

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

func (h *Home) readServers() {
	for name, server := range h.config.each("mcp.servers") {
		switch what := "the MCP server " + name; {
		case server.off():
			h.Leave(what, "it is turned off")
		case server["toolFilter"] != nil:
			h.Leave(what, "without its toolFilter it would have more tools than you allowed; add it by hand, with permissions.deny")
		case cmp.Or(server.text("transport"), server.text("type")) == "sse":
			h.Leave(what, "it uses SSE; add it by hand with its streamable HTTP address")
		default:
			t, err := h.serverTable(name, server)
			if err != nil {
				h.Leave(what, err)
				continue
			}
			if h.Tables = append(h.Tables, *t); server["command"] != nil {
				h.Leave("the access of "+what+" to your files and the network", `here it has a sandbox; give its table what it needs, like network = ["api.example.org"] and mounts = [{path = "~/Documents"}]`)
			}
			if first(server["cwd"], server["auth"], server["clientCert"]) != nil {
				h.Leave("the folder, sign-in or certificate of "+what, "set it up again")
			}
		}
	}
}

// serverTable writes [mcp.NAME]. Any of its variables and headers may be a secret, so all are hidden.
func (h *Home) serverTable(name string, server node) (t *Table, err error) {
	t = newTable("the MCP server "+name, "mcp", regexp.MustCompile(`[^\pL\pN_-]+`).ReplaceAllString(name, "-"))
	t.Text = "[mcp." + bare(t.Key[len("mcp."):]) + "]\n"
	value := func(written any) string {
		text, failure := h.resolve(written)
		err = cmp.Or(err, failure)
		return text
	}
	prefix, pairs := "MCP_"+name+"_", "env"
	switch {
	case server["command"] != nil:
		var words []string
		secretFlag, before := regexp.MustCompile(`(?i)^-.*(key|token|secret|password)$`), ""
		for i, written := range append(server.list("command"), server.list("args")...) {
			word := t.hideIfSecret(fmt.Sprint(prefix, i), asText(written), value(written))
			if secretFlag.MatchString(before) {
				word = t.hide(fmt.Sprint(prefix, i), value(written))
			}
			words, before = append(words, word), word
		}
		t.set("command", words)
	case server["url"] != nil:
		t.set("url", t.hideIfSecret(prefix+"URL", server.text("url"), value(server["url"])))
		pairs = "headers"
	default:
		return nil, errors.New("it has neither a command nor a url; add it by hand")
	}
	var inline []string
	for key := range server.each(pairs) {
		inline = append(inline, bare(key)+" = "+Literal(t.hide(prefix+key, value(server.at(pairs)[key]))))
	}
	if inline != nil {
		t.Text += pairs + " = { " + strings.Join(inline, ", ") + " }\n"
	}
	return t, err
}

// bare quotes a TOML key only if it must.
func bare(key string) string {
	if regexp.MustCompile(`^[\w-]+$`).MatchString(key) {
		return key
	}
	return Literal(key)
}
