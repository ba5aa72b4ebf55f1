package router

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/chela-assistant/chela/internal/backoff"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/internal/trace"
	"github.com/chela-assistant/chela/router/markdown"
)

const (
	repeatMark    = "(possible repeat)\n"
	refusedNotice = "Part of my answer could not be delivered here. /aside shows it, as does the shell command: chela aside"
	shutdownGrace = 2 * time.Second // for a send under way, whose outcome would else be unknown
	historyLag    = time.Second     // for a doubtful send to show in history
)

var errWithdrawn = errors.New("what it rests on is no longer shared")

// lastSent holds the id of the newest message in each chat whose history can be read.
var lastSent = store.Table[string]("sent")

// step delivers a chat's oldest letter.
func (r *Router) step(ctx context.Context, chat message.Chat, _ int) (idle bool, err error) {
	l, err := store.Read(r.db, func(tx *store.Tx) (letter, error) { return outbox.Get(tx, store.Key(chat.String())) })
	if err != nil || l.ID == 0 {
		return err == nil, err
	}
	gateway, ok := r.gateways[l.Chat.Gateway]
	d := &delivery{Router: r, gateway: gateway, letter: l}
	switch {
	case l.Chat.Gateway == "":
		return false, d.giveUp(ctx, errors.New("there is no chat in which you have spoken"))
	case !ok:
		return false, d.giveUp(ctx, fmt.Errorf("%s is not in config.toml", l.Chat.Gateway))
	case l.Placeholder != nil:
		return false, d.remove(ctx)
	}
	return false, d.deliver(ctx)
}

// delivery takes one letter out of the outbox.
type delivery struct {
	*Router
	letter
	gateway Gateway
	ref     string // of the part that arrived last
}

// deliver sends each part or sets it aside.
func (d *delivery) deliver(ctx context.Context) error {
	parts := d.parts(d.gateway.Limits())
	if d.total = len(parts); d.Sent >= d.total {
		return d.advance(ctx, 0, "", nil)
	}
	for _, part := range parts[d.Sent:] {
		err := d.send(ctx, d.part(part))
		if outcome(err) == Refused && d.File == nil {
			err = d.send(ctx, d.part(part.Plain()))
		}
		if outcome(err) == Refused {
			notice := d.part(markdown.Text{Content: d.refusal(err)})
			notice.File, notice.Reply.Buttons = nil, nil
			if told := d.send(ctx, notice); !Settled(told) {
				return told
			} else if told != nil && len(d.Else) > 0 { // nothing at all can be said here
				return d.giveUp(ctx, err)
			}
		}
		switch {
		case !Settled(err):
			return err
		case outcome(err) == Gone:
			return d.giveUp(ctx, err)
		case err != nil:
			d.Buttons = nil
		}
		if err := d.advance(ctx, len(parts), part.Plain().Content, err); err != nil {
			return err
		}
	}
	return nil
}

func (d *delivery) refusal(err error) string {
	if d.File != nil {
		return fmt.Sprintf("I could not send %s here (%.200v). It is still in the workspace.", d.File.Name, err)
	} else if d.Data != nil {
		return "The answer to that command could not be delivered here. Send it again somewhere else."
	}
	return refusedNotice
}

// send returns when the part has arrived, when it never will, or when ctx ends.
func (d *delivery) send(ctx context.Context, part Part) error {
	return d.insist(ctx, func(ctx context.Context) (err error) {
		attempt, unsure := part, d.Doubtful
		if unsure {
			if attempt.After, err = store.Read(d.db, func(tx *store.Tx) (string, error) { return lastSent.Get(tx, store.Key(d.Chat.String())) }); err != nil {
				return err
			}
			if d.ref, err = d.find(ctx, attempt); d.ref != "" || !Settled(err) {
				return err
			}
			unsure = err != nil
		}
		if unsure {
			attempt.Body = part.Body.After(repeatMark)
		}
		d.ref, err = d.gateway.Send(ctx, attempt)
		return err
	})
}

func (d *delivery) find(ctx context.Context, part Part) (ref string, err error) {
	if historian, ok := d.gateway.(Historian); ok {
		return historian.Find(ctx, part)
	}
	return "", &SendError{Outcome: Refused, Err: errors.ErrUnsupported}
}

