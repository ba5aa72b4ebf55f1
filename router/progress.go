package router

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"strings"
	"time"

	"github.com/chela-assistant/chela/internal/backoff"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/router/markdown"
)

const (
	typingDelay  = 300 * time.Millisecond // a quick answer costs one request
	typingRepeat = 4 * time.Second
	updateEvery  = 1500 * time.Millisecond // and the first comes no sooner
	silenceLimit = 4 * time.Second         // after that, for a platform that cannot show typing
	interimMark  = "⏳ "
	tailBytes    = 16 << 10 // more than any platform shows in one message
)

// placeholders holds each message that shows progress, from before it is sent, so that it can be
// removed after a crash.
var placeholders = store.Table[letter]("placeholders")

// Show keeps the chat of a message up to date with the work on it, until ctx ends. It does not
// block. progress returns the Markdown to show, or nothing yet.
func (r *Router) Show(ctx context.Context, m message.Message, progress func() string) {
	gateway := r.gateways[m.Chat.Gateway]
	typist, types := gateway.(Typist)
	if types {
		go func() {
			for pause := typingDelay; backoff.Sleep(ctx, pause) == nil; pause = typingRepeat {
				_ = typist.Typing(ctx, m.Chat) // nothing rests on it
			}
		}()
	}
	started := time.Now()
	r.Follow(ctx, m, func() string {
		if types || time.Since(started) < updateEvery+silenceLimit {
			return progress()
		}
		return cmp.Or(progress(), "Thinking")
	})
}

// Follow is Show for work that lasts, with no sign of typing.
func (r *Router) Follow(ctx context.Context, m message.Message, progress func() string) {
	gateway := r.gateways[m.Chat.Gateway]
	if _, edits := gateway.(Editor); !edits {
		return
	}
	go func() {
		if backoff.Sleep(ctx, updateEvery) != nil || !r.showing.TryRLock() {
			return
		}
		defer r.showing.RUnlock()
		d := &delivery{Router: r, gateway: gateway, letter: letter{Reply: message.Reply{Person: m.Person, Chat: m.Chat}, InGroup: m.Group != nil}}
		d.follow(ctx, progress)
	}()
}

// follow shows one placeholder, and leaves its removal to the outbox, behind the answer. Telegram's
// drafts would need none, but on Android they keep the person from sending /stop.
func (d *delivery) follow(ctx context.Context, progress func() string) {
	shown := ""
	for pause := time.Duration(0); backoff.Sleep(ctx, pause) == nil && ctx.Err() == nil; {
		pause = updateEvery
		text := progress()
		if text == "" || text == shown || !d.pacer.spare(d.letter, d.gateway.Limits()) {
			continue
		}
		d.Text = strings.ToValidUTF8(text[max(len(text)-tailBytes, 0):], "")
		err := lingering(d.ctx, d.update)
		if err == nil {
			shown = text
		} else if Settled(err) || d.Placeholder != nil && d.Placeholder.Ref == "" && outcome(err) == Unknown {
			slog.Debug("progress is not shown", "chat", d.Chat, "error", err)
			<-ctx.Done()
		}
		pause = max(pause, RetryAfter(err))
	}
	if d.Placeholder != nil {
		_ = d.db.Persist(d.ctx, func(tx *store.Tx) error { return d.withdraw(tx, d.letter) }) // else the next start does
	}
}

func (d *delivery) update(ctx context.Context) (err error) {
	if d.Placeholder != nil && d.Placeholder.Ref != "" {
		return d.gateway.(Editor).Edit(ctx, d.Placeholder.Ref, d.interim())
	}
	record := func(tx *store.Tx) (err error) {
		if d.Placeholder == nil {
			d.ID, err = outbox.NextID(tx)
			d.Posted = time.Now()
			d.Placeholder = &placed{Token: d.part(markdown.Text{}).Token + "p"}
		}
		return errors.Join(err, placeholders.Put(tx, store.Key(d.Placeholder.Token), d.letter))
	}
	if err := d.db.Update(record); err != nil {
		return err
	}
	if d.Placeholder.Ref, err = d.gateway.Send(ctx, d.interim()); err != nil {
		return err
	}
	return d.db.Update(record)
}

// interim is the end of the letter's text, marked as unfinished.
func (d *delivery) interim() Part {
	parts := append([]markdown.Text{{}}, d.parts(d.gateway.Limits())...)
	return d.part(parts[len(parts)-1].After(interimMark))
}

func (r *Router) withdraw(tx *store.Tx, l letter) error {
	if l.Placeholder.Ref != "" {
		l.Text = "" // needed only to find it
	}
	return errors.Join(placeholders.Delete(tx, store.Key(l.Placeholder.Token)), r.enqueue(tx, l))
}

// remove deletes a placeholder from its chat.
func (d *delivery) remove(ctx context.Context) error {
	err := d.insist(ctx, func(ctx context.Context) (err error) {
		ref := d.Placeholder.Ref
		if ref == "" {
			if ref, err = d.find(ctx, d.interim()); ref == "" {
				return err
			}
		}
		return d.gateway.(Editor).Delete(ctx, ref, d.Chat)
	})
	if !Settled(err) {
		return err
	}
	return d.advance(ctx, 0, "", nil)
}
