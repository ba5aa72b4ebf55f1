// Package screen is the chat in a terminal. What is final goes to the terminal's own scrollback, and
// only the rows below it are drawn anew. No text from elsewhere can drive the terminal. The package
// does nothing until it is called, since its binary is also the daemon.
package screen

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/chela-assistant/chela/channels/terminal"
	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/message"
)

const (
	spinEvery   = 120 * time.Millisecond
	callTimeout = 10 * time.Second
)

type chat struct {
	console
	socket  string
	client  *terminal.Client
	input   editor
	history *history
	buttons Buttons
	skills  []choice

	printed     []line // at the next drawing
	live        terminal.Event
	streamed    []line // its text, laid out for streamedFor columns
	streamedFor int
	since       time.Time // when the work began; zero with none
	hint        string
	interrupted bool // the last key was Ctrl-C
	stepping    bool // the last thing printed was a step
	leaving     bool
}

// Run talks with the home's daemon until the person leaves. Work goes on after that.
func Run(ctx context.Context, home config.Home) error {
	client, err := terminal.Dial(ctx, home.Socket(), terminal.Screen)
	if err != nil {
		return err
	}
	defer client.Close()
	c := &chat{socket: home.Socket(), client: client, history: loadHistory(home.History())}
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGWINCH, syscall.SIGTERM, os.Interrupt)
	defer signal.Stop(signals)
	if err := c.open(); err != nil {
		return err
	}
	defer func() { c.close(c.printed...) }()
	c.note(append(styled(bold, "Chela. "), styled(dim, "/help lists commands, Ctrl-J adds a line, Ctrl-D leaves.")...))

	typed, noKeys := stream(keys().next)
	events, noEvents := stream(func() (terminal.Event, error) { return client.Next(ctx) })
	pending, skills := c.call(ctx, "/pending"), c.call(ctx, "/skills")
	for !c.leaving && err == nil {
		var spin <-chan time.Time
		if len(typed) == 0 { // or a paste that is not marked would be drawn for each letter
			c.refresh()
		}
		if !c.since.IsZero() {
			spin = time.After(spinEvery)
		}
		select {
		case k := <-typed:
			if err = c.press(k); string(c.input.text) == "/" && k.text != "" {
				skills = c.call(ctx, "/skills") // one may have been added
			}
		case event := <-events:
			c.show(event)
		case answer := <-pending:
			if len(answer.Data) > len("null") {
				c.show(terminal.Event{Answer: answer})
			}
		case answer := <-skills:
			c.skills = skillsIn(answer.Data)
		case received := <-signals:
			if received != syscall.SIGWINCH {
				err = ErrInterrupted
			}
		case <-spin:
		case err = <-noKeys:
			err = fmt.Errorf("the terminal has closed: %w", err)
		case err = <-noEvents:
			return err
		}
	}
	if c.live.Away && client.Waiting() {
		c.note(styled(red, "The daemon is away, so your last message may not have reached it."))
	} else if c.working() || c.live.Goals != nil {
		c.note(styled(dim, "The work goes on. Run `chela` to come back to it."))
	}
	return err
}

// stream calls next until it fails.
func stream[T any](next func() (T, error)) (<-chan T, <-chan error) {
	values, failed := make(chan T, 64), make(chan error, 1)
	go func() {
		for {
			value, err := next()
			if err != nil {
				failed <- err
				return
			}
			values <- value
		}
	}()
	return values, failed
}

// call runs a command beside the chat, which can do without its answer.
func (c *chat) call(ctx context.Context, command string) <-chan message.Answer {
	answered := make(chan message.Answer, 1)
	go func() {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		if answer, err := terminal.Call(ctx, c.socket, command); err == nil {
			answered <- answer
		}
	}()
	return answered
}

func (c *chat) working() bool { return c.live.Working || c.client.Waiting() }

func (c *chat) press(k key) error {
	again := c.interrupted
	c.interrupted, c.hint = k.name == "^C", ""
	switch text, at := c.input.text, c.input.cursor; {
	case k.name == "^C" && again:
		return ErrInterrupted
	case k.name == "^C" && c.working():
		return c.client.Say("/stop")
	case k.name == "^C":
		c.input.set("")
		c.hint = "Ctrl-C again, or Ctrl-D, leaves."
	case k.name == "^D" && len(text) == 0:
		c.leaving = true
	case k.name == "^M" && at > 0 && text[at-1] == '\\':
		c.input.replace(at-1, at, "\n")
	case k.name == "^M":
		c.send(string(text))
	case k.name == "^I":
		c.input.edit(key{text: completion(choices(string(text[:at]), c.skills))})
	case k.name == "^L":
		c.above = nil
		_, _ = os.Stdout.WriteString("\x1b[H\x1b[2J")
	case k.name == "^Z":
		return c.suspend()
	case k.name == "too-long", k.text != "" && len(text)+len([]rune(k.text)) > message.MaxBytes:
		c.hint = "Not pasted: " + message.TooLong + "."
	case c.input.edit(k):
	case k.name == "^P":
		c.history.move(&c.input, 1)
	case k.name == "^N":
		c.history.move(&c.input, -1)
	}
	return nil
}

func (c *chat) send(text string) {
	trimmed := strings.TrimSpace(text)
	if c.leaving = slices.Contains([]string{"/exit", "/quit"}, trimmed); c.leaving || trimmed == "" {
		return
	}
	said := c.buttons.Press(text)
	if err := c.client.Say(said); err != nil {
		c.hint = "Not sent: " + err.Error() + "."
		return
	}
	c.history.add(said)
	c.input.set("")
	c.echo("> ", said)
}

// suspend does what the terminal would on Ctrl-Z, were it not raw.
func (c *chat) suspend() error {
	continued := make(chan os.Signal, 1)
	signal.Notify(continued, syscall.SIGCONT)
	defer signal.Stop(continued)
	c.close()
	_ = syscall.Kill(0, syscall.SIGTSTP)
	select {
	case <-continued:
	case <-time.After(time.Second): // with no shell to return to, the signal is ignored
	}
	return c.open()
}
