// Package command is the one table of commands, for chat (/status) and shell (chela status) alike.
package command

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/width"

	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/people"
	"github.com/chela-assistant/chela/internal/store"
)

// Timing is how a command relates to the work in its sender's lane.
type Timing int

// The timings.
const (
	InOrder      Timing = iota // after the messages before it, and before those after it
	AtOnce                     // beside the lane
	AsRun                      // in order, but as an agent run, since it takes time
	Interrupting               // cancels the messages before it
)

// Spec describes a command.
type Spec struct {
	Name    string
	Summary string // at most 100 characters, for Discord
	Usage   string // more, for --help
	Timing  Timing
	// Shared is set if the answer may stand in a group. Others go to the sender's direct chat.
	Shared bool
	// Waits, if set, are the only first words with which an AsRun command keeps its order. With others it runs beside the lane.
	Waits []string
	// Flags is set if it reads its arguments with Flags, so that the shell must quote them.
	Flags bool
	// Needs is the least role that may use it; none if anyone may.
	Needs people.Role
}

// Table lists every command.
var Table = []Spec{
	{Name: "new", Summary: "Start a new conversation; files stay", Timing: InOrder, Shared: true},
	{Name: "stop", Summary: "Stop the current work and any background jobs", Timing: Interrupting, Shared: true},
	{Name: "status", Summary: "Show what is running and what is wrong", Timing: AtOnce},
	{Name: "goal", Summary: `Work until it is verified: "goal TEXT"; also list, status, follow, edit, pause, resume and clear`, Usage: goalUsage, Timing: AtOnce, Needs: people.Member},
	{Name: "cron", Summary: `Scheduled jobs: "cron add --every 1h TEXT"; also list, show, run, pause, resume, remove and quiet`, Usage: cronUsage, Timing: AtOnce, Flags: true, Needs: people.Member},
	{Name: "routine", Summary: `Replay a run with no model: "routine save NAME", "routine run NAME"; also list, show and remove`, Usage: routineUsage, Timing: InOrder, Flags: true, Needs: people.Member},
	{Name: "eval", Summary: `Keep a run that went wrong: "eval add NAME --check COMMAND"; "chela eval" runs all such cases`, Usage: evalUsage, Timing: AsRun, Flags: true, Needs: people.Owner},
	{Name: "tasks", Summary: `Show the task board; also "tasks NUMBER", "tasks done NUMBER" and "tasks remove NUMBER"`, Timing: AtOnce, Shared: true, Needs: people.Member},
	{Name: "pending", Summary: "Show the calls that wait for your approval", Timing: AtOnce, Needs: people.Member},
	{Name: "approve", Summary: `Let a waiting call run: "approve NUMBER", or "approve NUMBER always"`, Timing: AtOnce, Shared: true, Needs: people.Member},
	{Name: "deny", Summary: `Refuse a waiting call: "deny NUMBER"`, Timing: AtOnce, Shared: true, Needs: people.Member},
	{Name: "answer", Summary: `Answer a collaborator's question: "answer NUMBER TEXT"; --keep makes it a precedent`, Timing: AtOnce, Needs: people.Owner},
	{Name: "share", Summary: `Let somebody know or do one thing: "share WHO fact TEXT"; also list, revoke, preview, digest, read`, Usage: shareUsage, Timing: AtOnce, Needs: people.Owner},
	{Name: "precedents", Summary: `List the answers that stand; also "precedents withdraw NUMBER"`, Timing: AtOnce, Needs: people.Owner},
	{Name: "grants", Summary: `List what you have allowed always; "grants revoke NUMBER" ends one`, Timing: AtOnce, Needs: people.Member},
	{Name: "undo", Summary: `Revert the last run's file changes; also "undo list", "undo show" and "undo NUMBER"`, Timing: AsRun, Shared: true, Needs: people.Member},
	{Name: "audit", Summary: "Show the latest tool calls, connections, approvals and refusals", Timing: AtOnce, Needs: people.Owner},
	{Name: "memory", Summary: `What Chela knows: "memory add TEXT", "memory search WORDS"; also list, why, edit, forget, review`, Timing: AsRun, Waits: []string{"forget", "忘记"}, Needs: people.Member},
	{Name: "skills", Summary: `List the skills; also "skills install FOLDER or GIT-ADDRESS" and "skills remove NAME"`, Usage: installUsage, Timing: AsRun, Waits: []string{}, Flags: true, Needs: people.Member},
	{Name: "plugins", Summary: `List the plugins; also "plugins install FOLDER or GIT-ADDRESS" and "plugins remove NAME"`, Usage: installUsage, Timing: AsRun, Waits: []string{}, Flags: true, Needs: people.Owner},
	{Name: "note", Summary: `Keep text for searches, outside your profile: "note TEXT"`, Timing: AtOnce, Needs: people.Member},
	{Name: "notify", Summary: `Send yourself a text where you last spoke, as from a script: "notify TEXT"`, Timing: AtOnce, Needs: people.Owner},
	{Name: "rule", Summary: `Pin what must always hold: "rule add TEXT", "rule list", "rule remove NUMBER"`, Timing: AtOnce, Needs: people.Member},
	{Name: "context", Summary: "Show what the model sees, by size and reason", Timing: AtOnce, Needs: people.Member},
	{Name: "compact", Summary: "Replace the older part of the conversation by a summary", Timing: AsRun, Shared: true, Needs: people.Member},
	{Name: "sessions", Summary: "List the earlier conversations", Timing: AtOnce, Shared: true},
	{Name: "resume", Summary: `Go back to an earlier conversation: "resume NUMBER"`, Timing: InOrder, Shared: true},
	{Name: "model", Summary: `Show the model, or switch: "model NAME"`, Timing: AtOnce, Needs: people.Member},
	{Name: "usage", Summary: `Show tokens, cost and caps; also "usage days"`, Timing: AtOnce},
	{Name: "trace", Summary: `Show a message's way: "trace", "trace list", "trace NUMBER", "trace retry NUMBER"`, Timing: AtOnce},
	{Name: "aside", Summary: `Show what could not be handled or delivered; also "aside clear" and "aside release"`, Timing: AtOnce},
	{Name: "whoami", Summary: "Show who Chela takes you for", Timing: AtOnce},
	{Name: "link", Summary: "Make a code that joins another account to you", Timing: AtOnce},
	{Name: "pair", Summary: "Make a code whose sender becomes the owner", Timing: AtOnce, Needs: people.Owner},
	{Name: "invite", Summary: `Make a code for a new person: "invite NAME member" or "invite NAME collaborator"`, Timing: AtOnce, Needs: people.Owner},
	{Name: "people", Summary: `List who may talk to Chela; "people remove NAME" removes a person or an id`, Timing: AtOnce, Needs: people.Owner},
	{Name: "web", Summary: `Make a link that signs a browser in to the web page; "web off" closes the page`, Usage: webUsage, Timing: AtOnce, Needs: people.Owner},
	{Name: "help", Summary: "List the commands", Timing: AtOnce, Shared: true},
}

