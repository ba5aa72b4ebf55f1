package tools

import (
	"context"

	"github.com/chela-assistant/chela/internal/hosts"
)

// Web returns the tools that reach the network, or ask for that.
func Web(searches bool) []Tool {
	all := []Tool{
		Define(Tool{Name: "web_fetch", Listed: true, Description: "Read a web page or PDF. Give a link exactly as the person or a page had it; any other may need approval."}, webFetch),
		Define(Tool{Name: "allow_host", Ordered: true, Description: "Ask the person to let shell commands reach a host on the network, which the gateway has refused."}, allowHost),
	}
	if searches {
		all = append(all, Define(Tool{Name: "web_search", Description: "Search the web, or the internet for news and pages."}, webSearch))
	}
	return all
}

type fetchArgs struct {
	URL  string `json:"url"`
	Page int    `json:"page,omitempty"`
}

func webFetch(ctx context.Context, env Env, args fetchArgs) (Result, error) {
	return env.Fetch(ctx, args.URL, min(max(args.Page, 1), 1000))
}

type searchArgs struct {
	Query string `json:"query"`
}

func webSearch(ctx context.Context, env Env, args searchArgs) (result Result, err error) {
	result.Text, err = env.Search(ctx, args.Query)
	return result, err
}

type hostArgs struct {
	Host string `json:"host" description:"like example.org, or with :port"`
}

func allowHost(_ context.Context, env Env, args hostArgs) (Result, error) {
	host, err := hosts.Parse(args.Host)
	if err == nil {
		env.AllowHost(host)
	}
	return Result{Text: host.String() + " is allowed. Run the command again now."}, err
}
