package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chela-assistant/chela/inbox"
	"github.com/chela-assistant/chela/internal/command"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/model"
	"github.com/chela-assistant/chela/internal/people"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/memory/journal"
	"github.com/chela-assistant/chela/memory/profile"
)

const memoryUsage = "/memory takes add TEXT, search WORDS, list, why WORDS, edit NUMBER TEXT, forget WORDS, review, reflect, index or import FOLDER"

// memoryCommand is /memory. It is a run because it reads files and asks models.
func (r *run) memoryCommand(ctx, work context.Context) error {
	r.turn.Take(work, r.turn.First)
	_, args := command.Parse(r.turn.First.Text)
	verb, text := command.Cut(args)
	verb = cmp.Or(map[string]string{"": "list", "添加": "add", "记住": "add", "搜索": "search", "忘记": "forget", "导入": "import"}[verb], verb)
	var answer message.Answer
	var err error
	switch {
	case r.group != nil:
		err = message.Unfit("memory is private, so use this in our direct chat")
	case verb == "search":
		answer, err = r.searchCommand(work, text)
	case verb == "import":
		answer, err = r.importCommand(work, text)
	case verb == "index":
		answer, _ = command.Answer("Your notes and documents are indexed.", map[string]bool{"indexed": true})
		err = r.lookForChanges(work, true)
	default:
		switch verb {
		case "reflect":
			verb, err = "review", r.reflect(ctx, work)
		case "forget": // it finds notes through the index
			err = r.Notes.Refresh(work, r.person.Name)
		}
		if r.flush(); err == nil {
			err = r.commit(ctx, func(tx *store.Tx) error { // so that it takes effect once
				answer, err := r.profileCommand(tx, verb, text)
				return cmp.Or(err, r.turn.Finish(tx, answer))
			})
			if err == nil {
				return nil
			}
		}
	}
	if answer, err = command.Explained(answer, err); ctx.Err() != nil {
		return context.Cause(ctx)
	} else if err != nil {
		answer = message.Failure("Not done: " + err.Error() + ".")
	}
	return r.answer(ctx, answer)
}

func (r *run) searchCommand(work context.Context, text string) (message.Answer, error) {
	if text == "" {
		return message.Answer{}, message.Unfit(memoryUsage)
	}
	hits, err := r.search(work, text)
	var texts []string
	for _, h := range hits {
		texts = append(texts, fmt.Sprintf("%s, %s\n%s", message.Code(h.Source), h.Time.In(r.Config.Location).Format("2 Jan 2006"), message.Verbatim(strings.TrimSpace(h.About+"\n"+h.Text))))
	}
	answer, failure := command.Answer(cmp.Or(strings.Join(texts, "\n"), "I found nothing."), hits)
	return answer, errors.Join(err, failure)
}

func (r *run) importCommand(work context.Context, dir string) (message.Answer, error) {
	dir, err := hostFolder(r.turn.First, dir)
	if r.person.Role != people.Owner {
		return message.Answer{}, message.Unfit("only the owner can import from this machine; what you send me as a file is indexed anyway")
	} else if err != nil {
		return message.Answer{}, err
	}
	copied, skipped, err := r.Notes.Import(work, r.person.Name, dir)
	words := fmt.Sprintf("Imported %d Markdown and text files that were new or changed.", copied)
	if skipped != nil {
		words += fmt.Sprintf(" Left out %d:\n\n%s", len(skipped), message.Verbatim(strings.Join(skipped[:min(len(skipped), maxFilesNamed)], "\n")))
	}
	answer, failure := command.Answer(words, map[string]any{"imported": copied, "skipped": append([]string{}, skipped...)})
	return answer, errors.Join(err, failure)
}