// Allows reports whether a person may use the command.
func (s Spec) Allows(person people.Person) bool {
	return s.Needs == "" || s.Needs == person.Role || person.Role == people.Owner
}

// Call is one use of a command.
type Call struct {
	Person  people.Person
	Message message.Message
	Args    string
	// Cancelled holds the messages that an Interrupting command overtook. They share its answer.
	Cancelled []message.Message
}

// Handler carries out a command inside the transaction that answers it, so it takes effect once.
type Handler func(*store.Tx, Call) (message.Answer, error)

// Find returns the command with this name.
func Find(name string) (Spec, bool) {
	if name == "start" { // what Telegram sends when a chat is first opened
		name = "help"
	}
	i := slices.IndexFunc(Table, func(spec Spec) bool { return spec.Name == name })
	if i < 0 {
		return Spec{}, false
	}
	return Table[i], true
}

// A command word may carry Telegram's @bot suffix, or the punctuation of someone in a hurry.
var commandWord = regexp.MustCompile(`^/([a-z]+)(?:@\w+)?[.!?。]*$`)

// Parse splits "/name args". The name is empty if text is not shaped like a command, as a path is not.
func Parse(text string) (name, args string) {
	first, args := Cut(strings.TrimSpace(text))
	match := commandWord.FindStringSubmatch(first)
	if match == nil {
		return "", ""
	}
	return match[1], args
}

// QuestionMark starts a question to the owner, before its number.
const QuestionMark = "Question "

// AsAnswer returns a reply to such a question as the command that it stands for, and any other text as it is.
func AsAnswer(text, quoted string) string {
	var id uint64
	if _, err := fmt.Sscanf(strings.TrimLeft(quoted, "* "), QuestionMark+"%d from", &id); err != nil || text == "" || Is(text) {
		return text
	}
	return fmt.Sprint("/answer ", id, " ", text)
}

// Cut splits a command's arguments into their first word, in small and plain letters, and the rest as it was typed.
func Cut(args string) (word, rest string) {
	if i := strings.IndexFunc(args, unicode.IsSpace); i >= 0 {
		args, rest = args[:i], strings.TrimSpace(args[i:])
	}
	return strings.ToLower(width.Fold.String(args)), rest
}

// Is reports whether text is a command of the table that names no bot, which might be another.
func Is(text string) bool {
	name, args := Parse(text)
	_, known := Find(name)
	return known && !strings.Contains(strings.TrimSuffix(strings.TrimSpace(text), args), "@")
}

// Answer pairs a command's words with the data that --json prints.
func Answer(text string, data any) (message.Answer, error) {
	encoded, err := json.Marshal(data)
	return message.Answer{Text: text, Data: encoded}, err
}

// Explained turns an error that is the person's to mend into their answer. The handler must have changed nothing.
func Explained(answer message.Answer, err error) (message.Answer, error) {
	if unfit, ok := errors.AsType[message.Unfit](err); ok {
		return message.Failure("Not done: " + string(unfit) + "."), nil
	}
	return answer, err
}

// Target reads "VERB NUMBER", either of which may be absent.
func Target(args string) (verb string, id uint64) {
	verb, rest := Cut(args)
	number, more := Cut(rest)
	if more != "" { // several are no target
		number = ""
	}
	if id, err := strconv.ParseUint(strings.TrimPrefix(verb, "#"), 10, 64); err == nil {
		return "", id
	}
	id, _ = strconv.ParseUint(strings.TrimPrefix(number, "#"), 10, 64)
	return verb, id
}

// Help lists what the sender may use.
func Help(_ *store.Tx, call Call) (message.Answer, error) {
	lines := []string{"I am Chela. Tell me what you need, or use a command:", ""}
	var data []map[string]string
	for _, spec := range Table {
		if spec.Allows(call.Person) {
			lines = append(lines, "/"+spec.Name+" - "+spec.Summary)
			data = append(data, map[string]string{"name": spec.Name, "summary": spec.Summary})
		}
	}
	return Answer(strings.Join(lines, "\n"), data)
}
