package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/width"

	"github.com/chela-assistant/chela/internal/people"
)

// validate also settles spelling (case, width, trailing slashes) and the defaults that depend on other keys.
func (c *Config) validate() error {
	if c.Voice.BaseURL == "" { // a key goes only to the server that it was given for
		c.Voice.BaseURL, c.Voice.APIKey = c.Model.BaseURL, cmp.Or(c.Voice.APIKey, c.Model.APIKey)
	}
	if c.Embeddings.BaseURL == "" {
		c.Embeddings.BaseURL, c.Embeddings.APIKey = c.Model.BaseURL, cmp.Or(c.Embeddings.APIKey, c.Model.APIKey)
	}
	c.Discord.Token = strings.TrimPrefix(c.Discord.Token, "Bot ")
	problems := []error{
		c.checkModels(),
		c.checkMounts(),
		c.checkBackup(),
		c.checkAccess(),
		c.checkHooks(),
		checkURL("telegram.api_url", &c.Telegram.APIURL),
		checkURL("slack.api_url", &c.Slack.APIURL),
		checkURL("discord.api_url", &c.Discord.APIURL),
		checkKey("discord.token", c.Discord.Token),
		c.Slack.checkTokens(),
		c.Web.check(),
		oneOf("sandbox.backend", &c.Sandbox.Backend, Auto, Containerd, Builtin),
		between("sandbox.memory_mb", c.Sandbox.MemoryMB, 64, 1<<24),
		between("sandbox.pids", c.Sandbox.Pids, 32, 1<<20),
		between("sandbox.cpus", c.Sandbox.CPUs, 0.05, 1024),
		between("sandbox.idle_seconds", c.Sandbox.IdleSeconds, 1, 1_000_000),
		between("memory.rest_seconds", c.Memory.RestSeconds, 0, 24*60*60),
		between("limits.runs", c.Limits.Runs, 1, 10_000),
		between("limits.steps", c.Limits.Steps, 1, 10_000),
		between("limits.minutes", c.Limits.Minutes, 1, 10_000),
		between("limits.run_dollars", c.Limits.RunDollars, 0.0001, 1e6),
		between("limits.day_dollars", c.Limits.DayDollars, 0.0001, 1e6),
		between("limits.collaborator_answers", c.Limits.GuestMessages, 1, 100_000), between("limits.collaborator_tokens", c.Limits.GuestTokens, 1, 1e12),
		between("limits.collaborator_dollars", c.Limits.GuestDollars, 0.001, 1e6),
		between("limits.run_tokens", c.Limits.RunTokens, 1, 1e12),
		between("limits.day_tokens", c.Limits.DayTokens, 1, 1e12),
		c.checkPeople(),
	}
	if errors.Join(problems...) == nil { // else they may be the model's faults over again
		problems = append(problems, checkURL("voice.base_url", &c.Voice.BaseURL), checkKey("voice.api_key", c.Voice.APIKey),
			checkURL("embeddings.base_url", &c.Embeddings.BaseURL), checkKey("embeddings.api_key", c.Embeddings.APIKey))
	}
	if c.Telegram.Token != "" && !regexp.MustCompile(`^\d+:[\w-]+$`).MatchString(c.Telegram.Token) {
		problems = append(problems, errors.New("telegram.token is not a bot token: copy all of it from @BotFather, like 123456:ABC-def"))
	}
	if c.Sandbox.Image != "" && c.Sandbox.Backend == Builtin {
		problems = append(problems, errors.New(`sandbox.image needs containerd: remove it, or set sandbox.backend = "containerd"`))
	}
	if c.Timezone != "" {
		var err error
		if c.Location, err = time.LoadLocation(c.Timezone); err != nil {
			problems = append(problems, fmt.Errorf(`timezone %q is unknown: use an IANA name with its capitals, such as "Asia/Shanghai"`, c.Timezone))
		}
	}
	return errors.Join(problems...)
}

