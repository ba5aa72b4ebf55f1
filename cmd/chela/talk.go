package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"time"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/chela-assistant/chela/channels/terminal"
	"github.com/chela-assistant/chela/channels/terminal/screen"
	"github.com/chela-assistant/chela/internal/command"
	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/setup"
)

func ask(ctx context.Context, text string) error {
	if text == "" || text == "-" || piped() {
		notice := time.AfterFunc(2*time.Second, func() { fmt.Fprintln(os.Stderr, "(reading standard input to its end)") })
		input, err := io.ReadAll(io.LimitReader(standardInput(), message.MaxBytes+1))
		if notice.Stop(); err != nil {
			return fmt.Errorf("read standard input: %w", err)
		} else if len(input) > message.MaxBytes {
			return message.Unfit(message.TooLong)
		}
		if text == "-" {
			text = ""
		}
		text += "\n\n" + string(input)
	}
	if text = strings.TrimSpace(text); text == "" {
		return message.Unfit(`there is nothing to ask: chela ask "your question"`)
	}
	return once(ctx, terminal.Ask, text, false)
}

func once(ctx context.Context, mode terminal.Mode, text string, asJSON bool) error {
	lines := make(chan string, 1)
	lines <- text
	close(lines)
	return talk(ctx, mode, lines, func(answer terminal.Event) {
		switch {
		case answer.Failed:
			fmt.Fprintln(os.Stderr, printable(answer.Text))
		case asJSON && answer.Data != nil:
			fmt.Println(string(answer.Data))
		case !asJSON:
			fmt.Println(printable(answer.Text))
			for _, button := range answer.Buttons {
				fmt.Printf("%s: chela %s\n", button.Label, button.Command[1:])
			}
		}
	})
}

// chat sets the home up if it must and can, and draws the chat if there is a terminal for that.
func chat(ctx context.Context) error {
	if !screen.Possible() {
		return plainChat(ctx)
	}
	home, err := config.FindHome()
	if err == nil && !setup.Done(home) {
		err = firstUse(ctx, home)
	}
	if err != nil {
		return err
	} else if err := startDaemon(ctx, home); err != nil {
		return err
	}
	return screen.Run(ctx, home)
}

// plainChat sends each line, and prints each answer as it is.
func plainChat(ctx context.Context) error {
	var mu sync.Mutex
	var buttons screen.Buttons
	lines, inputErr := make(chan string), make(chan error, 1)
	go func() {
		defer close(lines)
		input := bufio.NewScanner(standardInput())
		input.Buffer(nil, message.MaxBytes)
		for input.Scan() {
			if line := input.Text(); strings.TrimSpace(line) != "" {
				mu.Lock()
				line = buttons.Press(line)
				mu.Unlock()
				lines <- line
			}
		}
		if errors.Is(input.Err(), bufio.ErrTooLong) {
			inputErr <- message.Unfit(message.TooLong)
		} else {
			inputErr <- input.Err()
		}
	}()
	err := talk(ctx, terminal.Chat, lines, func(event terminal.Event) {
		if event.Said {
			event.Text = "[you, on " + event.Via + "] " + event.Text
		} else if event.Via != "" {
			event.Text = "[Chela, on " + event.Via + "] " + event.Text
		}
		if event.Buttons != nil {
			mu.Lock()
			event.Text = strings.TrimRight(event.Text, "\n") + "\n" + buttons.Offer(event.Buttons)
			mu.Unlock()
		}
		fmt.Println(printable(event.Text))
	})
	if err != nil {
		return err
	}
	return <-inputErr
}

// talk sends lines and shows answers, until the lines have ended and all are answered.
// Ctrl-C stops the work that it asked for; with none, or a second time, it leaves.
func talk(ctx context.Context, mode terminal.Mode, lines <-chan string, show func(terminal.Event)) error {
	home, err := config.FindHome()
	if err == nil && mode != terminal.Command {
		err = startDaemon(ctx, home)
	}
	if err != nil {
		return err
	}
	client, err := terminal.Dial(ctx, home.Socket(), mode)
	if err != nil {
		return err
	}
	defer client.Close()
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	defer signal.Stop(interrupts)

	events, broken := make(chan terminal.Event), make(chan error, 1)
	go func() {
		for {
			event, err := client.Next(ctx)
			if err != nil {
				broken <- err
				return
			}
			events <- event
		}
	}()
	var status statusLine
	defer status.clear()
	var unanswered int
	var working, stopping, failed bool
	approvals := map[uint64]bool{} // that were asked for here, and are not decided here
	for lines != nil || unanswered > 0 {
		select {
		case line, open := <-lines:
			if !open {
				lines = nil
			} else if err := client.Say(line); err != nil {
				return err
			} else {
				name, args := command.Parse(line)
				if number, _ := command.Cut(args); name == "approve" || name == "deny" {
					_, id := command.Target(number)
					delete(approvals, id)
				}
				unanswered, working = unanswered+1, working || slices.Contains([]string{"", "approve", "deny", "routine"}, name)
			}
		case <-interrupts:
			if !working || stopping {
				return screen.ErrInterrupted
			}
			unanswered, stopping = unanswered+1, true
			_ = client.Say("/stop") // short enough
		case err := <-broken:
			return err
		case event := <-events:
			if event.Interim && mode != terminal.Chat {
				status.show(event.Text)
			} else if !event.Interim {
				status.clear()
				show(event)
			}
			if len(event.Keys) == 0 && len(event.Buttons) > 0 {
				if name, args := command.Parse(event.Buttons[0].Command); name == "approve" {
					_, id := command.Target(args)
					approvals[id] = true
				}
			} else if len(event.Keys) > 0 {
				unanswered -= len(event.Keys)
				failed, working, stopping = event.Failed || stopping, working && unanswered > 0, false
			}
		}
	}
	if failed {
		return errReported
	} else if len(approvals) > 0 {
		return coded{errReported, exitApproval}
	}
	return nil
}

// piped reports whether standard input is a pipe or a file, rather than a terminal or a service's socket.
func piped() bool {
	info, err := os.Stdin.Stat()
	return err == nil && (info.Mode().IsRegular() || info.Mode()&os.ModeNamedPipe != 0)
}

func standardInput() io.Reader {
	return transform.NewReader(os.Stdin, textunicode.BOMOverride(transform.Nop))
}