// insist repeats a request, at the platform's pace, until it is settled or ctx ends.
func (d *delivery) insist(ctx context.Context, request func(context.Context) error) error {
	pause := time.Until(d.HeldUntil)
	for failures := 0; ; failures++ {
		if d.Placeholder == nil {
			pause = max(pause, d.pacer.reserve(d.letter, d.gateway.Limits()))
		}
		if err := d.hold(ctx, pause); err != nil {
			return err
		}
		err := d.check()
		if err == nil {
			err = lingering(ctx, request)
		}
		if Settled(err) {
			return err
		}
		pause = max(backoff.Delay(failures), RetryAfter(err))
		if _, checks := d.gateway.(Historian); checks && outcome(err) == Unknown {
			pause = max(pause, historyLag)
		}
		d.Doubtful, d.Problem = d.Doubtful || outcome(err) == Unknown, err.Error()
		if failures%20 == 0 {
			slog.Warn("a reply is waiting to be sent again", "chat", d.Chat, "error", err)
		}
	}
}

// check is the last look at the recipient, before each attempt.
func (d *delivery) check() error {
	if d.Basis == nil {
		return nil
	}
	cleared, err := store.Read(d.db, func(tx *store.Tx) (bool, error) { return d.Cleared(tx, d.Reply) })
	if cleared || err != nil {
		return err
	}
	return &SendError{Outcome: Gone, Err: errWithdrawn}
}

func lingering(ctx context.Context, request func(context.Context) error) error {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(shutdownGrace, cancel) })()
	return request(longer)
}

// hold waits before a send, with a record on disk that none is under way meanwhile.
func (d *delivery) hold(ctx context.Context, pause time.Duration) error {
	save := func(tx *store.Tx) error { return outbox.Put(tx, d.key(), d.letter) }
	if pause > 0 || ctx.Err() != nil {
		d.HeldUntil = time.Now().Add(pause)
		if err := errors.Join(d.db.Persist(ctx, save), backoff.Sleep(ctx, pause), ctx.Err()); err != nil {
			return err
		}
	}
	if d.HeldUntil.IsZero() {
		return nil
	}
	d.HeldUntil = time.Time{}
	return d.db.Persist(ctx, save)
}

// giveUp sends the whole letter to the next chat that it names, or else sets it aside.
func (d *delivery) giveUp(ctx context.Context, reason error) error {
	if errors.Is(reason, errWithdrawn) {
		d.Answer, d.Sent = message.Failure("I can no longer share what you asked about. Please ask again."), 0
		return d.db.Persist(ctx, func(tx *store.Tx) error { return outbox.Put(tx, d.key(), d.letter) })
	} else if d.Basis != nil && len(d.Else) == 0 { // /aside would show it after any later revocation
		d.Text = "An answer from what is shared with you. Please ask again."
	}
	if len(d.Else) == 0 || d.Placeholder != nil {
		return d.advance(ctx, 0, d.Text, reason)
	}
	elsewhere := letter{Reply: message.Reply{Answer: d.Answer, Person: d.Person}, Posted: time.Now(), Asked: d.Asked, Passing: d.Passing, Else: d.Else, File: d.File}
	return d.db.Persist(ctx, func(tx *store.Tx) error { return errors.Join(outbox.Delete(tx, d.key()), d.enqueue(tx, elsewhere)) })
}

// advance records that one of the letter's parts is dealt with. If it failed, its text is set aside,
// unless it answers a command: that can be asked again, and /aside must not fill itself.
func (d *delivery) advance(ctx context.Context, parts int, text string, failure error) error {
	d.Sent, d.Doubtful, d.Problem = d.Sent+1, false, ""
	if d.File != nil {
		text = "The file " + d.File.Name + ", which is still in the workspace."
	}
	return d.db.Persist(ctx, func(tx *store.Tx) (err error) {
		if failure != nil && (d.Basis == nil || parts == 0) && d.Data == nil && d.Person != "" && d.Placeholder == nil && !d.Passing {
			err = SetAside(tx, Aside{Person: d.Person, Message: cmp.Or(d.Asked...), What: "reply", Reason: failure.Error(), Text: text})
		}
		if event := (trace.Event{Stage: trace.Delivered, Detail: d.Chat.Gateway, Failed: failure != nil}); event.Failed || d.Sent >= parts {
			if event.Failed {
				event.Detail = failure.Error()
			}
			for _, id := range d.Asked {
				err = errors.Join(err, trace.Add(tx, id, event))
			}
		}
		if _, checks := d.gateway.(Historian); checks && d.ref != "" {
			err = errors.Join(err, lastSent.Put(tx, store.Key(d.Chat.String()), d.ref))
		}
		if d.Sent < parts {
			return errors.Join(err, outbox.Put(tx, d.key(), d.letter))
		}
		if d.File != nil {
			tx.OnCommit(func() { _ = os.Remove(d.File.Path) })
		}
		return errors.Join(err, outbox.Delete(tx, d.key()))
	})
}
