package web

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"strings"

	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/message"
)

const maxResults = 8

type result struct{ Title, URL, Content, Description string }

// Search asks the provider that the owner chose, and returns the results in words and their addresses.
func Search(ctx context.Context, settings config.Search, query string) (text string, addresses []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	address, header := settings.URL+"/search?format=json&q=", http.Header{"Accept": {"application/json"}}
	if settings.Provider == config.Brave {
		address, header["X-Subscription-Token"] = settings.URL+"/res/v1/web/search?q=", []string{settings.APIKey}
	} else {
		query = strings.NewReplacer("!", " ", "！", " ").Replace(query) // a "bang" would send it to a site of the query's choice
	}
	client := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	body, _, err := get(ctx, client, address+url.QueryEscape(query), header) //nolint:bodyclose // get has
	var found struct {
		Results []result
		Web     struct{ Results []result }
		Failed  []any `json:"unresponsive_engines"`
	}
	if err = cmp.Or(err, json.Unmarshal(body, &found)); err != nil {
		return "", nil, fmt.Errorf("the search failed (%w): tell the person to check [search] in config.toml; SearXNG must have json among its formats", err)
	}
	if len(found.Results) == 0 && len(found.Failed) > 0 {
		return "", nil, fmt.Errorf("the search found nothing, and some engines did not answer: %s; try other words, or again later", message.Clip(fmt.Sprint(found.Failed), 200))
	}
	plain := strings.NewReplacer("<strong>", "", "</strong>", "", "\n", " ")
	var lines []string
	for _, r := range append(found.Results, found.Web.Results...) {
		if len(addresses) < maxResults && r.URL != "" && len(r.URL) < maxURLBytes {
			lines = append(lines, message.Clip(html.UnescapeString(plain.Replace(r.Title)), 200)+"\n"+r.URL+"\n"+message.Clip(html.UnescapeString(plain.Replace(r.Content+r.Description)), 500))
			addresses = append(addresses, r.URL)
		}
	}
	return cmp.Or(strings.Join(lines, "\n\n"), "No results."), addresses, nil
}