func (r *run) profileCommand(tx *store.Tx, verb, text string) (message.Answer, error) {
	own, err := r.Profiles.Open(tx, r.person.Name)
	if err != nil {
		return message.Answer{}, err
	}
	word, id := command.Target(text)
	switch m := r.turn.First; verb {
	case "add":
		if strings.Contains(text, "-share") || strings.Contains(text, "—share") {
			flags, text, err := command.Flags(text, map[string]command.Flag{"share": command.Word})
			if err != nil {
				return message.Answer{}, err
			} else if flags["share"] != "" {
				return r.Guests.ShareNew(tx, m, flags["share"], r.scrub(text))
			}
		}
		b, err := own.Remember("", r.scrub(text), 0, evidence(m, r.scrub(text)))
		answer, failure := command.Answer(fmt.Sprintf("Remembered, as entry %d.", b.ID), map[string]any{"id": b.ID, "source": b.Source(), "text": b.Text})
		return answer, errors.Join(err, failure)
	case "edit":
		return editEntry(own, m, r.scrub(text))
	case "list":
		return own.List()
	case "why":
		if word != "" || own.Find(id) == nil {
			id = 0
		}
		return own.Why(id, text)
	case "forget":
		flags, text, err := command.Flags(text, map[string]command.Flag{"all": nil})
		if err != nil {
			return message.Answer{}, err
		}
		return r.forget(tx, own, text, flags["all"] != "")
	case "review":
		answer, err := own.Review()
		if idle := r.Skills.Idle(tx, r.place); idle != nil {
			answer.Text += "\n\nThese skills have not been used for three months, and /skills remove NAME retires one: " + message.Clip(strings.Join(idle, ", "), 1000)
		}
		return answer, err
	case "accept", "reject":
		b, err := own.Decide(id, verb == "accept")
		for _, other := range own.All { // it may have replaced one
			if !other.Holds() {
				r.unlearn(tx, other)
			}
		}
		if err == nil && b.Kind == profile.Skill && b.Holds() {
			description, _ := json.Marshal(message.Clip(b.Text, 200)) // which is YAML too
			err = r.workspace.Write(skillFile(b), fmt.Sprintf("---\nname: learned-%d\ndescription: %s\n---\n\n%s\n", b.ID, description, b.Text))
		}
		answer, failure := command.Answer(fmt.Sprintf("Entry %d is %s.", b.ID, b.State), b)
		return answer, errors.Join(err, failure)
	}
	return message.Answer{}, message.Unfit(memoryUsage)
}

func evidence(m message.Message, text string) profile.Evidence {
	return profile.Evidence{Message: m.ID, Quote: message.Clip(text, 300), Time: m.Time, Occasion: fmt.Sprint(m.ID)}
}

// editEntry supersedes an entry, so that its history stays and no share passes to the new words.
func editEntry(own *profile.Own, m message.Message, args string) (message.Answer, error) {
	number, text := command.Cut(args)
	_, id := command.Target(number)
	old := own.Find(id)
	if old == nil || !old.Holds() || text == "" {
		return message.Answer{}, message.Unfit("give a number from /memory list, and then the new text")
	} else if old.Kind == profile.Skill {
		return message.Answer{}, message.Unfit("that is a skill: change " + skillFile(*old) + " in the workspace")
	}
	b, err := own.Remember(old.Kind, text, id, evidence(m, text))
	if err == nil && b.Replaces != id {
		err = message.Unfit(fmt.Sprintf("entry %d says that already", b.ID))
	}
	answer, failure := command.Answer(fmt.Sprintf("Entry %d replaces entry %d.", b.ID, id), b)
	return answer, errors.Join(err, failure)
}

// MemoryView is /memory list and /memory review with no run. Profiles.Refresh must come first, if tx only reads.
func (a *Agent) MemoryView(tx *store.Tx, call command.Call) (message.Answer, error) {
	own, err := a.Profiles.Open(tx, call.Person.Name)
	switch {
	case err != nil:
		return message.Answer{}, err
	case call.Args == "list":
		return own.List()
	case call.Args == "review":
		return own.Review()
	}
	return message.Answer{}, message.Unfit("send that as a message")
}

// Recent tells of the last exchanges that the model still sees in a lane, and of the messages that
// wait there, the newest first, until heard returns false.
func (a *Agent) Recent(tx *store.Tx, lane message.Lane, heard func(text string, theirs bool, at time.Time) bool) error {
	session, err := journal.Open(tx, lane)
	waiting, failure := inbox.Waiting(tx, lane)
	if err := errors.Join(err, failure); err != nil {
		return err
	}
	for _, m := range slices.Backward(waiting) {
		if m.ForModel() && m.Key != "" && !session.Heard(m.ID) && !heard(m.Text, true, m.Time) {
			return nil
		}
	}
	for _, encoded := range slices.Backward(session.Window()) {
		m, _ := model.Decode(encoded) // the journal encoded it
		text, stamp, said := strings.Cut(m.Content, sentMark)
		at, _ := time.ParseInLocation("Mon 2006-01-02 15:04", fmt.Sprintf("%.20s", stamp), a.Config.Location)
		ours := slices.ContainsFunc([]string{"[The person ", "[From the agent ", "[The report of ", "[Your work on ", "[Noted.]"}, func(start string) bool { return strings.HasPrefix(text, start) })
		answer := m.Role == model.Assistant && len(m.Calls) == 0
		if (answer || m.Role == model.User && said) && !ours && !heard(text, !answer, at) {
			break
		}
	}
	return nil
}

func skillFile(b profile.Belief) string { return fmt.Sprintf("skills/learned-%d/SKILL.md", b.ID) }

// unlearn removes the file of a belief that is a skill.
func (r *run) unlearn(tx *store.Tx, b profile.Belief) {
	if b.Kind == profile.Skill {
		tx.OnCommit(func() { _ = r.workspace.RemoveAll(skillFile(b)) })
	}
}
