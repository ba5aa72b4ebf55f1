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
	"strconv"
	"strings"
	"sync"
	"time"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"golang.org/x/text/width"

	"github.com/chela-assistant/chela/channels/terminal"
	"github.com/chela-assistant/chela/internal/command"
	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/message"
)

func ask(ctx context.Context, text string) error {
	if text == "" || text == "-" || piped() {
		notice := time.AfterFunc(2*time.Second, func() { fmt.Fprintln(os.Stderr, "(reading standard input to its end)") })
		input, err := io.ReadAll(io.LimitReader(standardInput(), message.MaxBytes+1))
		if notice.Stop(); err != nil {
			return fmt.Errorf("read standard input: %w", err)
		} else if len(input) > message.MaxBytes {
			return errors.New(message.TooLong)
		}
		if text == "-" {
			text = ""
		}
		text += "\n\n" + string(input)
	}
	if text = strings.TrimSpace(text); text == "" {
		return errors.New(`there is nothing to ask: chela ask "your question"`)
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

func chat(ctx context.Context) error {
	prompt := func(text string) {
		if columns(os.Stdin) > 0 {
			fmt.Print(text)
		}
	}
	var buttons sync.Map // their commands by number, which no later button takes over
	numbered := 0
	lines, inputErr := make(chan string), make(chan error, 1)
	go func() {
		defer close(lines)
		input := bufio.NewScanner(standardInput())
		input.Buffer(nil, message.MaxBytes)
		for input.Scan() {
			if line := input.Text(); strings.TrimSpace(line) != "" {
				if command, offered := buttons.LoadAndDelete(width.Fold.String(strings.TrimSpace(line))); offered {
					line = command.(string)
				} else {
					buttons.Clear() // a later number is the person's own word
				}
				lines <- line
			} else {
				prompt("> ")
			}
		}
		if errors.Is(input.Err(), bufio.ErrTooLong) {
			inputErr <- errors.New(message.TooLong)
		} else {
			inputErr <- input.Err()
		}
	}()
	prompt("Chela. /help lists commands; Ctrl-C stops the work, Ctrl-D leaves.\n> ")
	defer prompt("\n")
	err := talk(ctx, terminal.Chat, lines, func(event terminal.Event) {
		if len(event.Keys) == 0 {
			prompt("\n") // below what is being typed
		}
		if event.Said {
			event.Text = "[you, on " + event.Via + "] " + event.Text
		} else if event.Via != "" {
			event.Text = "[Chela, on " + event.Via + "] " + event.Text
		}
		fmt.Println(printable(event.Text))
		for _, button := range event.Buttons {
			numbered++
			buttons.Store(strconv.Itoa(numbered), button.Command)
			fmt.Printf("[%d] %s  ", numbered, button.Label)
		}
		if event.Buttons != nil {
			fmt.Println("(type its number)")
		}
		prompt("\n> ")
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
	defer status.clear(1)
	var unanswered int
	var working, stopping, failed bool
	for lines != nil || unanswered > 0 {
		select {
		case line, open := <-lines:
			if open {
				status.clear(2) // Enter has moved the cursor down
			}
			if !open {
				lines = nil
			} else if err := client.Say(line); err != nil {
				return err
			} else {
				name, _ := command.Parse(line)
				unanswered, working = unanswered+1, working || slices.Contains([]string{"", "approve", "deny", "routine"}, name)
			}
		case <-interrupts:
			if !working || stopping {
				return errReported
			}
			unanswered, stopping = unanswered+1, true
			_ = client.Say("/stop") // short enough
		case err := <-broken:
			return err
		case event := <-events:
			if event.Interim && (working || mode != terminal.Chat) {
				status.show(event.Text)
			} else if !event.Interim {
				status.clear(1)
				show(event)
			}
			if len(event.Keys) > 0 {
				unanswered -= len(event.Keys)
				failed, working, stopping = event.Failed || stopping, working && unanswered > 0, false
			}
		}
	}
	if failed {
		return errReported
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
