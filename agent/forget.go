package agent

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/chela-assistant/chela/internal/command"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/internal/trace"
	"github.com/chela-assistant/chela/memory/catalog"
	"github.com/chela-assistant/chela/memory/forget"
	"github.com/chela-assistant/chela/memory/index"
	"github.com/chela-assistant/chela/memory/journal"
	"github.com/chela-assistant/chela/memory/notes"
	"github.com/chela-assistant/chela/memory/profile"
)

const (
	maxForgottenUnasked = 25
	tellingBytes        = 20 // a quote this long is taken to be about its entry, whatever its words
)

// forget is /memory forget, for an entry's number or some words. With an entry go the words that it came from.
func (r *run) forget(tx *store.Tx, own *profile.Own, text string, all bool) (message.Answer, error) {
	_, id := command.Target(text)
	phrases, typed := []string{text}, forget.New(text)
	if entry := own.Find(id); entry != nil && strings.Trim(text, "#0123456789") == "" {
		phrases, typed = nil, forget.New()
	} else if id = 0; utf8.RuneCountInString(text) < 2 || len(text) < 3 {
		return message.Answer{}, message.Unfit("give an entry's number from /memory list, or the words to forget")
	}
	// One message may be the evidence of several entries, so a quote picks one only if no entry has the words itself.
	named := slices.ContainsFunc(own.All, func(b profile.Belief) bool { return typed.In(b.Text) })
	chosen := func(b profile.Belief) bool {
		return b.ID == id || typed.In(b.Text) || !named && slices.ContainsFunc(b.Evidence, func(e profile.Evidence) bool { return typed.In(e.Quote) })
	}
	var quotes []string
	for _, b := range own.All {
		if chosen(b) {
			phrases = append(phrases, b.Text)
			for _, e := range b.Evidence {
				if len(e.Quote) >= tellingBytes || profile.Near(b.Text, e.Quote) > 0 { // unlike "yes", which is everywhere
					quotes = append(quotes, e.Quote)
				}
			}
		}
	}
	written, words := forget.New(phrases...), forget.New(append(quotes, phrases...)...)
	found, err := r.Index.Holding(tx, r.place, words.In)
	if err != nil {
		return message.Answer{}, err
	}
	found = slices.DeleteFunc(found, func(d index.Doc) bool { return d.Kind != exchange && !written.In(d.Text) }) // a quote is of a conversation
	if len(found) > maxForgottenUnasked && !all {
		return message.Answer{}, message.Unfit(fmt.Sprintf("those words are in %d places, and this cannot be undone: give more of them, or add --all", len(found)))
	}

	entries, err := own.Forget(chosen, words.Text)
	for _, b := range entries {
		r.unlearn(tx, b)
	}
	var files []string
	for _, d := range found {
		switch d.Kind {
		case notes.Kind:
			page, failure := r.Notes.Read(tx, r.place, d.Source)
			err = errors.Join(err, cmp.Or(failure, r.Notes.Write(tx, r.place, d.Source, written.Text(page))))
		case catalog.Kind:
			files = append(files, message.Code(d.Source))
		}
		if d.Kind == exchange {
			d.Text = words.Text(d.Text)
		} else {
			d.Text = written.Text(d.Text)
		}
		if d.Kind == notes.Kind || d.Kind == catalog.Kind || d.Kind == exchange {
			err = errors.Join(err, r.Index.Put(tx, d))
		}
	}
	messages, failure := r.forgetRecords(tx, words)
	said := fmt.Sprintf("Forgotten: %d entries, and the sentences with those words in %d messages.", len(entries), messages)
	if len(entries)+len(found)+messages == 0 {
		return message.Failure("I have nothing with exactly those words. /memory search shows how it was put."), errors.Join(err, failure)
	} else if files != nil {
		said += " Your own files are as they were: " + strings.Join(files[:min(len(files), maxFilesNamed)], ", ") + "."
	}
	answer, unencoded := command.Answer(said, map[string]int{"entries": len(entries), "messages": messages})
	return answer, errors.Join(err, failure, unencoded, r.Index.Purge(tx, r.place))
}

// forgetRecords goes through the person's conversations, those of their goals and jobs, and what is kept beside them.
func (r *run) forgetRecords(tx *store.Tx, words forget.Words) (messages int, err error) {
	clean := func(bucket store.Bucket, prefix []byte, header int) int {
		n, failure := words.Records(tx, bucket, prefix, header)
		err = errors.Join(err, failure)
		return n
	}
	lanes := []message.Lane{r.lane}
	for kind, bucket := range map[string]store.Bucket{"goal": "goals", "job": "jobs"} {
		for key := range bucket.Range(tx, store.Key(r.person.Name), store.Key(r.person.Name)) {
			lanes = append(lanes, message.Errand(kind, store.LastNumber(key)))
		}
	}
	for _, lane := range lanes {
		for _, prefix := range [][]byte{store.Key(string(lane)), []byte(lane.Under(""))} {
			messages += journal.Amend(prefix, clean)
		}
	}
	for _, bucket := range []store.Bucket{"remarks", "trails", "aside", "goal-work"} {
		clean(bucket, store.Key(r.person.Name), 0)
	}
	traced, failure := trace.Latest(tx, trace.Kept, func(m message.Message) bool { return m.Person == r.person.Name })
	for _, m := range traced {
		clean("traces", store.Key("", uint64(m.ID)), 0)
	}
	return messages, errors.Join(err, failure)
}