func (c *Config) checkPeople() error {
	validID := regexp.MustCompile(`^(?i)(telegram|discord|slack) *: *(\w+)$`)
	names, holders, owners := map[string]bool{}, map[string]string{}, 0
	for i := range c.People {
		person := &c.People[i]
		if !people.ValidName(person.Name) {
			return fmt.Errorf("people.name %q is not usable: write %s", person.Name, people.NameRule)
		}
		if names[strings.ToLower(person.Name)] {
			return fmt.Errorf("people.name %q stands twice: put all of one person's ids in one entry", person.Name)
		}
		names[strings.ToLower(person.Name)] = true
		if err := oneOf("people.role of "+person.Name, &person.Role, people.Owner, people.Member, people.Collaborator); err != nil {
			return err
		}
		if person.Role == people.Owner {
			owners++
		}
		for j, written := range person.IDs {
			parts := validID.FindStringSubmatch(width.Fold.String(written))
			if parts == nil || !strings.EqualFold(parts[1], "slack") && strings.Trim(parts[2], "0123456789") != "" {
				return fmt.Errorf(`people.ids of %s has %q: write the gateway and the numeric user id, like "telegram:1001"`, person.Name, written)
			}
			id := strings.ToLower(parts[1]) + ":" + strings.ToUpper(parts[2])
			if holder := holders[id]; holder != "" && holder != person.Name {
				return fmt.Errorf("people.ids gives %s to both %s and %s: keep one", id, holder, person.Name)
			}
			holders[id], person.IDs[j] = person.Name, id
		}
	}
	switch {
	case owners > 1:
		return errors.New(`[[people]] has more than one owner: give the others role = "member"`)
	case owners == 0 && names[people.Unnamed]:
		return errors.New(`[[people]] has no owner: give one person role = "owner"`)
	case owners == 0:
		c.People = append(c.People, people.Person{Name: people.Unnamed, Role: people.Owner})
	}
	return nil
}

func (s Slack) checkTokens() error {
	switch {
	case s.BotToken == "" && s.AppToken == "":
	case !strings.HasPrefix(s.BotToken, "xoxb-"):
		return errors.New(`slack.bot_token must start with xoxb-: copy the Bot User OAuth Token from the app's page "OAuth & Permissions"`)
	case !strings.HasPrefix(s.AppToken, "xapp-"):
		return errors.New(`slack.app_token must start with xapp-: make an App-Level Token with connections:write on the app's page "Basic Information"`)
	}
	return errors.Join(checkKey("slack.bot_token", s.BotToken), checkKey("slack.app_token", s.AppToken))
}

func checkKey(key, value string) error {
	if strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' }) {
		return fmt.Errorf("%s has a character that no key has, such as a curly quote: paste it again", key)
	}
	return nil
}

// check spells the proxy's address as a browser does in Origin.
func (w *Web) check() error {
	if w.URL != "" {
		parts := regexp.MustCompile(`^(?:(https://[^/?#@\s]+?)(?::443)?|(http://[^/?#@\s]+?)(?::80)?)/*$`).FindStringSubmatch(strings.ToLower(w.URL))
		if parts == nil || w.Port == 0 {
			return errors.New(`web.url takes an address with no path, such as "https://chela.example.org", and needs web.port for the proxy to pass requests to`)
		}
		w.URL = parts[1] + parts[2]
	}
	return between("web.port", w.Port, 0, 65535)
}

func checkURL(key string, value *string) error {
	*value = strings.TrimRight(*value, "/")
	if parsed, err := url.Parse(*value); err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return fmt.Errorf("%s is not a web address: start it with https:// or http://", key)
	}
	return nil
}

func oneOf[T ~string](key string, value *T, legal ...T) error {
	if *value = T(strings.ToLower(string(*value))); !slices.Contains(legal, *value) {
		return fmt.Errorf("%s is %q: use one of %q", key, *value, legal)
	}
	return nil
}

func between[T int | float64](key string, value, least, most T) error {
	if value >= least && value <= most {
		return nil
	}
	return fmt.Errorf("%s is %v: use a number from %v to %v", key, value, least, most)
}
