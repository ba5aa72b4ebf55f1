package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"

	bolterrors "go.etcd.io/bbolt/errors"
	"golang.org/x/sys/unix"

	"github.com/chela-assistant/chela/agent"
	"github.com/chela-assistant/chela/channels/terminal"
	"github.com/chela-assistant/chela/channels/web"
	"github.com/chela-assistant/chela/inbox"
	"github.com/chela-assistant/chela/internal/command"
	"github.com/chela-assistant/chela/internal/config"
	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/people"
	"github.com/chela-assistant/chela/internal/store"
)

// viewer gives the page the commands' own handlers in a transaction that cannot write. So looking
// leaves no message and no trace, and needs no list of what is safe to look at.
func viewer(assistant *agent.Agent, handlers map[string]command.Handler, owner people.Person) func(string) (message.Answer, error) {
	return func(line string) (answer message.Answer, err error) {
		name, args := command.Parse(line)
		handle := handlers[name]
		if name == "memory" {
			handle, err = assistant.MemoryView, assistant.Profiles.Refresh(owner.Name)
		}
		if handle != nil && err == nil {
			m := message.Message{Person: owner.Name, Lane: inbox.LaneOf(owner.Name), Command: name, Text: line}
			answer, err = store.Read(assistant.DB, func(tx *store.Tx) (message.Answer, error) {
				return handle(tx, command.Call{Person: owner, Message: m, Args: args})
			})
		}
		if handle == nil || errors.Is(err, bolterrors.ErrTxNotWritable) {
			return message.Failure("That does more than look, so send it as a message."), nil
		}
		return command.Explained(answer, err)
	}
}

// openPage is `chela web`: it prints the link and, for a person at a desktop, opens it.
func openPage(ctx context.Context) error {
	home, err := config.FindHome()
	if err != nil {
		return err
	}
	if err := startDaemon(ctx, home); err != nil {
		return err
	}
	answer, err := terminal.Call(ctx, home.Socket(), "/web")
	var links web.Links
	if err != nil {
		return err
	} else if json.Unmarshal(answer.Data, &links) != nil {
		return errors.New(answer.Text)
	}
	fmt.Println(answer.Text)

	opener, desktop := "xdg-open", os.Getenv("DISPLAY")+os.Getenv("WAYLAND_DISPLAY") != ""
	if runtime.GOOS == "darwin" {
		opener, desktop = "open", true
	}
	if _, piped := unix.IoctlGetWinsize(unix.Stdout, unix.TIOCGWINSZ); desktop && piped == nil && os.Getenv("SSH_CONNECTION") == "" {
		_ = exec.CommandContext(context.WithoutCancel(ctx), opener, links.URL).Start() // else the link is there to click
	}
	return nil
}
