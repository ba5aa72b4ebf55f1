// Package message holds the values that travel from a gateway to a run and back.
package message

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"
	"unicode"
)

// MaxBytes is the longest text that one message may carry.
const MaxBytes = 1 << 20

// TooLong is what the sender of a longer one is told.
const TooLong = "that message is over 1 MiB: put the text in a file in the workspace, and name the file"

// ID numbers messages in the order they were stored, across all lanes.
type ID uint64

// Chat is a place to answer. Only its gateway interprets the ID and the thread.
// The zero Chat stands for wherever the person last spoke.
type Chat struct {
	Gateway string `json:"gateway"`
	ID      string `json:"id"`
	Thread  string `json:"thread,omitempty"`
}

func (c Chat) String() string { return strings.TrimSuffix(c.Gateway+":"+c.ID+"/"+c.Thread, "/") }

// Room returns the chat that a thread is part of.
func (c Chat) Room() Chat { return Chat{Gateway: c.Gateway, ID: c.ID} }

// Message is something that a known person said.
type Message struct {
	// Key is the same each time a gateway delivers this message, and unique across gateways.
	Key    string    `json:"key"`
	Ref    string    `json:"ref,omitempty"` // the platform's id for it
	Person string    `json:"person"`
	Sender string    `json:"sender,omitempty"` // their account, such as "telegram:1001"
	Chat   Chat      `json:"chat"`
	Time   time.Time `json:"time"`

	Text      string       `json:"text"`                // the person's own words
	Edited    bool         `json:"edited,omitempty"`    // Text replaces that of an earlier message
	Forwarded string       `json:"forwarded,omitempty"` // somebody else's words
	Quoted    string       `json:"quoted,omitempty"`    // what it replies to
	Files     []Attachment `json:"files,omitempty"`
	Folder    string       `json:"folder,omitempty"` // the host's, in which a terminal was started
	// Settles is how long to wait for the rest of an album.
	Settles time.Time `json:"settles,omitzero"`
	// Approval is the number of a call that has been approved, and that this message of Chela's own runs.
	Approval uint64 `json:"approval,omitempty"`
	// Errand is the lane of the goal, job or subagent that a message of Chela's own is for.
	Errand Lane   `json:"errand,omitempty"`
	From   string `json:"from,omitempty"`   // the agent whose words it holds
	Report bool   `json:"report,omitempty"` // they are a subagent's last
	Late   string `json:"late,omitempty"`   // says so, of a job's run
	Once   bool   `json:"once,omitempty"`   // its client leaves with the answer
	// Notice, when set, is the whole answer: the message reaches no model.
	Notice string `json:"notice,omitempty"`

	// The inbox sets the rest.
	ID      ID     `json:"id"`
	Lane    Lane   `json:"lane"`
	Command string `json:"command,omitempty"`
	Group   *Group `json:"group,omitempty"` // nil in a direct chat
}

// Group is what a message that was said among others carries with it.
type Group struct {
	Name   string `json:"name"`            // lasts when the platform gives the chat a new id
	Direct Chat   `json:"direct"`          // where the sender alone reads
	Talk   string `json:"talk,omitempty"`  // what was said before it, a line each
	Guest  bool   `json:"guest,omitempty"` // the sender is a collaborator
}

// Attachment is a file that is still with the platform.
type Attachment struct {
	Name   string `json:"name"`
	Type   string `json:"type,omitempty"` // MIME, as the sender claims
	Size   int64  `json:"size,omitempty"`
	Source string `json:"source"` // what its gateway needs to download it
}

// Unfit says why something that a person gave cannot be taken, however often it is tried.
type Unfit string

func (u Unfit) Error() string { return string(u) }

// ForModel reports whether answering the message takes an agent run.
func (m Message) ForModel() bool { return m.Command == "" && m.Notice == "" }

// Answer is how a run or a command ends.
type Answer struct {
	Text    string          `json:"text"` // Markdown
	Failed  bool            `json:"failed,omitempty"`
	Data    json.RawMessage `json:"data,omitempty"` // what a command prints with --json
	Buttons []Button        `json:"buttons,omitempty"`
	Basis   *Basis          `json:"basis,omitempty"`
	// Continues is set by a command whose work goes on in a message with the same key, which has the last word.
	Continues bool `json:"-"`
}

// Basis is the shares that an answer may have drawn on.
type Basis struct {
	Audience string   `json:"audience"`
	Marks    []string `json:"marks"`
	Sender   string   `json:"sender,omitempty"` // the account that asked
}

// Button sends a command in the name of whoever taps it.
type Button struct {
	Label   string `json:"label"`
	Command string `json:"command"` // at most 64 bytes, for Telegram
}

// Failure is an answer that explains why the work was not done.
func Failure(text string) Answer { return Answer{Text: text, Failed: true} }

// Reply is an answer on its way to one chat.
type Reply struct {
	Answer
	Person string   `json:"person"`
	Chat   Chat     `json:"chat"`
	Keys   []string `json:"keys"`             // the chat's messages that it answers
	Quotes string   `json:"quotes,omitempty"` // in a group, the Ref of the last of them
}

// Clip cuts text to about limit bytes, and marks the cut.
func Clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

// Ends cuts the middle out of a text of over limit bytes.
func Ends(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit/3]+"\n…\n"+text[len(text)-limit*2/3:], "")
}

// Verbatim returns Markdown that shows text as it is, with a name for each character that cannot be seen.
func Verbatim(text string) string {
	var shown strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) && !unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point) || r == '\n' || r == '\t' {
			shown.WriteRune(r)
		} else {
			fmt.Fprintf(&shown, "‹%U›", r)
		}
	}
	fence := "```"
	for strings.Contains(text, fence) {
		fence += fence
	}
	return fence + "\n" + shown.String() + "\n" + fence
}

// Code returns Markdown that shows the start of a text within a line, as text.
func Code(text string) string {
	return "`" + Clip(strings.Join(strings.FieldsFunc(strings.ReplaceAll(text, "`", "'"), func(r rune) bool { return !unicode.IsPrint(r) }), " "), 300) + "`"
}
