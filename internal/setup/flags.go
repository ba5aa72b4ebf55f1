package setup

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/message"
)

// Flags are those of `chela init`.
type Flags struct {
	Plan
	Provider       string
	Force, NoCheck bool
}

func ids(all []provider) (ids []string) {
	for _, p := range all {
		ids = append(ids, p.id)
	}
	return ids
}

// Init fills in what the flags leave open, where there is only one choice, tests it all and writes it.
func Init(ctx context.Context, home config.Home, f Flags) (Plan, error) {
	if Done(home) && !f.Force {
		return Plan{}, taken(home.Config() + " exists")
	}
	p, err := f.provider(ctx)
	if err != nil {
		return Plan{}, err
	}
	m := &f.Model
	if m.BaseURL, m.APIKey, m.API = cmp.Or(m.BaseURL, p.url), cmp.Or(m.APIKey, p.model().APIKey), p.api; m.APIKey == "" && p.keyName != "" && !p.local {
		return Plan{}, message.Unfit(p.title + " needs a key: set " + p.keyName + ", or give --api-key")
	}
	var models []listed
	if !f.NoCheck {
		models, err = list(ctx, *m) // not every server has a list
	}
	switch {
	case m.Name != "":
	case len(models) == 1:
		m.Name = models[0].ID
	case err != nil:
		return Plan{}, message.Unfit("give --model, since there is no list of models: " + err.Error())
	default:
		return Plan{}, message.Unfit(strings.TrimSuffix("give --model, such as: "+strings.Join(names(models[:min(len(models), maxChoices)]), ", "), ", such as: "))
	}
	m.ContextWindow = cmp.Or(m.ContextWindow, window(ctx, *m, models))
	if _, err = f.settings(); err != nil {
		return Plan{}, err
	} else if !f.NoCheck {
		err = try(ctx, f.Plan)
		for _, b := range f.Bots {
			err = cmp.Or(err, checkBot(ctx, f.Plan, b))
		}
	}
	if err != nil {
		return Plan{}, fmt.Errorf("%w. Nothing is written: correct the flags, or add --no-check", err)
	}
	return f.Plan, f.write(home, f.Force)
}

func (f Flags) provider(ctx context.Context) (provider, error) {
	all := providers()
	switch i := slices.IndexFunc(all, func(p provider) bool { return p.id == strings.ToLower(f.Provider) }); {
	case i >= 0:
		return all[i], nil
	case f.Provider == "" && f.Model.BaseURL != "": // it gets no key from the environment
		return provider{}, nil
	case f.Provider == "" && f.Model.APIKey == "":
		if there := found(ctx); len(there) == 1 {
			return there[0], nil
		} else if len(there) > 1 {
			all = there
		}
	}
	return provider{}, message.Unfit("give --base-url, or --provider with one of: " + strings.Join(ids(all), ", "))
}

func names(models []listed) (names []string) {
	for _, m := range models {
		names = append(names, m.ID)
	}
	return names
}
