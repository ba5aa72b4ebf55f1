package agent

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/memory/profile"
)

const (
	reflection     = "memory" // the kind of its lane
	minRemarkBytes = 12
	restlessAfter  = 40 // remarks; then a conversation need not rest
	retryAfter     = time.Hour
)

func (r *run) rest() time.Duration { return time.Duration(r.Config.Memory.RestSeconds) * time.Second }

// reflectAfter has a reflection come once the conversation may have rested. One is on its way whenever a remark waits.
func (r *run) reflectAfter(tx *store.Tx, spoke time.Time) error {
	return r.Jobs.Later(tx, spoke.Add(r.rest()), message.Message{Person: r.person.Name, Errand: message.Lane(reflection + "/" + r.person.Name), Text: "[Reflect]"})
}

// reflectAtRest is the run in that lane. It also indexes files.
func (r *run) reflectAtRest(ctx, work context.Context) error {
	r.take(work, r.turn.First)
	waiting, err := store.Read(r.DB, func(tx *store.Tx) ([]profile.Remark, error) { return profile.Remarks(tx, r.person.Name) })
	if err != nil {
		return err
	}
	spoke := time.Now()
	if n := len(waiting); n > 0 && n < restlessAfter && time.Since(waiting[n-1].Time) < r.rest() {
		spoke = waiting[n-1].Time
	} else if r.rest() > 0 {
		if err := r.reflect(ctx, work); err != nil {
			slog.Warn("a reflection is put off", "error", err)
			spoke = spoke.Add(retryAfter)
		}
		r.sandbox += message.ReadOnly
		if err := r.lookForChanges(work, true); err != nil && work.Err() == nil {
			slog.Warn("some files are not indexed", "error", err)
		}
		r.Sandboxes.Stop(r.sandbox)
	}
	return r.endTurn(ctx, func(tx *store.Tx) error {
		if left, err := profile.Remarks(tx, r.person.Name); len(left) == 0 || r.rest() == 0 {
			return err
		}
		return r.reflectAfter(tx, spoke)
	})
}

// reflect has the light model go through the remarks that wait, as many at a time as it has room for.
func (r *run) reflect(ctx, work context.Context) error {
	light, _ := r.Config.ModelNamed(r.Config.Model.Light)
	for {
		var batch []profile.Remark
		matter, err := store.Read(r.DB, func(tx *store.Tx) (matter string, err error) {
			batch, err = profile.Remarks(tx, r.person.Name)
			for i, room := 0, min(Share(light.ContextWindow, 4), r.budget()/4, 40_000); i < len(batch); i++ {
				if room -= len(batch[i].Text) + len(batch[i].Answer) + 60; room < 0 && i > 0 {
					batch = batch[:i]
				}
			}
			matter, failure := profile.Matter(tx, r.person.Name, batch)
			return matter, errors.Join(err, failure)
		})
		if err != nil || len(batch) == 0 {
			return err
		}
		reply := r.aside(work, profile.ReflectionTask, matter)
		if reply == "" {
			return message.Unfit("the model gave no answer; try again later")
		}
		if err := r.commit(ctx, func(tx *store.Tx) error { return r.conclude(tx, batch, reply) }); err != nil {
			return err
		}
	}
}

func (r *run) conclude(tx *store.Tx, batch []profile.Remark, reply string) error {
	own, err := r.Profiles.Open(tx, r.person.Name)
	if err != nil {
		return err
	}
	waiting, err := own.Reflect(batch, reply)
	if err != nil || waiting == nil || r.turn.First.Errand == "" {
		return err
	}
	notice := message.Answer{Text: fmt.Sprintf("I have noticed something that only you can settle (%d). /memory review shows it, whenever you like.", len(waiting))}
	return r.Approvals.Router.Tell(tx, []message.Message{{Person: r.person.Name}}, notice)
}
