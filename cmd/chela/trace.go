package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/chela-assistant/chela/agent/spending"
	"github.com/chela-assistant/chela/inbox"
	"github.com/chela-assistant/chela/internal/command"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/people"
	"github.com/chela-assistant/chela/internal/store"
	"github.com/chela-assistant/chela/internal/trace"
	"github.com/chela-assistant/chela/memory/journal"
	"github.com/chela-assistant/chela/router"
)

const (
	tracesListed = 20
	eventsShown  = 60 // --json has all
)

// tracer is /trace, which can put a message back at either end of its way.
type tracer struct {
	inbox    *inbox.Inbox
	outbox   *router.Router
	location *time.Location
}

// way is a message's trace. The owner sees everyone's, but only their own words.
type way struct {
	ID     message.ID    `json:"id"`
	Person string        `json:"person"`
	Text   string        `json:"text"`
	State  string        `json:"state"`
	Events []trace.Event `json:"events"`

	message message.Message
}

func (t tracer) command(tx *store.Tx, call command.Call) (message.Answer, error) {
	visible := func(m message.Message) bool { return m.Person == call.Person.Name || call.Person.Role == people.Owner }
	verb, rest := command.Cut(call.Args)
	if verb == "list" {
		return t.list(tx, call.Person, func(m message.Message) bool { return m.ForModel() && visible(m) })
	} else if verb != "retry" {
		rest = verb
	}
	number, _ := strconv.ParseUint(strings.TrimPrefix(rest, "#"), 10, 64)
	if rest == "" {
		latest, err := trace.Latest(tx, 1, func(m message.Message) bool { return m.ForModel() && m.Person == call.Person.Name && m.Errand == "" })
		if err != nil || len(latest) == 0 {
			return message.Answer{Text: "You have sent me nothing to trace yet.", Data: []byte("null")}, err
		}
		number = uint64(latest[0].ID)
	}
	w, err := wayOf(tx, message.ID(number), call.Person)
	switch {
	case err != nil:
		return message.Answer{}, err
	case w.ID == 0 || !visible(w.message):
		return message.Failure("There is no trace with that number. Use /trace, /trace list, /trace NUMBER or /trace retry NUMBER."), nil
	case verb == "retry":
		return t.retry(tx, w)
	}
	return command.Answer(t.words(w), w)
}

func wayOf(tx *store.Tx, id message.ID, reader people.Person) (w way, err error) {
	if w.Events, err = trace.Of(tx, id); len(w.Events) == 0 || w.Events[0].Message == nil {
		return w, err
	}
	w.message, w.Events[0].Message = *w.Events[0].Message, nil
	w.ID, w.Person, w.Text, w.State = id, w.message.Person, w.message.Text, "waiting"
	for i, e := range w.Events {
		switch {
		case e.Stage == trace.Retried:
			w.State = "retried"
		case e.Failed && (e.Stage == trace.Answered || e.Stage == trace.Delivered):
			w.State = "failed"
		case w.State == "failed":
		case e.Stage == trace.Answered || e.Stage == trace.Delivered:
			w.State = string(e.Stage)
		case e.Stage != trace.Stored:
			w.State = "running"
		}
		if w.Person != reader.Name && (e.Stage == trace.Tool || e.Stage == trace.Answered || e.Stage == trace.Model && e.Failed) {
			w.Events[i].Detail = ""
		}
	}
	if w.Person != reader.Name {
		w.Text = ""
	}
	return w, err
}

func (t tracer) heading(w way) string {
	return strings.TrimSuffix(fmt.Sprintf("%d (%s), from %s, %s: %s", w.ID, w.State, w.Person, w.Events[0].At.In(t.location).Format("2 Jan 15:04:05"),
		message.Clip(strings.Join(strings.Fields(w.Text), " "), 60)), ": ")
}

func (t tracer) list(tx *store.Tx, reader people.Person, chosen func(message.Message) bool) (message.Answer, error) {
	latest, err := trace.Latest(tx, tracesListed, func(m message.Message) bool { return m.Errand == "" && chosen(m) })
	ways, lines := []way{}, []string{}
	for _, m := range slices.Backward(latest) {
		w, failure := wayOf(tx, m.ID, reader)
		if err = errors.Join(err, failure); failure == nil {
			ways, lines = append(ways, w), append(lines, "- "+t.heading(w))
		}
	}
	if err != nil {
		return message.Answer{}, err
	}
	return command.Answer(cmp.Or(strings.Join(lines, "\n"), "There is nothing to trace yet."), ways)
}

func (t tracer) words(w way) string {
	lines := []string{"Message " + t.heading(w), ""}
	for i, e := range w.Events {
		line := fmt.Sprintf("- +%v %s", rounded(e.At.Sub(w.Events[0].At)), e.Stage)
		switch {
		case e.Stage == trace.Stored:
			line += " and queued"
		case e.Failed:
			line += " FAILED"
		}
		if e.Took > 0 {
			line += fmt.Sprintf(", in %v", rounded(e.Took))
		}
		if line = strings.TrimSuffix(line+": "+e.Detail, ": "); e.Usage.Calls > 0 {
			line += "; " + spending.Words(e.Usage)
		}
		if left := len(w.Events) - i; i < eventsShown/2 || left <= eventsShown/2 {
			lines = append(lines, line)
		} else if i == eventsShown/2 {
			lines = append(lines, fmt.Sprintf("- (%d more)", len(w.Events)-eventsShown))
		}
	}
	if w.State == "failed" {
		lines = append(lines, "", fmt.Sprintf("/trace retry %d tries again.", w.ID))
	}
	return strings.Join(lines, "\n")
}

func rounded(d time.Duration) time.Duration {
	if d < time.Second {
		return d.Round(100 * time.Microsecond)
	}
	return d.Round(10 * time.Millisecond)
}

// retry sends again what was not delivered. A run that failed is not repeated, since its calls may
// have had effects: the model is asked to go on.
func (t tracer) retry(tx *store.Tx, w way) (message.Answer, error) {
	m := w.message
	var asides []router.Aside
	var err error
	if w.State == "failed" {
		asides, err = router.TakeAside(tx, m.Person, m.ID)
	}
	if err != nil || w.State != "failed" || len(asides) == 0 && (!m.ForModel() || !journal.Spans(tx, m.Lane, m.ID)) {
		return message.Failure(fmt.Sprintf("Message %d has no failed stage that I can try again; if need be, send it anew.", w.ID)), err
	}
	m.Approval = 0
	m.Key, m.Text, m.Edited = "", fmt.Sprintf("[Your work on my earlier message %q failed. Go on with it from where it stopped.]", m.Text), false
	text, again := "I am taking it up again; the answer goes where the question came from.", len(asides) == 0
	for _, aside := range asides {
		if aside.What == router.AsideMessage {
			m.Text, again = aside.Text, true
		} else {
			text, err = "I am sending the answer again.", errors.Join(err, t.outbox.Post(tx, []message.Message{m}, message.Answer{Text: aside.Text}))
		}
	}
	if again {
		m.Time = time.Now()
		err = errors.Join(err, t.inbox.Enqueue(tx, m))
	}
	if err := errors.Join(err, trace.Add(tx, w.ID, trace.Event{Stage: trace.Retried})); err != nil {
		return message.Answer{}, err
	}
	return command.Answer(text, map[string]message.ID{"retried": w.ID})
}
