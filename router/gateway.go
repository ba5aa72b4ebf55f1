package router

import (
	"context"
	"errors"
	"time"

	"golang.org/x/time/rate"

	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/router/markdown"
)

// Gateway sends to one platform.
type Gateway interface {
	Limits() Limits
	// Send makes one attempt, and returns the platform's id for the message. An error other than
	// a *SendError means that nothing arrived and a later attempt may work.
	Send(context.Context, Part) (ref string, err error)
}

// Historian is a gateway that can tell whether a doubtful send arrived.
type Historian interface {
	// Find returns the part's id in the chat's history, or nothing.
	Find(context.Context, Part) (ref string, err error)
}

// Editor is a gateway that can change and remove what it sent, and so can show work in progress.
type Editor interface {
	Edit(ctx context.Context, ref string, part Part) error
	Delete(ctx context.Context, ref string, chat message.Chat) error
}

// Typist is a gateway that can show, for at least five seconds, that an answer is coming.
type Typist interface {
	Typing(context.Context, message.Chat) error
}

// Limits are a platform's. A gateway with none gets each reply whole, as its Markdown source, and
// a file as its path.
type Limits struct {
	Length int // UTF-16 units in a message
	// Measure, if markup counts towards Length, returns a text's length with it.
	Measure   func(markdown.Text) int
	Spans     int // formatted stretches in a message
	FileBytes int64
	PerChat   Pace
	PerGroup  Pace // if it differs
	Overall   Pace
}

// Pace allows a burst of messages at once, and then so many a second.
type Pace struct {
	PerSecond rate.Limit
	Burst     int
}

// Part is one platform message of a reply.
type Part struct {
	Reply message.Reply
	Body  markdown.Text
	File  *File
	// Interim is set on work in progress, which will be removed and should make no sound.
	Interim bool

	Token string    // the same in every attempt at this part, in no other, and at most 25 characters
	Since time.Time // it was not sent before this, even by the platform's clock
	After string    // the id of the last message that is known to have reached the chat
}

// File is a copy of a file, kept until it is delivered.
type File struct {
	Name string `json:"name"`
	Size int64  `json:"size"`
	Path string `json:"path"`
}

// Outcome says what became of a send that did not succeed.
type Outcome int

// The outcomes.
const (
	NotSent Outcome = iota // try again
	Unknown                // it may have arrived: check, or try again marked as a possible repeat
	Refused                // this content will never be accepted
	Gone                   // nobody is there to receive anything
)

// SendError is a failed request and what to do about it.
type SendError struct {
	Outcome    Outcome
	RetryAfter time.Duration
	Err        error
}

func (e *SendError) Error() string { return e.Err.Error() }
func (e *SendError) Unwrap() error { return e.Err }

// Settled reports whether a request needs no further attempt.
func Settled(err error) bool { return err == nil || outcome(err) == Refused || outcome(err) == Gone }

// RetryAfter returns the pause that a platform asked for.
func RetryAfter(err error) time.Duration { return failure(err).RetryAfter }

func outcome(err error) Outcome { return failure(err).Outcome }

func failure(err error) SendError {
	if failure, ok := errors.AsType[*SendError](err); ok {
		return *failure
	}
	return SendError{}
}
