// Package audit records each tool call, connection, approval and refusal, where no run can change it.
package audit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/chela-assistant/chela/internal/command"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/store"
)

const (
	kept           = 1_000_000
	keptFor        = 365 * 24 * time.Hour
	maxDetailBytes = 1000 // the journal has a call whole
	shownByDefault = 30
	perRead        = 1000
)

var entries = store.Table[Entry]("audit")

// Kind is what an entry is about.
type Kind string

// The kinds.
const (
	Call       Kind = "call"
	Connection Kind = "connection"
	Approval   Kind = "approval"
)

// Entry is one decision.
type Entry struct {
	At        time.Time  `json:"at"`
	Who       string     `json:"who"` // empty for a process that outlived its run
	Workspace string     `json:"workspace"`
	Run       message.ID `json:"run,omitempty"` // its first message, which /trace knows
	Kind      Kind       `json:"kind"`
	What      string     `json:"what"` // a tool, a host, or an approval's number
	Detail    string     `json:"detail,omitempty"`
	Outcome   string     `json:"outcome"`
	Rule      string     `json:"rule"`
}

// Add records an entry, and drops the oldest.
func Add(tx *store.Tx, e Entry) error {
	number, err := entries.NextID(tx)
	if number > kept {
		err = entries.Delete(tx, store.Key("", number-kept))
	}
	e.At, e.What, e.Detail = time.Now(), message.Clip(e.What, 300), message.Clip(e.Detail, maxDetailBytes)
	return errors.Join(err, entries.Put(tx, store.Key("", number), e))
}

// Expire drops the entries of over a year ago.
func Expire(ctx context.Context, db *store.DB) error {
	return entries.Expire(ctx, db, nil, func(_ *store.Tx, _ []byte, e Entry) (bool, error) {
		if time.Since(e.At) <= keptFor {
			return false, store.ErrKeepRest
		}
		return true, nil
	})
}

// Command is /audit [COUNT], for the owner. It leaves out the words of another person's private work.
func Command(location *time.Location) command.Handler {
	return func(tx *store.Tx, call command.Call) (message.Answer, error) {
		count, err := strconv.Atoi(call.Args)
		if call.Args == "" {
			count = shownByDefault
		} else if err != nil || count < 1 || count > perRead {
			return message.Failure("Use /audit, or /audit COUNT for up to 1000 entries. `chela export audit` writes all."), nil
		}
		latest, lines := []Entry{}, []string{}
		for e, err := range entries.Backward(tx, store.Key("")) {
			if err != nil {
				return message.Answer{}, err
			} else if e.Workspace != call.Person.Name && !strings.HasPrefix(e.Workspace, "@") {
				e.Detail = ""
			}
			what := strings.Join(strings.Fields(e.What+" "+message.Clip(e.Detail, 100)), " ")
			lines = append(lines, fmt.Sprintf("%s %s run %d: %s %s: %s (%s)", e.At.In(location).Format("2 Jan 15:04:05"), e.Who, e.Run, e.Kind, what, e.Outcome, e.Rule))
			if latest = append(latest, e); len(latest) == count {
				break
			}
		}
		slices.Reverse(latest)
		if slices.Reverse(lines); len(lines) == 0 {
			return command.Answer("The audit log is empty.", latest)
		}
		return command.Answer(message.Verbatim(strings.Join(lines, "\n")), latest)
	}
}

// Export emits every entry, oldest first.
func Export(db *store.DB, emit func(json.RawMessage) error) error {
	for from := store.Key(""); ; {
		lines, err := store.Read(db, func(tx *store.Tx) (lines []json.RawMessage, _ error) {
			for key, value := range store.Bucket(entries).Range(tx, nil, from) {
				if lines, from = append(lines, slices.Clone(value)), append(slices.Clone(key), 0); len(lines) == perRead {
					break
				}
			}
			return lines, nil
		})
		for i := 0; i < len(lines) && err == nil; i++ {
			err = emit(lines[i])
		}
		if err != nil || len(lines) < perRead {
			return err
		}
	}
}
