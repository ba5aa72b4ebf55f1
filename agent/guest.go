package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/chela-assistant/chela/agent/guests"
	"github.com/chela-assistant/chela/agent/spending"
	"github.com/chela-assistant/chela/container"
	"github.com/chela-assistant/chela/container/executor"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/people"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/memory/index"
	"github.com/chela-assistant/chela/memory/journal"
	"github.com/chela-assistant/chela/memory/profile"
)

const (
	sharedShare = 32 // of the window
	guestRole   = " Say that you are %[1]s's AI. Answer only from what is shared, and name its source; if that does not say, say that you do not know." +
		" Commit %[1]s to nothing: a decision goes to ask_owner, and work to leave_request."
)

func (c *conversation) guest() bool { return c.person.Role == people.Collaborator }

// look reads what the owner shares with the conversation's audience.
func (c *conversation) look(tx *store.Tx, m message.Message) (err error) {
	if m.Errand == "" && c.place != c.Gateway.Owner {
		c.view, err = c.Guests.View(tx, c.place)
	}
	return err
}

// receive comes before a run that may know something of the owner's. What has been taken back since must
// go, with all that was said of it, so the session then starts afresh.
func (r *run) receive(ctx context.Context) error {
	if r.guest() {
		r.greet()
	}
	if r.view.Marks == nil && r.session.Notes.Shared == nil {
		return nil
	}
	_ = r.Profiles.Refresh(r.Gateway.Owner) // then it is as it last could be read
	reopen := func(tx *store.Tx) (err error) {
		r.conversation, err = r.conversationOf(tx, r.turn.Person, r.turn.First)
		return err
	}
	_, err := store.Read(r.DB, func(tx *store.Tx) (any, error) { return nil, reopen(tx) })
	if err == nil && !r.view.Covers(r.session.Notes.Shared) {
		r.regret("What is shared with you has changed, so this is a new conversation.")
		err = r.commit(ctx, func(tx *store.Tx) error {
			return errors.Join(journal.StartNew(tx, r.lane), journal.DropNews(tx, r.lane), reopen(tx))
		})
	}
	if err == nil {
		r.session.Notes.Shared, r.session.Notes.Tainted = r.view.Marks, r.session.Notes.Tainted || r.view.Marks != nil
	}
	return err
}

// greet goes before a collaborator's first answer, also one that needs no model.
func (r *run) greet() {
	if greeted, _ := store.Read(r.DB, func(tx *store.Tx) (bool, error) { return guests.Greeted(tx, r.person.Name), nil }); !greeted {
		r.regret(fmt.Sprintf("I am %s's AI, and %[1]s can read what we say.", r.Guests.Owner()))
	}
}

// barred says why a run for another than the owner may not ask the model now, or nothing.
func (r *run) barred(tx *store.Tx) (string, error) {
	if r.view.Marks != nil {
		if now, err := r.Guests.View(tx, r.place); err != nil || !now.Covers(r.view.Marks) {
			return "What is shared with you has just changed. Please ask again.", err
		}
	}
	if !r.guest() {
		return "", nil
	}
	limits := r.Config.Limits
	today, err := r.Books.Today(tx, r.person.Name)
	switch {
	case spending.Cap{Tokens: int64(limits.GuestTokens), Dollars: limits.GuestDollars}.Reached(today):
		return "That is all that I can answer you today. Please come back tomorrow.", err
	case !r.admitted && !r.Guests.Admits(r.person.Name):
		return fmt.Sprintf("I answer you up to %d times an hour. Please ask again in a few minutes.", limits.GuestMessages), err
	}
	r.admitted = true
	return "", err
}

// basis is what the router checks again before it sends the run's answer.
func (r *run) basis() *message.Basis {
	if r.view.Marks == nil {
		return nil
	}
	return &message.Basis{Audience: r.place, Marks: r.view.Marks, Sender: r.turn.First.Sender}
}

// searchShared looks in what is shared, and nowhere else. A shared folder has an index of its own for each audience.
func (r *run) searchShared(ctx context.Context, text string) (hits []hit, err error) {
	for _, item := range r.view.Items {
		if profile.Near(text, item.Text) > 0 {
			hits = append(hits, hit{Source: item.Source, Text: item.Text, Kind: "shared", Time: time.Now()})
		}
	}
	slices.SortStableFunc(hits, func(a, b hit) int { return cmp.Compare(profile.Near(text, b.Text), profile.Near(text, a.Text)) })
	if hits = hits[:min(len(hits), maxHits/2)]; r.view.Folders == nil {
		return hits, nil
	}
	scope := "shared/" + r.place
	do := func(ctx context.Context, request executor.Request) (executor.Result, error) {
		return r.Sandboxes.Do(ctx, r.Gateway.Owner+"/shared"+message.ReadOnly, request)
	}
	looking, cancel := context.WithTimeout(ctx, 6*lookPatience)
	defer cancel()
	_, _ = r.Catalog.Refresh(looking, scope, r.view.Folders, do) // its errors would name the owner's paths
	found, err := store.Read(r.DB, func(tx *store.Tx) ([]index.Hit, error) {
		return r.Index.Search(tx, index.Query{Scopes: []string{scope}, Text: text, Now: time.Now().In(r.Config.Location), Limit: maxHits / 2})
	})
	for _, h := range found {
		inside := slices.ContainsFunc(r.view.Folders, func(folder string) bool { _, in := container.Inside(folder, h.Source); return in })
		if current, _ := r.Catalog.Check(ctx, scope, h.Source, do); inside && current {
			hits = append(hits, hit{Source: h.Source, Text: h.Text, Kind: "shared", Time: h.Time})
		}
	}
	return hits, err
}

// OwnersFolder returns what the owner's sandbox calls a folder, which may be given as the host has it.
func (a *Agent) OwnersFolder(name string) (string, error) {
	owner := message.Message{Person: a.Gateway.Owner}
	name = strings.Trim(name, `"'“”`)
	for _, folder := range []string{executor.Resolve(container.WorkspacePath, name), a.sandboxPath(owner, filepath.Clean(name))} {
		if files, err := a.List(owner, folder); err == nil && files != nil {
			return folder, nil
		}
	}
	return "", message.Unfit("give a folder with files in it, in your workspace or, under /mnt, in a mount")
}
