package discord

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/chela-assistant/chela/channels"
	"github.com/chela-assistant/chela/inbox"
	"github.com/chela-assistant/chela/router"
)

const (
	pageSize = 100
	// An id is the milliseconds since this instant, and then 22 more bits.
	epoch     = 1420070400000
	timeShift = 22
	forumType = 15 // a channel of threads alone; so is the next type
)

func number(id string) uint64 {
	n, _ := strconv.ParseUint(id, 10, 64)
	return n
}

func timeOf(id string) time.Time { return time.UnixMilli(int64(number(id)>>timeShift) + epoch) }
func idAt(t time.Time) uint64    { return uint64(max(t.UnixMilli()-epoch, 0)) << timeShift }

// Rooms lists each known person's direct chat, which Discord does not list for a bot, and the
// channels and active threads that have news.
func (g *Gateway) Rooms(ctx context.Context, since time.Time) (rooms []channels.Room, err error) {
	everyone, err := g.inbox.People()
	if err != nil {
		return nil, err
	}
	for _, person := range everyone {
		for _, id := range person.IDs {
			if user, ours := strings.CutPrefix(id, Name+":"); ours {
				rooms = append(rooms, channels.Room{ID: "@" + user})
			}
		}
	}
	type channel struct {
		ID   string
		Type int
		Last string `json:"last_message_id"`
	}
	for _, guild := range g.self.Load().Guilds {
		var listed []channel
		var active struct{ Threads []channel }
		var roles []role
		for path, result := range map[string]any{"/roles": &roles, "/channels": &listed, "/threads/active": &active} {
			if err := g.get(ctx, "guilds/"+guild.ID+path, result); !router.Settled(err) { // else the bot has left
				return nil, err
			}
		}
		g.noteRoles(roles)
		for _, c := range append(listed, active.Threads...) {
			if c.Type < forumType && number(c.Last) > idAt(since) {
				rooms = append(rooms, channels.Room{ID: c.ID, Group: true})
			}
		}
	}
	return rooms, nil
}

// Read returns what was said in a room.
func (g *Gateway) Read(ctx context.Context, room channels.Room, since time.Time) (said []inbox.Arrival, answered time.Time, err error) {
	all, err := g.messages(ctx, room.ID, idAt(since))
	for _, m := range all {
		if a, ok := g.read(m, room.Group); ok {
			said = append(said, a)
		} else if m.Author.ID == g.self.Load().User.ID {
			answered = timeOf(m.ID)
		}
	}
	return said, answered, err
}

// Find looks for a part's very words among the bot's messages that are not accounted for: history
// does not show a nonce.
func (g *Gateway) Find(ctx context.Context, part router.Part) (ref string, err error) {
	var self user
	if err := g.get(ctx, "users/@me", &self); err != nil { // a reply may be due before the login
		return "", err
	}
	all, err := g.messages(ctx, part.Reply.Chat.ID, max(idAt(part.Since), number(part.After)))
	words := letters(render(part.Body))
	for _, m := range all {
		sameFile := part.File == nil && len(m.Attachments) == 0 || part.File != nil && len(m.Attachments) == 1 && m.Attachments[0].Size == part.File.Size
		if m.Author.ID == self.ID && letters(m.Content) == words && sameFile {
			return m.ID, nil
		}
	}
	return "", err
}

// letters leaves out the spaces and unseen characters that Discord may strip.
func letters(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return !unicode.In(r, unicode.L, unicode.N, unicode.P, unicode.S) }), "")
}

// messages returns those after an id, oldest first.
func (g *Gateway) messages(ctx context.Context, chat string, after uint64) (all []posted, err error) {
	var id string
	err = channels.Insist(ctx, func() (err error) {
		id, err = g.channel(ctx, chat)
		return err
	})
	for more := err == nil; more; {
		var page []posted
		err = g.get(ctx, fmt.Sprintf("channels/%s/messages?limit=%d&after=%d", id, pageSize, after), &page)
		slices.SortFunc(page, func(a, b posted) int { return cmp.Compare(number(a.ID), number(b.ID)) })
		if all, more = append(all, page...), err == nil && len(page) == pageSize; more {
			after = number(page[pageSize-1].ID)
		}
	}
	return all, err
}

// get waits out a rate limit where it stands, so that a long history is not read from its start again.
func (g *Gateway) get(ctx context.Context, path string, result any) error {
	return channels.Insist(ctx, func() error { return g.call(ctx, http.MethodGet, path, nil, result) })
}
