package openclaw

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"
)

// token is one of a gateway's, by Chela's key, OpenClaw's, and the variable that both use.
type token struct{ ours, theirs, variable string }

func tokensOf(gateway string) []token {
	return map[string][]token{
		"telegram": {{"token", "botToken", "TELEGRAM_BOT_TOKEN"}},
		"discord":  {{"token", "token", "DISCORD_BOT_TOKEN"}},
		"slack":    {{"bot_token", "botToken", "SLACK_BOT_TOKEN"}, {"app_token", "appToken", "SLACK_APP_TOKEN"}},
	}[gateway]
}

func (h *Home) readGateways() {
	for _, written := range h.config.list("commands.ownerAllowFrom") {
		if gateway, _, _ := strings.Cut(asText(written), ":"); tokensOf(gateway) != nil {
			h.admit(gateway, asText(written), true)
		}
	}
	named := h.config.list("commands.ownerAllowFrom")
	for name, channel := range h.config.each("channels") {
		switch {
		case name == "defaults" || name == "modelByChannel":
		case tokensOf(name) == nil:
			h.Leave("the gateway "+name, "Chela has Telegram, Slack and Discord")
		case channel.off():
			h.Leave("the gateway "+name, "it is turned off")
		default:
			account, channel := h.account(name, channel)
			if err := h.readGateway(name, channel); err != nil {
				h.Leave("the gateway "+name, err)
			}
			for _, sender := range h.senders(name, account, channel) {
				isFirst := !slices.ContainsFunc(h.Owners, func(id string) bool { return strings.HasPrefix(id, name) })
				h.admit(name, asText(sender), named == nil && isFirst || slices.ContainsFunc(named, func(bare any) bool { return asText(bare) == asText(sender) }))
			}
		}
	}
}

// account lays one account's settings over its channel's.
func (h *Home) account(gateway string, channel node) (string, node) {
	accounts, chosen := channel.at("accounts"), cmp.Or(channel.text("defaultAccount"), "default")
	found := accounts[chosen] != nil && !asNode(accounts[chosen]).off() || first(channel[tokensOf(gateway)[0].theirs], channel["tokenFile"]) != nil
	for name, account := range channel.each("accounts") {
		if !found && !account.off() {
			chosen, found = name, true
		} else if name != chosen || account.off() {
			h.Leave("the "+gateway+" account "+name, "it is turned off, or a second bot on one gateway")
		}
	}
	if !found && accounts != nil {
		return chosen, nil
	}
	return chosen, merge(channel, asNode(accounts[chosen]))
}

func (h *Home) readGateway(name string, channel node) error {
	t := newTable("the gateway "+name, name)
	for _, token := range tokensOf(name) {
		value, err := h.resolve(channel[token.theirs])
		if file := channel.text("tokenFile"); value == "" && file != "" {
			value = h.text(h.path(file))
		}
		if value = cmp.Or(value, h.variable(token.variable)); err != nil || value == "" {
			return cmp.Or(err, errors.New("its "+token.theirs+" was not found; set it as docs/gateways.md says"))
		}
		t.set(token.ours, t.hide(token.variable, value))
	}
	address, err := h.resolve(channel["apiRoot"])
	if err != nil {
		return err
	}
	t.set("api_url", t.hideIfSecret(name+"_URL", channel.text("apiRoot"), address))
	if first(channel["groups"], channel["guilds"], channel["channels"], channel["groupAllowFrom"]) != nil {
		h.Leave("the group settings of "+name, "Chela answers the people whom it knows, when they mention it")
	}
	h.Tables = append(h.Tables, *t)
	return nil
}

// senders lists those in the config, and then those whom pairing approved.
func (h *Home) senders(gateway, account string, channel node) []any {
	if channel == nil || cmp.Or(channel.text("dmPolicy"), channel.text("dm.policy")) == "disabled" {
		return nil
	}
	all := slices.Concat(channel.list("allowFrom"), channel.list("dm.allowFrom"))
	for _, row := range h.state["channel_pairing_allow_entries"] {
		if row["channel_key"] == gateway && row["account_id"] == account {
			all = append(all, row["entry"])
		}
	}
	file := strings.TrimSuffix(gateway+"-"+account, "-default") + "-allowFrom.json"
	return append(all, asNode(h.json(h.Dir, "credentials", file)).list("allowFrom")...)
}

func (h *Home) admit(gateway, written string, owner bool) {
	shape := `\d+`
	if gateway == "slack" {
		shape = `[UW][A-Z]*\d[A-Z\d]*`
	}
	expanded, _ := h.expand(written)
	parts := regexp.MustCompile(`^(?i)\s*(?:(?:` + gateway + `|tg|user):|<@!?)*(` + shape + `)>?\s*$`).FindStringSubmatch(expanded)
	if parts == nil {
		h.Leave("the "+gateway+" sender "+written, "Chela admits people one by one, by id or with `chela pair` and `chela invite`")
	} else if id := gateway + ":" + strings.ToUpper(parts[1]); slices.Contains(h.Owners, id) || slices.Contains(h.Others, id) {
		return
	} else if owner {
		h.Owners = append(h.Owners, id)
	} else {
		h.Others = append(h.Others, id)
	}
}
